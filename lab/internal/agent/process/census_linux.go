package process

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"syscall"
	"time"
)

// Owner says on whose behalf a process runs.
type Owner string

// The owners. Whatever no other owner can claim is the trial's.
const (
	Trial     Owner = "trial"
	BeforeAll Owner = "before_all"
	Load      Owner = "load"
	LateShim  Owner = "shim"
	Copier    Owner = "copier"
	outsider  Owner = "outsider" // not the agent's descendant, or a helper of the agent itself
)

// Marker is an entry for the environment, by which an orphan's owner is still known after it has
// left its session.
func (o Owner) Marker() string { return "RACELAB_OWNER=" + string(o) }

// Crowd is the most processes that one look returns. A fork bomb leaves the agent so little CPU time
// that it has to act before it has seen them all.
const Crowd = 64

const killLimit = 30 * time.Second

// Census sorts processes by owner.
type Census struct {
	// mu is locked during a look. Start locks it too, since between fork and exec nothing marks a child.
	mu       sync.Mutex
	children *Children
	self     int
	isHelper func(pid int) bool
	lasting  map[int]Member // what outlives a trial, so that it is read only once
	environ  []byte
}

// Member is a process with its owner.
type Member struct {
	Info
	Owner Owner
}

// NewCensus takes a function that recognises the agent's own helpers.
func NewCensus(children *Children, isHelper func(pid int) bool) *Census {
	return &Census{children: children, self: syscall.Getpid(), isHelper: isHelper, lasting: map[int]Member{}, environ: make([]byte, environLimit)}
}

// Start starts a process for an owner that outlives trials.
func (c *Census) Start(owner Owner, command Command) (*Child, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	command.Env = append(slices.Clip(command.Env), owner.Marker())
	child, err := c.children.Start(syscall.ForkExec, command)
	if err == nil {
		c.lasting[child.PID] = Member{Info{PID: child.PID, Group: child.PID, Session: child.PID}, owner}
	}
	return child, err
}

// Grant gives all that would count as the trial's to another owner. It returns the agent's own
// children among them, whose ends can be seen.
func (c *Census) Grant(owner Owner) ([]*Child, error) {
	for granted := true; granted; {
		found, err := c.Find(Trial)
		if err != nil {
			return nil, err
		}
		granted = len(found) > 0
		c.mu.Lock()
		for _, member := range found {
			c.lasting[member.PID] = Member{member.Info, owner}
		}
		c.mu.Unlock()
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	var children []*Child
	for _, member := range c.lasting {
		if member.Owner == owner && member.Parent == c.self && !member.Exiting {
			children = append(children, c.children.follow(member.PID))
		}
	}
	return children, nil
}

// Find returns up to Crowd processes of the owners given. When the agent has no child at all, that
// costs one system call.
func (c *Census) Find(owners ...Owner) ([]Member, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	// A process that ends during a look may have forked one that the look has missed.
	const looks = 5
	for range looks {
		if !c.children.Reap() {
			clear(c.lasting)
			break
		}
		found, settled, err := c.look(owners)
		if len(found) > 0 || settled || err != nil {
			return found, err
		}
	}
	return nil, nil
}

func (c *Census) look(owners []Owner) (found []Member, settled bool, err error) {
	pids, err := list()
	if err != nil {
		return nil, false, fmt.Errorf("list processes: %w", err)
	}
	slices.Sort(pids)
	settled = true
	seen := map[int]Member{}
	for _, pid := range pids {
		member, present := c.identify(pid, seen)
		settled = settled && present
		if present && slices.Contains(owners, member.Owner) {
			if found = append(found, member); len(found) == Crowd {
				break
			}
		}
	}
	maps.DeleteFunc(c.lasting, func(pid int, _ Member) bool {
		_, listed := slices.BinarySearch(pids, pid)
		return !listed
	})
	return found, settled, nil
}

func (c *Census) identify(pid int, seen map[int]Member) (Member, bool) {
	if member, ok := c.lasting[pid]; ok {
		return member, true
	}
	if member, ok := seen[pid]; ok {
		return member, true
	}
	if pid == c.self || pid == 0 {
		return Member{Owner: outsider}, true
	}
	info, present := Look(pid)
	if !present {
		return Member{}, false
	}
	member := Member{info, outsider}
	seen[pid] = member // ends the recursion, should reused pids form a loop
	switch {
	case c.isHelper(pid):
	case info.Parent == c.self:
		member.Owner = c.ownerOfOrphan(info)
	default:
		parent, present := c.identify(info.Parent, seen)
		if !present {
			delete(seen, pid)
			return Member{}, false
		}
		member.Owner = parent.Owner
		if c.isHelper(info.Parent) {
			member.Owner = c.ownerOfOrphan(info)
		}
	}
	seen[pid] = member
	if member.Owner != Trial && member.Owner != LateShim {
		c.lasting[pid] = member
	}
	return member, true
}

func (c *Census) ownerOfOrphan(info Info) Owner {
	for _, member := range c.lasting {
		if member.Session == info.Session && member.Owner != outsider {
			return member.Owner
		}
	}
	environ := ReadAt(info.PID, "environ", c.environ, 0)
	for _, owner := range []Owner{BeforeAll, Load, LateShim} {
		if bytes.Contains(environ, []byte(owner.Marker()+"\x00")) {
			return owner
		}
	}
	return Trial
}

// Kill ends every process of the owners given, and returns once they have been reaped.
func (c *Census) Kill(owners ...Owner) error {
	deadline := time.Now().Add(killLimit)
	for pause := 50 * time.Microsecond; ; pause = min(2*pause, 5*time.Millisecond) {
		found, err := c.Find(owners...)
		if len(found) == 0 {
			return err
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("%q still runs after %s of SIGKILL", found[0].Command(), killLimit)
		}
		if len(found) == Crowd {
			found = c.freeze(owners)
		}
		for _, member := range found {
			if err := member.signal(syscall.SIGKILL); errors.Is(err, syscall.EPERM) && !member.Exiting {
				return fmt.Errorf("cannot kill %q: it runs as another user", member.Command())
			}
		}
		span := syscall.NsecToTimespec(int64(pause))
		_ = syscall.Nanosleep(&span, nil) // a child's end cuts it short, which is welcome
	}
}

// freeze stops the owners' processes, and returns them all. A killed process makes room for another
// under the process limit; a stopped one does not, so this ends however fast they fork.
func (c *Census) freeze(owners []Owner) []Member {
	c.mu.Lock()
	defer c.mu.Unlock()
	var frozen []Member
	seen, stopped := map[int]Member{}, map[int]bool{}
	for before := -1; before < len(frozen); {
		before = len(frozen)
		pids, _ := list() // Kill meets the same error in its next look
		for _, pid := range pids {
			if member, present := c.identify(pid, seen); present && !stopped[pid] && slices.Contains(owners, member.Owner) {
				_ = member.signal(syscall.SIGSTOP)
				stopped[pid] = true
				frozen = append(frozen, member)
			}
		}
	}
	return frozen
}

// signal reaches the process's group too, which the kernel does at once and no fork escapes. Owners
// never share a session, so they never share a group.
func (m Member) signal(signal syscall.Signal) error {
	if m.Group > 1 && m.Group != syscall.Getpgrp() {
		_ = syscall.Kill(-m.Group, signal)
	}
	return syscall.Kill(m.PID, signal)
}

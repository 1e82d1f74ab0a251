package process

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/racelab/racelab/lab/internal/agent/hook"
)

const (
	// A copy's clock is behind the real one by its copier's age, so a copier serves only until its start has paid off.
	shortestService, servicePerStart = 2 * time.Second, 30
	longestStart                     = 20 * time.Second
	mostCopierFaults                 = 3
)

// Copiers starts a search's test programs as copies, in the way that hook.CopierMarker describes.
type Copiers struct {
	Census *Census
	Null   int // takes what a copier prints

	byProgram map[string]*copier
}

type copier struct {
	command        string
	first          *Child // whose group the copier is in; nil while there is none
	socket         int
	until          time.Time
	served, faults int
}

// Spawner gives a copy where it can, and otherwise starts the command afresh. It is for one goroutine at a time.
func (cs *Copiers) Spawner(command Command, afresh Spawner) Spawner {
	if cs.byProgram == nil {
		cs.byProgram = map[string]*copier{}
	}
	if cs.byProgram[command.Path] == nil {
		cs.byProgram[command.Path] = new(copier)
	}
	c, environment := cs.byProgram[command.Path], []byte(strings.Join(command.Env, "\x00"))
	if c.faults >= mostCopierFaults || len(environment) > hook.MaxEnvironment {
		return afresh
	}
	return func(path string, argv []string, attr *syscall.ProcAttr) (int, error) {
		pid, err := cs.copy(c, command, environment)
		if err != nil {
			c.faults++
			c.end()
		}
		if pid == 0 {
			return afresh(path, argv, attr)
		}
		return pid, nil
	}
}

// identify leaves out the variables that each trial has its own value of.
func identify(command Command) string {
	shared := slices.DeleteFunc(slices.Clone(command.Env), func(entry string) bool {
		key, _, _ := strings.Cut(entry, "=")
		return slices.Contains([]string{"TRIAL", "TRIAL_DIR", "TMPDIR", "TMUX_TMPDIR"}, key)
	})
	return fmt.Sprintf("%q %q %q", command.Args, command.Dir, shared)
}

// copy gives a pid of zero if the copier declines.
func (cs *Copiers) copy(c *copier, command Command, environment []byte) (pid int, err error) {
	began, isOther := time.Now(), c.command != identify(command)
	if isOther && c.served == 1 { // each trial may have a command of its own
		c.faults++
	}
	if isOther || c.first == nil || began.After(c.until) {
		if err := cs.start(c, command); err != nil {
			return 0, err
		}
	}
	files := syscall.UnixRights(command.Stdin, command.Stdout, command.Stderr)
	if err := syscall.Sendmsg(c.socket, environment, files, nil, syscall.MSG_NOSIGNAL); err != nil {
		return 0, err
	}
	var answer [8]byte
	n, err := syscall.Read(c.socket, answer[:])
	for errors.Is(err, syscall.EINTR) {
		n, err = syscall.Read(c.socket, answer[:])
	}
	if n != len(answer) {
		return 0, errors.Join(errors.New("the copier gave no answer"), err)
	}
	if c.served++; c.served == 1 {
		c.until = time.Now().Add(max(shortestService, servicePerStart*time.Since(began)))
	}
	return int(binary.NativeEndian.Uint64(answer[:])), nil
}

func (cs *Copiers) start(c *copier, command Command) error {
	c.end()
	ends, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_SEQPACKET|syscall.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer syscall.Close(ends[1])
	c.command, c.socket, c.served = identify(command), ends[0], 0
	command.Stdin, command.Stdout, command.Stderr = ends[1], cs.Null, cs.Null
	if c.first, err = cs.Census.Start(Copier, command); err != nil {
		return errors.Join(err, syscall.Close(c.socket))
	}
	c.first.Close()
	limit := syscall.NsecToTimeval(int64(longestStart))
	return syscall.SetsockoptTimeval(c.socket, syscall.SOL_SOCKET, syscall.SO_RCVTIMEO, &limit)
}

func (c *copier) end() {
	if c.first != nil {
		_ = syscall.Close(c.socket)
		c.first.Kill()
		c.first = nil
	}
}

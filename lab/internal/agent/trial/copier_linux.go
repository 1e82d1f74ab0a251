package trial

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/racelab/racelab/lab/internal/agent/hook"
	"github.com/racelab/racelab/lab/internal/agent/process"
)

const (
	// A copy's clock is behind the real one by its copier's age, so a copier serves only until its start has paid off.
	shortestService, servicePerStart = 2 * time.Second, 30
	longestStart                     = 5 * time.Second
	mostCopierFaults                 = 3
)

// copier is the agent's end of what hook.CopierMarker starts.
type copier struct {
	command string
	socket  int
	group   *process.Child // the process that began it
	until   time.Time      // zero while there is none
	served  int
	faults  int
}

// copying gives copies of a Go test where it can, and otherwise starts the program afresh.
func (l *lab) copying(command process.Command) process.Spawner {
	return func(path string, argv []string, attr *syscall.ProcAttr) (int, error) {
		c := l.copiers[path]
		if c == nil {
			c = new(copier)
			l.copiers[path] = c
		}
		environment := []byte(strings.Join(command.Env, "\x00"))
		if c.faults >= mostCopierFaults || len(environment) > hook.MaxEnvironment {
			return l.spawn(path, argv, attr)
		}
		pid, err := c.copy(l, command, environment)
		if err != nil {
			c.faults++
			c.end()
		}
		if pid == 0 {
			return l.spawn(path, argv, attr)
		}
		return pid, nil
	}
}

// identify leaves out the variables that each trial has its own value of.
func identify(command process.Command) string {
	return fmt.Sprintf("%q", []any{command.Args, command.Dir, slices.DeleteFunc(slices.Clone(command.Env), func(entry string) bool {
		key, _, _ := strings.Cut(entry, "=")
		return slices.Contains([]string{"TRIAL", "TRIAL_DIR", "TMPDIR", "TMUX_TMPDIR"}, key)
	})})
}

// copy gives a pid of zero if the copier declines.
func (c *copier) copy(l *lab, command process.Command, environment []byte) (pid int, err error) {
	began := time.Now()
	isOther := c.command != identify(command)
	if isOther && c.served == 1 { // each trial may have a command of its own
		c.faults++
	}
	isNew := isOther || began.After(c.until)
	if c.served++; isNew {
		c.served = 1
		if err := c.start(l, command); err != nil {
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
	if isNew {
		c.until = time.Now().Add(max(shortestService, servicePerStart*time.Since(began)))
	}
	return int(binary.NativeEndian.Uint64(answer[:])), nil
}

func (c *copier) start(l *lab, command process.Command) error {
	c.end()
	ends, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_SEQPACKET|syscall.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer closeAll(ends[1])
	c.command, c.socket, c.until = identify(command), ends[0], time.Now()
	limit := syscall.NsecToTimeval(int64(longestStart))
	if err := syscall.SetsockoptTimeval(c.socket, syscall.SOL_SOCKET, syscall.SO_RCVTIMEO, &limit); err != nil {
		return err
	}
	command.Stdin, command.Stdout, command.Stderr = ends[1], l.null, l.null
	child, err := l.census.Start(process.Copier, command)
	if err == nil {
		child.Close()
		c.group = child
	}
	return err
}

func (c *copier) end() {
	if !c.until.IsZero() {
		closeAll(c.socket)
		c.until = time.Time{}
	}
	if c.group != nil {
		c.group.Kill()
		c.group = nil
	}
}

// Package process starts and reaps the agent's children, and tells what a trial left running from
// what belongs to the lab.
package process

import (
	"sync"
	"sync/atomic"
	"syscall"
)

// pidfd_open has this number on every architecture.
const sysPidfdOpen = 434

// Spawner has the signature of syscall.ForkExec.
type Spawner func(path string, argv []string, attr *syscall.ProcAttr) (pid int, err error)

// Command is a program to start in a session of its own.
type Command struct {
	Path                  string
	Args, Env             []string
	Dir                   string
	Stdin, Stdout, Stderr int
}

// Child is a process that the agent started.
type Child struct {
	PID int
	// FD becomes readable when the process ends. It is -1 on kernels before 5.3.
	FD     int
	status syscall.WaitStatus
	ended  atomic.Bool
}

// Status says how the child ended, once Reap has seen it.
func (c *Child) Status() (status syscall.WaitStatus, ended bool) {
	if !c.ended.Load() {
		return 0, false
	}
	return c.status, true
}

// Kill kills the child's process group.
func (c *Child) Kill() { _ = syscall.Kill(-c.PID, syscall.SIGKILL) }

// Close releases FD.
func (c *Child) Close() {
	if c.FD >= 0 {
		_ = syscall.Close(c.FD)
		c.FD = -1
	}
}

// Children is the one place that waits for processes. There is no reaping goroutine: whoever is
// waiting calls Reap, so that nothing is handed between threads when a step ends.
type Children struct {
	mu       sync.Mutex
	running  map[int]*Child
	starting int
	early    map[int]syscall.WaitStatus // reaped while a Start had yet to learn its pid
}

// Adopt makes this process the parent of its descendants' orphans, as process 1 is already.
func Adopt() (*Children, error) {
	const setChildSubreaper = 36
	if _, _, errno := syscall.RawSyscall(syscall.SYS_PRCTL, setChildSubreaper, 1, 0); errno != 0 && syscall.Getpid() != 1 {
		return nil, errno
	}
	return &Children{running: map[int]*Child{}, early: map[int]syscall.WaitStatus{}}, nil
}

// Start may be called from several goroutines.
func (c *Children) Start(spawn Spawner, command Command) (*Child, error) {
	child := &Child{FD: -1}
	c.mu.Lock()
	c.starting++
	c.mu.Unlock()
	pid, err := spawn(command.Path, command.Args, &syscall.ProcAttr{
		Dir:   command.Dir,
		Env:   command.Env,
		Files: []uintptr{uintptr(command.Stdin), uintptr(command.Stdout), uintptr(command.Stderr)},
		Sys:   &syscall.SysProcAttr{Setsid: true, PidFD: &child.FD},
	})
	c.mu.Lock()
	defer c.mu.Unlock()
	status, ended := c.early[pid]
	if c.starting--; c.starting == 0 {
		clear(c.early)
	}
	if err != nil {
		return nil, err
	}
	child.PID = pid
	if ended {
		child.status = status
		child.ended.Store(true)
		return child, nil
	}
	c.running[pid] = child
	if child.FD < 0 {
		if fd, _, errno := syscall.RawSyscall(sysPidfdOpen, uintptr(pid), 0, 0); errno == 0 {
			child.FD = int(fd)
		}
	}
	return child, nil
}

// follow has Reap note how an orphan ends.
func (c *Children) follow(pid int) *Child {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.running[pid] = &Child{PID: pid, FD: -1}
	return c.running[pid]
}

// Reap collects every child and orphan that has ended, and tells whether any remains.
func (c *Children) Reap() (remaining bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, syscall.WNOHANG|syscall.WALL, nil)
		if pid <= 0 {
			return err != syscall.ECHILD
		}
		if child := c.running[pid]; child != nil {
			delete(c.running, pid)
			child.status = status
			child.ended.Store(true)
		} else if c.starting > 0 {
			c.early[pid] = status
		}
	}
}

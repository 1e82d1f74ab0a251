package process

import (
	"bytes"
	"os"
	"strconv"
	"strings"
	"syscall"
	"time"
)

const (
	commandLimit = 300
	environLimit = 1 << 17
	flagExiting  = 0x4 // the kernel's PF_EXITING
	cpuTick      = 10 * time.Millisecond
)

// Info is what /proc says of a process.
type Info struct {
	PID, Parent, Group, Session int
	Name                        string
	State                       byte
	Exiting                     bool // dead, or with nothing left to do but die
	CPU                         time.Duration
	Ending                      syscall.WaitStatus // how it is ending, if it is and the kernel says
}

// Runnable tells whether the process has work to do, as opposed to waiting for something.
func (p Info) Runnable() bool { return p.State == 'R' || p.State == 'D' }

// Command is the start of the process's command line.
func (p Info) Command() string {
	line := bytes.TrimRight(ReadAt(p.PID, "cmdline", make([]byte, commandLimit), 0), "\x00")
	if len(line) == 0 {
		return p.Name
	}
	// The mark lets the start of a private value be found.
	if len(line) == commandLimit {
		line = append(line, "..."...)
	}
	return strings.ReplaceAll(string(line), "\x00", " ")
}

// Path is that of one of a process's files under /proc.
func Path(pid int, name string) string { return "/proc/" + strconv.Itoa(pid) + "/" + name }

// ReadAt gives as much of such a file as one read does, or nothing once the process has gone.
func ReadAt(pid int, name string, buffer []byte, offset int64) []byte {
	fd, err := syscall.Open(Path(pid, name), syscall.O_RDONLY|syscall.O_CLOEXEC, 0)
	if err != nil {
		return nil
	}
	defer syscall.Close(fd)
	n, _ := syscall.Pread(fd, buffer, offset)
	return buffer[:max(n, 0)]
}

// Head is the first kilobyte of such a file.
func Head(pid int, name string) string {
	var buffer [1024]byte
	return string(ReadAt(pid, name, buffer[:], 0))
}

// Look reads one process.
func Look(pid int) (info Info, found bool) {
	return parseStat(pid, Head(pid, "stat"))
}

func parseStat(pid int, stat string) (Info, bool) {
	// The name is in brackets, and may contain brackets and spaces itself.
	open, end := strings.IndexByte(stat, '('), strings.LastIndexByte(stat, ')')
	if open < 0 || end < open {
		return Info{}, false
	}
	// Fields are numbered as in proc_pid_stat(5).
	const state, parent, group, session, flags, userTime, systemTime, threads, pending, exitCode = 3, 4, 5, 6, 9, 14, 15, 20, 31, 52
	fields := strings.Fields(stat[end+1:])
	if len(fields) <= pending-state {
		return Info{}, false
	}
	number := func(field int) int {
		n, _ := strconv.Atoi(fields[field-state])
		return n
	}
	killed := number(pending)&(1<<(syscall.SIGKILL-1)) != 0
	var ending syscall.WaitStatus
	if killed {
		ending = syscall.WaitStatus(syscall.SIGKILL)
	} else if len(fields) > exitCode-state {
		ending = syscall.WaitStatus(number(exitCode))
	}
	return Info{
		Ending: ending,
		PID:    pid, Parent: number(parent), Group: number(group), Session: number(session),
		Name:  stat[open+1 : end],
		State: fields[0][0],
		// A process lives on after its first thread has ended, for as long as it has another.
		Exiting: killed || number(flags)&flagExiting != 0 && number(threads) <= 1,
		CPU:     time.Duration(number(userTime)+number(systemTime)) * cpuTick,
	}, true
}

// list names every process that /proc shows.
func list() ([]int, error) {
	dir, err := os.Open("/proc")
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	names, err := dir.Readdirnames(-1)
	var pids []int
	for _, name := range names {
		if name[0] <= '9' {
			if pid, err := strconv.Atoi(name); err == nil {
				pids = append(pids, pid)
			}
		}
	}
	return pids, err
}

// Disturbed tells whether a process that should be spinning is gone, stopped, or about to be either.
func Disturbed(pid int) bool {
	state, pending := signalled(pid)
	const ending = 1<<(syscall.SIGHUP-1) | 1<<(syscall.SIGINT-1) | 1<<(syscall.SIGQUIT-1) | 1<<(syscall.SIGKILL-1) |
		1<<(syscall.SIGTERM-1) | 1<<(syscall.SIGSTOP-1)
	return state == "" || strings.IndexAny(state, "TZX") == 0 || pending&ending != 0
}

// Doomed tells whether a signal that cannot be caught is about to end or stop a process.
func Doomed(pid int) bool {
	_, pending := signalled(pid)
	return pending&(1<<(syscall.SIGKILL-1)|1<<(syscall.SIGSTOP-1)) != 0
}

// signalled gives no state for a process that has gone. A signal is pending until its process is next scheduled.
func signalled(pid int) (state string, pending uint64) {
	var buffer [4096]byte
	for line := range strings.Lines(string(ReadAt(pid, "status", buffer[:], 0))) {
		switch key, value, _ := strings.Cut(line, ":\t"); key {
		case "State":
			state = value
		case "SigPnd", "ShdPnd":
			bits, _ := strconv.ParseUint(strings.TrimSpace(value), 16, 64)
			pending |= bits
		}
	}
	return state, pending
}

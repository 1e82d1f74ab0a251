package hook

import (
	"strings"
	"syscall"
	"unsafe"
)

// A copier is a test program that stops before its main function, and forks a copy of itself for each
// trial. That spares the trials its start, which is most of their time in a large project. Its standard
// input is a socket. For each copy the agent sends the environment, with the three standard files. The
// answer is the copy's pid, or zero if it cannot stand for a program that starts afresh.
const (
	// CopierMarker in its environment makes a program a copier.
	CopierMarker = "RACELAB_OWNER=copier"
	// MaxEnvironment is the most bytes that a copy takes.
	MaxEnvironment = 1 << 16

	agentSocket = 0
)

func isCopier() bool {
	key, wanted, _ := strings.Cut(CopierMarker, "=")
	value, _ := syscall.Getenv(key)
	return value == wanted && Runtime.Freeze != nil
}

// countInit gives a copier a memory of its own, in which the statements of its initialisation are counted.
func countInit(file string) {
	shape := Shape{Statements: memory.Statements}
	own := unsafe.Pointer(&make([]uint64, shape.Size()/8+1)[0])
	*(*Shape)(own) = shape
	memory = View(own)
	for id := range memory.Armed {
		On[id] = true
	}
	Runtime.SkipIdleTime(&memory.Skipping.Skipped, &memory.Skipping.Forked)
	*Runtime.BeforeMain = func() { serveCopies(file) }
}

// serveCopies returns only in a copy.
func serveCopies(file string) {
	counts := map[int]int64{}
	for id := range memory.Slots {
		if count := memory.Slots[id].Count.Load(); count > 0 {
			counts[id] = count
		}
	}
	var control struct {
		syscall.Cmsghdr
		files [3]int32
	}
	environment := make([]byte, MaxEnvironment)
	part := syscall.Iovec{Base: &environment[0]}
	part.SetLen(len(environment))
	message := syscall.Msghdr{Iov: &part, Iovlen: 1, Control: (*byte)(unsafe.Pointer(&control))}
	// The first fork leaves the other threads behind, one of which would take the copies' events from the poller.
	if memory.Skipping.Forked != 0 || !Runtime.Freeze() || fork() != 0 {
		exit()
	}
	// A frozen runtime can neither allocate nor hand its processor on, so these calls are raw.
	for {
		message.SetControllen(int(unsafe.Sizeof(control)))
		size, _, errno := syscall.RawSyscall(syscall.SYS_RECVMSG, agentSocket, uintptr(unsafe.Pointer(&message)), syscall.MSG_CMSG_CLOEXEC)
		if errno == syscall.EINTR {
			continue
		}
		if errno != 0 || size == 0 {
			exit()
		}
		if child := fork(); child == 0 {
			becomeTrial(file, counts, environment[:size], control.files)
			return
		} else if child < 0 {
			exit()
		}
		for _, fd := range control.files {
			_, _, _ = syscall.RawSyscall(syscall.SYS_CLOSE, uintptr(fd), 0, 0)
		}
	}
}

// fork makes a child of the agent, which then waits for it as for any other.
func fork() int {
	child, _, _ := syscall.RawSyscall6(syscall.SYS_CLONE, syscall.CLONE_PARENT|uintptr(syscall.SIGCHLD), 0, 0, 0, 0, 0)
	return int(child)
}

func exit() { _, _, _ = syscall.RawSyscall(syscall.SYS_EXIT_GROUP, 0, 0, 0) }

// becomeTrial joins the trial before any other goroutine runs.
func becomeTrial(file string, counts map[int]int64, environment []byte, files [3]int32) {
	Runtime.Thaw()
	var answer int64
	if _, err := syscall.Setsid(); err == nil && join(file) && takeCounts(counts) {
		answer = int64(pid)
	}
	if _, _ = syscall.Write(agentSocket, (*[8]byte)(unsafe.Pointer(&answer))[:]); answer == 0 {
		exit()
	}
	for standard, fd := range files {
		_ = syscall.Dup3(int(fd), standard, 0)
		_ = syscall.Close(int(fd))
	}
	syscall.Clearenv()
	for _, entry := range strings.Split(string(environment), "\x00") { //nolint:modernize // the hook also compiles with Go 1.22
		key, value, _ := strings.Cut(entry, "=")
		_ = syscall.Setenv(key, value)
	}
	memory.Skipping.Copied = true
	memory.Clock.Start() // this clock has stood still since the copier stopped
	begin()
	Runtime.Resume()
}

// takeCounts is false if a hold aims at a visit that is over.
func takeCounts(counts map[int]int64) bool {
	for id, count := range counts {
		slot := &memory.Slots[id]
		for _, aim := range memory.Aims[slot.FirstAim:slot.EndAim] {
			if aim.First <= count {
				return false
			}
		}
	}
	for id, count := range counts {
		memory.Slots[id].Count.Store(count)
	}
	return true
}

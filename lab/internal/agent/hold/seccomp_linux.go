package hold

import (
	"errors"
	"slices"
	"syscall"
	"unsafe"

	"github.com/racelab/racelab/lab/internal/agent/wire"
)

// From linux/seccomp.h and linux/prctl.h.
const (
	setNoNewPrivs    = 38
	setModeFilter    = 1
	flagSpecAllow    = 1 << 2
	flagNewListener  = 1 << 3
	flagWaitKillable = 1 << 5
	returnAllow      = 0x7fff0000
	returnNotify     = 0x7fc00000
	ioctlReceive     = 0xc0502100
	ioctlSend        = 0xc0182101
	ioctlSetFlags    = 0x40082104
	syncWakeUp       = 1
	flagContinue     = 1

	offsetNumber = 0
	offsetArch   = 4
	offsetArgs   = 16
)

// unfiltered, as a call's sixth argument, lets it through. The launcher needs that to hand over
// the listener, which nobody can be reading yet.
const unfiltered = 0x72616365_6c616221

type notification struct {
	id     uint64
	thread uint32
	_      uint32
	entry
}

// entry is the same for a call and for its restart after a signal.
type entry struct {
	number uint32
	_      uint32
	from   uint64
	args   [6]uint64
}

type response struct {
	id    uint64
	_     int64
	_     int32
	flags uint32
}

func load(offset uint32) syscall.SockFilter {
	return syscall.SockFilter{Code: syscall.BPF_LD | syscall.BPF_W | syscall.BPF_ABS, K: offset}
}

func jump(test uint16, value uint32, ifTrue, ifFalse int) syscall.SockFilter {
	return syscall.SockFilter{Code: syscall.BPF_JMP | test | syscall.BPF_K, K: value, Jt: uint8(ifTrue), Jf: uint8(ifFalse)}
}

func give(action uint32) syscall.SockFilter {
	return syscall.SockFilter{Code: syscall.BPF_RET | syscall.BPF_K, K: action}
}

// filter looks at arguments only once the number has matched, so the kernel can cache its
// answer for every other call.
func filter(requested []string) []syscall.SockFilter {
	program := []syscall.SockFilter{
		load(offsetArch), jump(syscall.BPF_JEQ, auditArch, 1, 0), give(returnAllow), load(offsetNumber),
	}
	for _, call := range watchedCalls {
		if family, _ := wire.CallFamily(call.name); wire.OnRequest(family) && !slices.Contains(requested, family) {
			continue
		}
		body := call.only.instructions()
		if call.number == syscall.SYS_SENDMSG {
			body = []syscall.SockFilter{
				load(offsetArgs + 5*8), jump(syscall.BPF_JEQ, unfiltered&0xffffffff, 0, 3),
				load(offsetArgs + 5*8 + 4), jump(syscall.BPF_JEQ, unfiltered>>32, 0, 1),
				give(returnAllow), give(returnNotify),
			}
		}
		program = append(append(program, jump(syscall.BPF_JEQ, call.number, 0, len(body))), body...)
	}
	return append(program, give(returnAllow))
}

func (t *argTest) instructions() []syscall.SockFilter {
	if t == nil {
		return []syscall.SockFilter{give(returnNotify)}
	}
	test, onHit, onMiss := uint16(syscall.BPF_JEQ), uint32(returnNotify), uint32(returnAllow)
	if t.must != beAmong {
		test = syscall.BPF_JSET
	}
	if t.must == lackBits {
		onHit, onMiss = onMiss, onHit
	}
	body := []syscall.SockFilter{load(offsetArgs + t.arg*8)}
	for i, value := range t.values {
		body = append(body, jump(test, value, len(t.values)-i, 0))
	}
	return append(body, give(onMiss), give(onHit))
}

// installFilter filters the calling thread and all that it starts, and returns the listener.
func installFilter(requested []string, killable bool) (int, syscall.Errno) {
	if _, _, errno := syscall.RawSyscall6(syscall.SYS_PRCTL, setNoNewPrivs, 1, 0, 0, 0, 0); errno != 0 {
		return -1, errno
	}
	instructions := filter(requested)
	program := syscall.SockFprog{Len: uint16(len(instructions)), Filter: &instructions[0]}
	flags := uintptr(flagNewListener | flagSpecAllow)
	if killable {
		flags |= flagWaitKillable
	}
	fd, _, errno := syscall.RawSyscall(sysSeccomp, setModeFilter, flags, uintptr(unsafe.Pointer(&program)))
	if errno == syscall.EINVAL && killable {
		return installFilter(requested, false) // before Linux 5.19
	}
	return int(fd), errno
}

// listener is the agent's end of one filter.
type listener int

var errNoProcessLeft = errors.New("no process is left under the filter")

// wakeOnSameCPU shortens each round trip, from Linux 6.6. Older kernels refuse it, which is harmless.
func (l listener) wakeOnSameCPU() {
	_, _, _ = syscall.RawSyscall(syscall.SYS_IOCTL, uintptr(l), ioctlSetFlags, syncWakeUp)
}

func (l listener) receive(n *notification) error {
	const readable = 1
	for {
		// Polling first is the only way to learn that the last process has gone.
		poll := struct {
			fd             int32
			events, result int16
		}{fd: int32(l), events: readable}
		_, _, errno := syscall.Syscall6(syscall.SYS_PPOLL, uintptr(unsafe.Pointer(&poll)), 1, 0, 0, 0, 0)
		if errno == 0 {
			if poll.result&readable == 0 && poll.result&syscall.EPOLLERR == 0 {
				return errNoProcessLeft
			}
			if poll.result&readable == 0 {
				continue // a signal came while the kernel waited for the filter's lock
			}
			*n = notification{}
			_, _, errno = syscall.Syscall(syscall.SYS_IOCTL, uintptr(l), ioctlReceive, uintptr(unsafe.Pointer(n)))
		}
		if errno == 0 {
			return nil
		}
		if errno != syscall.EINTR && errno != syscall.ENOENT { // ENOENT: a signal took the call back
			return errno
		}
	}
}

// letGo lets a call run. ENOENT means that a signal has interrupted or killed its thread.
func (l listener) letGo(id uint64) syscall.Errno {
	answer := response{id: id, flags: flagContinue}
	for {
		_, _, errno := syscall.RawSyscall(syscall.SYS_IOCTL, uintptr(l), ioctlSend, uintptr(unsafe.Pointer(&answer)))
		if errno != syscall.EINTR {
			return errno
		}
	}
}

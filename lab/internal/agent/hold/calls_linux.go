package hold

import (
	"math"
	"slices"
	"syscall"
)

// target says which arguments name the thing that a call acts on.
type target int

const (
	nothing     target = iota
	pathname           // path
	pathAt             // directory, path
	secondPath         // old, new
	secondAt           // directory, old, directory, new
	symlinkAt          // text, directory, new
	descriptor         // fd
	copyTo             // source, offset, fd
	watchedPath        // fd, path
	address            // fd, sockaddr, length
	signalTo           // pid, signal
	signalToFD         // pidfd, signal
	signalSetUp        // signal, action
	newTask
	ownTask
)

// An argTest lets a call through unseen unless the low half of one argument passes it.
type argTest struct {
	arg    uint32
	must   comparison
	values []uint32
}

type comparison int

const (
	beAmong comparison = iota
	lackBits
	haveBits
)

// blocks is the test of a time limit in milliseconds, where 0 asks not to wait.
func blocks(arg uint32) *argTest {
	return &argTest{arg: arg, must: haveBits, values: []uint32{math.MaxUint32}}
}

// watchedCall is one system call that the filter hands over.
type watchedCall struct {
	number uint32
	name   string // as the kernel spells it; wire.CallFamily gives the name that holds use
	target target
	flags  int // the argument that holds an open's flags
	only   *argTest
}

const (
	atEmptyPath = 0x1000
	ofdSetLock  = 37
	ofdSetLockW = 38

	futexWaitBitset = 9
	futexPrivate    = 128
	futexRealTime   = 256
)

// commonCalls exist on every architecture.
//
// fork is left out on purpose. A signal that comes before the agent has taken a call can fail it
// with EINTR, and shells do not survive that.
var commonCalls = []watchedCall{
	{number: syscall.SYS_SET_ROBUST_LIST, name: "set_robust_list", target: newTask},
	{number: syscall.SYS_EXECVE, name: "execve", target: pathname},
	{number: sysExecveat, name: "execveat", target: pathAt},
	{number: syscall.SYS_EXIT_GROUP, name: "exit"},
	{number: syscall.SYS_WAIT4, name: "wait4"},
	{number: syscall.SYS_WAITID, name: "waitid"},
	{number: syscall.SYS_KILL, name: "kill", target: signalTo},
	{number: 424, name: "pidfd_send_signal", target: signalToFD},
	{number: syscall.SYS_RT_SIGACTION, name: "rt_sigaction", target: signalSetUp, only: &argTest{values: []uint32{
		uint32(syscall.SIGHUP), uint32(syscall.SIGINT), uint32(syscall.SIGTERM), uint32(syscall.SIGUSR1), uint32(syscall.SIGUSR2),
	}}},
	{number: syscall.SYS_SETSID, name: "setsid"},
	{number: syscall.SYS_SETPGID, name: "setpgid"},
	{number: syscall.SYS_CLOCK_NANOSLEEP, name: "clock_nanosleep"},
	{number: syscall.SYS_OPENAT, name: "openat", target: pathAt, flags: 2},
	{number: 437, name: "openat2", target: pathAt},
	{number: syscall.SYS_READ, name: "read", target: descriptor},
	{number: syscall.SYS_READV, name: "readv", target: descriptor},
	{number: syscall.SYS_PREAD64, name: "pread64", target: descriptor},
	{number: syscall.SYS_PREADV, name: "preadv", target: descriptor},
	{number: sysPreadv2, name: "preadv2", target: descriptor},
	{number: syscall.SYS_RECVFROM, name: "recvfrom", target: descriptor},
	{number: syscall.SYS_RECVMSG, name: "recvmsg", target: descriptor},
	{number: syscall.SYS_WRITE, name: "write", target: descriptor},
	{number: syscall.SYS_WRITEV, name: "writev", target: descriptor},
	{number: syscall.SYS_PWRITE64, name: "pwrite64", target: descriptor},
	{number: syscall.SYS_PWRITEV, name: "pwritev", target: descriptor},
	{number: sysPwritev2, name: "pwritev2", target: descriptor},
	{number: syscall.SYS_SENDFILE, name: "sendfile", target: descriptor},
	{number: syscall.SYS_SPLICE, name: "splice", target: copyTo},
	{number: sysCopyFileRange, name: "copy_file_range", target: copyTo},
	{number: syscall.SYS_SENDTO, name: "sendto", target: descriptor},
	{number: syscall.SYS_SENDMSG, name: "sendmsg", target: descriptor},
	{number: sysNewfstatat, name: "newfstatat", target: pathAt, only: &argTest{arg: 3, must: lackBits, values: []uint32{atEmptyPath}}},
	{number: sysStatx, name: "statx", target: pathAt, only: &argTest{arg: 2, must: lackBits, values: []uint32{atEmptyPath}}},
	{number: syscall.SYS_FACCESSAT, name: "faccessat", target: pathAt},
	{number: 439, name: "faccessat2", target: pathAt},
	{number: syscall.SYS_GETDENTS64, name: "getdents64", target: descriptor},
	{number: syscall.SYS_RENAMEAT, name: "renameat", target: secondAt},
	{number: sysRenameat2, name: "renameat2", target: secondAt},
	{number: syscall.SYS_LINKAT, name: "linkat", target: secondAt},
	{number: syscall.SYS_SYMLINKAT, name: "symlinkat", target: symlinkAt},
	{number: syscall.SYS_UNLINKAT, name: "unlinkat", target: pathAt},
	{number: syscall.SYS_MKDIRAT, name: "mkdirat", target: pathAt},
	{number: syscall.SYS_MKNODAT, name: "mknodat", target: pathAt},
	{number: syscall.SYS_FCHMOD, name: "fchmod", target: descriptor},
	{number: syscall.SYS_FCHMODAT, name: "fchmodat", target: pathAt},
	{number: syscall.SYS_CHDIR, name: "chdir", target: pathname},
	{number: syscall.SYS_TRUNCATE, name: "truncate", target: pathname},
	{number: syscall.SYS_FTRUNCATE, name: "ftruncate", target: descriptor},
	{number: syscall.SYS_FSYNC, name: "fsync", target: descriptor},
	{number: syscall.SYS_FDATASYNC, name: "fdatasync", target: descriptor},
	{number: syscall.SYS_FLOCK, name: "flock", target: descriptor},
	{number: syscall.SYS_FCNTL, name: "fcntl", target: descriptor, only: &argTest{arg: 1, values: []uint32{
		syscall.F_SETLK, syscall.F_SETLKW, ofdSetLock, ofdSetLockW,
	}}},
	{number: syscall.SYS_BIND, name: "bind", target: address},
	{number: syscall.SYS_LISTEN, name: "listen", target: descriptor},
	{number: syscall.SYS_CONNECT, name: "connect", target: address},
	{number: syscall.SYS_ACCEPT, name: "accept", target: descriptor},
	{number: syscall.SYS_ACCEPT4, name: "accept4", target: descriptor},
	{number: syscall.SYS_SHUTDOWN, name: "shutdown", target: descriptor},
	{number: syscall.SYS_INOTIFY_ADD_WATCH, name: "inotify_add_watch", target: watchedPath},
	{number: syscall.SYS_CLOSE, name: "close", target: descriptor},
	{number: syscall.SYS_PPOLL, name: "ppoll"},
	{number: syscall.SYS_PSELECT6, name: "pselect6"},
	{number: syscall.SYS_EPOLL_PWAIT, name: "epoll_pwait", only: blocks(3)},
	{number: 441, name: "epoll_pwait2"},
	// Only the wait behind glibc's conditions and semaphores. Go's runtime uses the plain wait, so
	// the launcher could make that one before anybody listens.
	{number: syscall.SYS_FUTEX, name: "futex", target: ownTask, only: &argTest{arg: 1, values: []uint32{
		futexWaitBitset, futexWaitBitset | futexPrivate, futexWaitBitset | futexRealTime, futexWaitBitset | futexPrivate | futexRealTime,
	}}},
}

var holdableCalls = slices.Concat(olderCalls, commonCalls)

// retitle is never held. It only says that a process is about to have another title.
var retitle = watchedCall{number: syscall.SYS_PRCTL, name: "prctl", only: &argTest{values: []uint32{syscall.PR_SET_NAME}}}

var watchedCalls = append(slices.Clone(holdableCalls), retitle)

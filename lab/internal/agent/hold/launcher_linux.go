package hold

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"unsafe"
)

// A step starts as a copy of the agent, the launcher, which filters itself, hands the listener back
// and becomes the step's program. Forking from a filtered thread of the agent would be cheaper, but
// the garbage collector could then stop the goroutine that the fork waits for.
const (
	launcherFlag = "--hold-launcher"
	ownProgram   = "/proc/self/exe"
)

// What the launcher reports: one of these, and an errno.
const (
	reportListener byte = iota
	reportNoFilter
	reportNoExec
)

// Main turns this process into a step's program if it was started as a launcher, and is false otherwise.
// args may be os.Args, or os.Args without the program's name.
func Main(args []string) bool {
	at := slices.Index(args[:min(2, len(args))], launcherFlag)
	if at < 0 {
		return false
	}
	// REQUESTED KILLABLE SOCKET PATH COUNT ARGS... ENV...
	requested := strings.Fields(args[at+1])
	args = args[at+2:]
	socket, _ := strconv.Atoi(args[1])
	count, _ := strconv.Atoi(args[3])
	syscall.CloseOnExec(socket)

	runtime.LockOSThread()
	fd, errno := installFilter(requested, args[0] == "true")
	if errno != 0 {
		report(socket, reportNoFilter, errno, nil)
		os.Exit(1)
	}
	report(socket, reportListener, 0, syscall.UnixRights(fd))
	// With the listener only in the agent's hands, nothing can wait for ever on an agent that is gone.
	syscall.Close(fd)
	errors.As(syscall.Exec(args[2], args[4:4+count], args[4+count:]), &errno)
	report(socket, reportNoExec, errno, nil)
	os.Exit(1)
	return true
}

func report(socket int, kind byte, errno syscall.Errno, rights []byte) {
	data := []byte{kind, byte(errno)}
	message := syscall.Msghdr{Iov: &syscall.Iovec{Base: &data[0], Len: uint64(len(data))}, Iovlen: 1}
	if rights != nil {
		message.Control = &rights[0]
		message.SetControllen(len(rights))
	}
	_, _, _ = syscall.RawSyscall6(syscall.SYS_SENDMSG, uintptr(socket), uintptr(unsafe.Pointer(&message)), 0, 0, 0, unfiltered)
}

// Spawn is syscall.ForkExec under the filter, and fails with the same errors.
func (s *Supervisor) Spawn(path string, argv []string, attr *syscall.ProcAttr) (int, error) {
	pair, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_SEQPACKET|syscall.SOCK_CLOEXEC, 0)
	if err != nil {
		return 0, fmt.Errorf("make a socket for the launcher: %w", err)
	}
	defer syscall.Close(pair[0])

	var own syscall.ProcAttr
	if attr != nil {
		own = *attr
	}
	args := slices.Concat([]string{
		ownProgram, launcherFlag, strings.Join(s.requested(), " "), strconv.FormatBool(s.killable),
		strconv.Itoa(len(own.Files)), path, strconv.Itoa(len(argv)),
	}, argv, own.Env)
	own.Files = append(slices.Clone(own.Files), uintptr(pair[1]))
	own.Env = []string{"GOMAXPROCS=1"} // the step's own GODEBUG and the like must not reach the launcher
	pid, err := syscall.ForkExec(ownProgram, args, &own)
	syscall.Close(pair[1])
	if err != nil {
		return 0, err
	}
	if err := s.awaitExec(pair[0]); err != nil {
		_ = syscall.Kill(pid, syscall.SIGKILL)
		reap(pid)
		return 0, err
	}
	return pid, nil
}

// awaitExec reads the launcher's reports until exec closes its socket.
func (s *Supervisor) awaitExec(socket int) error {
	data, control := make([]byte, 2), make([]byte, syscall.CmsgSpace(4))
	for served := false; ; {
		n, controlLength, _, _, err := syscall.Recvmsg(socket, data, control, syscall.MSG_CMSG_CLOEXEC)
		switch {
		case errors.Is(err, syscall.EINTR):
			continue
		case err != nil:
			return fmt.Errorf("hear from the launcher: %w", err)
		case n == 0 && served:
			return nil
		case n == 0:
			return errors.New("the launcher ended before it could install the filter")
		case data[0] == reportNoFilter:
			return refusal(syscall.Errno(data[1]))
		case data[0] == reportNoExec:
			return syscall.Errno(data[1])
		}
		messages, err := syscall.ParseSocketControlMessage(control[:controlLength])
		if err != nil || len(messages) != 1 {
			return errors.New("the launcher's listener did not arrive: too many open files")
		}
		fds, err := syscall.ParseUnixRights(&messages[0])
		if err != nil {
			return fmt.Errorf("take the launcher's listener: %w", err)
		}
		served = true
		go s.serve(listener(fds[0]))
	}
}

func reap(pid int) {
	for {
		// The agent's own reaper may be first, which is as good.
		if _, err := syscall.Wait4(pid, nil, 0, nil); !errors.Is(err, syscall.EINTR) {
			return
		}
	}
}

func refusal(errno syscall.Errno) error {
	why := "the container's seccomp profile or its runtime forbids a filter with a listener"
	switch errno {
	case syscall.EINVAL, syscall.ENOSYS:
		why = "the kernel, or the emulator or sandbox that stands for it, has no seccomp user notification (Linux 5.5 or later)"
	case syscall.EBUSY:
		why = "the container already runs under a seccomp listener, and Linux allows only one"
	default:
	}
	return fmt.Errorf("%s (seccomp: %s)", why, errno.Error())
}

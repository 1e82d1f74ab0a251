package hold

import (
	"bytes"
	"encoding/binary"
	"net/netip"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"syscall"

	proc "github.com/racelab/racelab/lab/internal/agent/process"
	"github.com/racelab/racelab/lab/internal/agent/wire"
)

const (
	atWorkingDir = -100
	maxPath      = 1024
)

// describe fills in what a call acts on. It is false for a call that changes and tells nothing:
// one step of a search along PATH, or a question about a signal's handler.
func describe(c *wire.Call, w *watchedCall, n *notification) bool {
	t, args := task(n.thread), n.args
	switch w.target {
	case nothing:
	case pathname:
		c.On = t.path(atWorkingDir, args[0])
	case pathAt:
		c.On = t.path(int32(args[0]), args[1])
	case secondPath:
		c.Object, c.On = t.path(atWorkingDir, args[0]), t.path(atWorkingDir, args[1])
	case secondAt:
		c.Object, c.On = t.path(int32(args[0]), args[1]), t.path(int32(args[2]), args[3])
	case symlinkAt:
		c.On = t.path(int32(args[1]), args[2])
	case descriptor:
		c.On, c.Object = t.descriptor(int32(args[0]))
	case copyTo:
		c.On, c.Object = t.descriptor(int32(args[2]))
	case watchedPath:
		c.On = t.path(atWorkingDir, args[1])
	case address:
		_, c.Object = t.descriptor(int32(args[0]))
		c.On = t.address(args[1], args[2])
	case signalTo:
		c.On, c.Object = signalName(args[1]), strconv.Itoa(int(int32(args[0])))
	case signalToFD:
		pid := numberAfter(proc.Head(int(t), "fdinfo/"+strconv.Itoa(int(int32(args[0])))), "\nPid:")
		c.On, c.Object = signalName(args[1]), strconv.Itoa(pid)
	case signalSetUp:
		c.On = signalName(args[0])
		return args[1] != 0
	case newTask:
		if c.On = wire.OnProcess; c.Thread != 0 {
			c.On = wire.OnThread
		}
	case ownTask:
		if c.On = wire.OnMain; c.Thread != 0 {
			c.On = wire.OnThread
		}
	}
	if rest, own := strings.CutPrefix(c.On, proc.Path(c.PID, "")); own {
		c.On = "/proc/self/" + rest // as it was opened, and the same in every trial
	}
	c.On, c.Object = printable(c.On), printable(c.Object)
	const changing = syscall.O_WRONLY | syscall.O_RDWR | syscall.O_CREAT | syscall.O_TRUNC
	c.Changes = w.name == "creat" || (w.flags > 0 && args[w.flags]&changing != 0)
	return c.Name != "execve" || syscall.Access(c.On, 0) != syscall.ENOENT
}

// task is a thread that waits in a call, so its memory and descriptors stand still.
type task int

func (t task) memory(at uint64, buffer []byte) []byte {
	return proc.ReadAt(int(t), "mem", buffer, int64(at))
}

func (t task) link(name string) string {
	text, _ := os.Readlink(proc.Path(int(t), name))
	return strings.TrimSuffix(text, " (deleted)")
}

func (t task) path(dir int32, at uint64) string {
	var buffer [maxPath]byte
	name, _, _ := bytes.Cut(t.memory(at, buffer[:]), []byte{0})
	return t.absolute(dir, string(name))
}

func (t task) absolute(dir int32, name string) string {
	switch {
	case path.IsAbs(name):
		return path.Clean(name)
	case dir == atWorkingDir:
		return path.Join(t.link("cwd"), name)
	}
	return path.Join(t.link("fd/"+strconv.Itoa(int(dir))), name)
}

func (t task) descriptor(fd int32) (on, object string) {
	text := t.link("fd/" + strconv.Itoa(int(fd)))
	switch {
	case strings.HasPrefix(text, "pipe:"):
		return wire.OnPipe, text
	case strings.HasPrefix(text, "socket:"):
		return wire.OnSocket, text
	case strings.HasPrefix(text, "anon_inode:"):
		return wire.OnEvent, ""
	case strings.HasPrefix(text, "/dev/pts/"), text == "/dev/ptmx", text == "/dev/tty":
		return wire.OnTerminal, ""
	}
	return text, ""
}

func (t task) address(at, length uint64) string {
	raw := t.memory(at, make([]byte, min(uint32(length), syscall.SizeofSockaddrAny)))
	if len(raw) < 3 {
		return wire.OnSocket
	}
	var host []byte
	switch family := binary.NativeEndian.Uint16(raw); {
	case family == syscall.AF_UNIX && raw[2] == 0:
		return "@" + string(bytes.TrimRight(raw[3:], "\x00"))
	case family == syscall.AF_UNIX:
		name, _, _ := bytes.Cut(raw[2:], []byte{0})
		return t.absolute(atWorkingDir, string(name))
	case family == syscall.AF_INET && len(raw) >= 8:
		host = raw[4:8]
	case family == syscall.AF_INET6 && len(raw) >= 24:
		host = raw[8:24]
	default:
		return wire.OnSocket
	}
	ip, _ := netip.AddrFromSlice(host)
	return netip.AddrPortFrom(ip, binary.BigEndian.Uint16(raw[2:])).String()
}

// signalName leaves the signals past SIGWINCH as numbers, which is how stored holds spell them.
func signalName(arg uint64) string {
	if signal := syscall.Signal(int32(arg)); signal <= syscall.SIGWINCH {
		return proc.SignalName(signal)
	}
	return strconv.Itoa(int(int32(arg)))
}

var (
	systemDirs = []string{"/usr", "/lib", "/lib64", "/bin", "/sbin", "/etc", "/opt", "/sys", "/dev/urandom", "/proc/self",
		"/proc/sys", "/proc/filesystems", "/proc/mounts", "/var/run/nscd", wire.LabDir}
	codeSuffixes = []string{".py", ".pyc", ".so", ".rb", ".pm", ".jar", ".class", "/__pycache__"}
	codeDirs     = []string{"/site-packages", "/dist-packages", "/node_modules"}
)

// loadsCode reports whether a call only looks at the system's files or at libraries. Loaders and
// runtimes make thousands of those, and they would crowd out the calls where processes meet.
func loadsCode(c *wire.Call) bool {
	if c.On == "/dev/null" {
		return true
	}
	if c.Changes || !slices.Contains([]string{"open", "stat", "read", "getdents", "connect", "close"}, c.Name) {
		return false
	}
	return slices.ContainsFunc(systemDirs, func(dir string) bool {
		rest, under := strings.CutPrefix(c.On, dir)
		return under && (rest == "" || rest[0] == '/')
	}) ||
		slices.ContainsFunc(codeSuffixes, func(suffix string) bool { return strings.HasSuffix(c.On, suffix) }) ||
		slices.ContainsFunc(codeDirs, func(dir string) bool { return strings.Contains(c.On, dir) })
}

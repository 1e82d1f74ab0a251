package trial

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/netip"
	"os"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/racelab/racelab/lab/internal/agent/wire"
)

// On loopback a refusal comes within connect itself. Silence for this long is a full backlog.
const loopbackPatience = 10 * time.Millisecond

var errNoAnswer = errors.New("no answer")

func (a *actor) connect(step *wire.Connect, deadline time.Time) (finding, error) {
	address, err := a.expand(step.Address)
	if err != nil {
		return finding{}, err
	}
	var listening bool
	if strings.Contains(address, ":") && !strings.Contains(address, "/") && address[0] != '@' {
		listening, err = a.dialTCP(address, deadline)
	} else {
		listening, err = dialUnix(address)
	}
	found := finding{at: time.Now(), passed: listening != step.Refused}
	switch {
	case errors.Is(err, errNoAnswer):
		return outOfTime(found.at, address+" had not answered by the time limit"), nil
	case err != nil:
		return found, fmt.Errorf("connect to %s: %w", address, err)
	case listening:
		found.outcome, found.message = wire.OutcomeConnected, address+" answered"
	default:
		found.outcome, found.message = wire.OutcomeRefused, address+" did not answer"
	}
	return found, nil
}

func newSocket(family int) (int, error) {
	return syscall.Socket(family, syscall.SOCK_STREAM|syscall.SOCK_NONBLOCK|syscall.SOCK_CLOEXEC, 0)
}

func dialUnix(path string) (listening bool, err error) {
	const longestPath = 107
	if !strings.HasPrefix(path, "@") {
		path = inWorkDir(path)
	}
	if len(path) > longestPath {
		return false, faultf(wire.BadSetup, "the socket path %s is longer than the %d bytes that Linux allows", path, longestPath)
	}
	fd, err := newSocket(syscall.AF_UNIX)
	if err != nil {
		return false, err
	}
	defer closeAll(fd)
	switch err := syscall.Connect(fd, &syscall.SockaddrUnix{Name: path}); err {
	case nil, syscall.EAGAIN: // a full backlog still has a listener
		return true, nil
	case syscall.ECONNREFUSED, syscall.ENOENT, syscall.ENOTDIR:
		return false, nil
	default:
		return false, err
	}
}

func (a *actor) dialTCP(address string, deadline time.Time) (listening bool, err error) {
	host, portText, splitErr := net.SplitHostPort(address)
	port, portErr := strconv.ParseUint(portText, 10, 16)
	if splitErr != nil || portErr != nil {
		return false, faultf(wire.BadSetup, "%q is neither HOST:PORT nor a path with a slash", address)
	}
	ips, err := resolve(host, deadline)
	for _, ip := range ips {
		if listening, err = a.dialIP(ip.Unmap(), int(port), deadline); listening || err != nil {
			break
		}
	}
	return listening, err
}

func resolve(host string, deadline time.Time) ([]netip.Addr, error) {
	if host == "" || host == "localhost" {
		return []netip.Addr{netip.AddrFrom4([4]byte{127, 0, 0, 1}), netip.IPv6Loopback()}, nil
	}
	if ip, err := netip.ParseAddr(host); err == nil {
		return []netip.Addr{ip}, nil
	}
	ctx, cancel := context.WithDeadline(context.Background(), deadline)
	defer cancel()
	return net.DefaultResolver.LookupNetIP(ctx, "ip", host)
}

func (a *actor) dialIP(ip netip.Addr, port int, deadline time.Time) (listening bool, err error) {
	family, target := syscall.AF_INET6, syscall.Sockaddr(&syscall.SockaddrInet6{Port: port, Addr: ip.As16()})
	if ip.Is4() {
		family, target = syscall.AF_INET, &syscall.SockaddrInet4{Port: port, Addr: ip.As4()}
	}
	fd, err := newSocket(family)
	if err == nil {
		defer closeAll(fd)
		err = syscall.Connect(fd, target)
	}
	local := ip.IsLoopback() || ip.IsUnspecified()
	if errors.Is(err, syscall.EINPROGRESS) {
		if local {
			deadline = time.Now().Add(loopbackPatience)
		}
		err = a.finishConnect(fd, deadline)
	}
	switch {
	case err == nil:
		return !local || localPort(fd) != port, nil // a socket that is handed the port it dials connects to itself
	case local && errors.Is(err, errNoAnswer), errors.Is(err, syscall.ECONNRESET):
		return true, nil
	case errors.Is(err, syscall.ECONNREFUSED), local && ip.Is6() && lacksIPv6(err):
		return false, nil
	}
	return false, err
}

func lacksIPv6(err error) bool {
	return errors.Is(err, syscall.EADDRNOTAVAIL) || errors.Is(err, syscall.EAFNOSUPPORT) || errors.Is(err, syscall.ENETUNREACH)
}

func (a *actor) finishConnect(fd int, deadline time.Time) error {
	ready, err := a.awaitFD(fd, pollOut, deadline)
	if err != nil {
		return err
	}
	if !ready {
		return errNoAnswer
	}
	errno, err := syscall.GetsockoptInt(fd, syscall.SOL_SOCKET, syscall.SO_ERROR)
	if errno != 0 {
		return syscall.Errno(errno)
	}
	return err
}

func localPort(fd int) int {
	switch own, _ := syscall.Getsockname(fd); own := own.(type) {
	case *syscall.SockaddrInet4:
		return own.Port
	case *syscall.SockaddrInet6:
		return own.Port
	}
	return 0
}

func (a *actor) file(step *wire.File) (finding, error) {
	name, err := a.expand(step.Path)
	if err != nil {
		return finding{}, err
	}
	content, empty, err := lookAtFile(inWorkDir(name), step.Matches != "" || step.Keep != "")
	found := finding{at: time.Now(), read: strings.TrimSpace(content)}
	missing := errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) || errors.Is(err, syscall.ESRCH)
	if err != nil && !missing {
		return found, err
	}
	a.keep(step.Keep, found.read)
	matched, err := a.memo.matches(step.Matches, found.read)
	switch {
	case missing && step.Missing:
		found.passed = true
	case missing:
		found.outcome, found.message = wire.OutcomeMissing, name+" does not exist"
	case step.Missing:
		found.outcome, found.message = wire.OutcomeExists, name+" exists"
	case step.NonEmpty && empty:
		found.outcome, found.message = wire.OutcomeEmpty, name+" is empty"
	case !matched:
		found.outcome = wire.OutcomeWrongContent
		found.message = fmt.Sprintf("%s contains %q, which does not match %s", name, shorten(found.read), step.Matches)
	default:
		found.passed = true
	}
	return found, err
}

// lookAtFile reads only regular files, since a named pipe or a device might never end.
func lookAtFile(path string, wantContent bool) (content string, empty bool, err error) {
	info, err := os.Stat(path)
	if err != nil {
		return "", true, err
	}
	if !wantContent || !info.Mode().IsRegular() {
		return "", info.Size() == 0, nil
	}
	file, err := os.Open(path)
	if err != nil {
		return "", true, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, wire.OutputLimit))
	return string(text), len(text) == 0, err
}

// These tests pass under go test on a CI runner. None sends a packet to an address but its own.
package runner

import (
	"crypto/x509"
	"errors"
	"io/fs"
	"mime"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/agnivade/levenshtein"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(t *testing.T, holds bool, seen ...any) {
	t.Helper()
	if !holds {
		t.Fatal(seen...)
	}
}

func output(t *testing.T, args ...string) string {
	t.Helper()
	out, err := exec.Command(args[0], args[1:]...).CombinedOutput()
	check(t, err == nil, args, err, string(out))
	return strings.TrimSpace(string(out))
}

func TestGoIsTheOneThatCompiledTheTest(t *testing.T) {
	check(t, output(t, "go", "env", "GOVERSION") == runtime.Version())
	check(t, output(t, "go", "env", "GOROOT") == runtime.GOROOT())
	output(t, "gofmt", "-l", ".")
}

func TestGoListsTheProjectsModules(t *testing.T) {
	check(t, levenshtein.ComputeDistance("a", "b") == 1)
	check(t, strings.Contains(output(t, "go", "list", "-deps", "./tool"), "levenshtein"))
}

func TestGoBuilds(t *testing.T) {
	check(t, output(t, "go", "run", "./tool") == "3")
}

func TestPWD(t *testing.T) {
	check(t, os.SameFile(must(os.Stat(os.Getenv("PWD"))), must(os.Stat("."))))
}

func TestSystemFiles(t *testing.T) {
	must(time.LoadLocation("Europe/Paris"))
	check(t, !must(x509.SystemCertPool()).Equal(x509.NewCertPool()))
	check(t, must(net.LookupPort("tcp", "postgresql")) == 5432)
	check(t, mime.TypeByExtension(".epub") == "application/epub+zip")
	check(t, len(must(os.ReadFile("/etc/machine-id"))) == 33)
}

func TestUsualPrograms(t *testing.T) {
	output(t, "git", "init", "-q", t.TempDir())
	output(t, "ps")
	check(t, strings.HasPrefix(output(t, "ip", "route"), "default via "))
}

func TestOwnNameHasAPrivateAddressThatAnswers(t *testing.T) {
	own := must(net.LookupIP(must(os.Hostname())))[0]
	check(t, own.IsPrivate(), own)
	for _, host := range []string{own.String(), "localhost"} {
		listener := must(net.Listen("tcp", net.JoinHostPort(host, "0")))
		must(net.Dial("tcp", listener.Addr().String())).Close()
		listener.Close()
	}
	device := must(net.InterfaceByName("eth0"))
	const wanted = net.FlagUp | net.FlagMulticast | net.FlagBroadcast
	check(t, device.Flags&wanted == wanted && len(device.HardwareAddr) == 6, device)
	for _, address := range must(device.Addrs()) {
		must(net.ListenUDP("udp", &net.UDPAddr{IP: address.(*net.IPNet).IP})).Close()
	}
}

func TestIPv6Loopback(t *testing.T) {
	if _, err := os.Stat("/proc/sys/net/ipv6"); err == nil {
		must(net.Listen("tcp", "[::1]:0")).Close()
	}
}

func TestAMadeUpNameIsNotFound(t *testing.T) {
	check(t, strings.HasPrefix(string(must(os.ReadFile("/etc/resolv.conf"))), "nameserver 127."))
	_, err := net.LookupHost("made-up.invalid")
	var lookup *net.DNSError
	check(t, errors.As(err, &lookup) && lookup.IsNotFound, err)
}

func TestPermissions(t *testing.T) {
	secret := filepath.Join(t.TempDir(), "secret")
	check(t, os.WriteFile(secret, nil, 0) == nil)
	_, err := os.ReadFile(secret)
	check(t, errors.Is(err, fs.ErrPermission), err)
	check(t, errors.Is(os.Mkdir("/made", 0o755), fs.ErrPermission))
	check(t, syscall.Umask(0o022) == 0o022)
}

func TestTheUserHasAHomeAndPlacesToWriteAndRun(t *testing.T) {
	me := must(user.Current())
	check(t, me.HomeDir == os.Getenv("HOME") && me.Username == os.Getenv("USER"), me)
	must(user.LookupGroupId(me.Gid))
	for _, dir := range []string{".", me.HomeDir, must(os.UserCacheDir()), must(os.UserConfigDir()), os.TempDir(), "/tmp", "/var/tmp"} {
		check(t, os.MkdirAll(dir, 0o755) == nil, dir)
		script := must(filepath.Abs(filepath.Join(dir, "script")))
		check(t, os.WriteFile(script, []byte("#!/bin/sh\necho ran >/dev/stdout\n"), 0o755) == nil, dir)
		check(t, output(t, script) == "ran")
	}
	must(os.OpenFile("/dev/ptmx", os.O_RDWR, 0)).Close()
}

func TestRoom(t *testing.T) {
	var shared syscall.Statfs_t
	check(t, syscall.Statfs("/dev/shm", &shared) == nil && int64(shared.Blocks)*shared.Bsize > 64<<20, shared)
	output(t, "sh", "-c", "[ $(ulimit -n) -gt 1024 ]")
}

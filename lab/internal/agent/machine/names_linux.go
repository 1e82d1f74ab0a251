package machine

import (
	"bytes"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"syscall"

	"github.com/racelab/racelab/lab/internal/agent/wire"
)

func addHostName(own [4]byte) error {
	name, err := os.Hostname()
	if err != nil {
		return err
	}
	hosts, err := os.OpenFile("/etc/hosts", os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o644)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(hosts, "\n%s\t%s\n", netip.AddrFrom4(own), name)
	return errors.Join(err, hosts.Close())
}

// serveNames answers every DNS query with "no such name", as a runner's resolver does for a made-up one.
// The engine's own resolver cannot be reached, and each lookup would wait for it.
func serveNames() error {
	const port = 53
	socket, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_DGRAM|syscall.SOCK_CLOEXEC|syscall.SOCK_NONBLOCK, 0)
	if err != nil {
		return os.NewSyscallError("open the resolver's socket", err)
	}
	// As a file it waits in the runtime's poller, and takes no thread.
	file := os.NewFile(uintptr(socket), "resolver")
	if err := syscall.Bind(socket, &syscall.SockaddrInet4{Addr: netip.MustParseAddr(wire.Resolver).As4(), Port: port}); err != nil {
		return errors.Join(os.NewSyscallError("bind the resolver", err), file.Close())
	}
	conn, err := file.SyscallConn()
	if err != nil {
		return err
	}
	go conn.Read(refuseQueries) //nolint:errcheck // it ends with the agent
	return os.WriteFile("/etc/resolv.conf", []byte("nameserver "+wire.Resolver+"\n"), 0o644)
}

// refuseQueries answers those that are waiting, and is never done.
func refuseQueries(socket uintptr) (done bool) {
	query := make([]byte, 512)
	for {
		n, from, err := syscall.Recvfrom(int(socket), query, 0)
		if err != nil {
			return false
		}
		if answer := noSuchName(query[:n]); answer != nil {
			_ = syscall.Sendto(int(socket), answer, 0, from) // a client asks again
		}
	}
}

// noSuchName turns a query into its answer, or gives nil for what is no query.
func noSuchName(query []byte) []byte {
	const header, typeAndClass = 12, 4
	const response, recursive, nameError = 0x80, 0x80, 3
	if len(query) < header || query[2]&response != 0 {
		return nil
	}
	nameLength := bytes.IndexByte(query[header:], 0) + 1
	end := header + nameLength + typeAndClass
	if nameLength == 0 || end > len(query) {
		return nil
	}
	query[2], query[3] = query[2]|response, recursive|nameError
	clear(query[6:header]) // no record follows the question
	return query[:end]
}

package jvm

import (
	"io"
	"net"
	"os"
	"strconv"
	"syscall"
	"time"
)

// Threads asks a JVM for its stacks as jstack does, since a build tool hides what its JVMs print. It gives nil if none come.
func Threads(pid int) []byte {
	const patience = 3 * time.Second
	number := strconv.Itoa(pid)
	request, socket := "/tmp/.attach_pid"+number, "/tmp/.java_pid"+number
	if os.WriteFile(request, nil, 0o600) != nil || syscall.Kill(pid, syscall.SIGQUIT) != nil {
		return nil
	}
	defer os.Remove(request)
	defer os.Remove(socket)
	for end := time.Now().Add(patience); time.Now().Before(end) && syscall.Kill(pid, 0) == nil; time.Sleep(5 * time.Millisecond) {
		if conn, err := net.Dial("unix", socket); err == nil {
			defer conn.Close()
			_ = conn.SetDeadline(end)
			_, _ = io.WriteString(conn, "1\x00threaddump\x00\x00\x00\x00")
			dump, _ := io.ReadAll(conn) // a part is better than nothing
			return dump
		}
	}
	return nil
}

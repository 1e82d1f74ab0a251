//go:build linux

// Command subject plays the programs that the agent's tests need and a shell cannot be.
package main

import (
	"fmt"
	"log"
	"os"
	"os/exec"
	"runtime"
	"syscall"
	"time"
)

func main() {
	switch args := os.Args[2:]; os.Args[1] {
	case "deaf-unix":
		deaf(syscall.AF_UNIX, &syscall.SockaddrUnix{Name: args[0]})
	case "deaf-tcp":
		deaf(syscall.AF_INET, &syscall.SockaddrInet4{Port: 7001, Addr: [4]byte{127, 0, 0, 1}})
	case "window":
		window(args[0], args[1])
	case "orphan":
		// It leaves a process in a session of its own.
		child := exec.Command(args[0], args[1:]...)
		child.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
		check(child.Start())
	}
}

// deaf listens with the shortest backlog, and never accepts.
func deaf(family int, address syscall.Sockaddr) {
	fd, err := syscall.Socket(family, syscall.SOCK_STREAM, 0)
	check(err)
	check(syscall.Bind(fd, address))
	check(syscall.Listen(fd, 0))
	time.Sleep(time.Hour)
}

// window stops listening this long after its first connection, and prints how long it really was.
func window(path, span string) {
	runtime.LockOSThread()
	length, err := time.ParseDuration(span)
	check(err)
	fd, err := syscall.Socket(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_NONBLOCK, 0)
	check(err)
	check(syscall.Bind(fd, &syscall.SockaddrUnix{Name: path}))
	check(syscall.Listen(fd, syscall.SOMAXCONN))
	// It spins, since the time to wake from a blocking accept would make the window longer than it says.
	for {
		if _, _, err := syscall.Accept(fd); err == nil {
			break
		}
	}
	start := time.Now()
	nap := syscall.NsecToTimespec(int64(length - 200*time.Microsecond))
	_ = syscall.Nanosleep(&nap, nil)
	for time.Since(start) < length {
	}
	check(os.Remove(path))
	fmt.Println(time.Since(start))
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// Command unread-metric sends a line over TCP, and expects a moment later that another goroutine has counted it.
package main

import (
	"bufio"
	"fmt"
	"log"
	"net"
	"os"
	"sync/atomic"
	"time"
)

func main() {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		log.Fatal(err)
	}
	var lines atomic.Int32
	drained := make(chan struct{})
	go func() {
		defer close(drained)
		conn, err := listener.Accept()
		if err != nil {
			log.Fatal(err)
		}
		for scanner := bufio.NewScanner(conn); scanner.Scan(); {
			lines.Add(1)
		}
	}()

	conn, err := net.Dial("tcp", listener.Addr().String())
	if err != nil {
		log.Fatal(err)
	}
	fmt.Fprintln(conn, "requests:1")
	conn.Close()
	if os.Args[len(os.Args)-1] == "fixed" {
		<-drained
	} else {
		time.Sleep(120 * time.Millisecond)
	}
	if lines.Load() != 1 {
		log.Fatal("the metric was not counted")
	}
}

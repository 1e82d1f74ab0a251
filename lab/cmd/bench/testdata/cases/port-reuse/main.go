// Command port-reuse closes a listener in the background, and takes its port again a moment later.
package main

import (
	"log"
	"net"
	"os"
	"time"
)

func main() {
	old, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		log.Fatal(err)
	}
	closed := make(chan error, 1)
	go func() { closed <- old.Close() }()
	if os.Args[len(os.Args)-1] == "fixed" {
		<-closed
	} else {
		time.Sleep(60 * time.Millisecond)
	}
	if _, err := net.Listen("tcp", old.Addr().String()); err != nil {
		log.Fatal(err)
	}
}

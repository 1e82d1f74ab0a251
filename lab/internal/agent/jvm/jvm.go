// Package jvm holds the lines of any language that a JVM runs. Each JVM of a trial connects to the agent as it would to
// a debugger, and a breakpoint suspends only the thread that comes to it.
package jvm

import (
	"context"
	"net"
	"strings"
	"sync"
	"time"

	"github.com/racelab/racelab/lab/internal/agent/lines"
)

const options = "JAVA_TOOL_OPTIONS"

// Begin gives what a trial's environment needs, which is nothing in a project without such source.
func Begin(t *lines.Trial, lookup func(key string) (string, bool)) (env []string, end func(), err error) {
	files := t.Files(lines.OnJVM)
	if len(files) == 0 {
		return nil, func() {}, nil
	}
	listener, err := net.Listen("tcp4", "127.0.0.1:0")
	if err != nil {
		return nil, nil, err
	}
	holds := newHolds(t, files)
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		for number := 1; ; number++ {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			// What a JVM has sent by the trial's end is still read.
			context.AfterFunc(ctx, func() { _ = conn.SetDeadline(time.Now().Add(50 * time.Millisecond)) })
			running.Go(func() { newMachine(conn, number, holds).serve() })
		}
	})
	own, _ := lookup(options)
	agent := "-agentlib:jdwp=transport=dt_socket,server=n,suspend=y,quiet=y,address=" + listener.Addr().String()
	return []string{options + "=" + strings.TrimSpace(own+" "+agent)}, func() {
		cancel()
		_ = listener.Close()
		running.Wait()
	}, nil
}

package m

import (
	"sync/atomic"
	"testing"
	"time"
)

func TestJob(t *testing.T) {
	var ready atomic.Bool
	go func() {
		ready.Store(true)
	}()
	time.Sleep(20 * time.Millisecond)
	if !ready.Load() {
		n := 0
		done := make(chan bool)
		go func() { n++; done <- true }()
		n++
		<-done
	}
}

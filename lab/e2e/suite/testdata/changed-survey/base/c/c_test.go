package c

import (
	"testing"
	"time"
)

func TestFuncCalledByInit(t *testing.T) {
	limit := grace
	done := make(chan struct{})
	go func() { close(done) }()
	select {
	case <-done:
	case <-time.After(limit):
		t.Fatal("too slow")
	}
}

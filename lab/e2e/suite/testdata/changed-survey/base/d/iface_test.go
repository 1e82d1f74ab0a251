package d

import (
	"testing"
	"time"
)

func TestInterfaceMethod(t *testing.T) {
	limit := current.max()
	done := make(chan struct{})
	go func() { close(done) }()
	select {
	case <-done:
	case <-time.After(limit):
		t.Fatal("too slow")
	}
}

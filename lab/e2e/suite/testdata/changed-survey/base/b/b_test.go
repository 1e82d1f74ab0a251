package b

import (
	"testing"
	"time"
)

func TestVarFromOwnFunc(t *testing.T) {
	limit := grace
	done := make(chan struct{})
	go func() { close(done) }()
	select {
	case <-done:
	case <-time.After(limit):
		t.Fatal("too slow")
	}
}

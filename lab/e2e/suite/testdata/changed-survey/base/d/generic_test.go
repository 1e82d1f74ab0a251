package d

import (
	"testing"
	"time"
)

func TestGenericMethod(t *testing.T) {
	limit := new(box[int, int]).limit()
	done := make(chan struct{})
	go func() { close(done) }()
	select {
	case <-done:
	case <-time.After(limit):
		t.Fatal("too slow")
	}
}

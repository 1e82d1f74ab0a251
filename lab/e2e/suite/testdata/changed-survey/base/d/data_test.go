package d

import (
	"testing"
	"time"
)

func TestTestdataFile(t *testing.T) {
	limit := read("testdata/limit.txt")
	done := make(chan struct{})
	go func() { close(done) }()
	select {
	case <-done:
	case <-time.After(limit):
		t.Fatal("too slow")
	}
}

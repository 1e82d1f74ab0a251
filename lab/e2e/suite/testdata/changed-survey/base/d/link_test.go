package d

import (
	"testing"
	"time"
)

func TestTestdataSymlink(t *testing.T) {
	limit := read("testdata/current.txt")
	done := make(chan struct{})
	go func() { close(done) }()
	select {
	case <-done:
	case <-time.After(limit):
		t.Fatal("too slow")
	}
}

package d

import (
	"testing"
	"time"
)

func TestTestdataFileDeleted(t *testing.T) {
	limit := fromDir()
	done := make(chan struct{})
	go func() { close(done) }()
	select {
	case <-done:
	case <-time.After(limit):
		t.Fatal("too slow")
	}
}

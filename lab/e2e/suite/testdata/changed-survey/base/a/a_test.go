package a

import (
	"example.com/m/conf"
	"testing"
	"time"
)

var grace = conf.Grace()

func TestVarFromOtherPackage(t *testing.T) {
	limit := grace
	done := make(chan struct{})
	go func() { close(done) }()
	select {
	case <-done:
	case <-time.After(limit):
		t.Fatal("too slow")
	}
}

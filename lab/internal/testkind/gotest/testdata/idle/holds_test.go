package idle

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"runtime"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"
)

func TestSleeps(t *testing.T) {
	wall, started := time.Now().Round(0), time.Now()
	time.Sleep(10 * time.Hour)
	if time.Since(started) < 10*time.Hour || time.Since(wall) < 10*time.Hour {
		t.Fatal("the clock did not move")
	}
}

func TestServes(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		time.Sleep(time.Hour)
		_, _ = io.WriteString(w, "late")
	}))
	defer server.Close()
	for range 10 {
		answer, err := (&http.Client{Timeout: 2 * time.Hour}).Get(server.URL)
		if err != nil {
			t.Fatal(err)
		}
		_, _ = io.Copy(io.Discard, answer.Body)
		answer.Body.Close()
	}
}

func waitsFor(t *testing.T, work func()) {
	done := make(chan bool)
	go func() {
		work()
		close(done)
	}()
	select {
	case <-done:
	case <-time.After(time.Hour):
		t.Fatal("time was skipped while there was work")
	}
}

func TestWaitsInASystemCall(t *testing.T) {
	waitsFor(t, func() { _ = syscall.Nanosleep(&syscall.Timespec{Nsec: 100e6}, nil) })
}

func TestWaitsForAChild(t *testing.T) {
	child := exec.Command("sh", "-c", "sleep 0.1; echo done")
	output, _ := child.StdoutPipe()
	if err := child.Start(); err != nil {
		t.Fatal(err)
	}
	waitsFor(t, func() { _, _ = io.ReadAll(output) })
}

func TestWaitsAsLongAsTheLimit(t *testing.T) {
	<-time.After(100 * time.Hour)
	t.Fatal("gave up")
}

func TestDeadlocks(*testing.T) {
	go func() {
		for range time.Tick(time.Hour) {
		}
	}()
	<-make(chan bool)
}

func TestSignalsTooSoon(t *testing.T) {
	var count atomic.Int32
	ready := make(chan bool)
	go func() {
		close(ready)
		count.Add(1)
	}()
	<-ready
	if count.Load() == 0 {
		t.Fatal("not counted")
	}
}

func TestSpins(*testing.T) {
	var set atomic.Bool
	go func() {
		set.Store(true)
	}()
	for !set.Load() {
		runtime.Gosched()
	}
}

func TestBubble(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		started := time.Now()
		if time.Since(started) != 0 {
			t.Fatal("the bubble's clock moved")
		}
	})
}

func TestWorkers(*testing.T) {
	var all sync.WaitGroup
	for range 3 {
		all.Go(func() {
			for range 4 {
				runtime.Gosched()
			}
		})
	}
	all.Wait()
}

package holds

import (
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"
	"time"
)

func line(t *testing.T, want int) chan int {
	if _, file, got, _ := runtime.Caller(1); got != want || file != "/work/holds_test.go" {
		t.Errorf("line %d is %s:%d", want, file, got)
	}
	return nil
}

func TestLines(t *testing.T) {
	line(t, 23)
	select {
	case <-line(t, 25):
	case line(t, 26) <- len(
		line(t, 27)):
	default:
		line(t, 29)
	}
	line(t, 31)
}

func TestTraced(t *testing.T) {
	done := make(chan int)
	go func() {
		total := 0
		for i := range 100 {
			total += i
		}
		done <- total
	}()
	select {
	case <-t.Context().Done():
	case <-done:
	}
}

func TestKilled(t *testing.T) {
	if os.Getenv("CHILD") == "" {
		child := exec.Command(os.Args[0], "-test.run=TestKilled")
		child.Env = []string{"CHILD=1"}
		_ = child.Run()
	}
	_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
}

func TestCoin(t *testing.T) {
	a, b, never := make(chan int), make(chan int, 100), make(chan int)
	close(a)
	var took [3]int
	for range 100 {
		select {
		case <-a:
			took[0]++
		case b <- 1:
			took[1]++
		case <-never:
			took[2]++
		}
	}
	fmt.Printf("a=%d b=%d never=%d\n", took[0], took[1], took[2])
}

func TestOrder(t *testing.T) {
	note := func(text string) { fmt.Println(text) }
	var wg sync.WaitGroup
	wg.Go(func() {
		note("first")
	})
	note("second")
	wg.Wait()
}

func TestDeferred(t *testing.T) {
	var ended time.Time
	defer func() {
		if recover() == nil || time.Since(ended) < 30*time.Millisecond {
			t.Error("the deferred call was not late, or saw no panic")
		}
	}()
	ended = time.Now()
	panic("recovered")
}

type pair struct{ a, b int }

func newPair(a int) *pair {
	p := new(pair)
	p.a = a
	p.b = a
	return p
}

func TestAllocations(t *testing.T) {
	var mu sync.Mutex
	a, b := make(chan int), make(chan int)
	count := testing.AllocsPerRun(10, func() {
		mu.Lock()
		defer mu.Unlock()
		select {
		case a <- newPair(1).b:
		case <-b:
		default:
		}
	})
	if count != 0 {
		t.Errorf("%v allocations", count)
	}
}

func TestBubble(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		select {
		case <-time.After(time.Hour):
		case <-t.Context().Done():
		}
		if passed := time.Since(start); passed != time.Hour {
			t.Errorf("the fake clock moved by %v", passed)
		}
	})
}

func TestNoGoroutine(t *testing.T) {
	if count := runtime.NumGoroutine(); count != 2 {
		t.Errorf("%d goroutines", count)
	}
}

func TestDataRace(t *testing.T) {
	shared, done := 0, make(chan bool)
	go func() {
		shared = 1
		close(done)
	}()
	shared = 2
	<-done
	_ = shared
}

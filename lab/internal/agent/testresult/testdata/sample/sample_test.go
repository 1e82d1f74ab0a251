// Package sample has a test for each way in which a Go test can end.
package sample

import (
	"fmt"
	"os"
	"testing"
	"time"
)

func TestPasses(t *testing.T) { t.Log("all is well") }
func TestFails(t *testing.T)  { t.Error("got 1, want 2") }
func TestSkips(t *testing.T)  { t.Skip() }

func TestTable(t *testing.T) {
	t.Run("good", func(t *testing.T) {})
	t.Run("deep", func(t *testing.T) {
		t.Run("bad one", func(t *testing.T) { t.Error("deep failure") })
	})
}

func TestSideBySide(t *testing.T) {
	first, second := make(chan bool), make(chan bool)
	t.Run("a", func(t *testing.T) { t.Parallel(); close(first); <-second; t.Error("from a") })
	t.Run("b", func(t *testing.T) { t.Parallel(); <-first; t.Log("from b"); close(second) })
}

func TestNoNewline(t *testing.T) { fmt.Print("dots..."); t.Fail() }

func TestQuotes(t *testing.T) {
	t.Log("a child said:\n=== RUN   TestGhost\n--- FAIL: TestGhost (0.00s)\npanic: ghost\nFAIL")
}

var calls int

func TestFirstOnly(t *testing.T) {
	if calls++; calls == 1 && os.Getenv("RERUN") == "" {
		t.Error("first call")
	}
}

func TestWaitsItsTurn(t *testing.T) { t.Parallel() }

func TestPanics(t *testing.T) {
	t.Run("before", func(t *testing.T) {})
	t.Run("inside", func(t *testing.T) { panic("boom") })
}

func TestGoroutine(t *testing.T) {
	t.Run("before", func(t *testing.T) {})
	t.Run("inside", func(t *testing.T) {
		go func() { panic("in the background") }()
		time.Sleep(time.Hour)
	})
}

var bystanding = make(chan bool)

func TestBystander(t *testing.T) { t.Parallel(); close(bystanding); time.Sleep(time.Hour) }

func TestCulprit(t *testing.T) {
	t.Parallel()
	<-bystanding
	go func() { panic("beside another") }()
	time.Sleep(time.Hour)
}

func TestHangs(t *testing.T) { time.Sleep(time.Hour) }
func TestExits(t *testing.T) { fmt.Println("giving up"); os.Exit(3) }

func Example() {
	fmt.Println("yes")
	// Output: no
}

func TestSiblings(t *testing.T) {
	fail := func(t *testing.T) { t.Error("own") }
	t.Run("a", fail)
	t.Run("a/b", fail)
	t.Run("p", func(t *testing.T) { t.Parallel(); fail(t) })
	t.Run("p/q", fail)
	t.Run("x", func(t *testing.T) { t.Run("y", fail) })
}

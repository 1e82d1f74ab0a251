package main

import (
	"runtime"
	"testing"
)

const attempts = 30

func outcomes(processors int, rule wakeRule) map[outcome]int {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(processors))
	counts := map[outcome]int{}
	for range attempts {
		counts[supervise(rule)]++
	}
	return counts
}

func TestAParentStaysParkedUntilItsChildsResultIsBooked(t *testing.T) {
	for _, processors := range []int{1, 2, 4} {
		if got := outcomes(processors, resultIsBooked); got[outcomeDone] != attempts {
			t.Errorf("outcomes on %d processors = %v, want all done", processors, got)
		}
	}
}

// This is the control of the test above. It asks for one failure only, and tries until it has
// one, because -race shuffles the scheduler's queue and a busy machine gets the loop preempted.
func TestWakingOnTheRowLeavesTheRootUnfinishedOnOneProcessor(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	for range 1000 {
		switch got := supervise(rowIsDone); got {
		case outcomeUnfinished:
			return
		case outcomeDone:
		default:
			t.Fatalf("outcome = %q", got)
		}
	}
	t.Error("the fault never showed")
}

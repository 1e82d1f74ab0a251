package recheck

import (
	"maps"
	"slices"
	"strings"

	"github.com/racelab/racelab/lab/internal/agent/failure"
	"github.com/racelab/racelab/lab/internal/experiment"
	"github.com/racelab/racelab/lab/internal/store"
)

// Failure is how a cell fails, in terms that outlast an edit.
type Failure struct {
	tests  []string
	ways   []failure.Failure
	isHang bool
}

// FailureOf leaves out what failed only now and then, which is some other flake.
func FailureOf(cell *experiment.CellTally) Failure {
	usual := func(count int) bool { return count > 0 && 4*count >= cell.Failures }
	f := Failure{isHang: usual(cell.TimedOut)}
	for _, name := range slices.Sorted(maps.Keys(cell.Evidence.Tests)) {
		if usual(cell.Evidence.Tests[name].Failures) {
			f.tests = append(f.tests, name)
		}
	}
	for _, way := range cell.Ways.Sorted() {
		if usual(way.Matched) {
			f.ways = append(f.ways, way.Failure)
		}
	}
	return f
}

// Is reports whether a failure is the same, or in the same test: a fix can move a race to the next assertion.
func (f Failure) Is(seen failure.Failure) bool {
	// A failure that never reads the same twice cannot be told from any other.
	return f.inTest(seen.Test) || f.same(seen) || len(f.tests)+len(f.ways) == 0
}

func (f Failure) inTest(name string) bool {
	return slices.ContainsFunc(f.tests, func(test string) bool {
		return name == test || strings.HasPrefix(name, test+"/") || strings.HasPrefix(test, name+"/")
	})
}

// same errs towards finding the failure again.
func (f Failure) same(seen failure.Failure) bool {
	return slices.ContainsFunc(f.ways, func(way failure.Failure) bool { return failure.SameIfMoved(way, seen) })
}

// In reports whether a trial has the failure.
func (f Failure) In(trial store.Trial) bool {
	return trial.Status == store.Fail && slices.ContainsFunc(trial.Failures(), f.Is)
}

// ExactlyIn is In without the test's other failures, where there is a usual one to go by.
func (f Failure) ExactlyIn(trial store.Trial) bool {
	return f.In(trial) && (len(f.ways) == 0 || slices.ContainsFunc(trial.Failures(), f.same))
}

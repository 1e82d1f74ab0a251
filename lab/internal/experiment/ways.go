package experiment

import (
	"cmp"
	"maps"
	"slices"

	"github.com/samber/lo"

	"github.com/racelab/racelab/lab/internal/agent/failure"
	"github.com/racelab/racelab/lab/internal/store"
)

// Way is one way in which a cell's trials failed.
type Way struct {
	failure.Failure
	// Matched and Other count the trials that had it, by whether it fitted --match.
	Matched, Other int
}

// Count is of both kinds.
func (w Way) Count() int { return w.Matched + w.Other }

// Text is the signature, under its test's name.
func (w Way) Text() string {
	if w.Test == "" || w.Signature == "" {
		return w.Test + w.Signature
	}
	return w.Test + ": " + w.Signature
}

// Ways has failures by their Key.
type Ways map[string]*Way

func (w *Ways) add(trial store.Trial) {
	other := map[string]bool{}
	for _, test := range trial.Tests {
		if test.Other {
			other[test.Name] = true
		}
	}
	for _, f := range lo.FlatMap(trial.Failures(), func(f failure.Failure, _ int) []failure.Failure { return f.All() }) {
		if *w == nil {
			*w = Ways{}
		}
		key := f.Key()
		if (*w)[key] == nil {
			(*w)[key] = &Way{Failure: f}
		}
		if other[f.Test] || trial.Status == store.Other {
			(*w)[key].Other++
		} else {
			(*w)[key].Matched++
		}
	}
}

// Sorted has the most frequent first.
func (w Ways) Sorted() []*Way {
	return slices.SortedFunc(maps.Values(w), func(a, b *Way) int {
		return cmp.Or(b.Count()-a.Count(), cmp.Compare(a.Key(), b.Key()))
	})
}

// Has tells whether one of them is, or may be, a failure of another build.
func (w Ways) Has(f failure.Failure) bool {
	if w[f.Key()] != nil {
		return true
	}
	for _, way := range w {
		if failure.MayBeSame(way.Failure, f) {
			return true
		}
	}
	return false
}

// Scattered tells whether a test's failures have no frames and seldom read the same twice, so that
// nothing tells one from another. The test is "" for a whole command.
func (w Ways) Scattered(test string) bool {
	ways, count := 0, 0
	for _, way := range w {
		if way.Test == test && len(way.Frames) == 0 {
			ways, count = ways+1, count+way.Count()
		}
	}
	return ways > 2 && 2*ways > count
}

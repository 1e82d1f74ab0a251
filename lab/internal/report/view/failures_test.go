package view

import (
	"testing"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"

	"github.com/racelab/racelab/lab/internal/experiment/summary"
)

func TestFailuresAreSetAgainstTheTimeLimit(t *testing.T) {
	for name, c := range map[string]struct {
		early, atLimit, passes int
		slowestMS              float64
		want                   string
	}{
		"quick":            {30, 0, 1, 228, "No failure came near the time limit of 60 s: the slowest took 228 ms. That suggests ordering, not starvation."},
		"slow":             {30, 0, 1, 59_000, "No failure reached the time limit of 60 s: the slowest took 59 s."},
		"never passes":     {30, 0, 0, 228, "No failure reached the time limit of 60 s: the slowest took 228 ms."},
		"one quick":        {1, 0, 9, 228, ""},
		"both kinds":       {1, 2, 9, 228, "Of the failures, 2 ended at a time limit (starvation or a hang), and 1 after at most 228 ms."},
		"at the limit":     {0, 3, 9, 0, "Every failure ended at a time limit, which points to starvation or a hang. A longer limit tells which."},
		"one at the limit": {0, 1, 9, 0, "The failure ended at a time limit, which points to starvation or a hang. A longer limit tells which."},
	} {
		cell := summary.Cell{
			Counts: summary.Count(c.early+c.atLimit, c.early+c.atLimit+c.passes, false),
			Ended:  &summary.Ended{Early: c.early, AtLimit: c.atLimit, SlowestEarlyMS: lo.EmptyableToPtr(c.slowestMS), LimitMS: 60_000},
		}
		assert.Equal(t, c.want, endedSentence([]summary.Cell{cell}), name)
	}
}

func TestOnlyACellThatFailsAndPassesSuggestsOrdering(t *testing.T) {
	cell := func(failures int) summary.Cell {
		return summary.Cell{Counts: summary.Count(failures, 2, false), Ended: &summary.Ended{Early: failures, SlowestEarlyMS: new(9.0), LimitMS: 60_000}}
	}
	assert.NotContains(t, endedSentence([]summary.Cell{cell(2), cell(0)}), "ordering")
	assert.Contains(t, endedSentence([]summary.Cell{cell(2), cell(1)}), "ordering")
}

func TestACaptionHasTheScenariosOwnOutcomes(t *testing.T) {
	for want, named := range map[string]map[string]int{
		"2 failures (crashed)":           {"crashed": 2},
		"2 failures (1 crashed, 1 gone)": {"crashed": 1, "gone": 1},
		"2 failures":                     {"odd": 2},
	} {
		assert.Equal(t, want, caption(summary.Failure{Signature: summary.Signature{Text: "it is odd", Count: 2, Named: named}}, false))
	}
}

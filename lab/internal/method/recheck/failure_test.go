package recheck_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/racelab/racelab/lab/internal/agent/failure"
	"github.com/racelab/racelab/lab/internal/experiment"
	"github.com/racelab/racelab/lab/internal/method/recheck"
	"github.com/racelab/racelab/lab/internal/store"
)

func TestTheSameFailureIsInTheSameTestOrReadsTheSame(t *testing.T) {
	var tally experiment.Tally
	for i := range 10 {
		tally.Add(store.Trial{Status: store.Fail, Tests: []store.Test{
			{Name: "TestQueue/full", Failed: true, Signature: "stuck at queue.go:41 in Get"},
			{Name: "TestRare", Failed: i == 0, Signature: "refused"},
		}})
	}
	usual := recheck.FailureOf(tally.Cell(""))
	for found, same := range map[[2]string]bool{
		{"TestQueue/full", "anything"}:                             true,
		{"TestQueue", "anything"}:                                  true,
		{"TestRenamed", "TestRenamed: stuck at ring.go:97 in Get"}: true,
		{"TestQueue/empty", "anything"}:                            false,
		{"TestRare", "refused"}:                                    false,
		{"", "exit 1"}:                                             false,
	} {
		assert.Equal(t, same, usual.Is(failure.Failure{Test: found[0], Signature: found[1]}), found)
	}
}

func TestAHoldIsLostWhereItFiresFarLessOften(t *testing.T) {
	cell := func(trials ...[]int) *experiment.CellTally {
		var tally experiment.Tally
		for _, held := range trials {
			tally.Add(store.Trial{Status: store.Pass, Held: held})
		}
		return tally.Cell("")
	}
	both, first, none := []int{9, 1}, []int{1, 0}, []int{0, 0}
	assert.False(t, recheck.HoldLost(cell(both), cell(both)))
	assert.False(t, recheck.HoldLost(cell(first), cell(first)), "the failure does not need the second")
	assert.False(t, recheck.HoldLost(cell(both, none), cell(both, none)))
	assert.True(t, recheck.HoldLost(cell(first), cell(both)))
	assert.True(t, recheck.HoldLost(cell(both, none, none, none), cell(both)))
	assert.True(t, recheck.HoldLost(cell(nil), cell(both)))
}

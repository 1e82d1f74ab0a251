package compare

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"time"

	"github.com/racelab/racelab/lab/internal/describe/plan"
	"github.com/racelab/racelab/lab/internal/experiment"
	"github.com/racelab/racelab/lab/internal/method/paired"
	"github.com/racelab/racelab/lab/internal/store"
)

// Runner is the part of runner.Runner that rounds need.
type Runner interface {
	Run(ctx context.Context, blocks []plan.Block, each func(*plan.Cell, experiment.Result) bool) error
	Retire(cells ...*plan.Cell)
}

// Rough costs, used only to size rounds.
const (
	containerMS     = 700
	trialOverheadMS = 2
)

// votesToAfford is how many rounds a budget should have room for; the pair test needs eight at the least.
const votesToAfford = 25

// plentyOfFailures is more than the pair test needs against an arm that never fails.
const plentyOfFailures = 50

const mostBarrenRounds = 4

// ErrOnlyErrors ends rounds that would otherwise go on without measuring anything.
var ErrOnlyErrors = fmt.Errorf("every trial in %d containers in a row was an error", mostBarrenRounds)

// Rounds runs trials in rounds, each in fresh containers, and counts them.
type Rounds struct {
	Tally  paired.Tally
	Random *rand.Rand
	// Watch, if set, sees every trial.
	Watch func(store.Trial)

	runner Runner
	budget Budget
	round  int
	barren map[string]int // rounds in a row in which a cell had nothing but errors
}

// Budget limits the time that trials may start in. The zero Budget has no limit.
type Budget struct {
	Limit   time.Duration
	Elapsed func() time.Duration
}

// Spent reports whether the time is up.
func (b Budget) Spent() bool { return b.Limit > 0 && b.Elapsed() >= b.Limit }

// NewRounds starts at round 1.
func NewRounds(r Runner, budget Budget, seed uint64) *Rounds {
	return &Rounds{runner: r, budget: budget, barren: map[string]int{}, Random: rand.New(rand.NewPCG(seed, 0))}
}

// Group is cells that each get the same number of trials in a round.
type Group struct {
	Cells  []*plan.Cell
	Trials int
}

// Play runs one round, or as much of it as the budget allows. The cells take turns trial by trial, in a
// new random order each time, so that drift on the host falls on all of them alike.
func (r *Rounds) Play(ctx context.Context, groups ...Group) error {
	r.round++
	var cells []*plan.Cell
	most := 0
	for _, group := range groups {
		cells = append(cells, group.Cells...)
		most = max(most, group.Trials)
	}
	defer r.runner.Retire(cells...)

	var blocks []plan.Block
	for turn := range most {
		for _, g := range r.Random.Perm(len(groups)) {
			if turn >= groups[g].Trials {
				continue
			}
			for _, i := range r.Random.Perm(len(groups[g].Cells)) {
				blocks = r.appendTrial(blocks, groups[g].Cells[i], len(cells) == 1)
			}
		}
	}
	measured := map[string]bool{}
	err := r.runner.Run(ctx, blocks, func(_ *plan.Cell, result experiment.Result) bool {
		r.Tally.Add(result.Trial)
		measured[result.Cell] = measured[result.Cell] || result.Status != store.Error
		if r.Watch != nil {
			r.Watch(result.Trial)
		}
		return !r.budget.Spent()
	})
	if err != nil {
		return err
	}
	for _, cell := range cells {
		if measured[cell.ID] {
			delete(r.barren, cell.ID)
		} else if r.barren[cell.ID]++; r.barren[cell.ID] >= mostBarrenRounds {
			return fmt.Errorf("%s: %w", cell.ID, ErrOnlyErrors)
		}
	}
	return nil
}

// appendTrial gives a cell that runs alone one block. Among others each trial is a block, so that all are run alike.
func (r *Rounds) appendTrial(blocks []plan.Block, cell *plan.Cell, alone bool) []plan.Block {
	if alone && len(blocks) > 0 {
		blocks[0].Count++
		return blocks
	}
	return append(blocks, plan.Block{Cell: cell, Count: 1, Round: r.round})
}

// TrialsCosting is how many trials of the cells take as long as starting this many containers, and at least 1.
func (r *Rounds) TrialsCosting(containers float64, cells ...string) int {
	return int(math.Ceil(containers * containerMS / r.trialMS(cells...)))
}

func (r *Rounds) trialMS(cells ...string) float64 { return r.Tally.TrialMS(cells...) + trialOverheadMS }

// VoteSize is how many trials each of two cells should get in the next round, where cellsInRound share the budget.
func (r *Rounds) VoteSize(first, second string, cellsInRound int) int {
	a, b := r.Tally.Score(first), r.Tally.Score(second)
	seen := min(a.Trials, b.Trials)
	if seen == 0 {
		return 1
	}
	trialMS := r.trialMS(first, second)
	size := sizeForRate((float64(max(a.NotPassed(), b.NotPassed()))+0.5)/float64(seen+1), trialMS)
	if min(a.NotPassed(), b.NotPassed()) > 0 || max(a.NotPassed(), b.NotPassed()) > plentyOfFailures {
		// With failures to spare, the longer it takes the closer the rates are, and only large rounds tell those apart.
		size = max(size, min(seen/4, r.TrialsCosting(4, first, second)))
	}
	if r.budget.Limit > 0 {
		size = min(size, int(store.Milliseconds(r.budget.Limit)/(votesToAfford*float64(cellsInRound)*trialMS)))
	}
	return max(size, 1)
}

// sizeForRate gives the most rounds with a failure in them for the time spent. Past three expected
// failures a round has nearly nothing left to gain.
func sizeForRate(rate, trialMS float64) int {
	yield := func(size float64) float64 { return (1 - math.Pow(1-rate, size)) / (containerMS + size*trialMS) }
	size := 1.0
	for size*rate < 3 && yield(size+1) > yield(size) {
		size++
	}
	return int(size)
}

package sim

import (
	"context"
	"math/rand/v2"
	"time"

	"github.com/racelab/racelab/lab/internal/describe/condition"
	"github.com/racelab/racelab/lab/internal/describe/plan"
	"github.com/racelab/racelab/lab/internal/experiment"
	"github.com/racelab/racelab/lab/internal/method/paired"
	"github.com/racelab/racelab/lab/internal/stats"
	"github.com/racelab/racelab/lab/internal/store"
)

// Lab runs simulated trials on a simulated clock.
type Lab struct {
	// Correlation is that of two trials in one container.
	Correlation float64
	TrialTime   time.Duration
	// Edit, if set, may change each trial before it is reported, or refuse it.
	Edit func(*plan.Cell, *store.Trial) error

	// Tally stands for the files on disk: it has every trial, apart from the strategy's own count.
	Tally      paired.Tally
	Containers int
	Trials     int

	random  *rand.Rand
	rates   map[string]float64 // by cell
	live    map[string]float64 // the rate of each cell's container
	elapsed time.Duration
}

// New makes a lab of independent trials that take 50 ms.
func New(seed uint64) *Lab {
	return &Lab{
		TrialTime: 50 * time.Millisecond, random: rand.New(rand.NewPCG(seed, 1)),
		rates: map[string]float64{}, live: map[string]float64{},
	}
}

// Cell makes a cell that fails at a rate.
func (l *Lab) Cell(arm string, under condition.Condition, rate float64) *plan.Cell {
	cell := &plan.Cell{Cell: store.Cell{ID: arm + "/" + under.String(), Arm: arm, Condition: under}}
	l.rates[cell.ID] = rate
	return cell
}

// Elapsed is the simulated time so far.
func (l *Lab) Elapsed() time.Duration { return l.elapsed }

// Run runs the blocks in order.
func (l *Lab) Run(ctx context.Context, blocks []plan.Block, each func(*plan.Cell, experiment.Result) bool) error {
	for _, block := range blocks {
		rate := l.containerRate(block.Cell.ID)
		for range block.Count {
			trial := store.Trial{Cell: block.Cell.ID, Round: block.Round, Status: store.Pass, MS: store.Milliseconds(l.TrialTime)}
			if l.random.Float64() < rate {
				trial.Status, trial.Signature = store.Fail, "lost the race"
			}
			if l.Edit != nil {
				if err := l.Edit(block.Cell, &trial); err != nil {
					return err
				}
			}
			l.elapsed += l.TrialTime
			l.Trials++
			l.Tally.Add(trial)
			if !each(block.Cell, experiment.Result{Trial: trial}) {
				return nil
			}
		}
	}
	return ctx.Err()
}

func (l *Lab) containerRate(cell string) float64 {
	if _, ok := l.live[cell]; !ok {
		l.live[cell] = stats.DrawRate(l.random, l.rates[cell], l.Correlation)
		l.Containers++
		l.elapsed += 700 * time.Millisecond
	}
	return l.live[cell]
}

// Retire gives the cells' next trials a container with a rate of its own.
func (l *Lab) Retire(cells ...*plan.Cell) {
	for _, cell := range cells {
		delete(l.live, cell.ID)
	}
}

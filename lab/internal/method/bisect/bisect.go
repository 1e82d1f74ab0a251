// Package bisect decides which commit to try next in the search for the one where a failure rate changed.
// Package verdict keeps the probabilities, and says when there have been enough trials.
package bisect

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/describe/plan"
	"github.com/racelab/racelab/lab/internal/experiment"
	"github.com/racelab/racelab/lab/internal/fault"
	"github.com/racelab/racelab/lab/internal/method/compare"
	"github.com/racelab/racelab/lab/internal/method/paired"
	"github.com/racelab/racelab/lab/internal/store"
)

// DefaultBudget applies where none is given.
const DefaultBudget = 30 * time.Minute

const (
	// endsEvery is how often a visit goes to an end, which keeps both rates known.
	endsEvery = 5
	// skipOutcome is how a command says that a commit cannot be tested, as it does to git bisect run.
	skipOutcome = "exit 125"
	// onlyOtherAfter is how many trials that all fail in another way show that a commit cannot be measured.
	onlyOtherAfter = 10
)

// Job is one search.
type Job struct {
	Commits []store.Commit // from the good end to the bad
	// Build makes the cell of the commit at an index. It is called once at most, when the commit is first needed.
	Build func(ctx context.Context, index int) (*plan.Cell, error)
	// Save stores the commits whenever one was built or skipped.
	Save   func([]store.Commit) error
	Trials int // in each visit to a commit; 0 sizes visits to the rates
	Budget compare.Budget
	Seed   uint64
	// Patience is after how many trials without a failure at either end the search is given up. 0 never does.
	Patience int
	// Progress, if set, hears how things stand after each visit.
	Progress func(*Bisection)
}

type search struct {
	Job
	*compare.Rounds
	cells      map[int]*plan.Cell
	untestable map[string]bool // by cell
	visits     int
}

// Run searches until it has an answer, and says whether the budget ended it first.
func Run(ctx context.Context, r compare.Runner, job Job) (outOfBudget bool, err error) {
	s := &search{Job: job, Rounds: compare.NewRounds(r, job.Budget, job.Seed), cells: map[int]*plan.Cell{}, untestable: map[string]bool{}}
	s.Commits = slices.Clone(job.Commits)
	s.Watch = func(trial store.Trial) {
		if trial.Outcome == skipOutcome {
			s.untestable[trial.Cell] = true
		}
	}
	for started := false; ; started = true {
		standing := Bisect(&s.Tally, s.Commits)
		if started && s.Progress != nil {
			s.Progress(standing)
		}
		if s.over(standing) {
			return false, nil
		}
		if s.Budget.Spent() {
			return true, nil
		}
		if standing.Outcome == BisectEndsUnknown {
			err = s.visitEnds(ctx)
		} else {
			err = s.visit(ctx, s.choose(standing), s.visitSize(standing))
		}
		if err != nil {
			return false, err
		}
	}
}

func (s *search) over(standing *Bisection) bool {
	switch standing.Outcome {
	case BisectUnfinished:
		return false
	case BisectEndsUnknown:
		return s.Patience > 0 && standing.Before.Failures+standing.After.Failures == 0 && standing.Before.Trials >= s.Patience
	default:
		return true
	}
}

func (s *search) last() int { return len(s.Commits) - 1 }

func (s *search) cell(ctx context.Context, index int) (*plan.Cell, error) {
	if s.cells[index] == nil {
		cell, err := s.Build(ctx, index)
		if err != nil {
			return nil, err
		}
		s.cells[index], s.Commits[index].Cell = cell, cell.ID
		return cell, s.Save(s.Commits)
	}
	return s.cells[index], nil
}

// visitEnds gives the two ends one vote of the pair test. An end cannot be skipped.
func (s *search) visitEnds(ctx context.Context) error {
	var ends []*plan.Cell
	for _, index := range []int{0, s.last()} {
		cell, err := s.cell(ctx, index)
		if err != nil {
			return fmt.Errorf("commit %s: %w", s.Commits[index].Short(), err)
		}
		ends = append(ends, cell)
	}
	size := s.Trials
	if size == 0 {
		size = s.VoteSize(ends[0].ID, ends[1].ID, len(ends))
	}
	if err := s.Play(ctx, compare.Group{Cells: ends, Trials: size}); err != nil {
		return err
	}
	return errors.Join(s.unmeasurable(ends[0]), s.unmeasurable(ends[1]))
}

func (s *search) visit(ctx context.Context, index, trials int) error {
	cell, err := s.cell(ctx, index)
	if err == nil {
		err = s.Play(ctx, compare.Group{Cells: []*plan.Cell{cell}, Trials: trials})
	}
	if err == nil {
		err = s.unmeasurable(cell)
	}
	if index == 0 || index == s.last() || ctx.Err() != nil || !blamesCommit(err) {
		return err
	}
	s.Commits[index].Skipped = err.Error()
	return s.Save(s.Commits)
}

// unmeasurable says why a cell's trials tell nothing about the failure, if they do not.
func (s *search) unmeasurable(cell *plan.Cell) error {
	if s.untestable[cell.ID] {
		return fault.Buildf("the command gave %s at commit `%s`, which means that it cannot be tested", skipOutcome, cell.Arm)
	}
	if score := s.Tally.Score(cell.ID); score.Other == score.Trials && score.Trials >= onlyOtherAfter {
		return fault.Buildf("every trial of commit `%s` failed in a way that misses --match", cell.Arm)
	}
	return nil
}

// blamesCommit tells a commit that cannot be measured from a lab that cannot measure. The ends have run
// by now, so bad input too can only come from the commit's files.
func blamesCommit(err error) bool {
	var refusal *experiment.Fault
	return fault.IsBuild(err) || fault.IsInput(err) || errors.Is(err, compare.ErrOnlyErrors) ||
		errors.As(err, &refusal) && refusal.Kind != wire.CannotHold
}

// choose picks a commit on either side of the median. A trial of the one before it weighs against all
// earlier commits, and a trial of the median itself against all later ones, so each is picked in proportion to those.
func (s *search) choose(standing *Bisection) int {
	if s.visits++; s.visits%endsEvery == 0 {
		return s.visits / endsEvery % 2 * s.last()
	}
	cumulative := make([]float64, len(s.Commits))
	for i := 1; i <= s.last(); i++ {
		cumulative[i] = cumulative[i-1] + standing.Commits[i].Probability
	}
	total := cumulative[s.last()]
	after, _ := slices.BinarySearch(cumulative, total/2)
	before := after - 1
	for s.Commits[before].Skipped != "" {
		before--
	}
	for s.Commits[after].Skipped != "" {
		after++
	}
	// Doubt that the rate changed at all is met by both sides alike.
	doubt := max(0, 1-total) / 2
	earlier, later := cumulative[before]+doubt, total-cumulative[after]+doubt
	if s.Random.Float64()*(earlier+later) < earlier {
		return before
	}
	return after
}

// visitSize is enough trials to move the odds about twentyfold, unless those take far longer than the
// container does: then it pays to look at the probabilities again sooner.
func (s *search) visitSize(standing *Bisection) int {
	if s.Trials > 0 {
		return s.Trials
	}
	smoothed := func(score paired.Score) float64 {
		return (float64(score.Failures) + 0.5) / float64(score.Trials-score.Other+1)
	}
	p, q := smoothed(standing.Before), smoothed(standing.After)
	bhattacharyya := -math.Log(math.Sqrt(p*q) + math.Sqrt((1-p)*(1-q)))
	affordable := s.TrialsCosting(4, s.Commits[0].Cell, s.Commits[s.last()].Cell)
	return max(2, int(min(math.Ceil(3/max(bhattacharyya, 1e-9)), float64(affordable))))
}

package bisect

import (
	"cmp"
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
	"github.com/racelab/racelab/lab/internal/method/paired"
	"github.com/racelab/racelab/lab/internal/method/recheck"
	"github.com/racelab/racelab/lab/internal/method/verdict"
	"github.com/racelab/racelab/lab/internal/stats"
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
	// rareFailure is the rate under which a failure of the bad end may be overlooked for one of the good end.
	rareFailure = 0.05
)

type search struct {
	*experiment.Experiment
	job         Job
	commits     []Commit
	budget      experiment.Budget
	cells       map[int]*plan.Cell
	untestable  map[string]bool // by cell
	follows     *Followed
	rechecked   *recheck.Result
	visits      int
	outOfBudget bool
}

// Run is Search as a run of its own.
func Run(ctx context.Context, e *experiment.Experiment, job Job) error {
	if _, err := job.narrowed(); err != nil {
		return err
	}
	if err := e.Begin(store.KindBisect, "bisect"); err != nil {
		return err
	}
	if err := e.Update(func(m *store.Manifest) { m.Sequential = true }); err != nil {
		return err
	}
	job.Save = func(history History) error { return e.Save(File, history) }
	history, err := Search(ctx, e, job)
	if history.OutOfBudget {
		e.Ending = store.OutOfBudget
	}
	return err
}

// Search goes on until it has an answer, within a run that has begun. It builds a commit when that is first needed.
// It gives what Of needs beside the trials.
func Search(ctx context.Context, e *experiment.Experiment, job Job) (History, error) {
	job, err := job.narrowed()
	s := &search{
		Experiment: e, job: job, commits: job.Commits, budget: e.Budget(cmp.Or(job.Budget, DefaultBudget)),
		cells: map[int]*plan.Cell{}, untestable: map[string]bool{},
	}
	if err == nil {
		err = s.save()
	}
	if err == nil {
		err = s.narrow(ctx)
	}
	return s.history(), err
}

func (s *search) narrow(ctx context.Context) (err error) {
	var changes stats.ChangeFinder
	for started := false; err == nil; started = true {
		standing := bisect(&s.Tally, s.history(), &changes)
		if started {
			s.Status(standing.SoFar)
		}
		switch {
		case s.over(standing):
			return s.recheck(ctx, standing)
		case s.budget.Spent():
			s.outOfBudget = true
			return s.save()
		case standing.Outcome == EndsUnknown:
			err = s.visitEnds(ctx)
		case s.job.Measure != "":
			err = s.timeNext(ctx, standing)
		default:
			err = s.visit(ctx, s.choose(standing), s.visitSize(standing))
		}
	}
	return err
}

func (s *search) history() History {
	return History{
		Format: store.Format, Commits: s.commits, Measure: s.job.Measure, Tail: s.job.Tail, FollowsOne: true, Follows: s.follows,
		Recheck: s.rechecked, OutOfBudget: s.outOfBudget,
	}
}

func (s *search) save() error {
	if s.job.Save == nil {
		return nil
	}
	return s.job.Save(s.history())
}

func (s *search) play(ctx context.Context, trials int, cells ...*plan.Cell) error {
	return s.Play(ctx, experiment.Round{
		Groups: []experiment.Group{{Cells: cells, Trials: trials}}, Budget: s.budget,
		Each: func(cell *plan.Cell, result experiment.Result) {
			s.untestable[cell.ID] = s.untestable[cell.ID] || result.Outcome == skipOutcome
		},
	})
}

func (s *search) over(standing *Bisection) bool {
	switch standing.Outcome {
	case Unfinished:
		return false
	case EndsUnknown:
		return s.job.Budget == 0 && s.job.Measure == "" && standing.Before.Failures+standing.After.Failures == 0 && standing.Before.Trials >= paired.Patience
	default:
		return true
	}
}

func (s *search) last() int { return len(s.commits) - 1 }

func (s *search) cell(ctx context.Context, index int) (*plan.Cell, error) {
	if cell := s.cells[index]; cell != nil {
		return cell, nil
	}
	made, err := s.Make(ctx, s.job.Scenario, plan.Source{Revision: s.commits[index].SHA, Edited: true})
	if err != nil {
		return nil, err
	}
	ends := map[int]string{0: "good", s.last(): "bad"}
	cell := paired.Cell(made, cmp.Or(ends[index], s.commits[index].Short()), s.job.Under).InStage(s.job.Stage)
	if err := s.Prepare(ctx, cell); err != nil {
		return nil, err
	}
	s.cells[index], s.commits[index].Cell = cell, cell.ID
	return cell, s.save()
}

// visitEnds gives the two ends one vote of the pair test. An end cannot be skipped.
func (s *search) visitEnds(ctx context.Context) error {
	var ends []*plan.Cell
	for _, index := range []int{0, s.last()} {
		cell, err := s.cell(ctx, index)
		if err != nil {
			return fmt.Errorf("commit %s: %w", s.commits[index].Short(), err)
		}
		ends = append(ends, cell)
	}
	size := cmp.Or(s.job.Trials, paired.VoteSize(&s.Tally, ends[0].ID, ends[1].ID, s.budget.Limit))
	if s.job.Measure != "" {
		size = s.timingSize()
	}
	if err := s.play(ctx, size, ends...); err != nil {
		return err
	}
	if err := errors.Join(s.unmeasurable(ends[0]), s.unmeasurable(ends[1])); err != nil || s.follows != nil || s.job.Measure != "" {
		return err
	}
	return s.pickFailure(s.Tally.Cell(ends[0].ID), s.Tally.Cell(ends[1].ID))
}

// pickFailure settles what to follow, once the ends differ in it. A failure that went away is taken only after
// the bad end has had the chance to show one of its own.
func (s *search) pickFailure(good, bad *experiment.CellTally) error {
	s.follows = toFollow(bad, good, false, s.job.Rose)
	hadChance := bad.Trials >= stats.TrialsToExclude(rareFailure) || s.budget.Elapsed() > s.budget.Limit/4
	if s.follows == nil && s.job.Rose == nil && hadChance && !hasOwnFailure(bad, good) {
		s.follows = toFollow(good, bad, true, nil)
	}
	if s.follows == nil {
		return nil
	}
	return s.save()
}

// visit measures a commit, in turns with any cells beside it. It skips a commit that cannot be measured.
func (s *search) visit(ctx context.Context, index, trials int, beside ...*plan.Cell) error {
	cell, err := s.cell(ctx, index)
	if err == nil {
		err = s.play(ctx, trials, append(beside, cell)...)
	}
	if err == nil {
		err = s.unmeasurable(cell)
	}
	if index == 0 || index == s.last() || ctx.Err() != nil {
		return err
	}
	if err == nil {
		if gaps := s.gaps(index); len(gaps) > 0 {
			err = fault.Buildf("%s", gaps[0].Text)
		}
	}
	if !blamesCommit(err) {
		return err
	}
	s.commits[index].Skipped = err.Error()
	return s.save()
}

func (s *search) gaps(index int) []verdict.Gap {
	if s.job.Measure != "" {
		return timedEndsOf(&s.Tally, s.history()).gaps(s.Tally.Cell(s.commits[index].Cell))
	}
	return s.follows.gaps(s.Tally.Cell(s.commits[index].Cell))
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
	return fault.IsBuild(err) || fault.IsInput(err) || errors.Is(err, experiment.ErrOnlyErrors) ||
		errors.As(err, &refusal) && refusal.Kind != wire.CannotHold
}

// choose picks a commit on either side of the median. A trial of the one before it weighs against all
// earlier commits, and a trial of the median itself against all later ones, so each is picked in proportion to those.
func (s *search) choose(standing *Bisection) int {
	if s.visits++; s.visits%endsEvery == 0 {
		return s.visits / endsEvery % 2 * s.last()
	}
	cumulative := make([]float64, len(s.commits))
	for i := 1; i <= s.last(); i++ {
		cumulative[i] = cumulative[i-1] + standing.Commits[i].Probability
	}
	total := cumulative[s.last()]
	after, _ := slices.BinarySearch(cumulative, total/2)
	before := after - 1
	for s.commits[before].Skipped != "" {
		before--
	}
	for s.commits[after].Skipped != "" {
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
	if s.job.Trials > 0 {
		return s.job.Trials
	}
	smoothed := func(score store.Score) float64 {
		return (float64(score.Failures) + 0.5) / float64(score.Trials-score.Other+1)
	}
	p, q := smoothed(standing.Before), smoothed(standing.After)
	bhattacharyya := -math.Log(math.Sqrt(p*q) + math.Sqrt((1-p)*(1-q)))
	affordable := paired.TrialsCosting(&s.Tally, 4, s.commits[0].Cell, s.commits[s.last()].Cell)
	return max(2, int(min(math.Ceil(3/max(bhattacharyya, 1e-9)), float64(affordable))))
}

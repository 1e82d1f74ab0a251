package compare

import (
	"context"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/samber/lo"

	"github.com/racelab/racelab/lab/internal/describe/plan"
	"github.com/racelab/racelab/lab/internal/experiment"
	"github.com/racelab/racelab/lab/internal/method/hunt"
	"github.com/racelab/racelab/lab/internal/method/paired"
	"github.com/racelab/racelab/lab/internal/stats"
	"github.com/racelab/racelab/lab/internal/store"
)

// DefaultBudget applies where neither a budget nor a number of trials is given.
const DefaultBudget = 10 * time.Minute

const (
	// fixedRounds is how many pairs of containers share a fixed number of trials.
	fixedRounds = 20
	// headContainers is how many containers share the head's clean trials, so that one lucky container cannot make a fix.
	headContainers = 16
	// leastShare keeps a loose bound, which needs few trials, from spending most of its time on containers.
	leastShare = 10
	// patienceBesideBreaks is short because the base often lacks the very test that the breaks are about.
	patienceBesideBreaks = 100
)

type strategy struct {
	*experiment.Experiment
	Rule
	cells  []*plan.Cell
	budget experiment.Budget
	// patience is after how many trials without a failure in either arm a condition is given up. 0 never does.
	patience int
}

// Run builds the revisions, and runs trials until the verdict is settled.
func Run(ctx context.Context, e *experiment.Experiment, job Job) error {
	cells, err := job.cells(ctx, e)
	if err != nil {
		return err
	}
	job.Format = store.Format
	s := &strategy{Experiment: e, Rule: Rule{Question: job.Question, Sequential: job.Trials == 0 || job.Budget > 0}, cells: cells}
	if err := e.Begin(store.KindCompare, "compare"); err != nil {
		return err
	}
	if err := errors.Join(e.Save(File, s.Question), e.Update(func(m *store.Manifest) { m.Sequential = s.Sequential })); err != nil {
		return err
	}
	if job.Hunted != nil {
		if err := e.Save(HuntedFile, keptOf(*job.Hunted)); err != nil {
			return err
		}
	}
	if err := e.Prepare(ctx, cells...); err != nil {
		return err
	}
	if job.Budget == 0 && job.Trials == 0 {
		job.Budget, s.patience = DefaultBudget, paired.Patience
		if len(s.Breaks) > 0 && !s.RequireFixed {
			s.patience = patienceBesideBreaks
		}
	}
	s.budget = e.Budget(job.Budget)
	if err := s.settle(ctx); err != nil || !s.Recipe {
		return err
	}
	return s.recheck(ctx, job.Scenario)
}

func (s *strategy) standing() *Comparison {
	return s.Judge(&s.Tally, lo.Map(s.cells, func(cell *plan.Cell, _ int) store.Cell { return cell.Cell }))
}

func (s *strategy) settle(ctx context.Context) error {
	for round := 0; ; round++ {
		standing := s.standing()
		if round > 0 {
			s.Status(standing.SoFar)
		}
		groups := s.next(round, standing)
		if len(groups) == 0 {
			return nil
		}
		if s.budget.Spent() {
			s.Ending = store.OutOfBudget
			return nil
		}
		if err := s.play(ctx, groups, standing); err != nil {
			return err
		}
	}
}

// play runs several rounds at once of a head that goes on alone under a hold, and so mostly sleeps.
func (s *strategy) play(ctx context.Context, groups []experiment.Group, standing *Comparison) error {
	head := groups[0].Cells[0]
	if c, found := lo.Find(standing.Contrasts, func(c Contrast) bool { return c.HeadCell == head.ID }); found &&
		len(groups) == 1 && len(groups[0].Cells) == 1 && len(c.Condition.Holds()) > 0 {
		width, left := min(s.Room(head), hunt.Width(head.Subject, c.Condition, s.Host().CPUs)), stats.TrialsToBound(c.FixedBelow)-c.Head.Trials
		var sizes []int
		for ; left > 0 && len(sizes) < width; left -= groups[0].Trials {
			sizes = append(sizes, min(groups[0].Trials, left))
		}
		if len(sizes) > 1 {
			return s.PlayTogether(ctx, head, sizes, s.budget)
		}
	}
	return s.Play(ctx, experiment.Round{Groups: groups, Budget: s.budget})
}

func (s *strategy) cell(id string) *plan.Cell {
	return s.cells[slices.IndexFunc(s.cells, func(cell *plan.Cell) bool { return cell.ID == id })]
}

// voteSize is the next round's size for two cells, where cellsInRound share the budget.
func (s *strategy) voteSize(first, second string, cellsInRound int) int {
	return paired.VoteSize(&s.Tally, first, second, s.pairBudget(cellsInRound))
}

func (s *strategy) pairBudget(cellsInRound int) time.Duration {
	return 2 * s.budget.Limit / time.Duration(cellsInRound)
}

func (s *strategy) next(round int, standing *Comparison) []experiment.Group {
	if s.Question.Trials > 0 {
		return s.nextFixed(round)
	}
	// The breaks go first, since a base that never fails could use up the budget.
	if groups := s.nextForBreaks(standing.Breaks); len(groups) > 0 {
		return groups
	}
	var groups []experiment.Group
	for _, c := range standing.Contrasts {
		cellsInRound := 2 * len(standing.Contrasts)
		givenUp := c.Base.Failures+c.Head.Failures == 0 && s.patience > 0 && c.Base.Trials >= s.patience
		switch {
		case c.Settled:
		case s.Measure != "":
			groups = append(groups, s.nextForLatency(c, c.latency(s.Measure), cellsInRound))
		case !givenUp:
			groups = append(groups, s.nextFor(c, cellsInRound))
		default:
			// Quick trials use up the patience in too few rounds for any interval.
			if ratio, found := lo.Find(c.Latencies, s.worthMoreRounds); found {
				groups = append(groups, s.nextForLatency(c, ratio, cellsInRound))
			}
		}
	}
	return groups
}

// nextFixed never looks at a result, which is what lets the tests for a fixed size apply.
func (s *strategy) nextFixed(round int) []experiment.Group {
	total := s.Question.Trials
	rounds := min(total, fixedRounds)
	if round >= rounds {
		return nil
	}
	return byCondition(s.cells, total*(round+1)/rounds-total*round/rounds)
}

func byCondition(cells []*plan.Cell, trials int) (groups []experiment.Group) {
	for _, alike := range lo.PartitionBy(cells, func(cell *plan.Cell) string { return cell.Condition.String() }) {
		groups = append(groups, experiment.Group{Cells: alike, Trials: trials})
	}
	return groups
}

func (s *strategy) nextFor(c Contrast, cellsInRound int) experiment.Group {
	both := []*plan.Cell{s.cell(c.BaseCell), s.cell(c.HeadCell)}
	if !c.Better() {
		return experiment.Group{Cells: both, Trials: s.voteSize(c.BaseCell, c.HeadCell, cellsInRound)}
	}
	// The base is known to fail. It runs on only while that raises its lower bound, and with it the bound
	// that the head must get under, by enough to save the head more trials than it costs.
	needed := stats.TrialsToBound(c.FixedBelow)
	size := max(c.Base.Trials/4, 4)
	more := float64(c.Base.Trials + size)
	low := stats.RobbinsAt(c.Base.Rate()*more, more, stats.Alpha).Low
	if needed-stats.TrialsToBound(FixedBound(s.Below, low)) > size {
		return experiment.Group{Cells: both, Trials: size}
	}
	share := max(leastShare, int(math.Ceil(float64(needed)/headContainers)))
	return experiment.Group{Cells: both[1:], Trials: max(1, min(share, needed-c.Head.Trials))}
}

func (s *strategy) nextForLatency(c Contrast, ratio paired.Ratio, cellsInRound int) experiment.Group {
	size := ratio.RoundSize(&s.Tally, c.BaseCell, c.HeadCell, s.pairBudget(cellsInRound))
	return experiment.Group{Cells: []*plan.Cell{s.cell(c.BaseCell), s.cell(c.HeadCell)}, Trials: size}
}

func (s *strategy) nextForBreaks(breaks []BreakResult) []experiment.Group {
	var open []string
	for _, b := range breaks {
		if !b.Settled {
			open = append(open, b.Arm)
		}
	}
	if len(open) == 0 {
		return nil
	}
	cells := slices.DeleteFunc(slices.Clone(s.cells), func(cell *plan.Cell) bool {
		return cell.Arm != UnbrokenArm && !slices.Contains(open, cell.Arm)
	})
	groups := byCondition(cells, 1)
	// One control serves all breaks, so all get the size that the rarest of them needs.
	for i, group := range groups {
		control := group.Cells[slices.IndexFunc(group.Cells, func(cell *plan.Cell) bool { return cell.Arm == UnbrokenArm })]
		for _, cell := range group.Cells {
			if cell != control {
				groups[i].Trials = max(groups[i].Trials, s.voteSize(cell.ID, control.ID, len(cells)))
			}
		}
		if left := s.TrialsToMiss() - s.Tally.Score(control.ID).Trials; left > 0 {
			groups[i].Trials = min(groups[i].Trials, left, s.TrialsToMiss()/4+1)
		}
	}
	return groups
}

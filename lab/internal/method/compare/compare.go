// Package compare decides which trials to run next when two revisions, or a revision and its breaks,
// are compared. Package verdict says when there have been enough.
package compare

import (
	"context"
	"math"
	"slices"
	"time"

	"github.com/racelab/racelab/lab/internal/describe/plan"
	"github.com/racelab/racelab/lab/internal/stats"
	"github.com/racelab/racelab/lab/internal/store"
)

// What applies where no budget is given.
const (
	DefaultBudget   = 10 * time.Minute
	DefaultPatience = 1000
)

const (
	// fixedRounds is how many pairs of containers share a fixed number of trials.
	fixedRounds = 20
	// headContainers is how many containers share the head's clean trials, so that one lucky container cannot make a fix.
	headContainers = 16
	// leastShare keeps a loose bound, which needs few trials, from spending most of its time on containers.
	leastShare = 10
)

// Job is one comparison.
type Job struct {
	Rule Rule
	// Cells has each arm under each condition: base and head, or unbroken and each break, or all of them.
	Cells  []*plan.Cell
	Budget Budget
	Seed   uint64
	// Patience is after how many trials without a failure in either arm a condition is given up. 0 never does.
	Patience int
	// Progress, if set, hears how things stand after each round.
	Progress func(*Comparison)
}

type strategy struct {
	Job
	*Rounds
	stored []store.Cell
	byID   map[string]*plan.Cell
}

// Run runs trials until the verdict is settled, and says whether the budget ended it first.
func Run(ctx context.Context, r Runner, job Job) (outOfBudget bool, err error) {
	s := &strategy{Job: job, Rounds: NewRounds(r, job.Budget, job.Seed), byID: map[string]*plan.Cell{}}
	for _, cell := range job.Cells {
		s.stored, s.byID[cell.ID] = append(s.stored, cell.Cell), cell
	}
	for round := 0; ; round++ {
		standing := s.Rule.Judge(&s.Tally, s.stored)
		if round > 0 && s.Progress != nil {
			s.Progress(standing)
		}
		groups := s.next(round, standing)
		if len(groups) == 0 {
			return false, nil
		}
		if s.Budget.Spent() {
			return true, nil
		}
		if err := s.Play(ctx, groups...); err != nil {
			return false, err
		}
	}
}

func (s *strategy) next(round int, standing *Comparison) []Group {
	if s.Rule.Trials > 0 {
		return s.nextFixed(round)
	}
	// The breaks go first, since a base that never fails could use up the budget.
	if groups := s.nextForBreaks(standing.Breaks); len(groups) > 0 {
		return groups
	}
	var groups []Group
	for _, c := range standing.Contrasts {
		neverFailed := c.Base.Failures+c.Head.Failures == 0
		if c.Settled || neverFailed && s.Patience > 0 && c.Base.Trials >= s.Patience {
			continue
		}
		groups = append(groups, s.nextFor(c, 2*len(standing.Contrasts)))
	}
	return groups
}

// nextFixed never looks at a result, which is what lets the tests for a fixed size apply.
func (s *strategy) nextFixed(round int) []Group {
	total := s.Rule.Trials
	rounds := min(total, fixedRounds)
	if round >= rounds {
		return nil
	}
	return s.byCondition(s.Cells, total*(round+1)/rounds-total*round/rounds)
}

func (s *strategy) byCondition(cells []*plan.Cell, trials int) []Group {
	var groups []Group
	index := map[string]int{}
	for _, cell := range cells {
		under := cell.Condition.String()
		if _, ok := index[under]; !ok {
			index[under] = len(groups)
			groups = append(groups, Group{Trials: trials})
		}
		groups[index[under]].Cells = append(groups[index[under]].Cells, cell)
	}
	return groups
}

func (s *strategy) nextFor(c Contrast, cellsInRound int) Group {
	both := []*plan.Cell{s.byID[c.BaseCell], s.byID[c.HeadCell]}
	if !c.Better() {
		return Group{Cells: both, Trials: s.VoteSize(c.BaseCell, c.HeadCell, cellsInRound)}
	}
	// The base is known to fail. It runs on only while that raises its lower bound, and with it the bound
	// that the head must get under, by enough to save the head more trials than it costs.
	needed := stats.TrialsToBound(c.FixedBelow)
	size := max(c.Base.Trials/4, 4)
	more := float64(c.Base.Trials + size)
	low := stats.RobbinsAt(c.Base.Rate()*more, more, stats.Alpha).Low
	if needed-stats.TrialsToBound(FixedBound(s.Rule.Below, low)) > size {
		return Group{Cells: both, Trials: size}
	}
	share := max(leastShare, int(math.Ceil(float64(needed)/headContainers)))
	return Group{Cells: both[1:], Trials: max(1, min(share, needed-c.Head.Trials))}
}

func (s *strategy) nextForBreaks(breaks []BreakResult) []Group {
	var open []string
	for _, b := range breaks {
		if !b.Settled {
			open = append(open, b.Arm)
		}
	}
	if len(open) == 0 {
		return nil
	}
	cells := slices.DeleteFunc(slices.Clone(s.Cells), func(cell *plan.Cell) bool {
		return cell.Arm != store.UnbrokenArm && !slices.Contains(open, cell.Arm)
	})
	groups := s.byCondition(cells, 1)
	// One control serves all breaks, so all get the size that the rarest of them needs.
	for i, group := range groups {
		control := group.Cells[slices.IndexFunc(group.Cells, func(cell *plan.Cell) bool { return cell.Arm == store.UnbrokenArm })]
		for _, cell := range group.Cells {
			if cell != control {
				groups[i].Trials = max(groups[i].Trials, s.VoteSize(cell.ID, control.ID, len(cells)))
			}
		}
		if left := s.Rule.TrialsToMiss() - s.Tally.Score(control.ID).Trials; left > 0 {
			groups[i].Trials = min(groups[i].Trials, left, s.Rule.TrialsToMiss()/4+1)
		}
	}
	return groups
}

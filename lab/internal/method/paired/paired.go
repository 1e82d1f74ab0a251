// Package paired counts trials by round, and sets two cells against each other round by round.
// Compare and bisect both judge by it.
package paired

import (
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/racelab/racelab/lab/internal/experiment/summary"
	"github.com/racelab/racelab/lab/internal/report/page"
	"github.com/racelab/racelab/lab/internal/stats"
	"github.com/racelab/racelab/lab/internal/store"
)

// Tally counts trials by cell and round. A strategy fills one as trials end and a report fills one
// from disk, so both judge by the same rule. Its zero value is ready to use.
type Tally struct {
	cells   map[string]*Cell
	Changes stats.ChangeFinder
}

// Score counts trials. Other failures missed --match, and are neither failures nor passes.
type Score struct {
	Trials   int `json:"trials"`
	Failures int `json:"failures"`
	Other    int `json:"other_failures,omitempty"`
}

// NotPassed counts failures of both kinds.
func (s Score) NotPassed() int { return s.Failures + s.Other }

// Rate is 0 without trials.
func (s Score) Rate() float64 { return float64(s.Failures) / float64(max(s.Trials, 1)) }

// Add sums two scores.
func (s *Score) Add(other Score) {
	s.Trials += other.Trials
	s.Failures += other.Failures
	s.Other += other.Other
}

func (s *Score) count(status store.Status) {
	s.Trials++
	switch status {
	case store.Fail:
		s.Failures++
	case store.Other:
		s.Other++
	}
}

// Round is a cell's trials in one round, which had a container of their own.
type Round struct {
	Score
	round        int
	TestFailures map[string]int
}

// Cell is one cell's trials.
type Cell struct {
	Score
	ms         float64
	Rounds     []Round
	Tests      map[string]Score
	Quiet      bool // its output names a test only when it fails
	Signatures map[string]int
}

// Of counts a stored run.
func Of(run *store.Run) (*Tally, error) {
	tally := &Tally{}
	return tally, run.Trials(func(trial store.Trial) error {
		tally.Add(trial)
		return nil
	})
}

// Add counts a trial. A cell's trials must come in the order of their rounds.
func (t *Tally) Add(trial store.Trial) {
	if trial.Status == store.Error {
		return
	}
	cell := t.Cell(trial.Cell)
	if len(cell.Rounds) == 0 || cell.Rounds[len(cell.Rounds)-1].round != trial.Round {
		cell.Rounds = append(cell.Rounds, Round{round: trial.Round})
	}
	round := &cell.Rounds[len(cell.Rounds)-1]
	cell.count(trial.Status)
	round.count(trial.Status)
	cell.ms += trial.MS
	namedByTest := false
	for _, test := range trial.Tests {
		score := cell.Tests[test.Name]
		switch {
		case test.Failed:
			score.count(store.Fail)
			if round.TestFailures == nil {
				round.TestFailures = map[string]int{}
			}
			round.TestFailures[test.Name]++
		case test.Other:
			score.count(store.Other)
		default:
			score.count(store.Pass)
		}
		cell.Tests[test.Name] = score
		cell.Quiet = cell.Quiet || test.Quiet
		if test.Failed || test.Other {
			text := test.Name
			if test.Signature != "" {
				text += ": " + test.Signature
			}
			cell.Signatures[text]++
			namedByTest = true
		}
	}
	if trial.Status != store.Pass && !namedByTest {
		cell.Signatures[trial.Signature]++
	}
}

// Score is a cell's counts so far.
func (t *Tally) Score(cell string) Score { return t.Cell(cell).Score }

// TrialMS is the mean duration of the cells' trials, or 0 without any.
func (t *Tally) TrialMS(cells ...string) float64 {
	ms, trials := 0.0, 0
	for _, id := range cells {
		ms += t.Cell(id).ms
		trials += t.Cell(id).Trials
	}
	return ms / float64(max(trials, 1))
}

// Cell is empty for a cell without trials.
func (t *Tally) Cell(id string) *Cell {
	if t.cells[id] == nil {
		if t.cells == nil {
			t.cells = map[string]*Cell{}
		}
		t.cells[id] = &Cell{Tests: map[string]Score{}, Signatures: map[string]int{}}
	}
	return t.cells[id]
}

// Losses is what a vote counts against an arm.
type Losses func(Round) int

// Failures counts only the failures that --match matches.
func Failures(r Round) int { return r.Failures }

// NotPassed counts failures of both kinds.
func NotPassed(r Round) int { return r.NotPassed() }

// Votes counts the pairs of containers in which one arm failed more often than the other.
type Votes struct {
	FirstLost  int `json:"base_lost"`
	SecondLost int `json:"head_lost"`
	// Worse is 1 once the pair test has shown the first arm to be the worse, and -1 for the second.
	Worse int `json:"-"`
}

// Vote gives each round in which both arms ran equally many trials one vote. Under equal rates that
// Vote is a fair coin, however strongly the trials of a container are correlated.
func Vote(first, second *Cell, lost Losses, alpha float64) Votes {
	var votes Votes
	others := second.Rounds
	for _, round := range first.Rounds {
		for len(others) > 0 && others[0].round < round.round {
			others = others[1:]
		}
		if len(others) == 0 || others[0].round != round.round || others[0].Trials != round.Trials {
			continue
		}
		switch difference := lost(round) - lost(others[0]); {
		case difference > 0:
			votes.FirstLost++
		case difference < 0:
			votes.SecondLost++
		default:
			continue
		}
		if stats.PairP(votes.FirstLost, votes.FirstLost+votes.SecondLost) <= alpha {
			votes.Worse = -1
			if votes.FirstLost > votes.SecondLost {
				votes.Worse = 1
			}
		}
	}
	return votes
}

func (c *Cell) byContainer(lost Losses) (failures, trials []int) {
	failures, trials = make([]int, len(c.Rounds)), make([]int, len(c.Rounds))
	for i, round := range c.Rounds {
		failures[i], trials[i] = lost(round), round.Trials
	}
	return failures, trials
}

// ContainersDisagree reports whether the rounds differ more than chance allows.
func (c *Cell) ContainersDisagree() bool {
	const falseWarnings = 0.001
	return stats.BlocksDisagree(c.byContainer(Failures)) < falseWarnings
}

// independent shrinks a cell's counts to about as many independent trials as its containers are worth.
func (c *Cell) independent(lost Losses) (failures, trials int) {
	failures = lost(Round{Score: c.Score})
	dispersion := stats.Dispersion(c.byContainer(lost))
	return int(math.Round(float64(failures) / dispersion)), int(math.Round(float64(c.Trials) / dispersion))
}

// RateDifference is the interval of the second cell's rate minus the first's.
func RateDifference(first, second *Cell, lost Losses, sequential bool) stats.Interval {
	k1, n1 := first.independent(lost)
	k2, n2 := second.independent(lost)
	if sequential {
		return stats.RobbinsDifference(k2, n2, k1, n1)
	}
	return stats.Newcombe(k2, n2, k1, n1)
}

// finestMargin is the smallest difference of two rates that is worth the trials to exclude.
const finestMargin = 0.02

// MarginFor narrows the margin for rare failures, where it would otherwise hide a rate that doubled.
func MarginFor(widest float64, first, second Score) float64 {
	pooled := float64(first.NotPassed()+second.NotPassed()) / float64(max(first.Trials+second.Trials, 1))
	return min(widest, max(pooled, finestMargin))
}

// WithinMargin reports whether a difference is shown to be no larger than margin, either way.
func WithinMargin(difference stats.Interval, margin float64) bool {
	return -margin <= difference.Low && difference.High <= margin
}

// FailedTests names the tests that failed, in order.
func (c *Cell) FailedTests() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(c.Tests)), func(name string) bool { return c.Tests[name].Failures == 0 })
}

// Text writes failures of trials.
func (s Score) Text() string {
	text := fmt.Sprintf("%d/%d", s.Failures, s.Trials)
	if s.Other > 0 {
		text += fmt.Sprintf(" (and %s)", page.Quantity(s.Other, "other failure"))
	}
	return text
}

// RateText adds the rate and its interval.
func (s Score) RateText(sequential bool) string {
	text := page.Rate(summary.Count(s.Failures, s.Trials, sequential))
	if s.Other > 0 {
		text += fmt.Sprintf(", %d other", s.Other)
	}
	return text
}

package verdict

import (
	"math"

	"github.com/racelab/racelab/lab/internal/stats"
	"github.com/racelab/racelab/lab/internal/store"
)

// Tally counts trials by cell and round. A strategy fills one as trials end and a report fills one
// from disk, so both judge by the same rule. Its zero value is ready to use.
type Tally struct {
	cells   map[string]*cellTally
	changes stats.ChangeFinder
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

// roundScore is a cell's trials in one round, which had a container of their own.
type roundScore struct {
	Score
	round        int
	testFailures map[string]int
}

type cellTally struct {
	Score
	ms         float64
	rounds     []roundScore
	tests      map[string]Score
	quiet      bool // its output names a test only when it fails
	signatures map[string]int
}

func tallyOf(run *store.Run) (*Tally, error) {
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
	cell := t.cell(trial.Cell)
	if len(cell.rounds) == 0 || cell.rounds[len(cell.rounds)-1].round != trial.Round {
		cell.rounds = append(cell.rounds, roundScore{round: trial.Round})
	}
	round := &cell.rounds[len(cell.rounds)-1]
	cell.count(trial.Status)
	round.count(trial.Status)
	cell.ms += trial.MS
	namedByTest := false
	for _, test := range trial.Tests {
		score := cell.tests[test.Name]
		switch {
		case test.Failed:
			score.count(store.Fail)
			if round.testFailures == nil {
				round.testFailures = map[string]int{}
			}
			round.testFailures[test.Name]++
		case test.Other:
			score.count(store.Other)
		default:
			score.count(store.Pass)
		}
		cell.tests[test.Name] = score
		cell.quiet = cell.quiet || test.Quiet
		if test.Failed || test.Other {
			text := test.Name
			if test.Signature != "" {
				text += ": " + test.Signature
			}
			cell.signatures[text]++
			namedByTest = true
		}
	}
	if trial.Status != store.Pass && !namedByTest {
		cell.signatures[trial.Signature]++
	}
}

// Score is a cell's counts so far.
func (t *Tally) Score(cell string) Score { return t.cell(cell).Score }

// TrialMS is the mean duration of the cells' trials, or 0 without any.
func (t *Tally) TrialMS(cells ...string) float64 {
	ms, trials := 0.0, 0
	for _, id := range cells {
		ms += t.cell(id).ms
		trials += t.cell(id).Trials
	}
	return ms / float64(max(trials, 1))
}

func (t *Tally) cell(id string) *cellTally {
	if t.cells[id] == nil {
		if t.cells == nil {
			t.cells = map[string]*cellTally{}
		}
		t.cells[id] = &cellTally{tests: map[string]Score{}, signatures: map[string]int{}}
	}
	return t.cells[id]
}

// losses is what a vote counts against an arm.
type losses func(roundScore) int

func matchedLosses(r roundScore) int { return r.Failures }
func allLosses(r roundScore) int     { return r.NotPassed() }

// Votes counts the pairs of containers in which one arm failed more often than the other.
type Votes struct {
	FirstLost  int `json:"base_lost"`
	SecondLost int `json:"head_lost"`
	// worse is 1 once the pair test has shown the first arm to be the worse, and -1 for the second.
	worse int
}

// vote gives each round in which both arms ran equally many trials one vote. Under equal rates that
// vote is a fair coin, however strongly the trials of a container are correlated.
func vote(first, second *cellTally, lost losses, alpha float64) Votes {
	var votes Votes
	others := second.rounds
	for _, round := range first.rounds {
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
			votes.worse = -1
			if votes.FirstLost > votes.SecondLost {
				votes.worse = 1
			}
		}
	}
	return votes
}

func (c *cellTally) byContainer(lost losses) (failures, trials []int) {
	failures, trials = make([]int, len(c.rounds)), make([]int, len(c.rounds))
	for i, round := range c.rounds {
		failures[i], trials[i] = lost(round), round.Trials
	}
	return failures, trials
}

func (c *cellTally) containersDisagree() bool {
	const falseWarnings = 0.001
	return stats.BlocksDisagree(c.byContainer(matchedLosses)) < falseWarnings
}

// independent shrinks a cell's counts to about as many independent trials as its containers are worth.
func (c *cellTally) independent(lost losses) (failures, trials int) {
	failures = lost(roundScore{Score: c.Score})
	dispersion := stats.Dispersion(c.byContainer(lost))
	return int(math.Round(float64(failures) / dispersion)), int(math.Round(float64(c.Trials) / dispersion))
}

// rateDifference is the interval of the second cell's rate minus the first's.
func rateDifference(first, second *cellTally, lost losses, sequential bool) stats.Interval {
	k1, n1 := first.independent(lost)
	k2, n2 := second.independent(lost)
	if sequential {
		return stats.RobbinsDifference(k2, n2, k1, n1)
	}
	return stats.Newcombe(k2, n2, k1, n1)
}

// finestMargin is the smallest difference of two rates that is worth the trials to exclude.
const finestMargin = 0.02

// marginFor narrows the margin for rare failures, where it would otherwise hide a rate that doubled.
func marginFor(widest float64, first, second Score) float64 {
	pooled := float64(first.NotPassed()+second.NotPassed()) / float64(max(first.Trials+second.Trials, 1))
	return min(widest, max(pooled, finestMargin))
}

func withinMargin(difference stats.Interval, margin float64) bool {
	return -margin <= difference.Low && difference.High <= margin
}

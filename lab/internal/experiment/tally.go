package experiment

import (
	"math"
	"slices"

	"github.com/samber/lo"

	"github.com/racelab/racelab/lab/internal/experiment/summary"
	"github.com/racelab/racelab/lab/internal/store"
)

// Tally counts trials by cell and round. An experiment fills one as trials end and a verdict fills one
// from disk, so both judge by the same rule. Errors of the lab are not trials. Its zero value is ready to use.
type Tally struct{ cells map[string]*CellTally }

// CellTally is one cell's trials.
type CellTally struct {
	store.Score
	Evidence summary.Evidence
	MS       float64 // the sum of their durations
	TimedOut int
	Rounds   []RoundTally
	Ways     Ways
}

// RoundTally is a cell's trials in one round. Those outside any round are round 0.
type RoundTally struct {
	store.Score
	Number       int
	TestFailures map[string]int
	Ways         Ways
	Latencies    map[string][]float64 // in ms, by name; +Inf for a wait that timed out
	// PassedMS and FailedMS have them again, by how the trial or the step that was timed ended.
	PassedMS, FailedMS map[string][]float64
}

// TallyOf counts a stored run's trials.
func TallyOf(run *store.Run) (*Tally, error) {
	tally := &Tally{}
	return tally, run.Trials(func(trial store.Trial) error {
		tally.Add(trial)
		return nil
	})
}

// Add counts a trial. Those of rounds that ran together come mixed.
func (t *Tally) Add(trial store.Trial) {
	cell := t.Cell(trial.Cell)
	cell.Evidence.Add(trial)
	if trial.Status == store.Error {
		return
	}
	i, found := slices.BinarySearchFunc(cell.Rounds, trial.Round, func(round RoundTally, number int) int { return round.Number - number })
	if !found {
		cell.Rounds = slices.Insert(cell.Rounds, i, RoundTally{
			Number: trial.Round, TestFailures: map[string]int{},
			Latencies: map[string][]float64{}, PassedMS: map[string][]float64{}, FailedMS: map[string][]float64{},
		})
	}
	round := &cell.Rounds[i]
	cell.Count(trial.Status)
	cell.MS += trial.MS
	if trial.TimedOut {
		cell.TimedOut++
	}
	round.Count(trial.Status)
	round.addLatency(store.Latency{Name: summary.TrialLatency, MS: trial.MS, TimedOut: trial.TimedOut, Failed: trial.Status != store.Pass})
	for _, latency := range trial.Latencies {
		round.addLatency(latency)
	}
	for _, test := range trial.Tests {
		if test.Failed {
			round.TestFailures[test.Name]++
		}
	}
	if trial.Status != store.Pass {
		cell.Ways.add(trial)
		round.Ways.add(trial)
	}
}

func (r *RoundTally) addLatency(latency store.Latency) {
	name, ms := latency.Name, lo.Ternary(latency.TimedOut, math.Inf(1), latency.MS)
	ended := lo.Ternary(latency.Failed, r.FailedMS, r.PassedMS)
	r.Latencies[name], ended[name] = append(r.Latencies[name], ms), append(ended[name], ms)
}

// Cell is empty for a cell without trials.
func (t *Tally) Cell(id string) *CellTally {
	cell := t.cells[id]
	if cell == nil {
		if t.cells == nil {
			t.cells = map[string]*CellTally{}
		}
		cell = &CellTally{}
		t.cells[id] = cell
	}
	return cell
}

// Score is a cell's counts so far.
func (t *Tally) Score(cell string) store.Score { return t.Cell(cell).Score }

// TrialMS is the mean duration of the cells' trials, or 0 without any.
func (t *Tally) TrialMS(cells ...string) float64 {
	ms, trials := 0.0, 0
	for _, id := range cells {
		ms += t.Cell(id).MS
		trials += t.Cell(id).Trials
	}
	return ms / float64(max(trials, 1))
}

// Round is empty for a round in which the cell had no trial.
func (c *CellTally) Round(number int) RoundTally {
	return lo.FindOrElse(c.Rounds, RoundTally{Number: number}, func(round RoundTally) bool { return round.Number == number })
}

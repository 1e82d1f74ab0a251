package gate

import (
	"math"

	"github.com/racelab/racelab/lab/internal/store"
)

// Ledger sorts a sweep's trials into what the rule needs. A running sweep adds each trial as it ends,
// and a verdict adds them from disk, so the two cannot differ.
type Ledger struct {
	sweep    *store.Sweep
	stored   map[string]Sample
	measures int
	sides    map[string]map[int]*Sample // by the id of the cell in its stage, then by round; the screen is round 0
}

// NewLedger starts with no trials. The baseline may be nil.
func NewLedger(sweep *store.Sweep, baseline *store.Baseline) *Ledger {
	l := &Ledger{sweep: sweep, stored: map[string]Sample{}, sides: map[string]map[int]*Sample{}}
	for id, cell := range baseline.ByID() {
		sample := Sample{Trials: cell.Trials, Failures: cell.Failures, Latency: map[string][]float64{}}
		for name, latency := range cell.Latency {
			sample.Latency[name] = latency.Quantiles
		}
		l.stored[id] = sample
		// Every shard has the whole baseline, so all correct for the same number.
		l.measures += 1 + len(cell.Latency)
	}
	return l
}

// Read adds a stored run's trials.
func (l *Ledger) Read(run *store.Run) error {
	return run.Trials(func(trial store.Trial) error {
		l.Add(trial)
		return nil
	})
}

// Add counts a trial, unless it is an error.
func (l *Ledger) Add(trial store.Trial) {
	if trial.Status == store.Error {
		return
	}
	if l.sides[trial.Cell] == nil {
		l.sides[trial.Cell] = map[int]*Sample{}
	}
	s := l.sides[trial.Cell][trial.Round]
	if s == nil {
		s = &Sample{}
		l.sides[trial.Cell][trial.Round] = s
	}
	s.AddTrial(trial)
}

// AddTrial counts a trial and its latencies.
func (s *Sample) AddTrial(trial store.Trial) {
	if s.Latency == nil {
		s.Latency = map[string][]float64{}
	}
	s.Trials++
	if trial.Status == store.Fail {
		s.Failures++
	}
	s.Latency["trial"] = append(s.Latency["trial"], rank(trial.MS, trial.TimedOut))
	for _, latency := range trial.Latencies {
		s.Latency[latency.Name] = append(s.Latency[latency.Name], rank(latency.MS, latency.TimedOut))
	}
}

func rank(ms float64, timedOut bool) float64 {
	if timedOut {
		return math.Inf(1)
	}
	return ms
}

func (l *Ledger) side(id, stage string, round int) Sample {
	if stage != "" {
		id += "#" + stage
	}
	if s := l.sides[id][round]; s != nil {
		return *s
	}
	return Sample{}
}

// Screened is a cell's trials before any confirmation.
func (l *Ledger) Screened(id string) Sample { return l.side(id, "", 0) }

// Owed is how many trials one side of a round still lacks.
func (l *Ledger) Owed(cell store.SweepCell, stage string, round int) int {
	if stage == store.StageBaseline && cell.Rebuilt.From == store.FromNowhere {
		return 0
	}
	return max(0, RoundSize(cell.Planned)-l.side(cell.ID, stage, round).Trials)
}

// Suspects applies the rule to the trials so far.
func (l *Ledger) Suspects() []Suspect {
	var cells []*Cell
	for _, planned := range l.sweep.Cells {
		stored, known := l.stored[planned.ID]
		if !known {
			continue
		}
		cell := &Cell{ID: planned.ID, Stored: stored, Tonight: l.Screened(planned.ID)}
		if planned.Rebuilt.From == store.FromNowhere {
			cell.Band = &Band{Rate: l.sweep.Band.Rate, Median: l.sweep.Band.Median}
		}
		for round := 1; l.Owed(planned, store.StageConfirm, round)+l.Owed(planned, store.StageBaseline, round) == 0; round++ {
			cell.Rounds = append(cell.Rounds, Round{
				Tonight:  l.side(cell.ID, store.StageConfirm, round),
				Baseline: l.side(cell.ID, store.StageBaseline, round),
			})
		}
		cells = append(cells, cell)
	}
	return Judge(cells, l.measures)
}

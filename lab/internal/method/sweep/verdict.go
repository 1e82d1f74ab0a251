package sweep

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/racelab/racelab/lab/internal/method/verdict"
	"github.com/racelab/racelab/lab/internal/stats/gate"
	"github.com/racelab/racelab/lab/internal/store"
)

// Gate is the verdict of a sweep.
type Gate struct {
	Name     string        `json:"name"`
	Baseline *GateBaseline `json:"baseline"`
	Compared int           `json:"compared"` // cells with trials both tonight and in the baseline
	Moves    []Move        `json:"moves"`
	Notices  []Notice      `json:"notices"`
}

// GateBaseline names the run that a sweep was held against.
type GateBaseline struct {
	Run     string    `json:"run"`
	Started time.Time `json:"started"`
}

// Move is a rate or a median that the screen saw move, and what became of it.
type Move struct {
	Cell string `json:"cell"`
	// Latency is empty for the failure rate.
	Latency string      `json:"latency,omitempty"`
	Worse   bool        `json:"worse"`
	Status  gate.Status `json:"status"`
	Red     bool        `json:"red"`
	Stored  Reading     `json:"stored"`  // in the baseline's file
	Tonight Reading     `json:"tonight"` // in the screen
	// Again and Beside are tonight's build and the baseline's own, in the rounds of the confirmation.
	Again   Reading       `json:"again"`
	Beside  Reading       `json:"beside"`
	Rounds  int           `json:"rounds"`
	Agreed  int           `json:"rounds_agreed"`
	P       float64       `json:"p"`
	Rebuilt store.Rebuilt `json:"baseline_build,omitzero"`
}

// Reading is a rate, or a median in milliseconds. Value is nil without trials, and for a median that timed out.
type Reading struct {
	N        int      `json:"n"`
	Failures int      `json:"failures,omitempty"`
	Value    *float64 `json:"value"`
}

func read(sample gate.Sample, measure gate.Measure) Reading {
	reading := Reading{N: sample.Count(measure)}
	if measure == gate.Rate {
		reading.Failures = sample.Failures
	}
	if value := sample.Value(measure); !math.IsNaN(value) && !math.IsInf(value, 0) {
		reading.Value = &value
	}
	return reading
}

func (r Reading) describe(latency string) string {
	switch {
	case r.N == 0:
		return "no trials"
	case latency == "":
		return fmt.Sprintf("%d/%d", r.Failures, r.N)
	case r.Value == nil:
		return "timed out"
	case *r.Value >= 100:
		return fmt.Sprintf("%.0f ms", *r.Value)
	}
	return fmt.Sprintf("%.3g ms", *r.Value)
}

// Measure names what moved.
func (m Move) Measure() string {
	if m.Latency == "" {
		return "failure rate"
	}
	return "median " + m.Latency
}

// Describe puts one of the move's readings into words.
func (m Move) Describe(r Reading) string { return r.describe(m.Latency) }

// String says what a confirmed move was, from the fresh trials of its confirmation.
func (m Move) String() string {
	verb := "fell"
	if m.Worse {
		verb = "rose"
	}
	if m.Rebuilt.From == store.FromNowhere {
		return fmt.Sprintf("the %s of %s %s from %s in the baseline to %s, outside the declared band",
			m.Measure(), m.Cell, verb, m.Describe(m.Stored), m.Describe(m.Again))
	}
	return fmt.Sprintf("the %s of %s %s to %s, against %s for the baseline's own build run beside it",
		m.Measure(), m.Cell, verb, m.Describe(m.Again), m.Describe(m.Beside))
}

// Regressions lists the moves that turn the gate red, rates before medians.
func (g *Gate) Regressions() []Move {
	var rates, medians []Move
	for _, move := range g.Moves {
		switch {
		case move.Red && move.Latency == "":
			rates = append(rates, move)
		case move.Red:
			medians = append(medians, move)
		}
	}
	return slices.Concat(rates, medians)
}

// Answer is a sweep's gate, as a report takes it.
type Answer struct {
	Sweep *Gate `json:"sweep"`
}

// Of is a judged run's gate, or nil for a run of another method.
func Of(r *verdict.Result) *Gate {
	answer, _ := r.Answer.(Answer)
	return answer.Sweep
}

// Judge gives a stored sweep its verdict.
func Judge(result *verdict.Result) (verdict.Answer, int, error) {
	sweep, baseline, err := result.Stored.Sweep()
	if err != nil {
		return nil, 0, err
	}
	ledger := gate.NewLedger(sweep, baseline)
	if err := ledger.Read(result.Stored); err != nil {
		return nil, 0, err
	}

	n := storedNight{run: result.Stored, sweep: sweep, baseline: baseline, stored: baseline.ByID(), ledger: ledger}
	g := &Gate{Name: sweep.Name, Moves: n.moves()}
	g.Notices = n.notices(g.Moves)
	if baseline != nil {
		g.Baseline = &GateBaseline{Run: baseline.Run, Started: baseline.Started}
	}
	g.Compared = len(n.cellsWhere(func(cell store.SweepCell, _ store.BaselineCell, known bool) bool {
		return known && ledger.Screened(cell.ID).Trials > 0
	}))

	exit := result.Exit
	if len(sweep.Cells) == 0 {
		// There can be more shards than conditions.
		exit = verdict.ExitHeld
	}
	if len(g.Regressions()) > 0 {
		exit = verdict.Worst(exit, verdict.ExitBroken)
	}
	if slices.ContainsFunc(g.Notices, func(notice Notice) bool { return notice.Inconclusive }) {
		exit = verdict.Worst(exit, verdict.ExitInconclusive)
	}
	return Answer{g}, exit, nil
}

// storedNight is a stored sweep with its baseline.
type storedNight struct {
	run      *store.Run
	sweep    *store.Sweep
	baseline *store.Baseline
	stored   map[string]store.BaselineCell
	ledger   *gate.Ledger
}

func (n storedNight) moves() []Move {
	rebuilt := map[string]store.Rebuilt{}
	for _, cell := range n.sweep.Cells {
		rebuilt[cell.ID] = cell.Rebuilt
	}
	moves := []Move{}
	for _, s := range n.ledger.Suspects() {
		pooled := s.Cell.Pooled()
		move := Move{
			Cell: s.Cell.ID, Latency: string(s.Measure), Worse: s.Worse, Status: s.Status, Red: s.Red(),
			Stored: read(s.Cell.Stored, s.Measure), Tonight: read(s.Cell.Tonight, s.Measure),
			Again: read(pooled.Tonight, s.Measure), Beside: read(pooled.Baseline, s.Measure),
			Rounds: s.Rounds, Agreed: s.Agreed, P: s.P, Rebuilt: rebuilt[s.Cell.ID],
		}
		if latency, found := n.stored[move.Cell].Latency[move.Latency]; found {
			move.Stored.N = latency.N
		}
		moves = append(moves, move)
	}
	return moves
}

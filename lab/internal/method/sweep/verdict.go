package sweep

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/samber/lo"

	"github.com/racelab/racelab/lab/internal/experiment"
	"github.com/racelab/racelab/lab/internal/method/verdict"
	"github.com/racelab/racelab/lab/internal/report/page"
	"github.com/racelab/racelab/lab/internal/stats/gate"
)

// Gate is the verdict of a sweep.
type Gate struct {
	Name     string        `json:"name"`
	Baseline *GateBaseline `json:"baseline"`
	Compared int           `json:"compared"` // cells with trials both tonight and in the baseline
	Moves    []Move        `json:"moves"`
	Notices  []Notice      `json:"notices"`
	Recipes  []Recipe      `json:"recipes,omitempty"`
	// Causes has one for each red move that another of its cell does not account for.
	Causes []Cause `json:"causes,omitempty"`
}

// GateBaseline names the run that a sweep was compared with.
type GateBaseline struct {
	Run     string    `json:"run"`
	Started time.Time `json:"started"`
}

// Move is a rate, a median or a p95 that the screen saw move, and what became of it.
type Move struct {
	Cell string `json:"cell"`
	// Latency is empty for the failure rate.
	Latency string `json:"latency,omitempty"`
	// Tail says that the readings are the latency's p95, and not its median.
	Tail bool `json:"tail,omitempty"`
	// Among is "passes" or "failures" where Again and Beside have only the trials that ended so.
	Among gate.Ending `json:"among,omitempty"`
	// Test is set for the failure rate of one test. Its readings count the cell's trials in which that test failed.
	Test string `json:"test,omitempty"`
	// Failure is set for one way of failing, of Test if that is set. Its readings count the trials that failed so.
	Failure string `json:"failure,omitempty"`
	// Message is that of the failure that rose most, for a rate that rose.
	Message string `json:"message,omitempty"`
	// NewlyFlaky says that the test is red, and was clean in the baseline.
	NewlyFlaky bool        `json:"newly_flaky,omitempty"`
	Worse      bool        `json:"worse"`
	Status     gate.Status `json:"status"`
	Red        bool        `json:"red"`
	Stored     Reading     `json:"stored"`  // in the baseline's file
	Tonight    Reading     `json:"tonight"` // in the screen
	// Again and Beside are tonight's build and the baseline's own, in the rounds of the confirmation.
	Again   Reading `json:"again"`
	Beside  Reading `json:"beside"`
	Rounds  int     `json:"rounds"`
	Agreed  int     `json:"rounds_agreed"`
	P       float64 `json:"p"`
	Rebuilt Rebuilt `json:"baseline_build,omitzero"`
}

// Reading is a rate, or a median or a p95 in milliseconds. Value is nil without trials, and for a median that timed out.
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

// Measure names what moved.
func (m Move) Measure() string {
	switch {
	case m.Failure != "" && m.Test != "":
		return fmt.Sprintf("rate of %s failing with %q", m.Test, m.Failure)
	case m.Failure != "":
		return fmt.Sprintf("rate of failing with %q", m.Failure)
	case m.Test != "":
		return "failure rate of " + m.Test
	case m.Tail:
		return "p95 " + m.Latency
	case m.Latency != "":
		return "median " + m.Latency
	}
	return "failure rate"
}

// keepsFromGreen tells a move that is not red, and was not cleared either.
func (m Move) keepsFromGreen() bool {
	return m.Worse && !m.Red && m.Status != gate.NotConfirmed && m.Status != gate.HostChanged
}

// describe puts one of the move's readings into words.
func (m Move) describe(r Reading) string {
	switch {
	case r.N == 0:
		return page.Unknown
	case m.Latency == "":
		return fmt.Sprintf("%d/%d", r.Failures, r.N)
	case r.Value == nil:
		return "timed out"
	case *r.Value >= 100:
		return fmt.Sprintf("%.0f ms", *r.Value)
	}
	return fmt.Sprintf("%.3g ms", *r.Value)
}

// String says what a confirmed move was, from the fresh trials of its confirmation.
func (m Move) String() string {
	what := fmt.Sprintf("the %s of %s %s", m.Measure(), m.Cell, lo.Ternary(m.Worse, "rose", "fell"))
	switch {
	case m.NewlyFlaky:
		what = fmt.Sprintf("newly flaky: %s in %s rose", m.Test, m.Cell)
	case m.Test != "":
		what = fmt.Sprintf("flakier: %s in %s rose", m.Test, m.Cell)
	}
	if m.Rebuilt.From == FromNowhere {
		return fmt.Sprintf("%s from %s in the baseline to %s, more than a host's drift explains", what, m.describe(m.Stored), m.describe(m.Again))
	}
	return fmt.Sprintf("%s to %s, against %s for the baseline's own build run beside it", what, m.describeAgain(), m.describe(m.Beside))
}

func (m Move) describeAgain() string {
	if m.Among != "" && m.Again.N > 0 {
		return m.describe(m.Again) + " in " + string(m.Among)
	}
	return m.describe(m.Again)
}

// sinceBaseline says what the screen saw.
func (m Move) sinceBaseline() string {
	if m.Stored.N == 0 {
		return fmt.Sprintf("the %s is %s", m.Measure(), m.describe(m.Tonight))
	}
	return fmt.Sprintf("the %s went from %s to %s", m.Measure(), m.describe(m.Stored), m.describe(m.Tonight))
}

// Regressions lists the moves that turn the gate red: tests, then cells' rates, then medians.
func (g *Gate) Regressions() []Move {
	red := lo.Filter(g.Moves, func(m Move, _ int) bool { return m.Red })
	tests, others := lo.FilterReject(red, func(m Move, _ int) bool { return m.Test != "" })
	rates, medians := lo.FilterReject(others, func(m Move, _ int) bool { return m.Latency == "" })
	return slices.Concat(tests, rates, medians)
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
	tally, err := experiment.TallyOf(result.Stored)
	if err != nil {
		return nil, 0, err
	}
	l, err := openLogbook(result.Stored, tally)
	if err != nil {
		return nil, 0, err
	}
	result.RequireOfCells(l.question)
	g := &Gate{Name: l.stored.Name, Moves: lo.Map(l.suspects(), l.move)}
	if g.Recipes, err = l.recipes(result); err != nil {
		return nil, 0, err
	}
	g.Causes = l.causes(g.Regressions())
	g.Notices = l.notices(g, result.Gaps)
	if l.baseline != nil {
		g.Baseline = &GateBaseline{Run: l.baseline.Run, Started: l.baseline.Started}
	}
	g.Compared = len(l.cellsWhere(func(cell *PlannedCell) bool { return l.known(cell) && l.screened(cell.ID) > 0 }))

	exit := result.Exit
	if len(l.stored.Cells) == 0 {
		// There can be more shards than conditions.
		exit = verdict.ExitOK
	}
	if len(g.Regressions()) > 0 {
		exit = verdict.Worst(exit, verdict.ExitBroken)
	}
	if slices.ContainsFunc(g.Notices, func(notice Notice) bool { return notice.Inconclusive }) {
		exit = verdict.Worst(exit, verdict.ExitInconclusive)
	}
	// A red would be held against a checkout that did not run.
	if l.stored.OtherCheckout != "" && exit == verdict.ExitBroken && !l.run.IsMerged() {
		exit = verdict.ExitInconclusive
	}
	return Answer{g}, exit, nil
}

func (l logbook) move(s gate.Suspect, _ int) Move {
	whole := s.Cell.Pooled()
	pooled, among := whole, gate.Ending("")
	if s.Cell.Band == nil {
		pooled, among = whole.LikeWithLike(l.stored.Rule, s.Measure)
	}
	move := Move{
		Cell: s.Cell.ID, Latency: s.Measure.Latency, Tail: s.Measure.Tail, Among: among, Test: s.Test,
		Worse: s.Worse, Status: s.Status, Red: s.Red(),
		Stored: read(s.Cell.Stored, s.Measure), Tonight: read(s.Cell.Tonight, s.Measure),
		Again: read(pooled.Tonight, s.Measure), Beside: read(pooled.Baseline, s.Measure),
		Rounds: s.Rounds, Agreed: s.Agreed, P: s.P, Rebuilt: l.planned(s.Cell.ID).Rebuilt,
	}
	accepted := l.accepted[move.Cell]
	if latency, found := accepted.Latency[move.Latency]; found {
		move.Stored.N = latency.N
	}
	if s.Kind != "" {
		example := l.sorter(move.Cell).example(s.Kind, l.tally.Cell(move.Cell).Ways)
		move.Test, move.Failure = example.Test, cmp.Or(example.Signature, example.Entry(), "no message")
	}
	if s.Worse && s.Measure == gate.Rate && s.Kind == "" {
		move.Message = experiment.Way{Failure: public(l.risen(move), l.private)}.Text()
	}
	if s.Test != "" && !accepted.knowsTests() || s.Kind != "" && accepted.Kinds == nil {
		move.Stored = Reading{}
	}
	// A test can pass every trial of one night by luck, which the baseline's own build then shows.
	move.NewlyFlaky = move.Red && move.Test != "" && move.Stored.Failures == 0 && move.Stored.N+move.Beside.N > 0 && 10*move.Beside.Failures <= move.Again.Failures
	return move
}

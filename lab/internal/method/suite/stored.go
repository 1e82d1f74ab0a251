package suite

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/racelab/racelab/lab/internal/agent/failure"
	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/experiment/summary"
	"github.com/racelab/racelab/lab/internal/method/hunt"
	"github.com/racelab/racelab/lab/internal/method/verdict"
	"github.com/racelab/racelab/lab/internal/store"
)

// File is where a run keeps what only the hunt of a suite knows. Its hunt.File is derived from it.
const File = "suite.json"

// Stored is the hunt of a suite, or of one shard.
type Stored struct {
	Format int `json:"format"`
	Question
	Tests []*Test `json:"tests"`
	Effort
	Gaps     []verdict.Gap `json:"gaps,omitempty"` // of tests in question that the command does not have
	IsShard  bool          `json:"is_shard,omitempty"`
	Warnings []string      `json:"warnings,omitempty"`
}

// Question says which failures count.
type Question struct {
	Like         []failure.Failure `json:"like,omitempty"`
	Taken        []string          `json:"taken_from_log,omitempty"` // flags and variables that were added to the command
	Base         string            `json:"base,omitempty"`           // the commit that --changed compares with
	Accepted     []Acceptance      `json:"accepted,omitempty"`
	IgnoreOverMS float64           `json:"ignore_over_ms,omitempty"`
}

// Effort is what this run did, without the earlier ones that it went on from.
type Effort struct {
	BudgetMS  float64 `json:"budget_ms"`
	SpentMS   float64 `json:"spent_ms"`
	MaxHoldMS float64 `json:"max_hold_ms"`
	// CheapPassMS is the part of SpentMS that went into watching each test and trying broad holds.
	CheapPassMS float64 `json:"cheap_pass_ms"`
	// CheapRestMS and RestMS estimate what the cheap pass, and the whole hunt, still need.
	CheapRestMS float64     `json:"cheap_rest_ms"`
	RestMS      float64     `json:"rest_ms"`
	Trials      int         `json:"trials"`
	Plain       store.Score `json:"plain"`                // of single tests
	Conditions  []string    `json:"conditions,omitempty"` // the shortages of CPU that some test has had
	TriedHolds  bool        `json:"tried_holds"`
	NoHolds     string      `json:"no_holds,omitempty"` // why none can be tried
}

// State is how far the hunt has got with a test.
type State string

// A test goes through the first four in order, unless it ends in one of the others.
const (
	Waiting  State = "waiting"
	Screened State = "screened" // it has been through the cheap pass
	Held     State = "held"     // every place has been held, and shortages of CPU are left
	Searched State = "searched"

	Broken    State = "broken"
	Unsettled State = "unsettled" // its search ended with a failure unexplained, or without showing that it runs
	Skipped   State = "skipped"   // or never reached
	Quiet     State = "quiet"     // it starts no goroutine, thread, process or timer
	Unfit     State = "unfit"     // it cannot be run by itself again and again
	Unchanged State = "unchanged" // --changed leaves it out
	LeftOut   State = "left-out"  // by --like or --accepted
)

func (s State) isOpen() bool { return s == Waiting || s == Screened || s == Held }

// Test is what is known of one top-level test.
type Test struct {
	Name  string    `json:"name"`
	Site  wire.Site `json:"site,omitzero"`
	State State     `json:"state"`
	Why   string    `json:"why,omitempty"` // it is unfit
	// Earlier is the run whose result stands, since nothing that the test can reach has changed.
	Earlier string  `json:"earlier,omitempty"`
	MS      float64 `json:"ms"`               // of one trial
	Trials  int     `json:"trials,omitempty"` // in all hunts of this code
	Named   bool    `json:"named,omitempty"`  // by the command
	// Lacks are the subtests that --like names and the test does not run. Their failures are looked for in all of it.
	Lacks []string `json:"lacks,omitempty"`
	// Together says that it has been hunted among the other tests, or that there are none.
	Together bool `json:"together"`
	// Places is an estimate until the test has been searched.
	Places      int `json:"places"`
	PlacesTried int `json:"places_tried"`
	PlacesHeld  int `json:"places_held"`

	Failures       []Failure      `json:"failures,omitempty"`
	Timeouts       []hunt.Timeout `json:"timeouts,omitempty"`
	Unrepeated     []hunt.Broken  `json:"unrepeated,omitempty"`
	WatchingBreaks []hunt.Broken  `json:"watching_breaks,omitempty"`
	LeftOut        []hunt.Broken  `json:"left_out,omitempty"`
	Gaps           []verdict.Gap  `json:"gaps,omitempty"`
	Skipped        []summary.Skip `json:"skipped,omitempty"` // the test, or its subtests
}

// Failure is a way to make one test fail. Its Test is never nil.
type Failure struct {
	hunt.Finding
	// Unprovoked is a failure in plain trials, which Under counts. It has no recipe.
	Unprovoked bool     `json:"unprovoked,omitempty"`
	After      []string `json:"after,omitempty"`  // the tests that must run first
	Shared     bool     `json:"shared,omitempty"` // its holds were found for another test
	Standing   Standing `json:"standing"`
	// BaseMarginMS is the stall that fails the test in the same way in the base.
	BaseMarginMS *float64 `json:"base_margin_ms,omitempty"`
	// EditedAt is the line of the change that is likeliest to have brought it.
	EditedAt *wire.Site `json:"edited_at,omitempty"`
}

// Standing is whether a failure makes the hunt exit 1, or why it does not.
type Standing string

// The standings, worst first.
const (
	Counts    Standing = "counts"
	Undecided Standing = "undecided" // not confirmed, or not yet looked for in the base
	InBase    Standing = "in-base"
	Generous  Standing = "over-threshold"
)

var standings = []Standing{Counts, Undecided, InBase, Generous}

// stall is how long a machine must stall to fail the test. What needs no hold needs no stall.
func (f Failure) stall() float64 {
	switch {
	case f.MarginMS != nil:
		return max(*f.MarginMS, lo.FromPtr(f.StallMS))
	case len(f.Holds) > 0:
		return math.MaxFloat64 // not measured
	}
	return 0
}

// failure knows only the signature of one that was stored without more.
func (f Failure) failure() failure.Failure {
	typed := f.Failure
	typed.Test, typed.Signature = *f.Test, f.Signature
	return typed
}

// isBroken is true of a test with a failure that ends its search. One that the base has too must not,
// or it could hide a new one.
func (t *Test) isBroken() bool {
	return slices.ContainsFunc(t.Failures, func(f Failure) bool {
		return f.Confirmed && f.Standing != Generous && (f.Standing != InBase || f.Unprovoked && f.Under.NearlyAlways())
	})
}

func (t *Test) hasGenerous() bool {
	return slices.ContainsFunc(t.Failures, func(f Failure) bool { return f.Confirmed && f.Standing == Generous })
}

// race is the same for all tests that one race breaks.
func (f Failure) race() string {
	holds := lo.Map(f.Holds, func(h wire.Hold, _ int) wire.Hold {
		h.For, h.Total, h.First, h.Last, h.Of = 0, 0, 0, 0, 0
		return h
	})
	if len(f.Pins) > 0 && len(f.Where) > 0 {
		return fmt.Sprint(f.Kind, lo.Map(f.Where, func(end hunt.End, _ int) wire.Site { return end.Site }), f.Tests)
	}
	if len(holds) == 0 {
		return *f.Test + f.Condition // a shortage of CPU does not say that two tests fail for one cause
	}
	return wire.FormatHolds(holds) + strings.Join(f.After, " ")
}

func worstFirst(a, b Failure) int {
	// A cause that was never seen to come by itself goes after the races that a stall can bring about.
	isRare := func(f Failure) int { return lo.Ternary(len(f.Pins) > 0 && len(f.Holds) == 0, 1, 0) }
	return cmp.Or(slices.Index(standings, a.Standing)-slices.Index(standings, b.Standing), hunt.ByPlainRate(a.Finding, b.Finding),
		isRare(a)-isRare(b), cmp.Compare(a.stall(), b.stall()), cmp.Compare(*a.Test, *b.Test))
}

func (s *Stored) failures() []Failure {
	return slices.SortedStableFunc(slices.Values(lo.FlatMap(s.Tests, func(t *Test, _ int) []Failure { return t.Failures })), worstFirst)
}

// apart counts the hunted tests that have yet to run among the others.
func (s *Stored) apart() int { return lo.CountBy(s.Tests, (*Test).isApart) }

func (t *Test) isApart() bool {
	return !t.Together && t.State != Unchanged && t.State != LeftOut && t.State != Skipped
}

func (s *Stored) unfinished() bool { return s.count(Waiting, Screened, Held)+s.apart() > 0 }

func (s *Stored) count(states ...State) int {
	return lo.CountBy(s.Tests, func(t *Test) bool { return slices.Contains(states, t.State) })
}

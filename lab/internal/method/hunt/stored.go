package hunt

import (
	"time"

	"github.com/samber/lo"

	"github.com/racelab/racelab/lab/internal/agent/failure"
	"github.com/racelab/racelab/lab/internal/agent/pin"
	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/experiment/summary"
	"github.com/racelab/racelab/lab/internal/explain"
	"github.com/racelab/racelab/lab/internal/method/verdict"
	"github.com/racelab/racelab/lab/internal/search"
	"github.com/racelab/racelab/lab/internal/search/measure"
	"github.com/racelab/racelab/lab/internal/store"
	"github.com/racelab/racelab/lab/internal/vary/place"
)

// File is where in its run's directory a hunt keeps its answer.
const File = "hunt.json"

// Hunt is what a hunt found, and how far it looked.
type Hunt struct {
	Format   int       `json:"format"`
	Findings []Finding `json:"findings"`
	// Timeouts are conditions under which trials ran out of time, and were not shown to hang.
	Timeouts []Timeout `json:"timeouts,omitempty"`
	// Plain is the command as given, before the search.
	Plain store.Score `json:"plain"`
	// Unprovoked lists what failed with no help, and WatchingBreaks what failed from being watched.
	Unprovoked     []Broken `json:"unprovoked,omitempty"`
	WatchingBreaks []Broken `json:"watching_breaks,omitempty"`
	// Unrepeated lists what failed in some of the search's trials, though no condition repeated it.
	Unrepeated []Broken `json:"unrepeated,omitempty"`
	// LeftOut lists what failed in a way that --match or --like leaves out.
	LeftOut []Broken `json:"left_out,omitempty"`
	// Gaps are what the plain trials did not show, and "found nothing" would need.
	Gaps     []verdict.Gap  `json:"gaps,omitempty"`
	Skipped  []summary.Skip `json:"skipped,omitempty"`
	Coverage Coverage       `json:"coverage"`
	Warnings []string       `json:"warnings,omitempty"`
	// TestAt is where the command's test starts, if it runs just one.
	TestAt wire.Site `json:"test_at,omitzero"`
	// Tried names each place and length under which a trial passed, for Options.Skip.
	Tried []string `json:"-"`
	// Sightings are the failures that came under some change, in order.
	Sightings []Sighting `json:"-"`
	// Typical is how long a plain trial takes.
	Typical time.Duration `json:"-"`
}

// A Sighting is a failure, and the candidate of a trial that had it.
type Sighting struct {
	search.Candidate
	Failure failure.Failure
}

// Broken is how often one test failed. A nil test is the command as a whole.
type Broken struct {
	Test *string `json:"test"`
	store.Score
	Signature string `json:"signature,omitempty"`
	// Failure is zero in a hunt that was stored without one.
	Failure failure.Failure `json:"failure,omitzero"`
}

// BrokenBy says how often a failure was seen.
func BrokenBy(f failure.Failure, seen store.Score) Broken {
	return Broken{Test: lo.EmptyableToPtr(f.Test), Score: seen, Signature: f.Signature, Failure: f}
}

// Finding is a condition that makes a test, or the whole command, fail.
type Finding struct {
	Test *string `json:"test"`
	// Recipe is stored as a name in the run's directory, and printed as a path.
	Recipe string `json:"recipe"`
	Cause  string `json:"cause"`
	// MarginMS is the shortest hold that made half the trials fail; nil without a hold, or the time to measure it.
	MarginMS *float64 `json:"margin_ms"`
	// Confirmed is false for the best so far of a hunt that was cut short. Under then counts the
	// trials that chose it, which flatter it.
	Confirmed   bool          `json:"confirmed"`
	Condition   string        `json:"condition"`
	Signature   string        `json:"signature,omitempty"`
	Under       store.Score   `json:"under"`
	Control     store.Score   `json:"control"`
	Cell        string        `json:"cell,omitempty"`
	ControlCell string        `json:"control_cell,omitempty"`
	Curve       []Point       `json:"curve,omitempty"`
	Passing     []place.Event `json:"passing_timeline,omitempty"`
	Failing     []place.Event `json:"failing_timeline,omitempty"`

	// Failure is zero in a hunt that was stored without one.
	Failure failure.Failure `json:"failure,omitzero"`

	Holds []wire.Hold  `json:"holds,omitempty"`
	Kind  explain.Kind `json:"kind,omitempty"`
	// StallMS is the margin times the occurrences that the hold delays.
	StallMS *float64 `json:"stall_ms,omitempty"`
	// Hang says that the test got stuck, and Stacks where a Go test's goroutines were then.
	Hang   bool   `json:"hang,omitempty"`
	Stacks string `json:"stacks,omitempty"`
	// Late is the statement that is held. First overtakes it, and is set only if making it wait cured the failure.
	Late  *End `json:"late,omitempty"`
	First *End `json:"first,omitempty"`
	// Wait is the sleep or the timeout that hides the race. It is set only if making it last cured the failure.
	Wait  *End   `json:"wait,omitempty"`
	Patch *Patch `json:"patch,omitempty"`
	// Pins fix what the test leaves to chance. Only a finding that has some has Where, Plain and Command.
	Pins []wire.Pin `json:"pins,omitempty"`
	// Where are the lines that have a part in it, and Plain is how often it came with nothing made likelier.
	Where   []End        `json:"where,omitempty"`
	Plain   *store.Score `json:"plain,omitempty"`
	Command *Command     `json:"command,omitempty"`
	// Tests are the fewest that must run for it, in their order, where it needs others.
	Tests []string `json:"tests,omitempty"`
	// FoundMS is the time in trials by which it was confirmed.
	FoundMS float64 `json:"found_ms,omitempty"`
	// CalledAt is the user's line that made the held system call.
	CalledAt *wire.Site `json:"called_at,omitempty"`
}

// SetFailure says what the finding brings about.
func (f *Finding) SetFailure(seen failure.Failure) {
	f.Test, f.Signature, f.Failure = lo.EmptyableToPtr(seen.Test), seen.Signature, seen
}

// Ends are those of Late, First and Wait that it has.
func (f Finding) Ends() []*End { return lo.Compact([]*End{f.Late, f.First, f.Wait}) }

func (f Finding) stall() time.Duration {
	return wire.Duration(lo.FromPtr(f.StallMS))
}

// Command shows a failure with no racelab. Score is of trials of the user's own build, run as it says.
type Command struct {
	Text string `json:"text"`
	store.Score
}

// End is one of the two statements of a race, its wait, or a line that Note says more of.
type End struct {
	wire.Site
	Note string `json:"note,omitempty"`
	// From is the line of the test that led there, by a call or by starting its thread.
	From *wire.Site `json:"from,omitempty"`
	// Source is the lines around it, from the line SourceFrom.
	Source     []string `json:"source,omitempty"`
	SourceFrom int      `json:"source_from,omitempty"`
}

// Patch is a change to the user's source that shows the race with no racelab.
type Patch struct {
	File string `json:"file"` // like Finding.Recipe
	Text string `json:"text"`
	// OneProcessor says that the patched tests need GOMAXPROCS=1 too.
	OneProcessor bool `json:"one_processor,omitempty"`
	// Score is of trials of the patched source, built as go test builds it, with no hold.
	store.Score
}

// Point is the failures at one length of the hold.
type Point = measure.Point

// Timeout is a condition under which trials ran out of time.
type Timeout struct {
	Test      *string `json:"test,omitempty"`  // where it is known
	Plain     bool    `json:"plain,omitempty"` // the condition is the command's own
	Condition string  `json:"condition"`
	Cause     string  `json:"cause"`
	Recipe    string  `json:"recipe"`
	LimitMS   float64 `json:"limit_ms"`
	store.Score
}

// Coverage is what the search tried, and what it left out.
type Coverage struct {
	BudgetMS   float64 `json:"budget_ms"`
	SpentMS    float64 `json:"spent_ms"`
	MaxHoldMS  float64 `json:"max_hold_ms"`
	MaxTotalMS float64 `json:"max_total_ms"`
	// EnoughMS is the default budget for trials this slow.
	EnoughMS float64 `json:"enough_ms,omitempty"`
	Trials   int     `json:"trials"`
	Tests    int     `json:"tests,omitempty"`
	// Places are the statements and calls worth holding. Those tried and not held did not come up again.
	Places      int `json:"places"`
	PlacesTried int `json:"places_tried"`
	PlacesHeld  int `json:"places_held"`
	// Schedules is how many were drawn. RealSleeps says why a Go test's idle time could not be skipped.
	Schedules  int    `json:"schedules,omitempty"`
	RealSleeps string `json:"real_sleeps,omitempty"`
	// BuildsMS is the time in the search's own builds, which SpentMS leaves out.
	BuildsMS float64 `json:"builds_ms,omitempty"`
	// Left is the Go source that could not be rewritten.
	Left []wire.Left `json:"not_rewritten,omitempty"`
	// NoHolds says why calls could not be held.
	NoHolds           string   `json:"no_holds,omitempty"`
	Conditions        []string `json:"conditions"`
	ConditionsLeftOut []string `json:"conditions_left_out,omitempty"`
	// Causes are the kinds other than delays that had trials of their own, and CausesLeftOut says what did not, and why.
	Causes        []string `json:"causes,omitempty"`
	CausesLeftOut []string `json:"causes_left_out,omitempty"`
	// PinsLeftOut are the kinds of pin that there was too little time for.
	PinsLeftOut []pin.Kind `json:"-"`
	OutOfBudget bool       `json:"out_of_budget"`
}

// Files points at the names of the finding's recipe and patch.
func (f *Finding) Files() []*string {
	if f.Patch == nil {
		return []*string{&f.Recipe}
	}
	return []*string{&f.Recipe, &f.Patch.File}
}

// Files points at the names of the files that lie beside the answer.
func (h *Hunt) Files() (names []*string) {
	for i := range h.Findings {
		names = append(names, h.Findings[i].Files()...)
	}
	for i := range h.Timeouts {
		names = append(names, &h.Timeouts[i].Recipe)
	}
	return names
}

// Reword replaces every text that came from the program under test, and the name of every cell and condition.
func (h *Hunt) Reword(text, cell func(string) string) {
	var texts []*string
	for i := range h.Findings {
		f := &h.Findings[i]
		f.Cell, f.Condition = cell(f.Cell), cell(f.Condition)
		texts = append(texts, f.Test, &f.Cause, &f.Signature, &f.Stacks)
		f.Failure = f.Failure.Rewritten(text)
		if f.Command != nil {
			texts = append(texts, &f.Command.Text)
		}
		for j := range f.Holds {
			texts = append(texts, &f.Holds[j].On, &f.Holds[j].Args)
		}
		for _, timeline := range [][]place.Event{f.Passing, f.Failing} {
			for j := range timeline {
				texts = append(texts, &timeline[j].Process, &timeline[j].Call)
			}
		}
	}
	for i := range h.Timeouts {
		texts = append(texts, h.Timeouts[i].Test, &h.Timeouts[i].Cause, &h.Timeouts[i].Condition)
	}
	for _, broken := range [][]Broken{h.Unprovoked, h.WatchingBreaks, h.Unrepeated, h.LeftOut} {
		for i := range broken {
			texts = append(texts, broken[i].Test, &broken[i].Signature)
			broken[i].Failure = broken[i].Failure.Rewritten(text)
		}
	}
	for i := range h.Gaps {
		texts = append(texts, &h.Gaps[i].Test, &h.Gaps[i].Text)
	}
	for i := range h.Skipped {
		texts = append(texts, &h.Skipped[i].Name, &h.Skipped[i].Reason)
	}
	for _, one := range lo.Compact(texts) {
		*one = text(*one)
	}
}

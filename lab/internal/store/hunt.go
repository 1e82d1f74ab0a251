package store

import "path/filepath"

// HuntFile is where in its run's directory a hunt keeps its answer.
const HuntFile = "hunt.json"

// Hunt is what a hunt found, and how far it looked.
type Hunt struct {
	Format   int       `json:"format"`
	Findings []Finding `json:"findings"`
	// Timeouts are conditions under which trials ran out of time. They are never findings, since a
	// long enough delay does that to any program.
	Timeouts []Timeout `json:"timeouts,omitempty"`
	// Plain is the command as given, before the search.
	Plain Tally `json:"plain"`
	// Unprovoked lists what failed with no help, and WatchingBreaks what failed from being watched.
	Unprovoked     []Broken `json:"unprovoked,omitempty"`
	WatchingBreaks []Broken `json:"watching_breaks,omitempty"`
	// Unrepeated lists what failed in some of the search's trials, though no condition repeated it.
	Unrepeated []Broken `json:"unrepeated,omitempty"`
	Coverage   Coverage `json:"coverage"`
	Warnings   []string `json:"warnings,omitempty"`
}

// Tally is failures of trials.
type Tally struct {
	Failures int `json:"failures"`
	Trials   int `json:"trials"`
}

// Rate is 0 without trials.
func (t Tally) Rate() float64 { return float64(t.Failures) / float64(max(t.Trials, 1)) }

// Always reports whether there were trials, and all failed.
func (t Tally) Always() bool { return t.Trials > 0 && t.Failures == t.Trials }

// NearlyAlways reports whether at least nine trials in ten failed.
func (t Tally) NearlyAlways() bool { return t.Trials > 0 && 10*t.Failures >= 9*t.Trials }

// Broken is how often one test failed. A nil test is the command as a whole.
type Broken struct {
	Test *string `json:"test"`
	Tally
	Signature string `json:"signature,omitempty"`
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
	Confirmed   bool    `json:"confirmed"`
	Condition   string  `json:"condition"`
	Signature   string  `json:"signature,omitempty"`
	Under       Tally   `json:"under"`
	Control     Tally   `json:"control"`
	Cell        string  `json:"cell,omitempty"`
	ControlCell string  `json:"control_cell,omitempty"`
	Curve       []Point `json:"curve,omitempty"`
	Passing     []Event `json:"passing_timeline,omitempty"`
	Failing     []Event `json:"failing_timeline,omitempty"`
}

// Point is the failures at one length of the hold.
type Point struct {
	HoldMS float64 `json:"hold_ms"`
	Tally
}

// Event is one line of a timeline.
type Event struct {
	AtMS    float64 `json:"at_ms"`
	Process string  `json:"process"`
	Call    string  `json:"call"`
	Mark    Mark    `json:"mark,omitempty"`
}

// Mark picks out the call that a recipe aims at.
type Mark string

// The marks.
const (
	MarkAimed    Mark = "not held"
	MarkHeld     Mark = "held"
	MarkReleased Mark = "let go"
)

// Timeout is a condition under which trials ran out of time.
type Timeout struct {
	Condition string  `json:"condition"`
	Cause     string  `json:"cause"`
	Recipe    string  `json:"recipe"`
	LimitMS   float64 `json:"limit_ms"`
	Tally
}

// Coverage is what the search tried, and what it left out.
type Coverage struct {
	BudgetMS   float64 `json:"budget_ms"`
	SpentMS    float64 `json:"spent_ms"`
	MaxHoldMS  float64 `json:"max_hold_ms"`
	MaxTotalMS float64 `json:"max_total_ms"`
	Trials     int     `json:"trials"`
	Tests      int     `json:"tests,omitempty"`
	// Places are the calls worth holding. Those tried and not held did not come up again.
	Places      int `json:"places"`
	PlacesTried int `json:"places_tried"`
	PlacesHeld  int `json:"places_held"`
	// NoHolds says why calls could not be held.
	NoHolds           string   `json:"no_holds,omitempty"`
	Conditions        []string `json:"conditions"`
	ConditionsLeftOut []string `json:"conditions_left_out,omitempty"`
	OutOfBudget       bool     `json:"out_of_budget"`
}

// WriteHunt stores a hunt's answer in its run's directory.
func WriteHunt(runDir string, hunt *Hunt) error {
	return WriteFile(filepath.Join(runDir, HuntFile), hunt)
}

// Hunt reads the run's answer. The error is fs.ErrNotExist for a hunt that stopped before it had any.
func (r *Run) Hunt() (*Hunt, error) {
	hunt := new(Hunt)
	return hunt, ReadFile(filepath.Join(r.Dir, HuntFile), hunt)
}

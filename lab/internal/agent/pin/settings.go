// Package pin decides, inside a Go test, what the test would leave to chance: the order of a map, a random
// value, the clock, a collection, a free port, the order of the tests. Like package hook it is compiled
// twice, and the agent uses only its types. Package library makes Go's own packages ask it.
//
// The agent writes the Settings before a trial, and reads the Events afterwards. Python's side speaks the same.
package pin

import "time"

// Where a trial that has pins finds them, and where it says what it did.
const (
	Dir          = "/dev/shm/racelab-pins"
	SettingsFile = Dir + "/settings.json"
	LogFile      = Dir + "/log.jsonl"
)

// Kind is what a pin fixes, or what an event is about.
type Kind string

// The kinds that a recipe can have.
const (
	MapOrder Kind = "map-order"
	HashSeed Kind = "hash-seed"
	Random   Kind = "random"
	Clock    Kind = "clock"
	Zone     Kind = "zone"
	Order    Kind = "order"
	Collect  Kind = "collect"
	Port     Kind = "port"
	DataRace Kind = "data-race"
)

// The kinds that only a search uses.
const (
	Watch  Kind = "watch"  // log what the test leaves to chance
	Repeat Kind = "repeat" // run the tests again and again in their process, each time with the next seeds
	// These do what go test's flags, and the variable, of those names do.
	Count   Kind = "count"
	Shuffle Kind = "shuffle"
	GOGC    Kind = "gogc"
)

// The kinds that only an event has.
const (
	Fired    Kind = "fired"    // the rule with the index N applied
	Round    Kind = "round"    // the repeat N begins, counting from 0
	Finished Kind = "finished" // N repeats have passed, and no more follow
	Test     Kind = "test"     // the process has the tests in Value, as a condition lists them
	Parallel Kind = "parallel" // that test runs beside others
)

// Settings are a trial's pins, as they apply to one build.
type Settings struct {
	Rules []Rule `json:"rules"`
	// Files are the user's own. What happens in any other is put down to the line of theirs that called it.
	Files []File `json:"files,omitempty"`
}

// File is a Go file with statements.
type File struct {
	Name     string `json:"name"`     // as in the table of statements
	Imported string `json:"imported"` // its package's import path, and its base name
	Starts   []int  `json:"starts"`   // the lines at which statements start, in order
}

// Rule is one pin.
type Rule struct {
	Kind Kind `json:"kind"`
	// Number is a seed, a count, or a moment in nanoseconds since 1970.
	Number int64         `json:"number"`
	Within time.Duration `json:"within"`
	Nth    int           `json:"nth"`
	Tests  []string      `json:"tests,omitempty"`

	// Without a File, it applies everywhere. Python goes by Func and Text, and Go by the lines First to Last.
	File  string `json:"file"`
	First int    `json:"first"`
	Last  int    `json:"last"`
	Func  string `json:"func"`
	Text  string `json:"text"`
	// Statements are the IDs before which to collect.
	Statements []int `json:"statements,omitempty"`
}

// Place is a line of the user's code. It is zero where none is on the stack. Only Python gives Func and Text.
type Place struct {
	File string `json:"file,omitempty"`
	Line int    `json:"line,omitempty"`
	Func string `json:"func,omitempty"`
	Text string `json:"text,omitempty"`
}

// Event is a line of the log. One of a pin's kind says that the test left that to chance.
type Event struct {
	Kind Kind `json:"kind"`
	Place
	// N counts the events of that kind and place from 1, unless the kind says otherwise.
	N int `json:"n,omitempty"`
	// Seed is the one with which a pin at this place would do the same.
	Seed int64 `json:"seed,omitempty"`
	// Via is the function that the place called, and Value what that gave.
	Via   string        `json:"via,omitempty"`
	Value string        `json:"value,omitempty"`
	At    time.Duration `json:"at,omitempty"`    // since the process began
	Bound *Place        `json:"bound,omitempty"` // where a port that was found at Place is used
}

// MostAtOnePlace is how many events of one kind and place the log has.
const MostAtOnePlace = 4

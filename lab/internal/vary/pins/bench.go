package pins

import (
	"maps"
	"slices"
	"time"

	"github.com/racelab/racelab/lab/internal/agent/failure"
	"github.com/racelab/racelab/lab/internal/agent/pin"
	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/search"
	"github.com/racelab/racelab/lab/internal/search/reduce"
	"github.com/racelab/racelab/lab/internal/vary/place"
	"github.com/racelab/racelab/lab/internal/vary/statements"
)

// Bench is what the causes know of a command, and where they run the trials that the search does not count.
type Bench struct {
	Search *search.Search
	// Table is nil unless the command is a Go test. Library says that its build has the changed library.
	Table   *wire.Table
	Library bool
	Python  bool
	Quick   bool
	// Brief asks for the few tries that each test of a suite can have.
	Brief bool
	// Tests are those that are hunted, as their runner lists them. With Neighbours, others may be run too.
	Tests      []string
	Neighbours bool
	// IsGiven is true of what the user has fixed, which stays as it is.
	IsGiven func(pin.Kind) bool
	Now     time.Time
	// Notes say what could not be varied.
	Notes []string

	// With is in each candidate of a bench that Plus gave.
	With []search.Change
	root *Bench

	survey, traced *search.Trial
	surveySeed     int64
	blamed         []failure.Failure
	goesOn         bool // some cause has asked for further repeats
	// unrepeatable says that the tests fail from being repeated in their process.
	unrepeatable bool
}

// Plus is a bench whose trials all have a further change.
func (b *Bench) Plus(change search.Change) *Bench {
	more := *b
	more.With, more.root, more.survey, more.traced = append(slices.Clip(b.With), change), b.Root(), nil, nil
	return &more
}

// Root is the bench of the command as given.
func (b *Bench) Root() *Bench {
	if b.root != nil {
		return b.root
	}
	return b
}

// Together reports whether several tests of a suite share each trial.
func (b *Bench) Together() bool { return b.Brief && b.Neighbours }

// Tries picks the number for this bench.
func (b *Bench) Tries(brief, full int) int {
	if b.Brief {
		return brief
	}
	return full
}

// Candidate adds the bench's own changes.
func (b *Bench) Candidate(changes ...search.Change) search.Candidate {
	return search.Candidate{Changes: slices.Concat(b.With, changes), Quick: b.Quick}
}

func (b *Bench) request(c search.Candidate) search.Request {
	_, ordered := wire.FindPin(c.Setting().Pins, pin.Order)
	_, raced := wire.FindPin(c.Setting().Pins, pin.DataRace)
	// These can take far longer than a plain trial, and must not be cut short for that.
	return search.Request{Candidate: c, Tentative: true, Patient: ordered || raced || b.Python}
}

// Try gives the zero Trial if none could run.
func (b *Bench) Try(c search.Candidate) search.Trial { return b.try(b.request(c)) }

func (b *Bench) try(r search.Request) search.Trial {
	if trials := b.Search.Trials(r, 1, nil); len(trials) > 0 {
		return trials[0]
	}
	return search.Trial{}
}

// Events are what a watched trial of a candidate left to chance.
func (b *Bench) Events(c search.Candidate, kind pin.Kind) []pin.Event {
	return Of(b.Try(c.Plus(Watching)).Events, kind)
}

// Uses are the events of one kind in the bench's first watched trial.
func (b *Bench) Uses(kind pin.Kind) []pin.Event {
	if b.survey == nil {
		b.survey, b.surveySeed = new(search.Trial), b.NewSeed()
		if c := b.Candidate(Watching); b.root != nil && b.Library {
			*b.survey = b.Try(c)
		} else if b.Library || b.Python { // most tests then need no other trial
			*b.survey = b.Try(c.Plus(b.repeats(b.surveySeed, briefRepeats)...))
		}
	}
	return Of(b.survey.Events, kind)
}

// Trace is of one trial of a Go test, or nil.
func (b *Bench) Trace() *wire.Trace {
	if b.traced == nil {
		r := b.request(b.Candidate())
		r.Trace = true
		b.traced = new(b.try(r))
	}
	return b.traced.Trace
}

// Reached are the user's own statements that run, in the order of the source.
func (b *Bench) Reached() (reached []wire.Statement) {
	if b.Trace() == nil {
		return nil
	}
	for _, id := range slices.Sorted(maps.Keys(b.Trace().Counts)) {
		if s := b.Table.Statements[id]; !s.Foreign {
			reached = append(reached, s)
		}
	}
	return reached
}

// Some draws so many statements of those that run.
func (b *Bench) Some(count int) []wire.Statement {
	reached := b.Reached()
	b.Search.Random.Shuffle(len(reached), func(i, j int) { reached[i], reached[j] = reached[j], reached[i] })
	return reached[:min(count, len(reached))]
}

// Schedule draws short holds at some of the statements that run.
func (b *Bench) Schedule() (holds []search.Change) {
	const most = 24
	random := b.Search.Random
	for _, s := range b.Some(1 + random.IntN(min(len(b.Reached())/2, most)+1)) {
		at := statements.At(s)
		at.Times = b.Trace().Counts[s.ID]
		at.Repeats = at.Times > 1
		holds = append(holds, place.Delay{Place: at, For: b.Search.MaxDelay / time.Duration(10<<random.IntN(4))})
	}
	return holds
}

// SiteOf names a place by its statement, where it has one.
func (b *Bench) SiteOf(at pin.Place) wire.Site {
	site := wire.Site{File: at.File, Line: at.Line, Func: at.Func, Text: at.Text}
	if b.Table != nil && at.File != "" {
		if s, err := b.Table.Find(site); err == nil {
			return s.Site
		}
	}
	return site
}

// Words shows a site in a sentence.
func Words(site wire.Site) string {
	if site.Text == "" {
		return site.Position()
	}
	return statements.Words(site)
}

// Has reports whether a trial failed so.
func Has(t search.Trial, f failure.Failure) bool {
	return slices.ContainsFunc(t.Wanted, func(seen failure.Failure) bool { return failure.SameIfReworded(seen, f) })
}

// Unblamed are the failures of a trial that no cause has a lead for yet.
func (b *Bench) Unblamed(t search.Trial) []failure.Failure {
	return slices.DeleteFunc(slices.Clone(t.Wanted), func(f failure.Failure) bool {
		return slices.ContainsFunc(b.Root().blamed, func(known failure.Failure) bool { return failure.SameIfReworded(known, f) })
	})
}

// Blame hands a vetted candidate to the search at once, since the vetting has used up its cause's turn. The probe
// is a second try.
func (b *Bench) Blame(c search.Candidate, f failure.Failure) Probe {
	b.Root().blamed = append(b.Root().blamed, f)
	if r := b.request(c); !b.Brief {
		r.Tentative = false
		b.Search.Suspect(c, b.Search.Trials(r, 1, nil))
	}
	return Probe{Candidate: c, Counted: true}
}

// Admit lets the search count a trial after all, since its failure is the test's own.
func (b *Bench) Admit(c search.Candidate, t search.Trial) {
	b.Search.Tried-- // it has been counted as tried
	b.Search.Suspect(c, b.Search.Count(c, []search.Trial{t}))
}

// Always reports whether a candidate fails so in a few trials of a few.
func (b *Bench) Always(c search.Candidate, f failure.Failure) bool {
	const trials = 4
	seen := b.Search.Trials(b.request(c), trials, func(t search.Trial) bool { return !Has(t, f) })
	return len(seen) == trials && !slices.ContainsFunc(seen, func(t search.Trial) bool { return !Has(t, f) })
}

// Vetted tries a candidate once, and hands it to the search if it fails again and again.
func (b *Bench) Vetted(c search.Candidate) Probe {
	return Probe{Candidate: c, Then: func(t search.Trial) []Probe {
		for _, f := range b.Unblamed(t) {
			if !t.CutShort && b.Always(c, f) {
				return []Probe{b.Blame(c, f)}
			}
		}
		return nil
	}}
}

// Fewest cuts some items down to those with which a candidate still always fails so.
func Fewest[T any](b *Bench, items []T, f failure.Failure, candidate func([]T) search.Candidate) []T {
	const mostTried = 80
	return reduce.Fewest(items, 2, mostTried, func(lists [][]T) int {
		return slices.IndexFunc(lists, func(list []T) bool { return b.Always(candidate(list), f) })
	})
}

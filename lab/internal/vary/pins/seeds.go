package pins

import (
	"math"
	"slices"
	"time"

	"github.com/samber/lo"

	"github.com/racelab/racelab/lab/internal/agent/pin"
	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/search"
	"github.com/racelab/racelab/lab/internal/store"
)

// A map's order and a random value are drawn from seeds. One trial tries many, by repeating the tests in their
// process. With this many, a failure of one run in 256 is missed once in 2,500 times.
const (
	roundsInTrial = 2000
	briefRepeats  = 200 * time.Millisecond
	fullRepeats   = 500 * time.Millisecond
)

var seededWords = map[pin.Kind]string{
	pin.MapOrder: "when its maps are walked in one of their possible orders",
	pin.Random:   "when it draws certain random values",
}

// NewSeed leaves room to count on from.
func (b *Bench) NewSeed() int64 { return b.Search.Random.Int64N(1 << 30) }

// seeded fixes both kinds, since a failure may need both.
func (b *Bench) seeded(seed int64) (changes []search.Change) {
	for _, kind := range []pin.Kind{pin.MapOrder, pin.Random} {
		if !b.IsGiven(kind) && (b.Library || kind == pin.Random) {
			changes = append(changes, Numbered(kind, seed, seededWords[kind]))
		}
	}
	return changes
}

func (b *Bench) repeats(seed int64, within time.Duration) []search.Change {
	repeat := Numbered(pin.Repeat, roundsInTrial, "when it is repeated")
	if repeat.Within = within; b.Python { // whose process costs more, and whose rounds do
		repeat.Within *= 2
	}
	return append(b.seeded(seed), repeat)
}

// rounds gives how many repeats passed, and whether they broke off there. They do at a failure, and at once where
// nothing can be repeated, such as a Go example.
func rounds(t search.Trial) (passed int, failed bool) {
	failed = t.Status != ""
	for i, e := range t.Events {
		switch {
		case e.Kind == pin.Round && failed && e.N < passed: // another package's process
			return passed, true
		case e.Kind == pin.Round:
			passed, failed = e.N, true
		case e.Kind == pin.Finished && t.Failed() && len(Of(t.Events[i:], pin.Round)) == 0: // what runs after the repeats
			return e.N - 1, true
		case e.Kind == pin.Finished:
			passed, failed = e.N, false
		}
	}
	return passed, failed
}

// Seeds gives the probes for one kind. The first watched trial has repeated the tests already, so it is read for
// both kinds by the first that the test uses.
func (b *Bench) Seeds(kind pin.Kind) (probes []Probe) {
	const enoughRounds, fewestRounds, mostTrials = 10 * roundsInTrial, 60, 8
	uses := b.Uses(kind)
	if b.surveySeed >= 0 && (len(uses) > 0 || kind == pin.Random) {
		probes, b.surveySeed = b.afterRepeats(*b.survey, b.surveySeed), -1
	}
	if len(uses) == 0 || b.IsGiven(kind) {
		return probes
	}
	if b.goesOn { // each trial has seeds of both kinds
		return probes
	}
	done, _ := rounds(*b.survey)
	trials := 0
	b.goesOn = !b.Brief || kind == pin.Random
	return append(probes, b.DrawSeeds(func(passed int) bool {
		done, trials = done+passed, trials+1
		// A brief bench goes on only with a test that is nearly fast enough.
		isWorthIt := !b.Brief && (trials <= mostTrials || done < fewestRounds) || trials <= 4 && done >= roundsInTrial/8 && kind == pin.Random
		return isWorthIt && done < b.Tries(roundsInTrial*3/4, enoughRounds)
	})...)
}

// DrawSeeds repeats the tests with fresh seeds, for as long as more is true. That hears how many the last trial had.
func (b *Bench) DrawSeeds(more func(rounds int) bool) []Probe {
	var next func(rounds int) []Probe
	next = func(done int) []Probe {
		if b.unrepeatable || !more(done) {
			return nil
		}
		seed := b.NewSeed()
		return []Probe{{Candidate: b.Candidate(b.repeats(seed, fullRepeats)...), Then: func(t search.Trial) []Probe {
			passed, _ := rounds(t)
			return slices.Concat(b.afterRepeats(t, seed), next(max(passed, 1)))
		}}}
	}
	return next(0)
}

// afterRepeats runs the round that failed in a process of its own. If it passes there, the repeating may be to
// blame, and each further seed gets its own process.
func (b *Bench) afterRepeats(repeated search.Trial, first int64) []Probe {
	passed, failed := rounds(repeated)
	leavesChance := len(b.Uses(pin.Random))+len(b.Uses(pin.MapOrder)) > 0
	if !failed || b.unrepeatable || !repeated.Failed() && !leavesChance {
		return nil
	}
	both := b.seeded(first + int64(passed))
	alone := b.Try(b.Candidate(both...))
	for _, f := range b.Unblamed(alone) {
		for _, changes := range append(lo.Chunk(both, 1), both) {
			if c := b.Candidate(changes...); b.Always(c, f) {
				return []Probe{b.Blame(c, f)}
			}
		}
	}
	if alone.Failed() && len(b.Unblamed(alone)) == 0 {
		return nil
	}
	b.unrepeatable = true
	if alone.Failed() {
		b.Admit(b.Candidate(both...), alone)
	}
	count := b.Tries(8, 40)
	if leavesChance {
		count = b.Tries(24, 1200)
	}
	return lo.Times(count, func(int) Probe { return Probe{Candidate: b.Candidate(b.seeded(b.NewSeed())...), Counted: true} })
}

// AtPlaces cuts a seed for everywhere down to the fewest places that the failure needs. say gets a place's events.
func (b *Bench) AtPlaces(goal search.Goal, l *search.Lead, kind pin.Kind, say func(wire.Site, []pin.Event) string) []search.Candidate {
	const mostPlaces = 6
	own, others := Split(l.Candidate, kind)
	if goal != search.Sharper || len(own) != 1 || own[0].At.File != "" {
		return nil
	}
	var split []search.Change
	for _, events := range lo.PartitionBy(b.Events(l.Candidate, kind), func(e pin.Event) pin.Place { return e.Place }) {
		if site := b.SiteOf(events[0].Place); site.File != "" && len(split) < wire.MaxPins/2 {
			change := Numbered(kind, events[0].Seed, say(site, events))
			change.At = site
			split = append(split, change)
		}
	}
	candidate := func(pins []search.Change) search.Candidate { return l.With(slices.Concat(others, pins)...) }
	if len(split) == 0 || !b.Always(candidate(split), l.Failure()) {
		return nil
	}
	if split = Fewest(b, split, l.Failure(), candidate); len(split) > mostPlaces {
		return nil
	}
	return []search.Candidate{candidate(split)}
}

// ExplainSeeds gives nil for a finding that has no seed of the kind. note gets the events of a place.
func (b *Bench) ExplainSeeds(l *search.Lead, kind pin.Kind, note func([]pin.Event) string) *Account {
	const mostRuns = 100_000
	own, _ := Split(l.Candidate, kind)
	if len(own) == 0 {
		return nil
	}
	account, events := &Account{Plain: b.rate(l)}, b.Events(l.Candidate, kind)
	for _, change := range own {
		if there := lo.Filter(events, func(e pin.Event, _ int) bool { return b.SiteOf(e.Place) == change.At }); change.At.File != "" {
			account.Spots = append(account.Spots, Spot{change.At, note(there)})
		}
	}
	// So many runs miss it once in a thousand times.
	if runs := 7 / account.Plain.Rate(); account.Plain.Failures > 0 && b.Table != nil && runs < mostRuns {
		unit := math.Pow(10, math.Floor(math.Log10(runs)))
		account.Ways = [][]search.Change{{Numbered(pin.Count, int64(math.Ceil(runs/unit)*unit), "")}}
	}
	return account
}

// rate repeats the tests with fresh seeds. A failure counts only if its seed fails in a process of its own too.
func (b *Bench) rate(l *search.Lead) (seen store.Score) {
	const enough, longest = 25, 3 * time.Second
	_, others := Split(l.Candidate, pin.MapOrder)
	if _, others = Split(l.With(others...), pin.Random); len(others) > 0 {
		return seen
	}
	for part := b.Search.Budget.Part(longest); seen.Failures < enough && !part.Spent() && !b.unrepeatable; {
		seed := b.NewSeed()
		passed, failed := rounds(b.Try(b.Candidate(b.repeats(seed, fullRepeats)...)))
		if seen.Trials += passed; !failed && passed == 0 {
			break
		} else if !failed {
			continue
		}
		alone := b.Try(b.Candidate(b.seeded(seed + int64(passed))...))
		if alone.Status == store.Pass {
			return store.Score{}
		}
		if seen.Trials++; Has(alone, l.Failure()) {
			seen.Failures++
		}
	}
	return seen
}

// Forms offers seeds for a lead of some other cause, where the test leaves a map's order or random values to chance.
func (b *Bench) Forms(goal search.Goal, l *search.Lead) (forms []search.Candidate) {
	const seeds = 16
	if goal != search.Luckier || len(l.Setting().Pins) > 0 {
		return nil
	}
	for range seeds {
		used := slices.DeleteFunc(b.seeded(b.NewSeed()), func(c search.Change) bool { return len(b.Uses(c.(Change).Kind)) == 0 })
		if len(used) > 0 {
			forms = append(forms, l.Plus(used...))
		}
	}
	return forms
}

// Package testorder varies which tests run before a test, or beside it.
package testorder

import (
	"math/rand"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/racelab/racelab/lab/internal/agent/failure"
	"github.com/racelab/racelab/lab/internal/agent/pin"
	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/describe/condition"
	"github.com/racelab/racelab/lab/internal/explain"
	"github.com/racelab/racelab/lab/internal/report/page"
	"github.com/racelab/racelab/lab/internal/search"
	"github.com/racelab/racelab/lab/internal/testkind"
	"github.com/racelab/racelab/lab/internal/vary/pins"
)

// Kind is that of a failure which needs other tests.
const Kind explain.Kind = "test-order"

// Cause is a pins.Cause.
type Cause struct {
	// Along is tried among the other tests too, since one test can leave it something that harms another.
	Along pins.Cause
}

// Kind is test-order.
func (Cause) Kind() explain.Kind { return Kind }

// order runs some tests in turn. Those that call t.Parallel still run beside each other.
func order(tests []string, said string) pins.Change {
	return pins.Change{Pin: wire.Pin{Kind: pin.Order, Value: condition.TestList(tests...)}, Said: said}
}

// Before runs a test ahead of those that it needs.
func Before(test string, needed []string) search.Change {
	return order(append([]string{test}, needed...), "when it runs before "+page.Some(needed, 4, " and "))
}

// Probes runs the other tests first: many at a time, and then singly, since one can undo what another left.
func (c Cause) Probes(b *pins.Bench) (probes []pins.Probe) {
	const atOnce, mostSingly, shuffles = 25, 60, 4
	if !b.Neighbours || b.IsGiven(pin.Order) || !b.Library && !b.Python {
		return nil
	}
	if b.Together() {
		if len(b.Tests) < 2 || len(b.Uses(pin.Test)) == 0 {
			return nil
		}
		// With their own order, which has been run, the reverse has each test before each other.
		shuffled := slices.Clone(b.Tests)
		slices.Reverse(shuffled)
		for range min(shuffles, len(b.Tests)-1) {
			probes = append(probes, probe(b, b.Candidate(order(shuffled, ""))))
			b.Search.Random.Shuffle(len(shuffled), func(i, j int) { shuffled[i], shuffled[j] = shuffled[j], shuffled[i] })
		}
		return append(probes, c.among(b, b.Tests)...)
	}
	others := neighbours(b)
	for _, some := range lo.Chunk(others, atOnce) {
		tests := slices.Concat(some, b.Tests)
		first := probe(b, b.Candidate(order(tests, "")))
		vet := first.Then
		first.Then = func(t search.Trial) []pins.Probe {
			if t.Failed() || len(t.Tests) == 0 {
				return vet(t)
			}
			return c.among(b, tests)
		}
		probes = append(probes, first)
	}
	for _, other := range others[:min(len(others), mostSingly)] {
		if len(others) > 1 {
			probes = append(probes, probe(b, b.Candidate(order(slices.Concat([]string{other}, b.Tests), ""))))
		}
	}
	return probes
}

// neighbours are the other tests of the one test's package, or of its Python file.
func neighbours(b *pins.Bench) []string {
	if len(b.Tests) != 1 {
		return nil
	}
	listed, prefix := b.Uses(pin.Test), qualifier(b.Tests[0])
	if file, _, isPytest := strings.Cut(b.Tests[0], "::"); isPytest && len(listed) > 0 {
		listed, prefix = b.Events(b.Candidate(order([]string{file}, "")), pin.Test), ""
	}
	if len(listed) == 0 {
		return nil
	}
	names := lo.Map(condition.TestsIn(listed[0].Value), func(name string, _ int) string { return prefix + name })
	return lo.Without(lo.Uniq(names), b.Tests[0], failure.TopLevel(b.Tests[0]))
}

// qualifier is the import path, with its dot, that begins a Go test's name where a command has several packages.
func qualifier(test string) string { return test[:strings.Index(failure.TopLevel(test), ".Test")+1] }

// among gives the probes that need more than an order: those of Along, and holds in the tests that run side by side.
func (c Cause) among(b *pins.Bench, tests []string) (probes []pins.Probe) {
	if !b.Library {
		return nil
	}
	all := b.Plus(order(tests, "among the other tests"))
	paused := lo.Map(all.Uses(pin.Parallel), func(e pin.Event, _ int) string { return e.Value })
	parallel := lo.Filter(tests, func(test string, _ int) bool {
		return slices.Contains(paused, strings.TrimPrefix(failure.TopLevel(test), qualifier(test)))
	})
	if len(parallel) > 1 && lo.Some(parallel, b.Tests) {
		beside := b.Plus(order(parallel, "beside the other tests"))
		for range b.Tries(16, 30) {
			probes = append(probes, probe(b, beside.Candidate(beside.Schedule()...)))
		}
	}
	return append(c.Along.Probes(all), probes...)
}

// probe hands over the fewest tests, since the search gives a trial only about the time of the hunted one.
func probe(b *pins.Bench, c search.Candidate) pins.Probe {
	return pins.Probe{Candidate: c, Then: func(t search.Trial) (leads []pins.Probe) {
		for _, f := range b.Unblamed(t) {
			if fewest, found := cutDown(b, c, f); found {
				leads = append(leads, b.Blame(fewest, f))
			}
		}
		return leads
	}}
}

// cutDown leaves the order out if the test fails alone too.
func cutDown(b *pins.Bench, c search.Candidate, f failure.Failure) (fewest search.Candidate, found bool) {
	own, others := pins.Split(c, pin.Order)
	tests := condition.TestsIn(own[0].Value)
	victim, known := lo.Find(tests, func(test string) bool { return testkind.IsResultOf(f.Test, test) })
	if f.Test == "" && len(b.Tests) == 1 {
		victim, known = b.Tests[0], true
	}
	if !known || !b.Always(c, f) {
		return c, false
	}
	candidate := func(kept []string) search.Candidate {
		inOrder := lo.Filter(tests, func(test string, _ int) bool { return test == victim || slices.Contains(kept, test) })
		how := "after "
		if slices.ContainsFunc(others, isDelay) || inOrder[len(inOrder)-1] != victim {
			how = "beside "
		}
		return c.With(append([]search.Change{order(inOrder, "when it runs "+how+page.Some(kept, 4, ", then "))}, others...)...)
	}
	if len(tests) == 1 || b.Always(candidate(nil), f) {
		if len(others) == 0 { // it needs another to run first, which a suite then looks for
			return candidate(nil), b.Together()
		}
		return c.With(others...), true
	}
	return candidate(pins.Fewest(b, lo.Without(tests, victim), f, candidate)), true
}

func isDelay(change search.Change) bool {
	_, is := change.(search.Delay)
	return is
}

// Forms drops the tests that a lead of another cause does not need.
func (Cause) Forms(b *pins.Bench, goal search.Goal, l *search.Lead) []search.Candidate {
	if own, _ := pins.Split(l.Candidate, pin.Order); goal == search.Sharper && len(own) > 0 {
		if fewest, found := cutDown(b, l.Candidate, l.Failure()); found {
			if fewest.Key() == l.Key() { // only its words are new, and the search would not take it
				l.Changes = fewest.Changes
			}
			return []search.Candidate{fewest}
		}
	}
	return nil
}

// Explain finds the seed with which go test -shuffle gives the order.
func (Cause) Explain(b *pins.Bench, l *search.Lead) *pins.Account {
	own, _ := pins.Split(l.Candidate, pin.Order)
	if len(own) == 0 {
		return nil
	}
	tests := condition.TestsIn(own[0].Value)
	way := []search.Change{pins.Select(tests...)}
	if listed := b.Uses(pin.Test); b.Library && len(listed) > 0 {
		bare := lo.Map(tests, func(test string, _ int) string { return strings.TrimPrefix(failure.TopLevel(test), qualifier(test)) })
		if seed := shuffleFor(condition.TestsIn(listed[0].Value), bare); seed > 0 {
			way = append(way, pins.Numbered(pin.Shuffle, seed, ""))
		}
	}
	return &pins.Account{Ways: [][]search.Change{way}}
}

// shuffleFor does as package testing does. It gives 0 where all is in order as it is, or no small seed will do.
func shuffleFor(all, wanted []string) int64 {
	const mostSeeds = 5000
	for seed := range int64(mostSeeds) {
		shuffled := slices.Clone(all)
		if seed > 0 {
			rand.New(rand.NewSource(seed)).Shuffle(len(all), func(i, j int) { shuffled[i], shuffled[j] = shuffled[j], shuffled[i] })
		}
		if slices.Equal(lo.Filter(shuffled, func(test string, _ int) bool { return slices.Contains(wanted, test) }), wanted) {
			return seed
		}
	}
	return 0
}

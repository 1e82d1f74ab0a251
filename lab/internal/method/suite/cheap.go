package suite

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/samber/lo"

	"github.com/racelab/racelab/lab/internal/agent/failure"
	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/experiment"
	"github.com/racelab/racelab/lab/internal/experiment/summary"
	"github.com/racelab/racelab/lab/internal/fault"
	"github.com/racelab/racelab/lab/internal/method/hunt"
	"github.com/racelab/racelab/lab/internal/report/page"
	"github.com/racelab/racelab/lab/internal/search"
	"github.com/racelab/racelab/lab/internal/store"
	"github.com/racelab/racelab/lab/internal/vary/calls"
	"github.com/racelab/racelab/lab/internal/vary/statements"
)

// groupSize is how many of pytest's tests share a trial in the cheap pass. Starting pytest takes far
// longer than most tests do.
const groupSize = 12

// trialsPerRound is about how often a round of the cheap pass runs a test whose idle time cannot be skipped.
const trialsPerRound = 6

// A group is tests that go through the cheap pass in one process.
type group struct {
	tests []*test
	// These are known once it has been surveyed.
	surveyed   bool
	ms         float64
	calls      []wire.Call
	statements map[int]int // how often each ran, by ID
}

func (g *group) selection() []string {
	return lo.Map(g.tests, func(t *test, _ int) string { return t.selection })
}

// splitIfCutShort halves a group whose trial left no results, since those would say which test hung or crashed.
func (g *group) splitIfCutShort(trial *experiment.Result) bool {
	if len(g.tests) < 2 || trial.Status == store.Pass || len(trial.Tests) > 0 {
		return false
	}
	for _, half := range lo.Chunk(g.tests, (len(g.tests)+1)/2) {
		smaller := &group{tests: half}
		for _, t := range half {
			t.group = smaller
		}
	}
	g.tests = nil
	return true
}

// time gives a test its share of the survey. One that failed alone may have waited out a deadline, so its search times it.
func (g *group) time(t *test, failed bool) {
	if failed && len(g.tests) == 1 {
		g.ms = t.MS
	} else {
		t.MS = g.ms / float64(len(g.tests))
	}
}

// A suspicion is why a test is searched before the others.
type suspicion struct {
	candidates []search.Candidate // under which it failed alone; none if it needed none
	holds      holds              // a broad one, under which it failed after others
	after      []string           // the tests that it needs to run first
}

// costs are measured in this run, to say what the rest would take.
type costs struct {
	cheap, search time.Duration
	rounds        int // of the cheap pass, summed over the tests
	places        int
}

// cheapPass takes the tests that are furthest behind through one round. It leaves half the budget
// for those that fail.
func (h *hunter) cheapPass(ctx context.Context) error {
	waiting := lo.Filter(h.tests, func(t *test, _ int) bool { return t.State == Waiting })
	round := lo.Min(lo.Map(waiting, func(t *test, _ int) int { return t.Rounds }))
	isDue := func(t *test) bool { return t.State == Waiting && t.Rounds == round }
	waiting = lo.Filter(waiting, func(t *test, _ int) bool { return isDue(t) })
	slices.SortStableFunc(waiting, func(a, b *test) int { return a.distance - b.distance })
	h.notef("cheap pass %d of %d: %s", round+1, hunt.ScreenRounds, page.Quantity(len(waiting), "test"))
	within, done := h.budget.Part(h.budget.Left()/2), 0
	err := sideBySide(ctx, h, within, h.groups(waiting), func(ctx context.Context, g *group) error {
		count := lo.CountBy(g.tests, isDue)
		if err := h.screen(ctx, g, round); err != nil {
			return err
		}
		h.mu.Lock()
		defer h.mu.Unlock()
		done += count
		h.status(fmt.Sprintf("%d of %s", done, page.Quantity(len(waiting), "test")))
		return nil
	})
	h.costs.cheap, h.costs.rounds = h.costs.cheap+within.Elapsed(), h.costs.rounds+done
	h.answer.CheapPassMS = wire.Milliseconds(h.costs.cheap.Round(time.Millisecond))
	if err != nil {
		return err
	}
	return h.save()
}

// groups keeps the groups that tests are in, and puts the others into new ones.
func (h *hunter) groups(tests []*test) []*group {
	var last *group
	for _, t := range tests {
		if t.group != nil {
			continue
		}
		if last == nil || !h.isPytest() || len(last.tests) == groupSize || last.tests[0].Site.File != t.Site.File {
			last = new(group)
		}
		t.group, last.tests = last, append(last.tests, t)
	}
	return lo.UniqMap(tests, func(t *test, _ int) *group { return t.group })
}

// screen takes a group through one round.
func (h *hunter) screen(ctx context.Context, g *group, round int) error {
	if !g.surveyed {
		if err := h.survey(ctx, g); err != nil || !g.surveyed {
			return err
		}
	}
	isOpen := func(t *test, _ int) bool { return t.State == Waiting && t.suspicion == nil }
	// A suspect stays in its group, since it comes back if its race turns out to be an old one.
	open := lo.Filter(g.tests, isOpen)
	if len(open) == 0 {
		return nil
	}
	if err := h.screenTests(ctx, g, open, round, nil); err != nil || h.budget.Spent() {
		return err
	}
	for _, t := range lo.Filter(g.tests, isOpen) {
		if t.Rounds = round + 1; t.Rounds == hunt.ScreenRounds {
			t.State = Screened
		}
		if err := h.remember(t); err != nil {
			return err
		}
	}
	return nil
}

// screenTests makes suspects of those that fail. One that fails among others may have had their share of
// the delay too, so it must fail alone as well.
func (h *hunter) screenTests(ctx context.Context, g *group, tests []*test, round int, only []search.Candidate) (err error) {
	selection := lo.Map(tests, func(t *test, _ int) string { return t.selection })
	options, alone := h.optionsFor(selection), len(tests) == 1
	options.Observe = func(trial store.Trial, _ bool) {
		if trial.Status == store.Error {
			h.witness(trial, selection, false)
		}
	}
	survey := experiment.Result{Trial: store.Trial{MS: g.ms}, Calls: g.calls}
	answer, failed := hunt.Screen(ctx, h.lab, options, hunt.Screening{Round: round, Tests: len(tests), Survey: survey, Only: only,
		Saw: func(c search.Candidate, trial search.Trial) (more bool) {
			h.triedHolds.Store(true)
			if !alone && g.splitIfCutShort(&trial.Result) {
				return false
			}
			if !trial.CutShort && (alone || trial.Status == store.Pass) {
				h.witness(trial.Trial, selection, false)
			}
			for _, t := range tests {
				switch failed := h.failedIn(&trial.Result, t, alone); {
				case t.suspicion != nil:
				case alone && (failed || trial.CutShort):
					t.suspicion = &suspicion{candidates: []search.Candidate{c}}
				case !alone && trial.Status != store.Pass && (failed || t.partOf(trial.Trial, false).Status != store.Pass):
					err = errors.Join(err, h.screenTests(ctx, g, []*test{t}, round, []search.Candidate{c}))
				}
			}
			return err == nil && slices.ContainsFunc(tests, func(t *test) bool { return t.suspicion == nil })
		}})
	if h.count(answer); alone {
		tests[0].sightings = append(tests[0].sightings, answer.Sightings...)
	}
	return errors.Join(err, failed)
}

// survey watches a group once, to learn what it runs and whether anything in it can race.
func (h *hunter) survey(ctx context.Context, g *group) error {
	seen, err := h.watch(ctx, g)
	if t := g.tests[0]; t.selection != t.Name && (fault.IsInput(err) || seen != nil && (seen.Status != store.Pass || len(h.lacking(t, seen)) > 0)) {
		t.selection = t.Name // the subtest needs its siblings, or has another name here
		t.forget()
		t.evidence = summary.Evidence{}
		if t.State == Skipped {
			t.State = Waiting
		}
		seen, err = h.watch(ctx, g)
	}
	if err != nil || h.budget.Spent() {
		return err
	}
	if seen == nil {
		for _, t := range g.tests {
			t.State, t.Why = Unfit, "its trial ended in an error of the lab"
		}
		return nil
	}
	if g.splitIfCutShort(seen) {
		return nil
	}
	g.surveyed, g.ms, g.calls = true, seen.MS, seen.Calls
	quiet := calls.Trace(seen.Calls).IsQuiet(seen.Trace != nil, h.Search.Subject.HasLines()) && h.noHolds.Load() == nil && h.Like == nil
	var places int
	if seen.Trace != nil {
		g.statements, places = seen.Trace.Counts, len(seen.Trace.Counts)
		quiet = quiet && statements.IsQuiet(h.Search.Subject.Statements, seen.Trace)
	} else {
		named, unnamed := calls.Read([]calls.Trace{seen.Calls}, nil).Places()
		places = (len(named) + unnamed) / len(g.tests)
	}
	for _, t := range g.tests {
		t.Places, t.Lacks = max(t.Places, places), h.lacking(t, seen)
		failed := h.failedIn(seen, t, len(g.tests) == 1)
		g.time(t, failed)
		switch {
		case t.State == Skipped:
			t.Places = 0
		case failed:
			t.suspicion = new(suspicion)
		case quiet:
			if passes, err := h.glanceAt(ctx, t); err != nil || !passes {
				return err
			}
			t.State, t.Places = Quiet, 0
			if err := h.remember(t); err != nil {
				return err
			}
		}
	}
	return nil
}

// lacking lists the subtests that --like names, and that a trial of their test did not run.
func (h *hunter) lacking(t *test, trial *experiment.Result) []string {
	return lo.Uniq(lo.FilterMap(h.likeIn(t.Name), func(f failure.Failure, _ int) (string, bool) {
		subtest, _ := below(f.Test, t.result())
		return f.Test, subtest != "" && !slices.ContainsFunc(trial.Tests, func(result store.Test) bool { return within(result.Name, f.Test) })
	}))
}

// watch does without the system calls where the engine does not allow watching them.
func (h *hunter) watch(ctx context.Context, g *group) (*experiment.Result, error) {
	plain := single{stage: stageSurvey, tests: g.selection(), trace: h.Search.Subject.Statements != nil}
	watched := plain
	if watched.watch = true; !plain.trace {
		watched.under = holding(calls.ShowTimers)
	}
	if h.noHolds.Load() == nil {
		if seen, err := h.once(ctx, watched); h.noHolds.Load() == nil {
			return seen, err
		}
	}
	return h.once(ctx, plain)
}

// estimateRest goes by what this run has measured, and before that by the longest that holds can take.
func (h *hunter) estimateRest() {
	width := time.Duration(h.width())
	perRound := max(h.costs.cheap, 4*h.Search.MaxHold/width) / time.Duration(max(h.costs.rounds, 1))
	known := lo.Filter(h.tests, func(t *test, _ int) bool { return t.MS > 0 })
	usual := lo.MeanBy(known, func(t *test) int { return t.Places })
	if !slices.ContainsFunc(h.tests, func(t *test) bool { return t.Rounds > 0 }) {
		// A round that the budget cut short shows only that it takes longer.
		perRound = max(perRound, trialsPerRound*wire.Duration(lo.MeanBy(known, func(t *test) float64 { return t.MS }))/width)
	}
	var cheap, search time.Duration
	for _, t := range h.open() {
		if t.State == Waiting {
			cheap += perRound * time.Duration(hunt.ScreenRounds-t.Rounds)
		}
		perPlace := (wire.Duration(t.MS) + h.Search.MaxHold) / width
		if h.costs.places > 0 {
			perPlace = h.costs.search / time.Duration(h.costs.places)
		}
		search += perPlace * time.Duration(max(lo.Ternary(t.MS > 0, t.Places, usual)-t.PlacesTried, 1))
	}
	if h.answer.apart() > 0 {
		search += trialsTogether * h.suiteTime()
	}
	h.answer.CheapRestMS, h.answer.RestMS = wire.Milliseconds(cheap.Round(time.Second)), wire.Milliseconds((cheap + search).Round(time.Second))
}

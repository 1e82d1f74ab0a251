// Package hunt searches for the condition that makes a command fail: a hold at one of the places
// where its processes meet, or a shortage of CPU. It decides which trials to run next, and runs them
// all through an Experiment. It knows nothing of any particular program.
package hunt

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/samber/lo"

	"github.com/racelab/racelab/lab/internal/describe/condition"
	"github.com/racelab/racelab/lab/internal/describe/plan"
	"github.com/racelab/racelab/lab/internal/experiment"
	"github.com/racelab/racelab/lab/internal/method/hunt/calls"
	"github.com/racelab/racelab/lab/internal/method/hunt/place"
	"github.com/racelab/racelab/lab/internal/report/page"
	"github.com/racelab/racelab/lab/internal/store"
)

// What applies where no flag says.
const (
	DefaultBudget  = 2 * time.Minute
	DefaultMaxHold = 500 * time.Millisecond
	DefaultTrials  = 20
	// FewestTrials is the fewest in which always against never is significant.
	FewestTrials = 5

	// The default budget stretches to this many plain trials, up to longestBudget.
	trialsInBudget = 200
	longestBudget  = time.Hour
	// A trial may be held this many times the longest hold, in all.
	holdsInTotal = 4
)

// Options says what to hunt. A zero Budget, MaxHold or Trials takes its default.
type Options struct {
	Subject *plan.Subject
	Arm     string
	Base    condition.Condition // the command as given; the search adds to it
	Budget  time.Duration
	MaxHold time.Duration
	Trials  int // fresh trials that confirm a finding

	// Save, if set, is called whenever the answer has grown, so that a killed hunt keeps it.
	Save func(*Hunt) error
}

// wholeCommand stands where a test's name would, for a failure that is no one test's.
const wholeCommand = ""

type hunter struct {
	Options
	lab    *experiment.Experiment
	ctx    context.Context //nolint:containedctx // a hunter lives for one call of Search
	err    error           // once set, no further trial runs
	budget experiment.Budget
	answer Hunt

	spoils bool // a failed trial makes its container useless

	maxTotal       time.Duration
	typical, limit time.Duration // a plain trial's duration, and the time limit of those in the search

	tests      []string               // those that can be hunted; wholeCommand alone without per-test results
	unchanged  []trial                // the plain trials, and the controls
	plain      map[string]store.Score // of those, by test; absent for one that never failed
	unheld     []trial                // under the filter, with nothing held
	passing    []calls.Trace          // the watched trials that passed
	failures   map[string]int         // by test, in all trials
	signatures map[string]string
	calls      *calls.Watched
	places     []*place.Place
	held       map[*place.Place]bool // of those tried, whether the hold fired
	tried      map[string]bool       // CPU conditions
	leftOut    map[string]string

	suspects []*lead          // failed once, and not looked at again yet
	weak     []*lead          // fail only sometimes
	strong   map[string]*lead // by test: failed every time, and await confirmation
	findings map[string]Finding
	attempts map[string]int // confirmations, by test
	stalls   []change
	probes   map[string][]trial // for margins, by condition: tests that one hold breaks share them
}

// Search hunts until it has an answer, has tried everything, or is out of budget. It returns what it
// has along with any error.
func Search(ctx context.Context, e *experiment.Experiment, options Options) (*Hunt, error) {
	h := &hunter{
		Options: options, lab: e, ctx: ctx, budget: e.Budget(cmp.Or(options.Budget, longestBudget)), held: map[*place.Place]bool{},
		answer: Hunt{Format: store.Format},
		plain:  map[string]store.Score{}, signatures: map[string]string{}, failures: map[string]int{}, probes: map[string][]trial{},
		tried: map[string]bool{}, leftOut: map[string]string{},
		strong: map[string]*lead{}, findings: map[string]Finding{}, attempts: map[string]int{},
	}
	if h.measurePlain(); len(h.tests) > 0 {
		h.save()
		h.watch()
		h.search()
		h.recheckPlain()
		h.judgeWatching()
	}
	h.keepBestSoFar()
	h.listUnrepeated()
	h.save()
	return &h.answer, h.err
}

// keepBestSoFar reports the leads that there was no time to confirm.
func (h *hunter) keepBestSoFar() {
	var leads []*lead
	for _, test := range slices.Sorted(maps.Keys(h.strong)) {
		leads = append(leads, h.strong[test])
	}
	if h.err != nil {
		leads = append(leads, slices.SortedStableFunc(slices.Values(h.weak), byRate)...)
	}
	for _, l := range leads {
		if _, found := h.findings[l.test]; !found && l.seen.Failures > 1 && l.seen.Rate() > h.plain[l.test].Rate() {
			h.report(l, nil)
		}
	}
}

// listUnrepeated keeps a failure that the search saw, and could not repeat, from passing for nothing.
func (h *hunter) listUnrepeated() {
	for _, test := range slices.Sorted(maps.Keys(h.failures)) {
		if h.isUnexplained(test) && !exceeds(tally(h.unheld, test), h.plainTally(test)) {
			seen := store.Score{Failures: h.failures[test], Trials: h.answer.Coverage.Trials}
			h.answer.Unrepeated = append(h.answer.Unrepeated, Broken{Test: lo.EmptyableToPtr(test), Score: seen, Signature: h.signatures[test]})
		}
	}
}

// isUnexplained is true of a test that has failed, but neither in a plain trial nor under a recipe.
func (h *hunter) isUnexplained(test string) bool {
	_, found := h.findings[test]
	return h.failures[test] > 0 && !found && h.plain[test].Failures == 0
}

func (h *hunter) search() {
	for step := range h.steps {
		if h.searchIsOver() {
			h.answer.Coverage.OutOfBudget = h.err == nil
			break
		}
		step()
		for h.followSuspects(); len(h.strong) > 0 && h.hasAll(h.isLed) && !h.stopped(); h.followSuspects() {
			h.settle()
		}
		if h.hasAll(h.isFound) {
			return
		}
	}
	for h.strengthen(); len(h.strong) > 0 && !h.stopped(); h.followSuspects() {
		h.settle()
	}
	h.followStalls()
}

// steps yields the search in the order of its promise. Holds come first, because they name a cause.
func (h *hunter) steps(yield func(func()) bool) {
	const wavesBeforeCPUs = 2
	var steps []func()
	for wave := range slices.Chunk(h.groups(), h.waveSize()) {
		steps = append(steps, func() { h.tryHolds(wave) })
	}
	steps = slices.Insert(steps, min(wavesBeforeCPUs, len(steps)), func() { h.tryCPUs(glance) })
	for _, step := range steps {
		if !yield(step) {
			return
		}
	}
	for wave := range slices.Chunk(h.secondLooks(), h.waveSize()) {
		if !yield(func() { h.tryHolds(wave) }) {
			return
		}
	}
	yield(func() { h.tryCPUs(longLook) })
}

// isFound reports whether a test has a recipe that cannot be bettered, or has had all its chances.
// One that failed 19 of 20 could well fail only 17 of the user's next 20.
func (h *hunter) isFound(test string) bool {
	return h.findings[test].Under.Always() || h.attempts[test] >= maxAttempts
}

func (h *hunter) isLed(test string) bool { return h.strong[test] != nil || h.isFound(test) }

func (h *hunter) hasAll(has func(test string) bool) bool {
	if len(h.tests) == 1 && has(wholeCommand) {
		return true // the only test can also fail by taking the command down with it
	}
	return !slices.ContainsFunc(h.tests, func(test string) bool { return !has(test) })
}

func (h *hunter) stopped() bool { return h.err != nil || h.budget.Spent() }

// searchIsOver keeps back the time that it takes to measure and confirm what has been found.
func (h *hunter) searchIsOver() bool {
	leads := slices.Collect(maps.Values(h.strong))
	if len(leads) == 0 && len(h.weak) > 0 {
		leads = h.weak[:1]
	}
	needed := h.confirmationCost(leads)*5/4 + h.marginCost(leads)
	if len(h.stalls) > 0 {
		needed += h.stallCost(h.stalls[0]) + h.limit // one more wave could stall too
	}
	return h.stopped() || h.budget.Left() <= min(needed, h.budget.Limit*2/3)
}

func (h *hunter) notef(format string, args ...any) {
	if !h.stopped() {
		h.lab.Note(fmt.Sprintf("%4.0fs  %s", h.budget.Elapsed().Seconds(), page.OneLine(fmt.Sprintf(format, args...))))
	}
}

func (h *hunter) warnf(format string, args ...any) {
	h.answer.Warnings = append(h.answer.Warnings, fmt.Sprintf(format, args...))
}

func (h *hunter) fail(err error) {
	if err != nil && !errors.Is(h.err, err) {
		h.err = errors.Join(h.err, err)
	}
}

func (h *hunter) save() {
	h.answer.Findings = []Finding{}
	for _, test := range slices.Sorted(maps.Keys(h.findings)) {
		h.answer.Findings = append(h.answer.Findings, h.findings[test])
	}
	c := &h.answer.Coverage
	c.BudgetMS, c.SpentMS = store.Milliseconds(h.budget.Limit), store.Milliseconds(h.budget.Elapsed().Round(time.Millisecond))
	c.MaxHoldMS, c.MaxTotalMS = store.Milliseconds(h.MaxHold), store.Milliseconds(h.maxTotal)
	c.OutOfBudget = c.OutOfBudget || h.budget.Spent()
	c.Places, c.PlacesTried, c.PlacesHeld = len(h.places), len(h.held), lo.Count(lo.Values(h.held), true)
	c.Conditions, c.ConditionsLeftOut = []string{}, nil
	for _, shortage := range h.shortages() {
		switch name := shortage.String(); {
		case h.tried[name]:
			c.Conditions = append(c.Conditions, name)
		case h.leftOut[name] != "":
			c.ConditionsLeftOut = append(c.ConditionsLeftOut, name+" ("+h.leftOut[name]+")")
		default:
			c.ConditionsLeftOut = append(c.ConditionsLeftOut, name)
		}
	}
	if h.Save != nil {
		h.fail(h.Save(&h.answer))
	}
}

func count(yes bool) int {
	if yes {
		return 1
	}
	return 0
}

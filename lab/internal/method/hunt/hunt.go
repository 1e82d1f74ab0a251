// Package hunt searches for the condition that makes a command fail: a hold at a statement or a system
// call, or a shortage of CPU. It decides which trials an Experiment runs next, and knows nothing of any
// particular program. Packages statements and calls find the places.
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

	"github.com/racelab/racelab/lab/internal/agent/failure"
	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/describe/condition"
	"github.com/racelab/racelab/lab/internal/describe/plan"
	"github.com/racelab/racelab/lab/internal/experiment"
	"github.com/racelab/racelab/lab/internal/experiment/summary"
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

	// The rest is for a method that hunts as a part of its own run.

	// SearchFor, if set, ends the trying of new places. A lead found by then has the whole Budget.
	SearchFor time.Duration
	// Want, if set, says which failures count.
	Want func(failure.Failure) bool
	// Named are the tests that must run, or finding nothing shows nothing.
	Named []string
	// Observe, if set, sees every attempt but those that the search gave up, whose end Timeouts tells.
	Observe func(trial store.Trial, plain bool)
	// First are holds, broad ones too, whose places are tried before all others.
	First []wire.Hold
	// Skip, if set, is asked about each key that an earlier hunt gave in Tried.
	Skip      func(key string) bool
	HoldsOnly bool // try no shortage of CPU
	NoPatch   bool
	Prefix    string // of the files that it writes
	Stage     string // of the cells that confirm a finding
	// Note, if set, gets the progress notes instead of the experiment.
	Note func(text string)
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
	paused time.Duration // for builds, which the budget does not count
	answer Hunt

	evidence summary.Evidence // of the plain trials

	spoils     bool // a failed trial makes its container useless
	crowdFails bool // trials that run together fail with no hold
	limits
	miscounted map[string]bool // the changes that held a trial for longer than its limit allowed for

	tests     []string          // those that can be hunted; wholeCommand alone without per-test results
	family    map[string]string // by test, the top-level test that it is a part of
	unchanged []trial           // the plain trials, and the controls
	unheld    []trial           // under the filter, with nothing held
	passing   []trial           // the watched and the traced trials that passed
	calls     *calls.Watched

	places  []*place.Place
	held    map[*place.Place]bool // of those tried, whether the hold fired
	tried   map[string]bool       // CPU conditions
	chanced map[string]bool       // the tests whose chance failures were compared
	leftOut map[string]string

	plain       map[string]store.Score // by test; absent for one that never failed in a plain trial
	failures    map[string]int         // by test, in all trials
	lastFailure map[string]failure.Failure

	suspects   []*lead          // failed once, and not looked at again yet
	stalls     []change         // ran a trial out of time, likewise
	putOff     []*lead          // do so again, and not clearly more often than a hang in weak
	undecided  []*lead          // did so again, and no long wait showed why
	weak       []*lead          // fail only sometimes
	strong     map[string]*lead // by test: failed every time, and await confirmation
	findings   map[string]Finding
	unfinished map[string]*lead   // by test: confirmed, and not yet explained
	attempts   map[string]int     // confirmations, by test
	probes     map[string][]trial // for margins, by condition: tests that one hold breaks share them
}

func newHunter(ctx context.Context, e *experiment.Experiment, options Options) *hunter {
	options.Trials, options.MaxHold = cmp.Or(options.Trials, DefaultTrials), cmp.Or(options.MaxHold, DefaultMaxHold)
	return &hunter{
		Options: options, lab: e, ctx: ctx, budget: e.Budget(cmp.Or(options.Budget, longestBudget)), answer: Hunt{Format: store.Format},
		family: map[string]string{}, held: map[*place.Place]bool{}, tried: map[string]bool{}, chanced: map[string]bool{}, leftOut: map[string]string{},
		plain: map[string]store.Score{}, failures: map[string]int{}, lastFailure: map[string]failure.Failure{},
		strong: map[string]*lead{}, findings: map[string]Finding{}, unfinished: map[string]*lead{},
		attempts: map[string]int{}, probes: map[string][]trial{}, miscounted: map[string]bool{},
	}
}

// Search hunts until it has an answer, has tried everything, or is out of budget. It returns what it
// has along with any error.
func Search(ctx context.Context, e *experiment.Experiment, options Options) (*Hunt, error) {
	h := newHunter(ctx, e, options)
	if h.measurePlain(); len(h.tests) > 0 {
		h.save()
		h.search()
		for _, test := range slices.Sorted(maps.Keys(h.unfinished)) {
			h.finish(test)
		}
		h.recheckPlain()
		h.judgeWatching()
	}
	h.keepBestSoFar()
	h.listUnrepeated()
	h.listUndecided()
	h.save()
	return &h.answer, h.err
}

// search gives each turn to the queue that has had least time so far.
func (h *hunter) search() {
	for queues := h.queues(); len(queues) > 0; {
		if h.searchIsOver() {
			h.answer.Coverage.OutOfBudget = h.err == nil
			break
		}
		q, started := slices.MinFunc(queues, func(a, b *queue) int { return cmp.Compare(a.spent, b.spent) }), h.budget.Elapsed()
		if !q.turn() {
			queues = lo.Without(queues, q)
		}
		for h.followSuspects(); len(h.strong) > 0 && h.hasAll(h.isLed) && !h.stopped(); h.followSuspects() {
			h.settle()
		}
		if h.hasAll(h.isFound) {
			return
		}
		q.spent += h.budget.Elapsed() - started
	}
	h.followPutOff()
	for h.strengthen(); len(h.strong) > 0 && !h.stopped(); h.followSuspects() {
		h.settle()
	}
}

// keepBestSoFar reports the leads that there was no time to confirm.
func (h *hunter) keepBestSoFar() {
	leads := h.strongLeads()
	if h.err != nil {
		leads = append(leads, slices.SortedStableFunc(slices.Values(h.weak), byRate)...)
	}
	for _, l := range leads {
		if _, found := h.findings[l.test]; !found && l.seen.Failures > 1 && l.seen.Rate() > h.plain[l.test].Rate() {
			h.report(l, nil)
		}
	}
}

func (h *hunter) strongLeads() []*lead {
	return slices.SortedFunc(maps.Values(h.strong), func(a, b *lead) int { return cmp.Compare(a.test, b.test) })
}

// listUnrepeated keeps a failure that the search saw, and could not repeat, from passing for nothing.
func (h *hunter) listUnrepeated() {
	for _, test := range slices.Sorted(maps.Keys(h.failures)) {
		if h.isUnexplained(test) && !exceeds(tally(h.unheld, test), h.plainTally(test)) {
			seen := store.Score{Failures: h.failures[test], Trials: h.answer.Coverage.Trials}
			h.answer.Unrepeated = append(h.answer.Unrepeated, BrokenBy(h.lastFailure[test], seen))
		}
	}
}

// isUnexplained is true of a test that has failed, but neither in a plain trial nor under a recipe.
func (h *hunter) isUnexplained(test string) bool {
	return h.failures[test] > 0 && !h.inFamily(test, h.isReported) && h.plain[test].Failures == 0
}

func (h *hunter) isReported(test string) bool { return lo.HasKey(h.findings, test) }

// isFound reports whether a test has a recipe that cannot be bettered, or has had all its chances.
// One that failed 19 of 20 could well fail only 17 of the user's next 20.
func (h *hunter) isFound(test string) bool {
	return h.findings[test].Under.Always() || h.attempts[test] >= maxAttempts
}

func (h *hunter) isLed(test string) bool { return h.strong[test] != nil || h.isFound(test) }

// hasAll asks for one race in each top-level test.
func (h *hunter) hasAll(has func(test string) bool) bool {
	return lo.EveryBy(lo.UniqBy(h.tests, h.familyOf), func(test string) bool { return h.inFamily(test, has) })
}

func (h *hunter) inFamily(test string, has func(test string) bool) bool {
	family := h.familyOf(test)
	if has(test) || has(wholeCommand) && h.familyOf(wholeCommand) == family {
		return true
	}
	for other, its := range h.family {
		if its == family && has(other) {
			return true
		}
	}
	return false
}

func (h *hunter) familyOf(test string) string { return cmp.Or(h.family[test], test) }

func (h *hunter) stopped() bool { return h.err != nil || h.budget.Spent() }

// searchIsOver keeps back the time that it takes to measure and confirm what has been found.
func (h *hunter) searchIsOver() bool {
	leads := h.strongLeads()
	if len(leads) == 0 && len(h.weak) > 0 {
		leads = h.weak[:1]
	}
	needed := h.confirmationCost(leads)*5/4 + h.marginCost(leads) + 2*h.confirmationCost(lo.Values(h.unfinished))
	return h.stopped() || h.budget.Left() <= min(needed, h.budget.Limit*2/3) || h.SearchFor > 0 && h.budget.Elapsed() > h.SearchFor
}

func (h *hunter) notef(format string, args ...any) {
	switch text := page.OneLine(fmt.Sprintf(format, args...)); {
	case h.stopped():
	case h.Note != nil:
		h.Note(text)
	default:
		h.lab.Note(fmt.Sprintf("%4.0fs  %s", (h.budget.Elapsed() - h.paused).Seconds(), text))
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

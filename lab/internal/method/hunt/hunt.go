// Package hunt searches for the conditions that make a command fail. It gives package search its trials,
// its sources and its limits, and makes an answer of what that finds.
package hunt

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/racelab/racelab/lab/internal/agent/failure"
	"github.com/racelab/racelab/lab/internal/agent/pin"
	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/describe/condition"
	"github.com/racelab/racelab/lab/internal/describe/plan"
	"github.com/racelab/racelab/lab/internal/experiment"
	"github.com/racelab/racelab/lab/internal/experiment/summary"
	"github.com/racelab/racelab/lab/internal/report/page"
	"github.com/racelab/racelab/lab/internal/search"
	"github.com/racelab/racelab/lab/internal/store"
	"github.com/racelab/racelab/lab/internal/vary/calls"
	"github.com/racelab/racelab/lab/internal/vary/cpu"
	"github.com/racelab/racelab/lab/internal/vary/pins"
	"github.com/racelab/racelab/lab/internal/vary/schedule"
	"github.com/racelab/racelab/lab/internal/vary/statements"
)

// What applies where no flag says.
const (
	DefaultBudget  = 2 * time.Minute
	DefaultMaxHold = 500 * time.Millisecond
	DefaultTrials  = 20
	FewestTrials   = search.FewestTrials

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
	// Listed are the hunted tests as their runner lists them, where that is known. Neighbours lets others run with them.
	Listed     []string
	Neighbours bool
	// Observe, if set, sees every attempt but those that the search gave up, whose end Timeouts tells.
	Observe func(trial store.Trial, plain bool)
	// Suspects have failed before, and are tried first. Then come the places of First, which may be broad holds.
	Suspects []search.Candidate
	First    []wire.Hold
	// Skip, if set, is asked about each key that an earlier hunt gave in Tried.
	Skip      func(key string) bool
	HoldsOnly bool // try no shortage of CPU
	// StatementsFirst keeps all else waiting until some trial has failed, where trials are quick enough to try every statement.
	StatementsFirst bool
	OneRace         bool // stop once each test has a finding
	NoPatch         bool
	Prefix          string // of the files that it writes
	Stage           string // of the cells that confirm a finding
	// Note, if set, gets the progress notes instead of the experiment.
	Note func(text string)
	// Save, if set, is called whenever the answer has grown, so that a killed hunt keeps it.
	Save func(*Hunt) error
}

// wholeCommand stands where a test's name would, for a failure that is no one test's.
const wholeCommand = ""

// hunter lives for one call of Search.
type hunter struct {
	*lab
	loop   *search.Search
	answer Hunt

	plain    []search.Trial   // in real time, with the controls of confirmations
	evidence summary.Evidence // of those
	tests    []string         // the top-level ones that can be hunted; wholeCommand alone without per-test results
	quick    bool             // trials can skip idle time
	findings []*finding
	lastNote time.Duration

	statements *statements.Statements // nil unless the command is a Go test, or has lines for the JVM or Node
	schedules  *schedule.Schedules    // nil unless trials are quick
	calls      *calls.Calls
	shortages  *cpu.Shortages
	bench      *pins.Bench
	queues     []*pins.Queue // by cause
}

func newHunter(ctx context.Context, e *experiment.Experiment, options Options) *hunter {
	options.Trials, options.MaxHold = cmp.Or(options.Trials, DefaultTrials), cmp.Or(options.MaxHold, DefaultMaxHold)
	h := &hunter{lab: newLab(ctx, e, options), answer: Hunt{Format: store.Format, Findings: []Finding{}}}
	h.loop = search.New(search.Options{
		Lab: h.lab, Budget: &h.budget, Random: e.NewRandom(), ProposeFor: options.SearchFor, MaxDelay: options.MaxHold, FreshTrials: options.Trials,
		Settled: h.isSettled, Saw: h.observe, Found: h.report, Progress: h.progress,
		// Any test that picks a free port can lose it.
		IsRemote: func(c search.Candidate) bool { return !options.OneRace && has(c.Setting(), pin.Port) },
	})
	return h
}

// Search hunts until it has an answer, has tried everything, or is out of budget. It returns what it
// has along with any error.
func Search(ctx context.Context, e *experiment.Experiment, options Options) (*Hunt, error) {
	h := newHunter(ctx, e, options)
	defer e.ShareCores()()
	if traced := h.measureBaseline(); len(h.tests) > 0 {
		h.varyCauses(false)
		h.vary(traced)
		h.save()
		h.loop.Run(h.lines())
		h.explainTheRest()
		h.recheckPlain()
	}
	h.listUnconfirmed()
	h.save()
	return &h.answer, h.failure()
}

// isSettled asks for one failure in each top-level test.
func (h *hunter) isSettled(has func(*search.Record) bool) bool {
	settled := map[string]bool{}
	for _, r := range h.loop.Records {
		if has(r) {
			settled[failure.TopLevel(r.Test)] = true
		}
	}
	for _, test := range h.tests {
		// The only test can also fail by taking the command down with it.
		if !settled[test] && (len(h.tests) > 1 || len(settled) == 0) {
			return false
		}
	}
	return true
}

func (h *hunter) progress(step search.Step, l *search.Lead) {
	const between = 3 * time.Second
	var test string
	if l.Record != nil {
		test = subjectOf(l.Record.Test)
	}
	switch isDue := h.budget.Elapsed()-h.lastNote >= between; {
	case step == search.Confirming:
		h.notef("confirming on fresh trials that %s fails %s", test, when(l.Candidate))
	case step == search.Waiting:
		h.notef("%s trials ran out of time %s; giving them %s", l.Seen.Fraction(), when(l.Candidate), h.limit)
	case step == search.CuttingDown && l.Record.Seen <= 1 && l.Record.Signature != "":
		h.notef("%s failed (%.100s); cutting down what made it", test, l.Record.Signature)
	case !isDue:
	case step == search.Proposing:
		places, tried, _ := h.placesCovered()
		h.notef("%s so far; %d of %d places tried", page.Quantity(h.loop.Tried, "trial"), tried, places)
	case step == search.Realising:
		h.notef("repeating a failure of %s in real time", test)
	case step == search.Measuring:
		h.notef("measuring the shortest hold that fails %s", test)
	case step == search.Strengthening:
		h.notef("%s fails only sometimes; looking for what fails it most", test)
	}
}

func (h *hunter) notef(format string, args ...any) {
	h.lastNote = h.budget.Elapsed()
	switch text := page.OneLine(fmt.Sprintf(format, args...)); {
	case h.Stopped():
	case h.Note != nil:
		h.Note(text)
	default:
		h.experiment.Note(fmt.Sprintf("%4.0fs  %s", h.budget.Elapsed().Seconds(), text))
	}
}

func (h *hunter) warnf(format string, args ...any) {
	h.answer.Warnings = append(h.answer.Warnings, fmt.Sprintf(format, args...))
}

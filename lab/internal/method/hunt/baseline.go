package hunt

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/samber/lo"

	"github.com/racelab/racelab/lab/internal/agent/failure"
	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/describe/condition"
	"github.com/racelab/racelab/lab/internal/experiment"
	"github.com/racelab/racelab/lab/internal/search"
	"github.com/racelab/racelab/lab/internal/store"
	"github.com/racelab/racelab/lab/internal/vary/cpu"
)

// How many plain trials to run: few while all pass, and more to size up a failure.
const (
	fewestPlain = 3
	// Three failures in a row come one time in eight from a command that fails half the time.
	fewestAlways = 6
	mostPlain    = 20
	plainTime    = time.Second / 4
	tracedTrials = 3
)

var plainRequest = search.Request{Purpose: search.Baseline}

// measureBaseline runs the command as given, and sets the limits by how long it takes. For a Go test it gives traced trials.
func (h *hunter) measureBaseline() (traced []search.Trial) {
	const slow = time.Second
	h.buildForSearch()
	traced = h.probe(tracedTrials)
	// Where they are slow, the controls of a confirmation can stand for the plain trials.
	if h.quick && !slices.ContainsFunc(traced, failed) && medianOf(traced, search.Trial.Duration) >= slow {
		h.setLimits(traced)
		h.listTests(traced)
		return h.admit(traced)
	}
	// The probe has shown how long the test takes, so a plain trial that hangs need not take the whole time limit.
	if h.quick && slices.ContainsFunc(traced, passed) {
		h.setLimits(traced)
	}
	if h.measurePlain(); len(h.plain) == 0 {
		return nil
	}
	h.quick = h.quick && h.isFaithful(traced)
	h.setLimits(h.plain)
	h.listTests(h.plain)
	if h.quick {
		return h.admit(traced)
	}
	if slices.ContainsFunc(traced, passed) { // so skipping is not what failed the others
		h.admit(traced)
	}
	if h.searchBuild == nil || len(h.tests) == 0 || h.Stopped() {
		return nil
	}
	if why := h.answer.Coverage.RealSleeps; why != "" {
		h.notef("searching with real sleeps: %s", why)
	}
	return h.traceInRealTime(tracedTrials)
}

// traceInRealTime finds out too whether the command runs any of the project's lines for the JVM or Node.
func (h *hunter) traceInRealTime(count int) []search.Trial {
	traced := h.loop.Trials(search.Request{Trace: true, Patient: true}, count, nil)
	if h.onLines() && !slices.ContainsFunc(traced, func(t search.Trial) bool { return t.Trace != nil && len(t.Trace.Hits) > 0 }) {
		h.searchBuild = nil
	}
	return traced
}

func passed(t search.Trial) bool { return t.Status == store.Pass }
func failed(t search.Trial) bool { return !passed(t) }

// admit lets the search hear of the probe's trials.
func (h *hunter) admit(probed []search.Trial) []search.Trial {
	quick := search.Candidate{Quick: true}
	h.observe(search.Request{Candidate: quick}, h.loop.Count(quick, probed))
	if h.quick { // a copy without a trace can be a hundred times as fast
		const controls = 6
		if trials := h.loop.Trials(search.Request{Candidate: quick}, controls, nil); len(trials) > 0 {
			h.quickTime = medianOf(trials, realTime)
			// The first of them has initialised the packages too.
			h.cpuTime = min(h.cpuTime, cmp.Or(lo.Max(lo.Map(trials, func(t search.Trial, _ int) time.Duration { return t.CPU })), h.cpuTime))
		}
	}
	return probed
}

// buildForSearch falls back on the user's own build.
func (h *hunter) buildForSearch() {
	if h.Subject.Statements == nil {
		return
	} else if h.Subject.HasLines() { // which need no build
		h.searchBuild = h.Subject
		return
	}
	h.answer.Coverage.Left = h.Subject.Statements.Left
	made, err := h.build(experiment.Variant{Search: true})
	switch {
	case h.ctx.Err() != nil:
		h.fail(h.ctx.Err())
	case err != nil:
		h.searchBuild, h.answer.Coverage.RealSleeps = h.Subject, fmt.Sprintf("racelab could not build the tests with its changes to Go's runtime (%.300s)", err)
	default:
		h.searchBuild, h.answer.Coverage.RealSleeps = made, made.Statements.RealTime
	}
}

// probe finds out whether trials can skip idle time, and gives the traced ones that did.
func (h *hunter) probe(count int) (trials []search.Trial) {
	s, why := h.Subject.Scenario, &h.answer.Coverage.RealSleeps
	switch {
	case h.searchBuild == nil || h.onLines() || *why != "":
		return nil
	case s.Network || s.Beside != "":
		*why = "the test may wait for something outside its own process"
	case contends(h.Base) || slices.ContainsFunc(h.Base.Holds(), wire.Hold.OnCall):
		*why = "the condition that was given needs real time"
	default:
		trials = h.uncounted(search.Request{Candidate: search.Candidate{Quick: true}, Trace: true}, count)
	}
	has := func(is func(*wire.Skipped) bool) bool {
		return slices.ContainsFunc(trials, func(t search.Trial) bool { return t.Skipping != nil && is(t.Skipping) })
	}
	switch {
	case *why != "" || len(trials) == 0:
	case has(func(s *wire.Skipped) bool { return s.Forked }):
		*why = "the test starts child processes, whose time cannot be skipped"
	case !has(func(s *wire.Skipped) bool { return s.Works }):
		*why = "racelab's changes to Go's runtime failed their self-test"
	default:
		h.quick = true
		h.freshTime = medianOf(trials, realTime)
		h.quickTime = h.freshTime
	}
	return trials
}

func realTime(t search.Trial) time.Duration { return wire.Duration(t.MS) }

// uncounted runs trials whose failures may be the lab's own doing, so the search does not hear of them.
func (h *hunter) uncounted(r search.Request, count int) []search.Trial {
	return search.New(search.Options{Lab: h.lab}).Trials(r, count, nil)
}

// isFaithful is false if skipping alone fails the test, in a way that neither a plain trial nor one processor does.
func (h *hunter) isFaithful(quick []search.Trial) bool {
	const tries = 4
	seenIn := func(trials []search.Trial) map[string]bool {
		keys := map[string]bool{}
		for _, t := range trials {
			for _, f := range t.Failures() {
				keys[f.Key()] = true
			}
		}
		return keys
	}
	hasOthers := func(inRealTime map[string]bool) bool {
		for key := range seenIn(quick) {
			if !inRealTime[key] {
				return true
			}
		}
		return false
	}
	if !hasOthers(seenIn(h.plain)) || slices.ContainsFunc(quick, passed) {
		return true
	}
	h.setLimits(h.plain)
	one := h.uncounted(search.Request{Candidate: search.Candidate{Changes: []search.Change{cpu.OneProcessor}}, Patient: true}, tries)
	if hasOthers(seenIn(slices.Concat(h.plain, one))) {
		h.answer.Coverage.RealSleeps = "skipping idle time alone makes the test fail, as it does one that reads another clock"
		return false
	}
	return true
}

func (h *hunter) measurePlain() {
	h.notef("measuring the plain rate")
	var spent time.Duration
	for range mostPlain {
		for _, t := range h.loop.Trials(plainRequest, 1, nil) {
			spent += t.Duration()
		}
		fewest, enough := fewestPlain, plainTime
		if h.answer.Plain.Failures > 0 {
			enough = cmp.Or(h.Budget, DefaultBudget) / 12
		}
		if h.answer.Plain.Always() && !h.plain[0].TimedOut {
			fewest = fewestAlways
		}
		if h.Stopped() || len(h.plain) >= fewest && spent > enough {
			break
		}
	}
	switch plain := h.answer.Plain; {
	case plain.Trials == 0 && !h.Stopped() && h.evidence.Spoiled == 0:
		h.fail(errors.New("every plain trial ended in an error of the lab"))
	case plain.Trials == 0:
	case plain.Trials >= fewestAlways && plain.Failures == plain.Trials-1 && !failed(h.plain[0]):
		h.warnf("Only the first plain trial passed, so a trial may leave files that fail the next. " + leftoverAdvice)
	case !slices.ContainsFunc(h.plain, func(t search.Trial) bool { return t.Status != store.Other }):
		h.warnf("Every plain trial failed in a way that --match does not count (%s), so the command may never reach the race.", h.plain[0].Signature)
	}
}

const leftoverAdvice = "Give --fresh-copy, or keep such files in $TRIAL_DIR."

// putOffPlain is a source that runs the plain trials of a slow test, if no confirmation has come to stand for them.
type putOffPlain struct{ h *hunter }

func (p putOffPlain) Begin() {
	if len(p.h.plain) == 0 && len(p.h.findings) == 0 {
		p.h.loop.Trials(plainRequest, fewestPlain, nil)
	}
}
func (putOffPlain) Next() (search.Request, bool)       { return search.Request{}, false }
func (putOffPlain) Saw(search.Request, []search.Trial) {}

// recheckPlain asks whether a failure that no change repeated needs a change at all.
func (h *hunter) recheckPlain() {
	const most, block, longest = 200, 5, 15 * time.Second
	putOffPlain{h}.Begin()
	needed := func() bool {
		return h.SearchFor == 0 && len(h.findings) == 0 && slices.ContainsFunc(h.loop.Records, h.isUnrepeated)
	}
	if needed() {
		h.notef("some trials failed and nothing repeated that; measuring the plain rate again")
	}
	for part, done := h.budget.Part(longest), 0; needed() && done < most && !part.Spent() && h.budget.Left() > 2*block*h.typical; done += block {
		h.loop.Trials(plainRequest, block, nil)
	}
}

// listTests leaves out a test that fails so often by itself that no condition could stand out.
func (h *hunter) listTests(trials []search.Trial) {
	var names []string
	ran := map[string]bool{}
	for _, t := range trials {
		for _, test := range t.Tests {
			ran[test.Name], names = true, append(names, failure.TopLevel(test.Name))
		}
	}
	slices.Sort(names)
	names = slices.Compact(names)
	if h.answer.Coverage.Tests = len(ran); len(names) == 0 {
		names = []string{wholeCommand}
	}
	if len(h.plain) > 0 && h.evidence.Empty >= len(h.plain) {
		return
	}
	h.tests = slices.DeleteFunc(names, func(test string) bool {
		// One subtest that always fails leaves the others to be hunted.
		hasOthers := slices.ContainsFunc(trials[len(trials)-1].Tests, func(result store.Test) bool {
			return !result.Failed && failure.TopLevel(result.Name) == test && result.Name != test
		})
		return !hasOthers && slices.ContainsFunc(h.loop.Records, func(r *search.Record) bool {
			return (r.Test == wholeCommand || failure.TopLevel(r.Test) == test) && h.plainScore(r).NearlyAlways()
		})
	})
}

// plainScore is how often a failure came in the command as given.
func (h *hunter) plainScore(r *search.Record) store.Score {
	return (&search.Lead{Record: r}).Score(h.plain)
}

func (h *hunter) mayBeGo() bool {
	if h.calls.Watched != nil && h.calls.Watched.HasGo() {
		return true
	}
	return !h.onLines() && (h.statements != nil || h.calls.Watched == nil)
}

// canUseOneProcessor is false where the user has set the number.
func (h *hunter) canUseOneProcessor() bool {
	return h.Base[condition.GOMAXPROCS] == "" && h.shortages.MayAdd(cpu.OneProcessor)
}

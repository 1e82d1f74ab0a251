package hunt

import (
	"fmt"
	"slices"
	"time"

	"github.com/racelab/racelab/lab/internal/agent/failure"
	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/describe/plan"
	"github.com/racelab/racelab/lab/internal/method/verdict"
	"github.com/racelab/racelab/lab/internal/report/page"
	"github.com/racelab/racelab/lab/internal/search"
	"github.com/racelab/racelab/lab/internal/search/measure"
	"github.com/racelab/racelab/lab/internal/store"
	"github.com/racelab/racelab/lab/internal/vary/calls"
)

// Counted adds one sighting of a failure to a list, which has a row for each of the first few that differ.
func Counted(seen []Broken, f failure.Failure) []Broken {
	const most = 20
	i := slices.IndexFunc(seen, func(b Broken) bool { return b.Failure.Key() == f.Key() })
	switch {
	case i >= 0:
		seen[i].Failures++
	case len(seen) < most:
		seen = append(seen, BrokenBy(f, store.Score{Failures: 1}))
	}
	return seen
}

// MissedMatch tells whether --match leaves out one of a trial's failures.
func MissedMatch(trial store.Trial, f failure.Failure) bool {
	return trial.Status == store.Other ||
		slices.ContainsFunc(trial.Tests, func(test store.Test) bool { return test.Name == f.Test && test.Other })
}

// EndedByLimit tells racelab's own time limit from a wait that the command gave up.
func EndedByLimit(trial store.Trial, cell *plan.Cell) bool {
	return trial.TimedOut && trial.MS >= 0.95*cell.TimeoutMS
}

// observe sees the attempts that the search has no use for too. One that was cut short has no result.
func (h *hunter) observe(r search.Request, trials []search.Trial) {
	isPlain := r.Purpose == search.Baseline || r.Purpose == search.Confirm && len(r.Changes) == 0
	for _, t := range trials {
		if t.CutShort {
			continue
		}
		if h.Observe != nil {
			h.Observe(t.Trial, isPlain)
		}
		// A test that skips itself when it is slowed does so in the very trials that could have failed it.
		if skips := t.Status == store.Pass && len(t.Skipped) > 0; isPlain || t.Status == store.Error || skips {
			h.evidence.Add(t.Trial)
		}
		if isPlain && t.Status != store.Error {
			h.plain, h.getsStuck = append(h.plain, t), h.getsStuck || t.TimedOut
			h.answer.Plain.Add(store.Score{Trials: 1, Failures: min(len(t.Wanted), 1)})
		}
		for _, f := range t.Failures() {
			if MissedMatch(t.Trial, f) {
				h.answer.LeftOut = Counted(h.answer.LeftOut, f)
			} else if len(r.Changes) > 0 {
				h.answer.Sightings = append(h.answer.Sightings, Sighting{r.Candidate, f})
			}
		}
	}
}

// listFailures gives each failure that has no recipe its place in the answer, so that none is dropped.
func (h *hunter) listFailures() {
	a := &h.answer
	a.Unprovoked, a.WatchingBreaks, a.Unrepeated = nil, nil, nil
	if h.calls != nil && len(h.calls.Stuck) > 0 {
		stuck := store.Score{Failures: len(h.calls.Stuck), Trials: len(h.calls.Stuck)}
		a.WatchingBreaks = []Broken{BrokenBy(h.calls.Stuck[0].Failures()[0], stuck)}
	}
	for _, r := range h.loop.Records {
		switch plain, watched := h.plainScore(r), h.loop.Control(calls.Filtered, r); {
		case plain.Failures > 0 && h.mayBeSlow(r):
		case plain.Failures > 0:
			a.Unprovoked = append(a.Unprovoked, BrokenBy(r.Failure, plain))
		case h.isUnrepeated(r):
			a.Unrepeated = append(a.Unrepeated, BrokenBy(r.Failure, store.Score{Failures: r.Seen, Trials: h.loop.Tried}))
		case h.isBrokenByWatching(r):
			a.WatchingBreaks = append(a.WatchingBreaks, BrokenBy(r.Failure, watched))
		}
	}
}

func (h *hunter) hasRecipe(r *search.Record) bool {
	return slices.ContainsFunc(h.findings, func(f *finding) bool { return f.lead.Record == r })
}

func (h *hunter) isBrokenByWatching(r *search.Record) bool {
	return !h.hasRecipe(r) && measure.Exceeds(h.loop.Control(calls.Filtered, r), h.plainScore(r))
}

// isUnrepeated is true of a failure that came neither in a plain trial nor under a recipe.
func (h *hunter) isUnrepeated(r *search.Record) bool {
	return !h.hasRecipe(r) && h.plainScore(r).Failures == 0 && !h.isBrokenByWatching(r)
}

// listUnconfirmed gives a recipe to the leads that there was no time for, and to the trials that ran out of time.
func (h *hunter) listUnconfirmed() {
	const mostTimeouts = 3
	for _, r := range h.loop.Records {
		if plain := h.plainScore(r); plain.Failures > 0 && h.mayBeSlow(r) {
			h.reportSlow(r, plain)
		}
		if l := h.loop.Unconfirmed(r); l != nil && h.Stopped() && !h.hasRecipe(r) && l.Seen.Failures > 1 && l.Seen.Rate() > h.plainScore(r).Rate() {
			f := h.findingOf(l)
			f.Under, f.Control = l.Seen, h.plainScore(r)
			f.Cause = fmt.Sprintf("failed %s in the search, not confirmed, %s", f.Under.Fraction(), when(l.Candidate))
			h.findings = append(h.findings, f)
			h.keep(f)
		}
	}
	if h.isCramped {
		h.warnf("The time limit of %s leaves room to hold a trial for only %s in all; raise --timeout to search with longer holds.", PlainCell(h.Options).Timeout(), h.maxTotal)
	}
	if h.loop.Isolated {
		h.warnf("A failed trial leaves something in its container that fails later ones, so the hunt took a new container after each. " + leftoverAdvice)
	}
	if h.calls != nil && h.calls.Truncated {
		h.warnf("Only a trial's first %d calls were listed, so nothing later was held; hunt fewer tests at a time.", wire.MaxWatchedCalls)
	}
	if len(h.findings) > 0 && h.isSettled(h.hasRecipe) {
		return
	}
	for i, l := range h.loop.Timeouts() {
		t := Timeout{
			Condition: h.conditionOf(l.Candidate).String(), Score: l.Seen, Cause: "ran out of time in " + l.Seen.Fraction() + " " + when(l.Candidate),
			LimitMS: wire.Milliseconds(l.Lasts.Round(10 * time.Millisecond)), Recipe: h.fileName("timeout", i, ".yaml"),
		}
		h.fail(WriteRecipe(h.experiment, h.Subject, t.Recipe, "the command "+t.Cause, h.conditionOf(l.Candidate), 0))
		if h.answer.Timeouts = append(h.answer.Timeouts, t); i+1 == mostTimeouts || t.Trials > 1 && t.Always() {
			break
		}
	}
}

// isLike reports whether a trial of another build has a finding's failure.
func isLike(t search.Trial, f *finding) bool {
	return slices.ContainsFunc(t.Wanted, func(seen failure.Failure) bool {
		return failure.Same(seen, f.Failure) || f.Hang && seen.Kind == failure.Hang
	})
}

// weighEvidence asks whether finding nothing would mean anything.
func (h *hunter) weighEvidence() {
	for i := range h.answer.LeftOut {
		h.answer.LeftOut[i].Trials = h.loop.Tried
	}
	h.answer.Gaps, h.answer.Skipped = nil, h.evidence.Skips()
	// Where no trial passed, the failures say more than the tests that they kept from running.
	if h.evidence.Passes() > 0 {
		h.answer.Gaps = verdict.Question{Named: h.Named, OthersCounted: true}.Gaps(&h.evidence)
	} else if h.evidence.Spoiled > 0 {
		h.answer.Gaps = verdict.Question{OthersCounted: true}.Gaps(&h.evidence)
	}
}

// mayBeSlow is true of a failure that plain trials had only by racelab's time limit, where no trial
// shows that the command can do with far less.
func (h *hunter) mayBeSlow(r *search.Record) bool {
	cell, lead := PlainCell(h.Options), search.Lead{Record: r}
	return r.Kind != failure.Assertion && !slices.ContainsFunc(h.plain, func(t search.Trial) bool {
		return lead.Hit(t) && !EndedByLimit(t.Trial, cell) || !t.TimedOut && t.MS < cell.TimeoutMS/2
	})
}

// reportSlow lists plain trials that ran out of time.
func (h *hunter) reportSlow(r *search.Record, seen store.Score) {
	cell := PlainCell(h.Options)
	slow := Timeout{
		Condition: h.Base.String(), Score: seen, LimitMS: cell.TimeoutMS, Recipe: h.fileName("timeout-plain", 0, ".yaml"), Plain: true,
		Cause: fmt.Sprintf("ran out of time in %s plain trials, at the limit of %s that --timeout raises (%s)",
			seen.Fraction(), cell.Timeout().Round(time.Millisecond), r.Signature),
	}
	if r.Test != wholeCommand {
		slow.Test = new(r.Test)
	}
	h.fail(WriteRecipe(h.experiment, h.Subject, slow.Recipe, subjectOf(r.Test)+" "+slow.Cause, h.Base, 0))
	h.answer.Timeouts = append(h.answer.Timeouts, slow)
}

// Unsettled names the first thing that keeps "found nothing" from being the answer, or is empty.
func (h *Hunt) Unsettled() string {
	switch {
	case len(h.WatchingBreaks) > 0:
		b := h.WatchingBreaks[0]
		return fmt.Sprintf("%s failed %s trials from being watched, so holds can say nothing", testOrCommand(b.Test), b.Fraction())
	case len(h.Unrepeated) > 0:
		return h.Unrepeated[0].told() + ", but nothing made it fail on demand"
	case len(h.Timeouts) > 0:
		last := h.Timeouts[len(h.Timeouts)-1]
		return testOrCommand(last.Test) + " " + last.Cause + ", which can be a hang or mere slowness"
	case len(h.LeftOut) > 0:
		return h.LeftOut[0].told() + ", which is not the failure that was asked for"
	case len(h.Gaps) > 0:
		return "The hunt gives no answer, since " + h.Gaps[0].Text
	}
	return ""
}

func (b Broken) told() string {
	text := fmt.Sprintf("%s failed in %d of the search's %s", testOrCommand(b.Test), b.Failures, page.Quantity(b.Trials, "trial"))
	if b.Signature != "" {
		text += " (" + b.Signature + ")"
	}
	return text
}

package hunt

import (
	"fmt"
	"slices"
	"time"

	"github.com/racelab/racelab/lab/internal/agent/failure"
	"github.com/racelab/racelab/lab/internal/describe/plan"
	"github.com/racelab/racelab/lab/internal/method/verdict"
	"github.com/racelab/racelab/lab/internal/report/page"
	"github.com/racelab/racelab/lab/internal/store"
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

// observe sees the attempts that the search has no use for too. One that it gave up has no result.
func (h *hunter) observe(r request, result trial) {
	if r.subject != nil || result.stalled {
		return
	}
	if h.Observe != nil {
		h.Observe(result.Trial, r.stage == stagePlain)
	}
	// A test that skips itself when it is slowed does so in the very trials that could have failed it.
	skips := result.Status == store.Pass && len(result.Skipped) > 0
	if r.stage == stagePlain || result.Status == store.Error || skips {
		h.evidence.Add(result.Trial)
	}
	for _, f := range result.Failures() {
		if MissedMatch(result.Trial, f) {
			h.answer.LeftOut = Counted(h.answer.LeftOut, f)
		}
	}
}

// weighEvidence asks whether finding nothing would mean anything.
func (h *hunter) weighEvidence() {
	for i := range h.answer.LeftOut {
		h.answer.LeftOut[i].Trials = h.answer.Coverage.Trials
	}
	h.answer.Gaps, h.answer.Skipped = nil, h.evidence.Skips()
	// Where no trial passed, the failures say more than the tests that they kept from running.
	if h.evidence.Passes() > 0 {
		h.answer.Gaps = verdict.Question{Named: h.Named, OthersCounted: true}.Gaps(&h.evidence)
	} else if h.evidence.Spoiled > 0 {
		h.answer.Gaps = verdict.Question{OthersCounted: true}.Gaps(&h.evidence)
	}
}

// mayBeSlow is true of a test whose plain trials failed only by racelab's time limit, where no trial
// shows that it can do with far less.
func (h *hunter) mayBeSlow(test string) bool {
	cell := PlainCell(h.Options)
	for _, t := range h.unchanged {
		ended, failed := EndedByLimit(t.Trial, cell), slices.Contains(t.broken, test)
		if failed && (!ended || t.failureOf(test).Kind == failure.Assertion) || !t.TimedOut && t.MS < cell.TimeoutMS/2 {
			return false
		}
	}
	return true
}

// reportSlow lists plain trials that ran out of time.
func (h *hunter) reportSlow(test string, seen store.Score) {
	cell := PlainCell(h.Options)
	slow := Timeout{
		Condition: h.nameOf(change{}), Score: seen, LimitMS: cell.TimeoutMS, Recipe: h.fileName("timeout-plain", 0, ".yaml"), Plain: true,
		Cause: fmt.Sprintf("ran out of time in %s plain trials, at the limit of %s that --timeout raises (%s)",
			seen.Fraction(), cell.Timeout().Round(time.Millisecond), h.ownFailure(test).Signature),
	}
	if test != wholeCommand {
		slow.Test = &test
	}
	h.fail(WriteRecipe(h.lab, h.Subject, slow.Recipe, subjectOf(test)+" "+slow.Cause, h.Base, 0))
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

package hunt

import (
	"slices"

	"github.com/samber/lo"

	"github.com/racelab/racelab/lab/internal/store"
)

var seenOnce = store.Score{Failures: 1, Trials: 1}

// followStalls finds which of the changes that ran a trial out of time do so again.
func (h *hunter) followStalls() {
	for len(h.stalls) > 0 && !h.hasAll(h.isLed) && !h.stopped() {
		c := h.stalls[0]
		if h.stalls = h.stalls[1:]; len(c.cpu) > 0 || !h.canWaitFor(c) {
			h.reportTimeout(request{change: c}, seenOnce)
			continue
		}
		h.notef("a trial ran out of time; repeating it with fewer changes")
		c, ok := h.narrow(c, func(t trial) bool { return t.stalled })
		brief := &lead{change: c, slow: true}
		if ok { // the brief limit tells cheaply whether it repeats, and which variant does
			brief = h.repeat(brief)
		}
		switch {
		case brief.seen.Trials == 0 && h.stopped():
			h.stalls = append(h.stalls, c)
		case brief.seen.Always() || shrunk(brief.seen) > h.likeliestHang():
			h.waitFor(brief)
		case brief.seen.Failures > 0:
			h.putOff = append(h.putOff, brief) // waiting is slow, and a better place may still be untried
		}
	}
}

// followPutOff comes once every place has been tried: a variant can make a rare stall a sure one.
func (h *hunter) followPutOff() {
	for _, brief := range slices.SortedStableFunc(slices.Values(h.putOff), byRate) {
		switch {
		case h.hasAll(h.isLed):
			h.undecided = append(h.undecided, brief)
		case h.searchIsOver() || !h.canWaitFor(brief.change):
			h.undecided, h.answer.Coverage.OutOfBudget = append(h.undecided, brief), h.err == nil
		default:
			h.waitFor(brief)
		}
	}
}

// listUndecided keeps a stall that nothing explained from passing for nothing.
func (h *hunter) listUndecided() {
	if h.hasAll(h.isReported) {
		return
	}
	for _, brief := range slices.SortedStableFunc(slices.Values(h.undecided), byRate) {
		h.reportTimeout(request{change: brief.change}, brief.seen)
	}
	for _, c := range h.stalls {
		h.reportTimeout(request{change: c}, seenOnce)
	}
}

func (h *hunter) canWaitFor(c change) bool {
	return h.budget.Left() >= h.limit+3*h.limitOf(request{change: c})
}

// likeliestHang is the highest rate of the hangs that still lack a sure recipe.
func (h *hunter) likeliestHang() float64 {
	return lo.Max(lo.FilterMap(h.weak, func(l *lead, _ int) (float64, bool) {
		return l.seen.Rate(), l.slow && !l.seen.Always() && !h.inFamily(l.test, h.isLed)
	}))
}

// waitFor gives a stall's likeliest variant a long wait. Then it fails, hangs, or turns out to be merely slow.
func (h *hunter) waitFor(brief *lead) {
	const again = 3
	for _, variant := range h.variants(brief) {
		if !brief.seen.Always() {
			brief = lo.MaxBy([]*lead{brief, h.repeat(brief.under(variant))}, func(a, b *lead) bool { return a.seen.Rate() > b.seen.Rate() })
		}
	}
	var patient []trial
	if brief.seen.Failures >= 2 {
		h.notef("%s trials ran out of time %s; giving them %s", brief.seen.Fraction(), brief.when(), h.limit)
		patient = h.measure(request{change: brief.change, stage: stageSearch, count: again, patient: true}, h.limit)
	}
	h.judgeStall(brief, patient)
}

func (h *hunter) judgeStall(brief *lead, patient []trial) {
	for _, test := range lo.Reject(brokenIn(patient), func(test string, _ int) bool { return h.needsNoHunt(test) }) {
		l := &lead{change: brief.change, test: test, slow: true, trials: slices.Concat(patient, brief.trials)}
		if l.seen = l.tally(l.trials); !h.inFamily(test, h.isLed) && !h.accept(l) {
			h.weak = append(h.weak, l)
		}
	}
	stalled := store.Score{Failures: lo.CountBy(patient, func(t trial) bool { return t.stalled }), Trials: len(patient)}
	if stalled.Failures > 0 {
		h.reportTimeout(request{change: brief.change, patient: true}, stalled)
	}
	cameAgain := slices.ContainsFunc(patient, func(t trial) bool {
		return t.TimedOut || t.duration() > h.limitOf(request{change: brief.change})
	})
	switch {
	case !cameAgain: // it is rare, or the budget ended first
		h.undecided = append(h.undecided, brief)
	case len(brokenIn(patient)) == 0:
		// Further stalls would most likely be the same slowness, or the same failure that is not wanted.
		h.brief, h.stalls = max(h.brief, (medianDuration(patient)-h.delay(brief.change))*3/2), nil
	}
}

func (h *hunter) reportTimeout(r request, seen store.Score) {
	const most = 3
	c := r.change
	if len(h.answer.Timeouts) == most || slices.ContainsFunc(h.answer.Timeouts, func(t Timeout) bool { return t.Trials > 1 && t.Always() }) {
		return
	}
	t := Timeout{
		Condition: h.nameOf(c), Score: seen, Cause: "ran out of time in " + seen.Fraction() + " " + c.when(),
		LimitMS: store.Milliseconds(h.limitOf(r)), Recipe: h.fileName("timeout", len(h.answer.Timeouts), ".yaml"),
	}
	h.fail(WriteRecipe(h.lab, h.Subject, t.Recipe, "the command "+t.Cause, h.conditionOf(c), 0))
	h.answer.Timeouts = append(h.answer.Timeouts, t)
}

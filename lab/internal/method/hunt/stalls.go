package hunt

import (
	"slices"

	"github.com/samber/lo"

	"github.com/racelab/racelab/lab/internal/store"
)

// followStalls gives the changes that ran a trial out of time a long wait. Then they fail, hang, or
// turn out to be merely slow.
func (h *hunter) followStalls() {
	const again = 3
	for len(h.stalls) > 0 && !h.hasAll(h.isLed) && !h.stopped() {
		c := h.stalls[0]
		if h.stalls = h.stalls[1:]; len(c.cpu) > 0 || h.budget.Left() < h.limit+3*h.limitOf(request{change: c}) {
			h.reportTimeout(c, store.Score{Failures: 1, Trials: 1})
			continue
		}
		h.notef("a trial ran out of time; repeating it with fewer changes")
		c, ok := h.narrow(c, func(t trial) bool { return t.stalled })
		if !ok {
			continue
		}
		// The brief limit tells cheaply whether it repeats, and which variant does.
		brief := h.repeat(&lead{change: c, slow: true})
		if brief.seen.Rate() <= h.likeliestHang() {
			continue // following a stall is slow, and a better place may still be untried
		}
		for _, variant := range h.variants(brief) {
			if !brief.seen.Always() {
				brief = lo.MaxBy([]*lead{brief, h.repeat(brief.under(variant))}, func(a, b *lead) bool { return a.seen.Rate() > b.seen.Rate() })
			}
		}
		if brief.seen.Failures < 2 {
			continue
		}
		h.notef("%s trials ran out of time %s; giving them %s", brief.seen.Fraction(), brief.when(), h.limit)
		h.judgeStall(brief, h.measure(request{change: brief.change, stage: stageSearch, count: again, patient: true}, h.limit))
	}
}

// likeliestHang is the highest rate of the hangs that still lack a sure recipe.
func (h *hunter) likeliestHang() float64 {
	return lo.Max(lo.FilterMap(h.weak, func(l *lead, _ int) (float64, bool) {
		return l.seen.Rate(), l.slow && !l.seen.Always() && !h.isLed(l.test)
	}))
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
		h.reportTimeout(brief.change, stalled)
	}
	if len(brokenIn(patient)) == 0 {
		// Further stalls would most likely be the same slowness, or the same failure that is not wanted.
		h.brief, h.stalls = max(h.brief, medianDuration(patient)*3/2), nil
	}
}

func (h *hunter) reportTimeout(c change, seen store.Score) {
	const most = 3
	if len(h.answer.Timeouts) == most || slices.ContainsFunc(h.answer.Timeouts, func(t Timeout) bool { return t.Trials > 1 && t.Always() }) {
		return
	}
	t := Timeout{
		Condition: h.nameOf(c), Score: seen, Cause: "ran out of time in " + seen.Fraction() + " " + c.when(),
		LimitMS: store.Milliseconds(h.limitOf(request{change: c, patient: seen.Trials > 1})), Recipe: h.fileName("timeout", len(h.answer.Timeouts), ".yaml"),
	}
	h.fail(WriteRecipe(h.lab, h.Subject, t.Recipe, "the command "+t.Cause, h.conditionOf(c), 0))
	h.answer.Timeouts = append(h.answer.Timeouts, t)
}

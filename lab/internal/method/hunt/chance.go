package hunt

import (
	"slices"
	"time"

	"github.com/samber/lo"

	"github.com/racelab/racelab/lab/internal/method/hunt/place"
	"github.com/racelab/racelab/lab/internal/method/hunt/statements"
)

// learnsFromChance is for a test that fails now and then whatever is held. Following those failures would
// take the whole budget, so it traces some with no hold, and aims at what set them apart from the passes.
// It does so once for each test, and reports whether that gave a sure lead.
func (h *hunter) learnsFromChance(l *lead) bool {
	const suspicious, wanted, mostRounds, mostTried = 3, 4, 12, 8
	seldom := lo.CountBy(h.weak, func(weak *lead) bool { return weak.test == l.test && weak.seen.Rate() < 0.5 })
	if h.Subject.Statements == nil || h.chanced[l.test] || l.slow || h.plain[l.test].Failures == 0 && seldom < suspicious {
		return false
	}
	h.chanced[l.test] = true
	h.notef("%s may fail by chance; comparing trials that fail with those that pass", subjectOf(l.test))
	var trials []trial
	round := slices.Repeat([]request{{stage: stageSearch, count: 1, trace: true}}, max(h.width(), 2))
	for part, i := h.budget.Part(max(5*time.Second, 8*h.typical)), 0; i < mostRounds && !part.Spent() && l.tally(trials).Failures < wanted; i++ {
		trials = append(trials, slices.Concat(h.runTogether(round...)...)...)
	}
	failed, passed := lo.FilterReject(trials, func(t trial, _ int) bool { return l.hit(t) })
	h.crowdFails = h.crowdFails || len(failed) > 0
	aims := statements.Overtaken(h.Subject.Statements, tracesOf(failed), tracesOf(passed))
	return slices.ContainsFunc(lo.Slice(aims, 0, mostTried), func(p *place.Place) bool {
		aimed := h.repeat(l.under(holding(h.shortHold(), h.known(p))))
		if aimed.seen.Rate() >= 0.5 && !h.isSure(aimed) {
			h.suspects = append(h.suspects, l.under(aimed.change))
		}
		return h.accept(aimed)
	})
}

// known gives the watched trials' place for the same hold, which says what its goroutine does next.
func (h *hunter) known(p *place.Place) *place.Place {
	return lo.FindOrElse(h.places, p, func(other *place.Place) bool {
		return other.Hold == p.Hold || !other.Repeats && !p.Repeats && other.Hold.At == p.Hold.At && other.Hold.Case == ""
	})
}

package hunt

import (
	"math"
	"slices"
	"time"

	"github.com/samber/lo"

	"github.com/racelab/racelab/lab/internal/store"
)

const (
	shortestHold = 100 * time.Microsecond
	// The margin is known once the lengths that pass and fail are this close, or a shortestHold apart.
	marginRatio = 1.15
)

// findMargin bisects the hold's length on a log scale, for as long as that leaves time to confirm.
func (h *hunter) findMargin(l *lead, all []*lead) {
	if len(l.picks) == 0 || l.seen.Rate() < 0.5 || h.plain[l.test].Rate() >= 0.5 {
		return
	}
	h.notef("measuring the shortest hold that fails %s", subjectOf(l.test))
	passes, fails, shown := shortestHold/2, l.length, l.trials
	for float64(fails) > marginRatio*float64(passes) && fails-passes > shortestHold {
		if h.stopped() || h.budget.Left() < min(h.confirmationCost(all), h.budget.Limit/2)+3*(h.typical+fails) {
			return
		}
		length := roundLength(time.Duration(math.Sqrt(float64(passes) * float64(fails))))
		seen := h.bestOfFive(l, l.lasting(length))
		if seen.Trials == 0 || length >= fails {
			return
		}
		l.curve = append(l.curve, Point{HoldMS: store.Milliseconds(length), Score: seen})
		if seen.Rate() >= 0.5 {
			fails, shown = length, h.probes[h.nameOf(l.lasting(length))]
		} else {
			passes = length
		}
	}
	// A longer hold may fire less often, since a deadline ends the test sooner.
	failure, _ := lo.Find(shown, l.hit)
	l.margin, l.delays = &fails, max(lo.NthOrEmpty(failure.Held, slices.Index(l.picks, l.main())), 1)
}

func (h *hunter) bestOfFive(l *lead, c change) store.Score {
	const majority = 3
	name := h.nameOf(c)
	for {
		seen := l.tally(h.probes[name])
		needed := majority - max(seen.Failures, seen.Trials-seen.Failures)
		if needed <= 0 {
			return seen
		}
		trials := h.measure(request{change: c, stage: stageMargin, count: needed}, h.briefly(l.under(c)))
		if len(trials) == 0 {
			return store.Score{}
		}
		h.probes[name] = append(h.probes[name], trials...)
	}
}

// briefly is about how long a trial of a lead takes under the brief limit.
func (h *hunter) briefly(l *lead) time.Duration {
	return lo.Ternary(l.slow, h.brief, h.typical) + h.delay(l.change)
}

// recipeLength leaves the recipe room above its margin, for a machine that is slower or busier.
func (h *hunter) recipeLength(l *lead) time.Duration {
	room := lo.Ternary(l.onStatements(), 50*time.Millisecond, 100*time.Millisecond)
	length := min(roundLength(max(*l.margin*5/2, *l.margin+room)), h.MaxHold)
	if length > l.length && !lo.EveryBy(h.measure(request{change: l.lasting(length), stage: stageMargin, count: 2}, h.briefly(l)), l.hitAlike) {
		return l.length // the window closes again, or a longer hold trips something else
	}
	return length
}

func (h *hunter) marginCost(leads []*lead) time.Duration {
	const usualTrials = 24
	return lo.SumBy(h.distinct(leads), func(l *lead) time.Duration {
		return time.Duration(count(len(l.picks) > 0)*usualTrials/min(h.quietCrowd(l.change, h.briefly(l)), 3)) * (h.briefly(l) - h.delay(l.change)*3/4)
	})
}

package hunt

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/method/hunt/place"
	"github.com/racelab/racelab/lab/internal/stats"
	"github.com/racelab/racelab/lab/internal/store"
)

const (
	// A test gets up to maxAttempts confirmations of up to maxLooksAtCounts looks each, so each
	// look is held to a strict level.
	significant      = 0.005
	maxAttempts      = 5
	maxLooksAtCounts = 3

	shortestHold = 100 * time.Microsecond
	// The margin is known once the lengths that pass and fail are this close, or a shortestHold apart.
	marginRatio = 1.15
)

// A confirmation is fresh trials of a change, and of the control that ran between them.
type confirmation struct {
	under, control store.Score
	signature      string
}

func (c *confirmation) stands() bool {
	return exceeds(c.under, c.control)
}

func exceeds(a, b store.Score) bool {
	return a.Trials > 0 && b.Trials > 0 && stats.FisherGreater(a.Failures, a.Trials, b.Failures, b.Trials) <= significant
}

// holdIsToBlame checks a lead against trials under the filter with next to no hold, since the plain
// control runs without the filter. The watched trials already show that much for most leads.
func (h *hunter) holdIsToBlame(l *lead, under store.Score) bool {
	const block = 3
	if len(l.places) == 0 {
		return true
	}
	unheld := &h.unheld
	if slices.ContainsFunc(l.places, func(p *place.Place) bool { return wire.OnRequest(p.Hold.Call) }) {
		unheld = new([]trial) // the watched trials had a lighter filter
	}
	for !exceeds(under, tally(*unheld, l.test)) && len(*unheld) < under.Trials {
		trials := h.run(request{change: change{places: l.places, length: time.Nanosecond}, stage: stageWatch, count: block})
		if *unheld = append(*unheld, trials...); len(trials) == 0 {
			break
		}
	}
	return exceeds(under, tally(*unheld, l.test))
}

// distinct keeps one lead of each change, since tests that one change breaks share its trials.
func (h *hunter) distinct(leads []*lead) []*lead {
	byName := map[string]*lead{}
	for _, l := range leads {
		byName[h.conditionOf(l.change).String()] = l
	}
	return slices.Collect(maps.Values(byName))
}

func (h *hunter) marginCost(leads []*lead) (cost time.Duration) {
	const usualTrials = 24
	for _, l := range h.distinct(leads) {
		cost += time.Duration(count(len(l.places) > 0)) * usualTrials * (h.typical + l.length/4)
	}
	return cost
}

func (h *hunter) confirmationCost(leads []*lead) time.Duration {
	var round time.Duration
	for _, l := range h.distinct(leads) {
		round += h.typical + l.length*time.Duration(len(l.places))
	}
	if len(leads) > 0 {
		round += h.typical
	}
	return time.Duration(h.Trials) * round
}

// settle turns the strong leads into findings, or drops them. The margin comes first because it
// sets the length of the hold, and what is confirmed must be the very recipe.
func (h *hunter) settle() {
	var leads []*lead
	for _, test := range slices.Sorted(maps.Keys(h.strong)) {
		leads = append(leads, h.strong[test])
	}
	full := map[*lead]time.Duration{}
	for _, l := range leads {
		full[l] = l.length
		if h.findMargin(l, leads); l.margin != nil {
			l.length = min(l.length, roundLength(max(*l.margin*5/2, *l.margin+100*time.Millisecond)))
		}
	}
	for len(leads) > 0 && !h.stopped() {
		var again []*lead
		for i, c := range h.confirm(leads) {
			l := leads[i]
			h.attempts[l.test]++
			if c.stands() && shrunk(c.under) > shrunk(h.findings[l.test].Under) && h.holdIsToBlame(l, c.under) {
				h.report(l, c)
			}
			switch {
			case h.stopped() && 2*c.under.Failures >= c.under.Trials: // cut short, and still the best so far
			case !h.isFound(l.test) && l.length < full[l] && c.under.Failures > c.control.Failures:
				l.length, again = full[l], append(again, l)
			default:
				delete(h.strong, l.test)
				if c.under.Failures > c.control.Failures && !c.under.Always() {
					h.keepImproving(l, c.under)
				}
			}
		}
		leads = again
	}
	for l, length := range full {
		l.length = length // what was not confirmed is reported as the search saw it
	}
	h.save()
}

// keepImproving hands back to the search a recipe that works, but not every time.
func (h *hunter) keepImproving(l *lead, seen store.Score) {
	h.weak = append(h.weak, &lead{change: l.change, test: l.test, seen: seen})
	for _, c := range slices.Backward(wider(l.change)) {
		h.suspects = slices.Insert(h.suspects, 0, &lead{change: c, test: l.test})
	}
}

// confirm runs fresh trials of each lead and of one plain control, in turns, with the cores to themselves.
func (h *hunter) confirm(leads []*lead) []*confirmation {
	changes, block := []change{{}}, 2
	index := map[string]int{}
	for _, l := range leads {
		h.notef("confirming on fresh trials that %s fails %s", subjectOf(l.test), h.when(l.change))
		if name := h.conditionOf(l.change).String(); index[name] == 0 {
			index[name], changes = len(changes), append(changes, l.change)
		}
		if len(l.cpu) > 0 {
			block = 5 // as in `run`: under a quota, a block's first trial is not like the rest
			// One failure may have left behind what failed all the others.
			h.lab.Retire(h.cell(l.change, stageConfirm))
		}
	}
	trials := make([][]trial, len(changes))
	results := make([]*confirmation, len(leads))
	ownTrials := func(l *lead) []trial { return trials[index[h.conditionOf(l.change).String()]] }
	isAlive := func(l *lead) bool {
		seen := tally(ownTrials(l), l.test)
		if best, found := h.findings[l.test]; found && seen.Trials-seen.Failures >= best.Under.Trials-best.Under.Failures {
			return false // it can no longer beat the recipe at hand
		}
		// A lead that failed every time in the search, and no fresh trial yet, was chance.
		return !l.seen.Always() || seen.Failures > 0 || seen.Trials <= FewestTrials
	}
	for range maxLooksAtCounts {
		for done := 0; done < h.Trials && slices.ContainsFunc(leads, isAlive); done += block {
			// Near the budget's end, fewer trials and a whole answer are worth more than a cut-off one.
			if len(trials[0]) > FewestTrials && h.budget.Left() < h.confirmationCost(leads)*time.Duration(block+4)/time.Duration(h.Trials) {
				break
			}
			for _, i := range h.lab.Random.Perm(len(changes)) {
				trials[i] = append(trials[i], h.run(request{change: changes[i], stage: stageConfirm, count: min(block, h.Trials-done)})...)
			}
		}
		for i, l := range leads {
			own := ownTrials(l)
			results[i] = &confirmation{under: tally(own, l.test), control: tally(trials[0], l.test), signature: commonSignature(own, l.test)}
		}
		if !slices.ContainsFunc(results, func(c *confirmation) bool { return !c.stands() && c.under.Failures > c.control.Failures+1 }) {
			break
		}
	}
	h.countPlain(trials[0]...)
	return results
}

func commonSignature(trials []trial, test string) (common string) {
	counts := map[string]int{}
	for _, t := range trials {
		if signature := t.signatureOf(test); slices.Contains(t.broken(), test) {
			if counts[signature]++; counts[signature] > counts[common] {
				common = signature
			}
		}
	}
	return common
}

// findMargin bisects the hold's length on a log scale, for as long as that leaves time to confirm.
func (h *hunter) findMargin(l *lead, all []*lead) {
	if len(l.places) == 0 || l.seen.Rate() < 0.5 || h.plain[l.test].Rate() >= 0.5 {
		return
	}
	h.notef("measuring the shortest hold that fails %s", subjectOf(l.test))
	passes, fails := shortestHold/2, l.length
	for float64(fails) > marginRatio*float64(passes) && fails-passes > shortestHold {
		if h.stopped() || h.budget.Left() < min(h.confirmationCost(all), h.budget.Limit/2)+3*(h.typical+fails) {
			return
		}
		c := l.change
		c.length = roundLength(time.Duration(math.Sqrt(float64(passes) * float64(fails))))
		seen := h.bestOfFive(c, l.test)
		if seen.Trials == 0 || c.length >= fails {
			return
		}
		l.curve = append(l.curve, Point{HoldMS: store.Milliseconds(c.length), Score: seen})
		if seen.Rate() >= 0.5 {
			fails = c.length
		} else {
			passes = c.length
		}
	}
	l.margin = &fails
}

func (h *hunter) bestOfFive(c change, test string) store.Score {
	const majority = 3
	name := h.conditionOf(c).String()
	for {
		seen := tally(h.probes[name], test)
		needed := majority - max(seen.Failures, seen.Trials-seen.Failures)
		if needed <= 0 {
			return seen
		}
		trials := h.run(request{change: c, stage: stageMargin, count: needed})
		if len(trials) == 0 {
			return store.Score{}
		}
		h.probes[name] = append(h.probes[name], trials...)
	}
}

// roundLength keeps two digits.
func roundLength(length time.Duration) time.Duration {
	unit := time.Duration(1)
	for length/unit >= 100 {
		unit *= 10
	}
	return length.Round(unit)
}

func sortedCurve(points []Point) []Point {
	return slices.SortedStableFunc(slices.Values(points), func(a, b Point) int { return cmp.Compare(a.HoldMS, b.HoldMS) })
}

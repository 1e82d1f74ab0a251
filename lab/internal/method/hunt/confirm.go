package hunt

import (
	"slices"
	"time"

	"github.com/samber/lo"

	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/stats"
	"github.com/racelab/racelab/lab/internal/store"
)

const (
	// A test gets up to maxAttempts confirmations of up to maxLooksAtCounts looks each, so each
	// look must meet a strict level.
	significant      = 0.005
	maxAttempts      = 5
	maxLooksAtCounts = 3
)

// A confirmation is fresh trials of a change, and of the control that ran between them.
type confirmation struct {
	trials         []trial
	under, control store.Score
}

func (c *confirmation) stands() bool { return exceeds(c.under, c.control) }

func exceeds(a, b store.Score) bool {
	return a.Trials > 0 && b.Trials > 0 && stats.FisherGreater(a.Failures, a.Trials, b.Failures, b.Trials) <= significant
}

// holdIsToBlame checks a lead against trials under the filter with next to no hold, since the plain
// control runs without the filter. The watched trials already show that much for most leads.
func (h *hunter) holdIsToBlame(l *lead, under store.Score) bool {
	const block = 3
	if !l.onCalls() {
		return true
	}
	unheld := &h.unheld
	if slices.ContainsFunc(l.picks, func(p pick) bool { return wire.OnRequest(p.Hold.Call) }) {
		unheld = new([]trial) // the watched trials had a lighter filter
	}
	for !exceeds(under, tally(*unheld, l.test)) && len(*unheld) < under.Trials {
		trials := h.run(request{change: l.unheld(), stage: stageWatch, count: block, patient: true})
		if *unheld = append(*unheld, trials...); len(trials) == 0 {
			break
		}
	}
	return exceeds(under, tally(*unheld, l.test))
}

// distinct keeps one lead of each change, since tests that one change breaks share its trials.
func (h *hunter) distinct(leads []*lead) []*lead {
	return lo.UniqBy(leads, func(l *lead) string { return h.nameOf(l.change) })
}

// inFull is about how long a trial of a lead takes when it may run to its end.
func (h *hunter) inFull(l *lead) time.Duration {
	if l.slow {
		return h.limit
	}
	return max(h.typical+h.delay(l.change), lo.Min(lo.Map(l.trials, func(t trial, _ int) time.Duration { return t.duration() }))/2)
}

func (h *hunter) confirmationCost(leads []*lead) time.Duration {
	if len(leads) == 0 {
		return 0
	}
	return lo.SumBy(append(h.distinct(leads), &lead{}), func(l *lead) time.Duration {
		together := h.quietCrowd(l.change, h.inFull(l))
		return h.inFull(l) * time.Duration((h.Trials+together-1)/together)
	})
}

// settle turns the strong leads into findings, or drops them. The margin comes first because it
// sets the length of the hold, and what is confirmed must be the very recipe.
func (h *hunter) settle() {
	leads, full := h.strongLeads(), map[*lead]time.Duration{}
	for _, l := range leads {
		full[l] = l.length
		if h.findMargin(l, leads); l.margin != nil {
			l.length = h.recipeLength(l)
		}
		for i := range l.picks {
			l.change = l.edited(i, func(hold *wire.Hold) { hold.Of = 0 }) // a recipe counts for itself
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
	const traced = 12
	weak := l.under(l.change)
	if weak.seen = seen; l.onStatements() {
		weak.trials = h.measure(request{change: l.change, stage: stageSearch, count: traced, trace: true}, h.briefly(l))
	}
	h.weak = append(h.weak, weak)
	h.suspects = slices.Insert(h.suspects, 0, lo.Map(h.variants(weak), func(c change, _ int) *lead { return l.under(c) })...)
}

// confirm runs fresh trials of each lead and of one plain control, in turns, with the cores all but idle.
func (h *hunter) confirm(leads []*lead) []*confirmation {
	runners, block := append([]*lead{{}}, h.distinct(leads)...), 2
	for _, l := range runners[1:] {
		h.notef("confirming on fresh trials that %s fails %s", subjectOf(l.test), l.when())
		if block = max(block, h.quietCrowd(l.change, h.inFull(l))); len(l.cpu) > 0 {
			block = max(block, 5) // as in `run`: under a quota, a block's first trial is not like the rest
			// One failure may have left behind what failed all the others.
			h.lab.Retire(h.cell(request{change: l.change}))
		}
	}
	trials, control := map[string][]trial{}, h.nameOf(change{})
	isAlive := func(l *lead) bool {
		seen := tally(trials[h.nameOf(l.change)], l.test)
		if best, found := h.findings[l.test]; found && seen.Trials-seen.Failures >= best.Under.Trials-best.Under.Failures {
			return false // it can no longer beat the recipe at hand
		}
		// A lead that failed every time in the search, and no fresh trial yet, was chance.
		return !l.seen.Always() || seen.Failures > 0 || seen.Trials <= FewestTrials
	}
	var results []*confirmation
	for range maxLooksAtCounts {
		for done := 0; done < h.Trials && slices.ContainsFunc(leads, isAlive); done += block {
			// Near the budget's end, fewer trials and a whole answer are worth more than a cut-off one.
			if len(trials[control]) > FewestTrials && h.budget.Left() < h.confirmationCost(leads)*time.Duration(block+4)/time.Duration(h.Trials) {
				break
			}
			for _, i := range h.lab.Random.Perm(len(runners)) {
				l, name := runners[i], h.nameOf(runners[i].change)
				r := request{change: l.change, stage: h.Stage, count: min(block, h.Trials-done), patient: true}
				trials[name] = append(trials[name], h.measure(r, h.inFull(l))...)
			}
		}
		results = lo.Map(leads, func(l *lead, _ int) *confirmation {
			own := trials[h.nameOf(l.change)]
			return &confirmation{own, tally(own, l.test), tally(trials[control], l.test)}
		})
		if !slices.ContainsFunc(results, func(c *confirmation) bool { return !c.stands() && c.under.Failures > c.control.Failures+1 }) {
			break
		}
	}
	h.countPlain(trials[control]...)
	return results
}

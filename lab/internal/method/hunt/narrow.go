package hunt

import (
	"cmp"
	"slices"

	"github.com/samber/lo"

	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/method/hunt/place"
)

// narrow finds the fewest of a group's holds that still do harm: one alone, or else all that cannot
// be left out. It is false of a large group that does harm only by its sum, which a longer hold will show.
func (h *hunter) narrow(c change, harmed func(trial) bool) (_ change, ok bool) {
	const mostTogether = 6
	firstHarmful := func(parts []change) (change, bool) {
		// A part that fails half the time gets what chances the crowd has room for.
		parts = slices.Repeat(parts, lo.Ternary(c.onStatements(), max(h.width()/len(parts), 1), 1))
		for i, trials := range h.runEach(stageSearch, parts) {
			if slices.ContainsFunc(trials, harmed) {
				return parts[i].normal(), true
			}
		}
		return c, false
	}
	chunks := func(c change) []change {
		size := (len(c.picks) + mostTogether - 1) / mostTogether
		return lo.Map(lo.Chunk(c.picks, size), func(picks []pick, _ int) change { return c.with(picks...) })
	}
	for smaller := true; smaller && len(c.picks) > 1; {
		c, smaller = firstHarmful(chunks(c))
	}
	if len(c.picks) > mostTogether {
		return c, false
	}
	if longer := c.lasting(roundLength(min(h.delay(c), h.MaxHold))); len(c.picks) > 1 && longer.length > c.length && lo.EveryBy(c.picks, func(p pick) bool { return p.share == 1 }) {
		c, _ = firstHarmful(chunks(longer))
	}
	for smaller := true; smaller && len(c.picks) > 2; {
		c, smaller = firstHarmful(lo.Times(len(c.picks), func(i int) change { return c.with(lo.DropByIndex(c.picks, i)...) }))
	}
	return c, true
}

// fewest leaves out each of several holds once more, this time with the cores to itself: trials that
// run together slow the observer, and that can hide what the others do.
func (h *hunter) fewest(l *lead) *lead {
	if lo.CountBy(l.picks, func(p pick) bool { return p.share > 0 }) < 2 {
		return l
	}
	for i, p := range slices.Backward(l.picks) {
		rest := l.under(l.with(lo.DropByIndex(l.picks, i)...).normal())
		isKnown := func(weak *lead) bool {
			return slices.EqualFunc(weak.picks, rest.picks, func(a, b pick) bool { return a.Hold == b.Hold })
		}
		if p.share == 0 || slices.ContainsFunc(h.weak, isKnown) {
			continue
		}
		for rest.seen.Failures == rest.seen.Trials && rest.seen.Trials < h.repeats(l.test) && !h.stopped() {
			rest.trials = append(rest.trials, h.run(request{change: rest.change, stage: stageSearch, count: 1})...)
			rest.seen = rest.tally(rest.trials)
		}
		if h.isSure(rest) {
			return h.fewest(rest)
		}
	}
	return l
}

// oneOccurrence holds only the first or the last of a statement's occurrences, where that is enough. The margin
// is then one stall, and the patch one sleep.
func (h *hunter) oneOccurrence(l *lead) *lead {
	if !l.onStatements() || len(l.trials) == 0 {
		return l
	}
	i := slices.Index(l.picks, l.main())
	if lo.NthOrEmpty(l.trials[len(l.trials)-1].Held, i) < 2 {
		return l
	}
	for _, nth := range []int{max(l.picks[i].Hold.First, 1), cmp.Or(l.picks[i].Hold.Last, -1)} {
		c := l.edited(i, func(hold *wire.Hold) { hold.First, hold.Last = nth, nth })
		c.picks[i].Times, c.picks[i].Repeats = 0, true
		if one := h.repeat(l.under(c)); h.isSure(one) {
			return one
		}
	}
	l.change = l.edited(i, func(*wire.Hold) {})
	l.picks[i].Repeats = true
	return l
}

// unsteered drops the steering of a held select where the delay is enough.
func (h *hunter) unsteered(l *lead) *lead {
	if len(l.picks) == 1 && l.picks[0].Hold.Case != "" {
		if plain := h.repeat(l.under(l.edited(0, func(hold *wire.Hold) { hold.Case = "" }))); h.isSure(plain) {
			return plain
		}
	}
	return l
}

// sharpen moves a hold to the last place of its thread at which it still works. Any place on the way
// to the one that others depend on would do for a recipe, but only that one names the race.
func (h *hunter) sharpen(l *lead) *lead {
	from := l.picks[0]
	if l.main() != from || slices.ContainsFunc(l.picks[1:], func(p pick) bool { return p.share > 0 }) {
		return l
	}
	later := lo.Filter(h.places, func(p *place.Place, _ int) bool {
		return p.Task == from.Task && p.At > from.At && !p.Waits && p.Times == 0 && p.Hold.OnCall() == from.Hold.OnCall()
	})
	slices.SortStableFunc(later, place.ByTime)
	changes := lo.Map(later, func(p *place.Place, _ int) change { return l.with(append([]pick{{p, 1}}, l.picks[1:]...)...) })
	for _, i := range lo.Slice(h.lastThatWork(stageSearch, changes, l.hitAlike), 0, 2) {
		if sharper := h.repeat(l.under(changes[i])); h.isSure(sharper) {
			h.suspects = append(h.suspects, l.under(l.change))
			return h.unsteered(sharper)
		}
	}
	return l
}

// lastThatWork searches changes of which mostly the first few work. It gives the indexes of those that it
// saw work, the last first.
func (h *hunter) lastThatWork(stage string, changes []change, works func(trial) bool) (found []int) {
	const rounds = 4
	from, to := 0, len(changes)
	for round := 0; round < rounds && from < to; round++ {
		atOnce := min(max(h.width(), 3), to-from)
		indexes := lo.Uniq(lo.Times(atOnce, func(i int) int {
			share := float64(i) / float64(max(atOnce-1, 1))
			if round == 0 {
				share *= share * share // most windows are short
			}
			return from + max(i, int(share*float64(to-from-1)))
		}))
		next := indexes[0]
		for n, trials := range h.runEach(stage, lo.Map(indexes, func(i, _ int) change { return changes[i] })) {
			if slices.ContainsFunc(trials, works) {
				found, from, next = slices.Insert(found, 0, indexes[n]), indexes[n]+1, lo.NthOr(indexes, n+1, to)
			}
		}
		to = next
	}
	return found
}

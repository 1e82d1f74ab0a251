package hunt

import (
	"cmp"
	"slices"
	"time"

	"github.com/racelab/racelab/lab/internal/method/hunt/place"
	"github.com/racelab/racelab/lab/internal/store"
)

// A lead is a change under which a test has failed.
type lead struct {
	change
	test string
	seen store.Score
	// trials are those that repeated a hold.
	trials []trial

	margin *time.Duration
	curve  []Point
}

func (h *hunter) waveSize() int { return 2 * max(h.width(), 2) }

// groups packs the places into trials, likeliest first. Holds add up, so sharing a trial only
// saves the command's own time, and is not worth its risks for a quick command.
func (h *hunter) groups() []change {
	size := max(min(1+int(4*h.typical/h.MaxHold), int(h.maxTotal/h.MaxHold)), 1)
	if 2*h.typical < h.MaxHold {
		size = 1
	}
	var groups []change
	for _, p := range h.places {
		i := slices.IndexFunc(groups, func(g change) bool {
			return len(g.places) < size && !slices.ContainsFunc(g.places, func(q *place.Place) bool { return h.canMask(p, q) })
		})
		if i < 0 {
			i, groups = len(groups), append(groups, change{length: h.MaxHold})
		}
		groups[i].places = append(groups[i].places, p)
	}
	return groups
}

// canMask reports whether one hold could delay the observer of the other, and so hide its race.
// Holds on one thread cannot, nor can two so far apart that the first is over before the second.
func (h *hunter) canMask(p, q *place.Place) bool {
	return p.Task != q.Task && (p.At-q.At).Abs() < 2*h.MaxHold
}

// secondLooks tries alone what did not fire in its group, or could have been masked there, and tries
// the likeliest places briefly: a window can close again before a long hold ends.
func (h *hunter) secondLooks() []change {
	const likeliest = 24
	var alone, brief []change
	shared := map[*place.Place]bool{}
	for _, group := range h.groups() {
		for _, p := range group.places {
			shared[p] = len(group.places) > 1
		}
	}
	for i, p := range h.places {
		if shared[p] && (i < likeliest || !h.held[p]) || i < likeliest && !h.held[p] {
			alone = append(alone, change{places: []*place.Place{p}, length: h.MaxHold})
		}
		if i < likeliest {
			brief = append(brief, change{places: []*place.Place{p}, length: roundLength(h.MaxHold / 10)})
		}
	}
	return append(alone, brief...)
}

func (h *hunter) tryHolds(wave []change) {
	earlier := len(h.suspects)
	h.notef("%d of %d places tried; next: %s", len(h.held), len(h.places), h.when(change{places: wave[0].places[:1]}))
	for i, trials := range h.runEach(wave) {
		for _, t := range trials {
			for j, p := range wave[i].places {
				h.held[p] = h.held[p] || j < len(t.Held) && t.Held[j] > 0
			}
			if t.stalled {
				h.stalls = append(h.stalls, wave[i])
			}
			if !slices.ContainsFunc(t.Held, func(fired int) bool { return fired > 0 }) {
				continue
			}
			for _, test := range t.broken() {
				if !h.needsNoHunt(test) && !h.watchingBreaks(test) {
					h.suspects = append(h.suspects, &lead{change: wave[i], test: test})
				}
			}
		}
	}
	// A call that comes only once is hit in every trial, and still after the code has changed.
	slices.SortStableFunc(h.suspects[earlier:], func(a, b *lead) int {
		return count(a.places[0].Hold.First > 0) - count(b.places[0].Hold.First > 0)
	})
}

// followSuspects cuts each down and repeats it, until its test has one that fails every time.
// The others are kept in case that one is not confirmed.
func (h *hunter) followSuspects() {
	suspects := h.suspects
	h.suspects = nil
	for _, l := range suspects {
		if h.isLed(l.test) || h.stopped() {
			h.suspects = append(h.suspects, l)
			continue
		}
		h.notef("%s failed once; repeating it with fewer changes", subjectOf(l.test))
		h.follow(h.narrow(l.change, func(t trial) bool { return slices.Contains(t.broken(), l.test) }), l.test)
	}
}

func (h *hunter) follow(suspect change, test string) {
	for _, c := range append([]change{suspect}, wider(suspect)...) {
		l := h.repeat(c, test)
		if l.seen.Failures > 0 && h.findsSpoiledContainers(l) {
			l = h.repeat(c, test)
		}
		if h.isSure(l) {
			l = h.sharpen(h.single(l))
			h.strong[test] = l
			h.noteLead(l)
			h.share(l)
			return
		}
		if l.seen.Failures > 0 {
			h.weak = append(h.weak, l)
		} else if h.plain[test].Failures > 0 {
			return // it failed by itself
		}
	}
}

// wider holds more occurrences of one call, for a program whose threads do not make them in the same order each time.
func wider(c change) (changes []change) {
	if len(c.places) != 1 || c.places[0].Hold.First == 0 || c.places[0].Hold.First < c.places[0].Hold.Last || len(c.cpu) > 0 {
		return nil
	}
	first := max(c.places[0].Hold.First-1, 1)
	for _, span := range [][2]int{{0, 0}, {first, first + holdsInTotal - 1}} {
		p := *c.places[0]
		p.Hold.First, p.Hold.Last = span[0], span[1]
		if changes = append(changes, change{places: []*place.Place{&p}, length: c.length}); first == 1 {
			break // the total ends both after the same calls
		}
	}
	return changes
}

// share gives a lead to the other tests that failed in all its trials, as they do through one fixture.
func (h *hunter) share(l *lead) {
	for _, test := range brokenIn(l.trials) {
		other := &lead{change: l.change, test: test, seen: tally(l.trials, test)}
		if !h.isLed(test) && h.isSure(other) && !h.needsNoHunt(test) && !h.watchingBreaks(test) {
			h.strong[test] = other
		}
	}
}

func (h *hunter) noteLead(l *lead) {
	h.notef("%s failed %d/%d %s", subjectOf(l.test), l.seen.Failures, l.seen.Trials, h.when(l.change))
}

func (h *hunter) isSure(l *lead) bool { return l.seen.Always() && l.seen.Trials >= h.repeats(l.test) }

// repeat stops early once a trial has passed. Its last trial has the cores to itself, since trials
// that run together are each other's load.
func (h *hunter) repeat(c change, test string) *lead {
	const atOnce = 3
	l := &lead{change: c, test: test}
	add := func(trials []trial) bool {
		l.trials = append(l.trials, trials...)
		l.seen = tally(l.trials, test)
		return l.seen.Always() && len(trials) > 0
	}
	for len(l.trials) < h.repeats(test)-1 {
		if !add(slices.Concat(h.runEach(slices.Repeat([]change{c}, min(atOnce, h.repeats(test)-1)))...)) {
			return l
		}
	}
	add(h.run(request{change: c, stage: stageSearch, count: 1}))
	return l
}

// narrow finds the fewest of a group's holds that still do harm: one alone, or else all that cannot be left out.
func (h *hunter) narrow(c change, harmed func(trial) bool) change {
	firstHarmful := func(subset func(i int) []*place.Place) (change, bool) {
		subsets := make([]change, len(c.places))
		for i := range subsets {
			subsets[i] = change{places: subset(i), length: c.length}
		}
		for i, trials := range h.runEach(subsets) {
			if slices.ContainsFunc(trials, harmed) {
				return subsets[i], true
			}
		}
		return c, false
	}
	smaller := false
	if len(c.places) > 1 {
		c, _ = firstHarmful(func(i int) []*place.Place { return c.places[i : i+1] })
	}
	for len(c.places) > 2 {
		if c, smaller = firstHarmful(func(i int) []*place.Place { return slices.Delete(slices.Clone(c.places), i, i+1) }); !smaller {
			break
		}
	}
	return c
}

// single gives each of several holds one more chance by itself, this time with the cores to itself
// too: trials that run together slow the observer, and that can hide what one hold does.
func (h *hunter) single(l *lead) *lead {
	if len(l.places) == 1 {
		return l
	}
	for i := range l.places {
		one := &lead{change: change{places: l.places[i : i+1], length: l.length}, test: l.test}
		for range h.repeats(l.test) {
			if one.seen.Add(tally(h.run(request{change: one.change, stage: stageSearch, count: 1}), l.test)); !one.seen.Always() {
				break
			}
		}
		if one.seen.Always() {
			return one
		}
	}
	return l
}

// sharpen moves a hold to the last call of its thread at which it still works. Any call on the way
// to the one that others depend on would do for a recipe, but only that one names the race.
func (h *hunter) sharpen(l *lead) *lead {
	if len(l.places) != 1 || !slices.Contains(h.places, l.places[0]) {
		return l
	}
	from := l.places[0]
	later := slices.DeleteFunc(slices.Clone(h.places), func(p *place.Place) bool {
		return p.Task != from.Task || p.At <= from.At || p.Waits
	})
	slices.SortFunc(later, place.ByTime)
	later = later[:min(len(later), 4*h.waveSize())]
	slices.SortStableFunc(later, func(a, b *place.Place) int { return cmp.Compare(b.Score, a.Score) })
	later = later[:min(len(later), max(h.width(), 3))]
	slices.SortFunc(later, place.ByTime)

	changes := make([]change, len(later))
	for i := range later {
		changes[i] = change{places: later[i : i+1], length: l.length}
	}
	for i, trials := range slices.Backward(h.runEach(changes)) {
		if !tally(trials, l.test).Always() {
			continue
		}
		if sharper := h.repeat(changes[i], l.test); h.isSure(sharper) {
			h.suspects = append(h.suspects, l)
			return sharper
		}
	}
	return l
}

// stallCost is the time that it takes to cut down and repeat a change that runs trials out of time.
func (h *hunter) stallCost(c change) time.Duration {
	return time.Duration(min(len(c.places), 2)) * (h.limit + time.Second)
}

// followStalls reports the first few changes that ran a trial out of time, until one does so every time.
func (h *hunter) followStalls() {
	const most, again = 3, 2
	for _, c := range h.stalls[:min(len(h.stalls), most)] {
		seen := store.Score{Failures: 1, Trials: 1}
		canRepeat := h.budget.Left() > h.stallCost(c) && len(c.cpu) == 0
		if !canRepeat && len(h.answer.Timeouts) > 0 {
			continue
		}
		if canRepeat {
			h.notef("a trial ran out of time; repeating it with fewer changes")
			c = h.narrow(c, func(t trial) bool { return t.stalled })
			for _, t := range slices.Concat(h.runEach(slices.Repeat([]change{c}, again))...) {
				seen.Add(store.Score{Failures: count(t.stalled), Trials: 1})
			}
		}
		if h.reportTimeout(c, seen); canRepeat && seen.Always() {
			return // more of them would most likely be the same hang
		}
	}
}

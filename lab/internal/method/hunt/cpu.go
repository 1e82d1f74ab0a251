package hunt

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/samber/lo"

	"github.com/racelab/racelab/lab/internal/describe/condition"
	"github.com/racelab/racelab/lab/internal/store"
)

// A look is how much of one condition to run: this long, within these counts.
type look struct {
	time         time.Duration
	fewest, most int
}

var (
	glance   = look{400 * time.Millisecond, 2, 10}
	longLook = look{2 * time.Second, 2, 100}
)

// shortages lists the CPU conditions to try, mildest first. An axis that the user has set stays as it is.
func (h *hunter) shortages() []condition.Condition {
	if h.HoldsOnly {
		return nil
	}
	all := []condition.Condition{
		{condition.Cores: "1"},
		{condition.GOMAXPROCS: "1"},
		{condition.GOMAXPROCS: strconv.Itoa(min(4*h.lab.Host().CPUs, 64))},
		{condition.Load: "2x"},
		{condition.Cores: "1", condition.Load: "3"},
		{condition.CPUs: "0.5", condition.Load: "2"},
		{condition.CPUs: "0.25", condition.Load: "2"},
	}
	return slices.DeleteFunc(all, func(c condition.Condition) bool { return !h.mayAdd(c) })
}

func (h *hunter) mayAdd(c condition.Condition) bool {
	for axis := range c {
		if value, given := h.Base[axis]; given && value != condition.Plain(axis) {
			return false
		}
	}
	mayBeGo := h.Subject.Statements != nil || h.calls == nil || h.calls.HasGo()
	_, overruled := h.Base[condition.Variable("GOMAXPROCS")]
	return (h.lab.Host().CPUs > 1 || c.Cores() == 0) && (mayBeGo && !overruled || c.GOMAXPROCS() == 0)
}

// tryCPUs runs each shortage with the cores to itself.
func (h *hunter) tryCPUs(l look) {
	var leads []*lead
	tooSlow := false
	for _, shortage := range h.shortages() {
		name, c := shortage.String(), change{cpu: shortage}
		if tooSlow && h.leftOut[name] == "" && !h.tried[name] {
			h.leftOut[name] = "a milder one already slowed trials past the cap"
		}
		if h.leftOut[name] != "" || h.searchIsOver() || h.hasAll(h.isLed) || tooSlow {
			continue
		}
		h.notef("trying %s", name)
		trials := h.lookAt(c, l)
		if !h.tried[name] && slices.ContainsFunc(trials, func(t trial) bool { return t.stalled }) {
			h.stalls = append(h.stalls, c)
		}
		h.tried[name] = h.tried[name] || len(trials) > 0
		tooSlow = slices.ContainsFunc(trials, h.starved)
		for _, test := range brokenIn(trials) {
			found := &lead{change: c, test: test, seen: tally(trials, test)}
			if !h.isLed(test) && found.seen.Rate() > h.plain[test].Rate() && !h.promote(found) {
				leads = append(leads, found)
			}
		}
	}
	h.weak = append(h.weak, leads...)
}

func (h *hunter) lookAt(c change, l look) []trial {
	trials := h.run(request{change: c, stage: stageSearch, count: 1})
	if len(trials) == 0 || trials[0].stalled || h.starved(trials[0]) {
		return trials
	}
	each := max(trials[0].duration(), h.typical, time.Millisecond)
	return append(trials, h.run(request{change: c, stage: stageSearch, count: min(max(int(l.time/each), l.fewest), l.most) - 1})...)
}

// promote makes a lead strong if it goes on failing, and drops from it what it can. Unlike a hold, a
// shortage often fails most trials and not all, so it takes a long run of failures.
func (h *hunter) promote(l *lead) bool {
	if !h.keepsFailing(l) {
		return false
	}
	for _, axis := range l.cpu.Axes() {
		smaller := l.under(l.change)
		if smaller.cpu = l.cpu.Without(axis); smaller.size() > 0 && h.keepsFailing(smaller) {
			l = smaller
		}
	}
	h.strong[l.test] = l
	h.noteLead(l)
	return true
}

func (h *hunter) keepsFailing(l *lead) bool {
	const block, longest = 5, 60
	want := min(max(int(4*time.Second/max(h.typical+l.length, time.Millisecond)), 2*h.repeats(l.test)), longest)
	for l.seen.Failures == l.seen.Trials && l.seen.Trials < want {
		trials := h.run(request{change: l.change, stage: stageSearch, count: block})
		if l.seen.Add(l.tally(trials)); len(trials) == 0 {
			return false
		}
	}
	return l.seen.Always()
}

// strengthen is for tests that nothing broke every time. It tries harsher forms of their best lead,
// and picks among all by successive halving.
func (h *hunter) strengthen() {
	const mostContenders = 8
	byTest := map[string][]*lead{}
	for _, l := range h.weak {
		i := slices.IndexFunc(byTest[l.test], func(other *lead) bool {
			return h.nameOf(other.change) == h.nameOf(l.change)
		})
		if i >= 0 {
			byTest[l.test][i].seen.Add(l.seen)
		} else {
			byTest[l.test] = append(byTest[l.test], l)
		}
	}
	for _, test := range slices.Sorted(maps.Keys(byTest)) {
		if h.inFamily(test, h.isLed) || h.stopped() {
			continue
		}
		h.notef("%s fails only sometimes; looking for the condition that fails it most", subjectOf(test))
		leads := byTest[test]
		slices.SortStableFunc(leads, byRate)
		leads = leads[:min(len(leads), mostContenders/2)]
		winner := h.halve(append(leads, h.harsher(leads)...))
		own := max(h.plain[test].Rate(), h.findings[test].Under.Rate())
		if winner.seen.Failures >= 3 && winner.seen.Rate() > own && !h.promote(winner) {
			h.strong[test] = winner
		}
	}
}

func byRate(a, b *lead) int {
	return cmp.Or(cmp.Compare(shrunk(b.seen), shrunk(a.seen)), a.size()-b.size())
}

// shrunk is a rate with two more trials that passed, which keeps 6/6 from beating 19/20.
func shrunk(seen store.Score) float64 { return float64(seen.Failures) / float64(seen.Trials+2) }

// harsher varies the best lead: with less CPU, or joined with a lead of the other kind.
func (h *hunter) harsher(leads []*lead) []*lead {
	top := leads[0]
	var changes []change
	addCPU := func(cpu condition.Condition) {
		if h.mayAdd(cpu) && !maps.Equal(cpu, top.cpu) {
			changes = append(changes, change{picks: top.picks, length: top.length, cpu: cpu})
		}
	}
	addCPU(top.cpu.With(condition.Cores, "1"))
	addCPU(top.cpu.With(condition.Load, heavier(top.cpu)))
	if top.cpu.CPUs() > 0 {
		addCPU(top.cpu.With(condition.CPUs, "0.1"))
	}
	if i := slices.IndexFunc(leads, func(l *lead) bool { return (len(l.cpu) == 0) != (len(top.cpu) == 0) }); i >= 0 {
		joined := change{picks: slices.Concat(top.picks, leads[i].picks), length: max(top.length, leads[i].length), cpu: top.cpu}
		if len(top.cpu) == 0 {
			joined.cpu = leads[i].cpu
		}
		changes = append(changes, joined)
	}
	return lo.Map(changes, func(c change, _ int) *lead { return top.under(c) })
}

// halve gives every lead some trials, drops the worse half, and doubles the trials of the rest.
func (h *hunter) halve(leads []*lead) *lead {
	for trials := 5; len(leads) > 1; trials *= 2 {
		for _, l := range leads {
			if h.budget.Left() > min(h.confirmationCost(leads[:1]), h.budget.Limit/3) {
				l.seen.Add(l.tally(h.run(request{change: l.change, stage: stageSearch, count: trials})))
			}
		}
		slices.SortStableFunc(leads, byRate)
		leads = leads[:len(leads)/2]
	}
	return leads[0]
}

// heavier doubles a load. Without a quota or a limit on cores, only a load for each core contends on every machine.
func heavier(cpu condition.Condition) string {
	if cpu.CPUs() == 0 && cpu.Cores() == 0 || cpu.LoadPerCore() {
		return strconv.Itoa(min(max(2*cpu.Load(), 2), 8)) + "x"
	}
	return strconv.Itoa(min(max(2*cpu.Load(), 4), 64))
}

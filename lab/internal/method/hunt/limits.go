package hunt

import (
	"cmp"
	"slices"
	"time"

	"github.com/samber/lo"

	"github.com/racelab/racelab/lab/internal/store"
)

// patience is the deadline that a correct program is taken to have at least.
const patience = 5 * time.Second

// limits follow from how long the plain trials took.
type limits struct {
	typical, slowest time.Duration
	cpuTime          time.Duration // of one trial
	maxTotal         time.Duration // of a trial's holds
	// A trial of the search is given up after brief and its holds. A patient one has limit.
	brief, limit time.Duration
}

func (h *hunter) setLimits(trials []trial) {
	finished := lo.Reject(trials, func(t trial, _ int) bool { return t.TimedOut })
	if len(finished) == 0 {
		finished = trials
	}
	h.typical, h.slowest = medianDuration(finished), slices.MaxFunc(finished, func(a, b trial) int { return cmp.Compare(a.MS, b.MS) }).duration()
	h.cpuTime = slices.Sorted(slices.Values(lo.Map(finished, func(t trial, _ int) time.Duration { return t.CPU })))[len(finished)/2]
	h.cpuTime = cmp.Or(h.cpuTime, h.typical*time.Duration(h.lab.Host().CPUs), 1) // where the engine does not say
	enough := min(max(DefaultBudget, trialsInBudget*h.typical), longestBudget).Round(time.Second)
	h.budget.Limit, h.answer.Coverage.EnoughMS = cmp.Or(h.Budget, enough), store.Milliseconds(enough)

	h.maxTotal = holdsInTotal * h.MaxHold
	timeout := PlainCell(h.Options).Timeout()
	if room := max((timeout-h.slowest)/2, time.Millisecond).Truncate(time.Millisecond); room < h.maxTotal {
		h.maxTotal, h.MaxHold = room, min(h.MaxHold, room)
		h.warnf("The time limit of %s leaves room to hold a trial for only %s in all; raise --timeout to search with longer holds.", timeout, room)
	}
	// A hang should not cost the whole time limit, but the command's own deadlines must get to speak first.
	h.limit = min(timeout, (5*h.slowest + h.maxTotal + 2*patience).Round(time.Second))
	h.brief = 2*h.slowest + 4*h.cpuTime + 1200*time.Millisecond
}

func (h *hunter) limitOf(r request) time.Duration {
	if r.patient || len(r.cpu) > 0 || r.watch || r.stage == stagePlain {
		return h.limit
	}
	delay := h.delay(r.change) + r.wait.For
	if h.miscounted[h.nameOf(r.change)] || slices.ContainsFunc(r.picks, func(p pick) bool { return p.Repeats && p.Hold.First == 0 && p.Times == 0 }) {
		delay = h.maxTotal // nobody knows how often it fires
	}
	return min(h.limit, (h.brief + delay).Round(10*time.Millisecond))
}

// wasHeldOutOfTime is true of a stalled trial whose own holds used up its time. A delay can bring a
// goroutine to a place more often than the watched trial came there.
func (h *hunter) wasHeldOutOfTime(c change, t trial) bool {
	var held time.Duration
	for i, p := range c.picks {
		held += p.lengthIn(c) * time.Duration(lo.NthOrEmpty(t.Held, i))
	}
	return t.stalled && t.duration()-min(held, h.maxTotal) < h.brief/2
}

// tellsHangs is true if a patient trial that runs out of time has been stuck for long after its holds ended.
func (h *hunter) tellsHangs() bool { return h.limit >= h.slowest+h.maxTotal+patience }

// starved keeps a shortage of CPU to the same cap as holds.
func (h *hunter) starved(t trial) bool {
	return t.duration() >= patience && t.duration() > h.typical+h.maxTotal
}

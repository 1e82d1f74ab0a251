package hold

import (
	"slices"
	"time"

	"github.com/racelab/racelab/lab/internal/agent/wire"
)

// Limits on what a watched trial keeps. A held call is always kept.
const (
	maxCalls   = wire.MaxWatchedCalls
	maxRepeats = 200 // of one call, on one thing, by one process
)

// trial decides which calls to hold, and keeps those that were watched.
type trial struct {
	start time.Time
	holds []wire.Hold
	watch bool

	matched, fired []int // by hold
	// spent is the time in which anything was or will be held. Holds that overlap count once.
	spent     time.Duration
	heldUntil time.Time

	calls   []wire.Call
	repeats map[repeat]int
}

type repeat struct {
	pid      int
	name, on string
}

func newTrial(holds []wire.Hold, watch bool) *trial {
	return &trial{
		start: time.Now(), holds: holds, watch: watch,
		matched: make([]int, len(holds)), fired: make([]int, len(holds)), repeats: map[repeat]int{},
	}
}

// wants is the cheap look that most calls go no further than.
func (t *trial) wants(name string, p *process) bool {
	return t.watch || slices.ContainsFunc(t.holds, func(h wire.Hold) bool { return h.Call == name && h.AimsAt(p.Process) })
}

// admit counts a call, and says until when to hold it. That is now for a call that can go on.
func (t *trial) admit(c wire.Call, now time.Time) time.Time {
	until, unspent := now, later(now, t.heldUntil)
	for i, h := range t.holds {
		if !h.Matches(c) {
			continue
		}
		t.matched[i]++
		length := min(h.For, unspent.Sub(now)+h.Allowance()-t.spent)
		if h.Covers(t.matched[i]) && length > 0 {
			t.fired[i]++
			until = later(until, now.Add(length))
		}
	}
	if until.After(unspent) {
		t.spent, t.heldUntil = t.spent+until.Sub(unspent), until
	}
	if t.watch {
		c.At, c.Held = now.Sub(t.start), until.Sub(now)
		t.keep(c)
	}
	return until
}

func (t *trial) keep(c wire.Call) {
	if c.Held == 0 && (len(t.calls) >= maxCalls || loadsCode(&c)) || len(t.calls) >= 2*maxCalls {
		return
	}
	key := repeat{c.PID, c.Name, c.On}
	if t.repeats[key]++; t.repeats[key] <= maxRepeats || c.Held > 0 {
		t.calls = append(t.calls, c)
	}
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

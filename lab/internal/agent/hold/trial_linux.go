package hold

import (
	"slices"
	"time"

	"github.com/racelab/racelab/lab/internal/agent/hook"
	"github.com/racelab/racelab/lab/internal/agent/wire"
)

// Limits on what a watched trial keeps. A held call is always kept.
const (
	maxCalls   = wire.MaxWatchedCalls
	maxRepeats = 200 // of one call, on one thing, by one process
)

// trial decides which calls to hold, and keeps those that were watched.
type trial struct {
	clock *hook.Clock
	start time.Time
	holds []wire.Hold
	watch bool

	matched, fired []int // by hold

	calls   []wire.Call
	repeats map[repeat]int
}

type repeat struct {
	pid      int
	name, on string
}

func newTrial(holds []wire.Hold, watch bool, clock *hook.Clock) *trial {
	return &trial{
		clock: clock, start: time.Now().Add(-clock.Now()), holds: holds, watch: watch,
		matched: make([]int, len(holds)), fired: make([]int, len(holds)), repeats: map[repeat]int{},
	}
}

// wants is the cheap look that most calls go no further than.
func (t *trial) wants(name string, p *process) bool {
	return t.watch || slices.ContainsFunc(t.holds, func(h wire.Hold) bool { return h.Call == name && h.AimsAt(p.Process) })
}

// admit counts a call, and says until when to hold it. That is now for a call that can go on.
func (t *trial) admit(c wire.Call, now time.Time) time.Time {
	c.At = now.Sub(t.start)
	for i, h := range t.holds {
		if !h.Matches(c) {
			continue
		}
		if t.matched[i]++; !h.Covers(t.matched[i]) {
			continue
		}
		if length := t.clock.Grant(c.At, h.For, h.Allowance()); length > 0 {
			t.fired[i]++
			c.Held = max(c.Held, length)
		}
	}
	if t.watch {
		t.keep(c)
	}
	return now.Add(c.Held)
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

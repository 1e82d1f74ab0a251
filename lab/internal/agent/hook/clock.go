package hook

import (
	"sync/atomic"
	"time"
	_ "unsafe" // for linkname
)

// nanotime is the system's monotonic clock, which all processes share and no synctest bubble fakes.
//
//go:linkname nanotime runtime.nanotime
func nanotime() int64

// Clock is the time of one trial, and the part of it that holds of both kinds have used up.
type Clock struct {
	start int64
	// spent is the time in which anything was or will be held. Holds that overlap count once.
	spent, heldUntil atomic.Int64
}

// Start makes this moment the trial's start.
func (c *Clock) Start() { c.start = nanotime() }

// Now is the time since the trial's start.
func (c *Clock) Now() time.Duration { return time.Duration(nanotime() - c.start) }

// Grant books a hold that starts now, cut to what is left of its allowance, and gives its length.
func (c *Clock) Grant(now, length, allowance time.Duration) time.Duration {
	for {
		heldUntil := c.heldUntil.Load()
		booked := max(0, time.Duration(heldUntil)-now)
		granted := max(0, min(length, booked+allowance-time.Duration(c.spent.Load())))
		if granted <= booked {
			return granted
		}
		if c.heldUntil.CompareAndSwap(heldUntil, int64(now+granted)) {
			c.spent.Add(int64(granted - booked))
			return granted
		}
	}
}

package experiment

import (
	"context"
	"math"
	"sync"
	"time"
)

// Budget limits the time that trials may start in. The zero Budget has no limit.
type Budget struct {
	Limit time.Duration // 0 for none; it may be changed while the budget runs

	started time.Time
	now     func() time.Time
}

// Budget starts one now, on the back end's clock.
func (e *Experiment) Budget(limit time.Duration) Budget {
	now := func() time.Time { return e.backend.Now().Add(-e.Paused()) }
	return Budget{Limit: limit, started: now(), now: now}
}

// pauses is the time that no budget counts.
type pauses struct {
	mu     sync.Mutex
	active int
	since  time.Time
	past   time.Duration
}

// PauseBudgets stops their clock, for a build, until it is undone.
func (e *Experiment) PauseBudgets() (undo func()) {
	p := &e.pauses
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.active++; p.active == 1 {
		p.since = e.backend.Now()
	}
	return func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		if p.active--; p.active == 0 {
			p.past += e.backend.Now().Sub(p.since)
		}
	}
}

// Paused is how long that clock has stood still in this run.
func (e *Experiment) Paused() time.Duration {
	p := &e.pauses
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.active > 0 {
		return p.past + e.backend.Now().Sub(p.since)
	}
	return p.past
}

// Elapsed is the time since the budget started.
func (b Budget) Elapsed() time.Duration {
	if b.now == nil {
		return 0
	}
	return b.now().Sub(b.started)
}

// Left is the longest duration where there is no limit, and negative once the limit has passed.
func (b Budget) Left() time.Duration {
	if b.Limit <= 0 {
		return math.MaxInt64
	}
	return b.Limit - b.Elapsed()
}

// Spent reports whether the time is up.
func (b Budget) Spent() bool { return b.Left() <= 0 }

// Part starts a budget now, for a phase or for another method, that ends no later than this one.
func (b Budget) Part(limit time.Duration) Budget {
	if b.Limit > 0 && (limit <= 0 || limit > b.Left()) {
		limit = max(b.Left(), time.Nanosecond)
	}
	return Budget{Limit: limit, started: b.now(), now: b.now}
}

// Context ends with the budget, for a method that cuts a running trial short.
func (b Budget) Context(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(ctx, b.Left())
}

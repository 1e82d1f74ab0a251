package experiment

import (
	"context"
	"math"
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
	return Budget{Limit: limit, started: e.backend.Now(), now: e.backend.Now}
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

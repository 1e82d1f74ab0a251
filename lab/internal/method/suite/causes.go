package suite

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/samber/lo"

	"github.com/racelab/racelab/lab/internal/agent/failure"
	"github.com/racelab/racelab/lab/internal/agent/pin"
	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/method/hunt"
	"github.com/racelab/racelab/lab/internal/search"
	"github.com/racelab/racelab/lab/internal/store"
)

// glanceAt tries the causes other than delays on a Go test that no delay can fail. It is false if the test is a
// suspect then, or there was no time.
func (h *hunter) glanceAt(ctx context.Context, t *test) (passes bool, err error) {
	if h.Search.Subject.Statements == nil || h.Search.Subject.HasLines() {
		return true, nil
	}
	// These trials never wait, so further containers would only take time to start.
	h.glancing <- struct{}{}
	defer func() { <-h.glancing }()
	options := h.optionsFor([]string{t.selection})
	answer, err := hunt.Glance{Typical: wire.Duration(t.MS), Quiet: true, Saw: func(c search.Candidate, trial search.Trial) (more bool) {
		if trial.CutShort || h.failedIn(&trial.Result, t, true) {
			t.suspicion = &suspicion{candidates: []search.Candidate{c}}
		}
		return t.suspicion == nil
	}}.Run(ctx, h.lab, options)
	h.count(answer)
	return t.suspicion == nil && !h.budget.Spent(), err
}

// glanceTogether tries the causes that need several tests, or whose trials cost too much for one. A plain trial
// of all tests has run.
func (h *hunter) glanceTogether(ctx context.Context) error {
	const mostTests, longest = 400, 15 * time.Second
	byName := lo.KeyBy(h.tests, func(t *test) string { return t.Name })
	// One that fails by itself would fail every trial.
	sound := lo.Reject(h.listed, func(name string, _ int) bool {
		t := byName[name]
		return t != nil && (t.State == Unfit || slices.ContainsFunc(t.Failures, func(f Failure) bool { return f.Unprovoked }))
	})
	each := max(wire.Duration(h.whole.MS)/time.Duration(len(h.listed)), time.Microsecond)
	parts := lo.Filter(lo.Chunk(sound, min(max(int(longest/each), 2), mostTests)), func(names []string, _ int) bool {
		return slices.ContainsFunc(names, func(name string) bool { return byName[name] != nil && byName[name].isApart() })
	})
	for i, names := range parts {
		if h.budget.Spent() {
			break
		}
		h.notef("varying the order of %d tests, and what else they leave to chance", len(names))
		if err := errors.Join(h.glanceAmong(ctx, names, each*time.Duration(len(names)), len(parts)-i), h.followSuspects(ctx)); err != nil {
			return err
		}
	}
	return nil
}

// glanceAmong takes its share of half the time that is left.
func (h *hunter) glanceAmong(ctx context.Context, names []string, typical time.Duration, partsLeft int) error {
	defer h.lab.ShareCores()()
	options := h.optionsFor(names)
	if len(names) == len(h.listed) {
		options.Base = h.Search.Base
	}
	options.Neighbours, options.Observe, options.Budget = true, nil, max(options.Budget/time.Duration(2*partsLeft), time.Nanosecond)
	victim := func(f failure.Failure) *test {
		t, _ := lo.Find(h.tests, func(t *test) bool {
			return t.has(f.Test) && !slices.Contains([]State{Broken, Unfit, LeftOut}, t.State) && h.wanted(t)(f)
		})
		return t
	}
	options.Want = func(f failure.Failure) bool { return victim(f) != nil }
	answer, err := hunt.Glance{Typical: typical, Saw: func(c search.Candidate, trial search.Trial) (more bool) {
		_, ordered := wire.FindPin(c.Setting().Pins, pin.Order)
		for _, f := range trial.Wanted {
			// A test that a change cannot reach can still suffer from one that it can.
			if t := victim(f); trial.Status == store.Fail && (ordered || t.State != Unchanged) {
				t.suspicion = &suspicion{candidates: append(lo.FromPtr(t.suspicion).candidates, c)}
				h.noteFailure(t, f, false, false)
			}
		}
		return true
	}}.Run(ctx, h.lab, options)
	for _, left := range answer.Coverage.CausesLeftOut {
		h.warn("Not varied: " + left + ".")
	}
	h.count(answer)
	return err
}

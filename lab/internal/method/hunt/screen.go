package hunt

import (
	"context"
	"slices"
	"time"

	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/experiment"
	"github.com/racelab/racelab/lab/internal/search"
	"github.com/racelab/racelab/lab/internal/store"
	"github.com/racelab/racelab/lab/internal/vary/place"
)

// ScreenRounds is how many rounds a screening has. The first is the cheaper, and finds the races that flake soonest.
const ScreenRounds = 2

// Screening is a few broad trials of one or several tests, to find those that are worth a search. It may run beside others.
type Screening struct {
	Round int
	Tests int
	// Survey is a watched trial of the tests.
	Survey experiment.Result
	// Only, if set, is tried in place of the round's candidates.
	Only []search.Candidate
	// Saw gets each trial, with the candidate as it would be for one test, and says whether to go on.
	Saw func(search.Candidate, search.Trial) bool
}

// Screen follows no failure.
func Screen(ctx context.Context, e *experiment.Experiment, options Options, s Screening) (*Hunt, error) {
	h := newHunter(ctx, e, options)
	h.alone = true
	h.buildForSearch()
	traced := h.probe(1)
	if slices.ContainsFunc(traced, failed) {
		// If it fails again, skipping may be to blame.
		again := h.uncounted(search.Request{Candidate: search.Candidate{Quick: true}, Trace: true}, 1)
		if slices.ContainsFunc(again, passed) && !s.Saw(search.Candidate{Quick: h.quick}, traced[0]) {
			return &h.answer, h.failure()
		}
		h.quick = false
	}
	h.setLimits([]search.Trial{{Result: s.Survey}})
	// A group gets as much delay as its tests would get one by one.
	total := h.maxTotal * time.Duration(s.Tests)
	h.limit = min(PlainCell(options).Timeout(), 5*h.slowest+patience) + total
	if !h.quick && h.searchBuild != nil {
		traced = h.traceInRealTime(1)
		if slices.ContainsFunc(traced, failed) && !s.Saw(search.Candidate{}, traced[0]) {
			return &h.answer, h.failure()
		}
	}
	if s.Round == 0 && s.Only == nil && !h.glance(Glance{Saw: s.Saw}) {
		h.countCoverage()
		return &h.answer, h.failure()
	}
	h.vary(traced)
	candidates := s.Only
	if candidates == nil {
		candidates = h.broad(s, traced)
	}
	for _, c := range candidates {
		shared := c
		for i, change := range c.Changes {
			if d, is := change.(place.Delay); is && s.Tests > 1 {
				shared = shared.Replacing(i, d.Edited(func(p *place.Place) { p.Hold.Total = total }))
			}
		}
		trials := h.loop.Trials(search.Request{Candidate: shared, Patient: !c.Quick}, 1, nil)
		if len(trials) > 0 && !s.Saw(c, trials[0]) {
			break
		}
	}
	h.countCoverage()
	return &h.answer, h.failure()
}

func (h *hunter) broad(s Screening, traced []search.Trial) (candidates []search.Candidate) {
	const schedules = 6
	if h.statements != nil {
		candidates = h.statements.Broad(traced, s.Round, h.quick)
	}
	for i := 0; h.quick && i < schedules; i++ {
		if c, more := h.schedules.Draw(s.Round > 0); more {
			candidates = append(candidates, c)
		}
	}
	return append(candidates, h.calls.Broad(h.calls.Heeded(s.Survey.Calls), s.Round, h.statements != nil)...)
}

// Confirm measures a candidate that is known to fail some test, against the command as given. Its answer
// has a finding if that stands.
func Confirm(ctx context.Context, e *experiment.Experiment, options Options, c search.Candidate, typical time.Duration) (*Hunt, error) {
	h := newHunter(ctx, e, options)
	defer e.ShareCores()()
	h.buildForSearch()
	h.setLimits([]search.Trial{{Result: experiment.Result{Trial: store.Trial{MS: wire.Milliseconds(typical)}}}})
	// What another test leaves in the container must not fail the control.
	if len(c.Setting().Axes) > 0 {
		h.Renew(true)
	}
	if len(c.Setting().Pins) > 0 {
		h.varyCauses(true)
	}
	h.loop.Confirm(c)
	h.save()
	return &h.answer, h.failure()
}

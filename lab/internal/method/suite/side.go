package suite

import (
	"slices"
	"time"

	"github.com/samber/lo"

	"github.com/racelab/racelab/lab/internal/agent/failure"
	"github.com/racelab/racelab/lab/internal/agent/hook"
	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/method/hunt"
	"github.com/racelab/racelab/lab/internal/search"
	"github.com/racelab/racelab/lab/internal/search/measure"
	"github.com/racelab/racelab/lab/internal/store"
	"github.com/racelab/racelab/lab/internal/vary/place"
)

// A side runs trials of one revision.
type side struct {
	*hunt.Runner
	options hunt.Options
	sought  failure.Failure
	quick   bool
}

// siblings lists the subtests beside the one whose failure is sought. None of them is that one under a former name.
func (s *side) siblings(t *test) (subtests []string) {
	if own, _ := below(s.sought.Test, t.result()); own == "" {
		return nil
	}
	for _, trial := range s.Trials(search.Candidate{}, 1, true) {
		for _, result := range trial.Tests {
			if subtest, is := below(result.Name, t.result()); is && !within(result.Name, s.sought.Test) && !within(s.sought.Test, result.Name) {
				subtests = append(subtests, subtest)
			}
		}
	}
	return subtests
}

// score does not wait out a hang: it is enough that a trial is stuck. For any other failure, such a trial shows nothing.
func (s *side) score(c search.Candidate, trials int) (seen store.Score) {
	isHang := s.sought.Kind == failure.Hang
	for _, t := range s.Trials(c, trials, !isHang) {
		switch {
		case t.CutShort && isHang, !t.CutShort && len(t.Wanted) > 0:
			seen.Count(store.Fail)
		case !t.CutShort && !t.TimedOut:
			seen.Count(store.Pass)
		}
	}
	return seen
}

func (s *side) fails(c search.Candidate) bool { return s.score(c, 1).Always() }

func (s *side) probe(c search.Candidate) measure.Probe {
	return func(length time.Duration, trials int) store.Score { return s.score(c.Lasting(length), trials) }
}

func (s *side) mostlyFails(c search.Candidate) bool {
	seen, decided := measure.Vote(c.Length(), func(_ time.Duration, trials int) store.Score { return s.score(c, trials) })
	return decided && seen.Rate() >= 0.5
}

// failsNear also holds other visits and goroutines than a candidate counts. An edit elsewhere, such as a new subtest,
// changes how many come to a statement.
func (s *side) failsNear(c search.Candidate) (form search.Candidate, fails bool) {
	const furthest = 10
	if s.mostlyFails(c) {
		return c, true
	}
	for _, by := range lo.FlatMap(lo.RangeFrom(1, furthest), func(by, _ int) []int { return []int{-by, by} }) {
		for i, change := range c.Changes {
			if d, is := recounted(change, by); is {
				if form = c.Replacing(i, d); s.fails(form) && s.mostlyFails(form) {
					return form, true
				}
			}
		}
	}
	return c, false
}

func recounted(change search.Change, by int) (_ place.Delay, possible bool) {
	d, is := change.(place.Delay)
	switch {
	case !is:
		return d, false
	case d.Hold.Goroutine > 0:
		return d.Edited(func(p *place.Place) { p.Hold.Goroutine += by }), 0 < d.Hold.Goroutine+by && d.Hold.Goroutine+by <= hook.MaxLikeGoroutines
	case d.Hold.First == 0:
		return d, false
	}
	// A negative count is from the end, and must stay so.
	first, last := d.Hold.First+by, lo.Ternary(d.Hold.Last == 0, 0, d.Hold.Last+by)
	return d.Edited(func(p *place.Place) { p.Hold.First, p.Hold.Last = first, last }), first*d.Hold.First > 0 && (d.Hold.Last == 0 || last*d.Hold.Last > 0)
}

// margin is for a candidate that fails. Quick trials give it sooner, and whatever the machine's load.
func (s *side) margin(c search.Candidate) *float64 {
	if c.Length() == 0 {
		return nil
	}
	if c.Quick = s.quick && !slices.ContainsFunc(c.Setting().Holds, wire.Hold.OnCall); c.Quick {
		c.Quick = s.score(c, 2).Always()
	}
	margin, _ := measure.Margin(c.Length(), s.probe(c))
	return lo.EmptyableToPtr(wire.Milliseconds(margin))
}

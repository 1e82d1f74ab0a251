package suite

import (
	"slices"
	"time"

	"github.com/samber/lo"

	"github.com/racelab/racelab/lab/internal/agent/failure"
	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/method/hunt"
	"github.com/racelab/racelab/lab/internal/search"
	"github.com/racelab/racelab/lab/internal/search/measure"
	"github.com/racelab/racelab/lab/internal/store"
)

// A side runs trials of one revision.
type side struct {
	*hunt.Runner
	options hunt.Options
	sought  failure.Failure
	quick   bool
	hadIt   bool // some trial had the failure
}

// siblings lists the subtests beside the one whose failure is sought. None of them is that one under a former name.
func (s *side) siblings(t *test) (subtests []string) {
	if own, _ := below(s.sought.Test, t.result()); own == "" || s.sought.Kind == failure.DataRace {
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
	s.hadIt = s.hadIt || seen.Failures > 0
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

func (s *side) mayBeQuick(c search.Candidate) bool {
	return s.quick && !slices.ContainsFunc(c.Setting().Holds, wire.Hold.OnCall)
}

// margin is for a candidate that fails. Quick trials give it sooner, and whatever the machine's load.
func (s *side) margin(c search.Candidate) *float64 {
	if c.Length() == 0 {
		return nil
	}
	if c.Quick = s.mayBeQuick(c); c.Quick {
		c.Quick = s.score(c, 2).Always()
	}
	margin, _ := measure.Margin(c.Length(), s.probe(c))
	return lo.EmptyableToPtr(wire.Milliseconds(margin))
}

package bisect

import (
	"fmt"
	"slices"

	"github.com/racelab/racelab/lab/internal/agent/failure"
	"github.com/racelab/racelab/lab/internal/experiment"
	"github.com/racelab/racelab/lab/internal/method/paired"
	"github.com/racelab/racelab/lab/internal/method/verdict"
	"github.com/racelab/racelab/lab/internal/stats"
	"github.com/racelab/racelab/lab/internal/store"
	"github.com/racelab/racelab/lab/internal/testkind"
)

// Followed is the one failure whose rate a search follows. A nil one stands for every failure.
type Followed struct {
	failure.Failure
	// Scattered says that it seldom reads the same twice, so that any failure of its test without frames is it.
	Scattered bool `json:"scattered,omitempty"`
	// Fell says that it is the good end's. Otherwise it is the bad end's.
	Fell bool `json:"fell,omitempty"`
	// Rate is at its end, and Beside are the other failures of its test there, which are thus not it in other words.
	Rate   float64           `json:"rate"`
	Beside []failure.Failure `json:"beside,omitempty"`
	// Question is what a commit must show for its passes to count.
	Question verdict.Question `json:"question"`
}

func (f *Followed) is(seen failure.Failure) bool {
	return failure.Same(f.Failure, seen) || f.Scattered && seen.Test == f.Test && len(seen.Frames) == 0
}

func (f *Followed) inTest(seen failure.Failure) bool {
	return seen.Test == f.Test || seen.Test != "" && f.Test != "" && testkind.SameName(seen.Test, f.Test)
}

func (f *Followed) text() string {
	if f.Scattered && f.Test != "" {
		return "the failures of " + f.Test
	} else if f.Scattered {
		return "the command's failures"
	}
	return experiment.Way{Failure: f.Failure}.Text()
}

// failures counts the trials of a round that had the failure.
func (f *Followed) failures(round experiment.RoundTally) (count int) {
	if f == nil {
		return round.Failures
	}
	for _, way := range round.Ways {
		if f.is(way.Failure) {
			count += way.Matched
		}
	}
	return min(count, round.Trials)
}

// scores gives each round of a cell its trials with the failure, and as Other those that show nothing: they failed
// in another way, in the same test or perhaps before it.
func (f *Followed) scores(cell *experiment.CellTally) (rounds []store.Score, total store.Score) {
	alwaysRan := f != nil && len(f.Question.Tests) > 0 && verdict.SeenAs(f.Test, &cell.Evidence).Trials == cell.Trials
	for _, round := range cell.Rounds {
		score := store.Score{Trials: round.Trials, Failures: f.failures(round)}
		if score.Other = round.NotPassed() - score.Failures; alwaysRan {
			score.Other = min(score.Other, f.othersInTest(round))
		}
		rounds = append(rounds, score)
		total.Add(score)
	}
	return rounds, total
}

func (f *Followed) othersInTest(round experiment.RoundTally) (count int) {
	for _, way := range round.Ways {
		if f.inTest(way.Failure) {
			if count += way.Other; !f.is(way.Failure) {
				count += way.Matched
			}
		}
	}
	return count
}

// gaps says why a commit without the failure is not thereby rid of it. Failures that may yet give way to passes
// are no gap before there are enough of them.
func (f *Followed) gaps(cell *experiment.CellTally) []verdict.Gap {
	_, score := f.scores(cell)
	if score.Failures > 0 || score.Trials == score.Other && score.Trials < onlyOtherAfter {
		return nil
	}
	q := verdict.Question{}
	if f != nil {
		q = f.Question
	}
	q.OthersCounted = true
	if gaps := q.Gaps(&cell.Evidence); len(gaps) > 0 {
		return gaps
	}
	ways, count := cell.Ways.Sorted(), score.Other
	if count < score.Trials {
		ways, count = f.lookalikes(cell)
	}
	if count == 0 {
		return nil
	}
	text := fmt.Sprintf("%d of %d trials failed in another way (%s)", count, score.Trials, ways[0].Text())
	return []verdict.Gap{{Test: ways[0].Test, Why: verdict.NewFailure, Text: text}}
}

// lookalikes are a cell's failures that may be the followed one before an edit: in its test, and not far rarer.
func (f *Followed) lookalikes(cell *experiment.CellTally) (ways []*experiment.Way, count int) {
	if f == nil {
		return nil, 0
	}
	for _, way := range cell.Ways.Sorted() {
		known := slices.ContainsFunc(f.Beside, func(other failure.Failure) bool { return failure.Same(other, way.Failure) })
		if f.inTest(way.Failure) && !known {
			ways, count = append(ways, way), count+way.Count()
		}
	}
	if 4*float64(count) < f.Rate*float64(cell.Trials) {
		return nil, 0
	}
	return ways, min(count, cell.Trials)
}

// candidates lists the failures that one end has more often than the other, the widest difference first.
// It also counts all that could have been on the list.
func candidates(failing, passing *experiment.CellTally) (more []*Followed, all int) {
	lead := map[*Followed]float64{}
	scattered := map[string]bool{}
	for _, way := range failing.Ways.Sorted() {
		f := &Followed{Failure: way.Failure, Scattered: len(way.Frames) == 0 && failing.Ways.Scattered(way.Test)}
		if way.Matched == 0 || f.Scattered && scattered[way.Test] {
			continue
		}
		scattered[way.Test] = scattered[way.Test] || f.Scattered
		all++
		_, here := f.scores(failing)
		_, there := f.scores(passing)
		if lead[f] = here.Rate() - there.Rate(); lead[f] > 0 {
			more = append(more, f)
		}
	}
	slices.SortStableFunc(more, func(a, b *Followed) int { return int(1e6 * (lead[b] - lead[a])) })
	return more, all
}

// toFollow gives the failure in which one end is shown to be worse than the other, or nil.
func toFollow(failing, passing *experiment.CellTally, fell bool, wanted func(failure.Failure) bool) *Followed {
	more, all := candidates(failing, passing)
	for _, f := range more {
		if wanted != nil && !wanted(f.Failure) {
			continue
		}
		// The failures share one error rate.
		if paired.Vote(failing, passing, f.failures, stats.Alpha/float64(all)).Worse > 0 {
			f.Fell = fell
			f.learn(failing, passing)
			return f
		}
	}
	return nil
}

// learn notes what the ends show of the failure and its test.
func (f *Followed) learn(failing, passing *experiment.CellTally) {
	_, score := f.scores(failing)
	f.Rate = score.Rate()
	for _, way := range failing.Ways.Sorted() {
		if f.inTest(way.Failure) && !f.is(way.Failure) {
			f.Beside = append(f.Beside, way.Failure)
		}
	}
	there := verdict.AsBefore(&failing.Evidence)
	at := slices.IndexFunc(there.Tests, func(need verdict.Need) bool { return need.Name == f.Test })
	if at < 0 {
		return
	}
	// How often it is reached depends on the failures before it, which come and go with the commits.
	need := there.Tests[at]
	need.Ran, need.Of = 0, 0
	f.Question.Tests = []verdict.Need{need}
	if passing.Evidence.Unnamed {
		f.Question.Counted = there.Counted
		if !f.Fell { // older commits have fewer tests
			f.Question.Counted.Ran = min(there.Counted.Ran, passing.Evidence.Counted.Ran)
		}
	}
}

// hasOwnFailure reports whether one end had a failure more than once that the other never had.
func hasOwnFailure(end, other *experiment.CellTally) bool {
	return slices.ContainsFunc(end.Ways.Sorted(), func(way *experiment.Way) bool {
		return way.Matched > 1 && !other.Ways.Has(way.Failure) && !end.Ways.Scattered(way.Test)
	})
}

// alsoDiffer lists the other failures that the followed one's end clearly has more often.
func (f *Followed) alsoDiffer(failing, passing *experiment.CellTally) (texts []string) {
	more, all := candidates(failing, passing)
	for _, other := range more {
		_, here := other.scores(failing)
		_, there := other.scores(passing)
		if !f.is(other.Failure) && stats.FisherGreater(here.Failures, here.Trials, there.Failures, there.Trials) <= stats.Alpha/float64(all) {
			texts = append(texts, other.text())
		}
	}
	return texts
}

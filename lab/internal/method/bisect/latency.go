package bisect

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"sort"

	"github.com/samber/lo"

	"github.com/racelab/racelab/lab/internal/describe/plan"
	"github.com/racelab/racelab/lab/internal/experiment"
	"github.com/racelab/racelab/lab/internal/method/paired"
	"github.com/racelab/racelab/lab/internal/method/recheck"
	"github.com/racelab/racelab/lab/internal/method/verdict"
	"github.com/racelab/racelab/lab/internal/report/page"
	"github.com/racelab/racelab/lab/internal/stats"
)

// widestFold stands in for ends that lie further apart, as when one of them times out.
const widestFold = 100

// tailRound is enough trials for a round to have a p95.
const tailRound = 50

// Latency is what a search found of a median.
type Latency struct {
	// Ends is the bad end against the good one.
	Ends paired.Ratio `json:"ends"`
	// Step is the likeliest commit against the one before it. It is nil until the search has come down to one.
	Step *paired.Ratio `json:"step,omitempty"`
}

// timedEnds are the ends of a search for a median. Every other commit is timed in turns with the faster of them,
// so that a host which drifts moves both alike.
type timedEnds struct {
	paired.Timing
	good, bad, fast, slow *experiment.CellTally
	ratio                 paired.Ratio
}

func timedEndsOf(tally *experiment.Tally, history History) timedEnds {
	good, bad := tally.Cell(history.Commits[0].Cell), tally.Cell(history.Commits[len(history.Commits)-1].Cell)
	t := timedEnds{Timing: paired.TimingOf(history.Measure, good, bad), good: good, bad: bad, fast: good, slow: bad}
	t.Tail = history.Tail
	t.ratio = t.Ratio(good, bad, stats.Alpha, true)
	// Failures that end early can hide a move of the passes.
	if passes, enough := t.Passes(good, bad); enough && t.OfFailures {
		if ratio := passes.Ratio(good, bad, stats.Alpha, true); ratio.Fold() > t.ratio.Fold() {
			t.Timing, t.ratio = passes, ratio
		}
	}
	if t.ratio.Ratio < 1 {
		t.fast, t.slow = bad, good
	}
	return t
}

// batches counts a trial as a failure if its time is nearer to the slow end's than to the fast end's. The search
// is then that for a rate.
func (t timedEnds) batches(cell *experiment.CellTally) (batches []stats.Batch) {
	beside, halfway := t.fast, math.Sqrt(min(t.ratio.Fold(), widestFold))
	if cell == t.fast {
		beside, halfway = t.slow, 1/halfway
	}
	for round, other := range paired.Together(cell, beside) {
		if values, others := t.In(round), t.In(other); len(values) > 0 && len(others) > 0 {
			quick := sort.SearchFloat64s(values, halfway*stats.Median(others))
			batches = append(batches, stats.Batch{Failures: len(values) - quick, Trials: len(values)})
		}
	}
	return batches
}

// gaps says why a commit's times cannot be set against the ends'. One that is broken, or that runs less, is often quick.
func (t timedEnds) gaps(cell *experiment.CellTally) []verdict.Gap {
	if cell.Trials < onlyOtherAfter {
		return nil
	}
	least := min(len(t.Values(t.good)), len(t.Values(t.bad)))
	overdue := cell.Trials >= stats.TrialsToExclude(rareFailure)
	if least > 0 {
		overdue = stats.FisherGreater(least, max(t.good.Trials, t.bad.Trials), 0, cell.Trials) <= stats.Alpha
	}
	switch {
	case len(t.Values(cell)) == 0 && overdue:
		return []verdict.Gap{t.Unobserved(cell)}
	case cell.NotPassed()-cell.TimedOut == cell.Trials && !paired.MostlyFails(t.good) && !paired.MostlyFails(t.bad):
		text := fmt.Sprintf("all %d trials failed (%s)", cell.Trials, cell.Ways.Sorted()[0].Text())
		return []verdict.Gap{{Why: verdict.NewFailure, Text: text}}
	case recheck.HoldLost(cell, t.slow):
		return []verdict.Gap{verdict.NeverFired("a hold")}
	}
	return verdict.Question{OthersCounted: true}.Gaps(&cell.Evidence)
}

// followMedian names a commit only once that is shown to differ from the one before it, side by side.
func (b *Bisection) followMedian(tally *experiment.Tally, ends timedEnds, changes *stats.ChangeFinder) {
	b.Latency = &Latency{Ends: ends.ratio}
	for _, end := range []BisectedCommit{b.Commits[0], b.Commits[len(b.Commits)-1]} {
		for _, gap := range ends.gaps(tally.Cell(end.Cell)) {
			gap.Cell = end.Cell
			b.gaps, b.Outcome = append(b.gaps, gap), NoEvidence
		}
	}
	// Ends that have once been shown to differ stay so, whatever the later rounds do to the interval.
	begun := lo.CountBy(b.Commits, func(c BisectedCommit) bool { return c.Cell != "" || c.Skipped != "" }) > 2
	switch {
	case b.Outcome == NoEvidence:
		return
	case ends.ratio.Within(paired.DefaultMargin):
		b.Outcome, b.Margin = NoChange, paired.DefaultMargin
		return
	case !begun && !ends.ratio.Moved(paired.DefaultMargin):
		return
	}
	places := make([][]stats.Batch, len(b.Commits))
	for i, commit := range b.Commits {
		if cell := tally.Cell(commit.Cell); commit.Trials > 0 {
			if places[i] = ends.batches(cell); cell != ends.fast {
				b.Commits[i].Latency = new(ends.Ratio(ends.fast, cell, stats.Alpha, true))
			}
		}
	}
	posterior := changes.Posterior(places)
	if posterior[0] >= falseAlarm {
		return
	}
	if b.conclude(posterior); b.Outcome == Unfinished {
		return
	}
	first, last, _ := b.likeliestSpan()
	step := ends.Ratio(tally.Cell(b.Commits[first-1].Cell), tally.Cell(b.Commits[last].Cell), stats.Alpha, true)
	if b.Latency.Step = &step; step.Direction() == 0 || (step.Ratio > 1) != (ends.ratio.Ratio > 1) {
		b.Outcome, b.Commit = Unfinished, nil
	}
}

func (s *search) timingSize() int {
	good, bad := s.commits[0].Cell, s.commits[s.last()].Cell
	if s.job.Tail {
		return cmp.Or(s.job.Trials, tailRound)
	}
	return cmp.Or(s.job.Trials, timedEndsOf(&s.Tally, s.history()).RoundSize(&s.Tally, good, bad, s.budget.Limit))
}

// timeNext times a commit beside the faster end. A suspect is timed together with the commit before it.
func (s *search) timeNext(ctx context.Context, standing *Bisection) error {
	fast := 0
	if standing.Latency.Ends.Ratio < 1 {
		fast = s.last()
	}
	var next int
	beside := []*plan.Cell{s.cells[fast]}
	if standing.Latency.Step == nil {
		next = s.choose(standing)
	} else {
		first, last, _ := standing.likeliestSpan()
		other := first - 1
		// Only the commit that is visited can be skipped, so each has its turn at that.
		if next = last; other != fast && standing.Commits[other].Trials <= standing.Commits[next].Trials || next == fast {
			next, other = other, next
		}
		if other != fast && standing.Commits[other].Trials > 0 {
			beside = append(beside, s.cells[other])
		}
	}
	if next == fast {
		return s.visitEnds(ctx)
	}
	return s.visit(ctx, next, s.timingSize(), beside...)
}

// Ratio is that of the commit, once it has been timed enough, and else that of the ends.
func (l *Latency) Ratio() paired.Ratio {
	if l.Step != nil && l.Step.Direction() != 0 {
		return *l.Step
	}
	return l.Ends
}

// sentences says so if the commit does not account for the whole move.
func (l *Latency) sentences() []string {
	if l == nil || l.Step == nil || l.Step.Direction() == 0 {
		return nil
	}
	if apart := l.Step.High < l.Ends.Low || l.Step.Low > l.Ends.High; !apart || max(l.Step.Fold()/l.Ends.Fold(), l.Ends.Fold()/l.Step.Fold()) <= 1+paired.DefaultMargin {
		return nil
	}
	return []string{fmt.Sprintf("The ends' ratio is %s, so other commits moved it too.", l.Ends.Text())}
}

func (l *Latency) header() string {
	if l.Ends.Ratio < 1 {
		return l.Ends.Figure() + ", ratio to bad"
	}
	return l.Ends.Figure() + ", ratio to good"
}

func (l *Latency) entry(commit BisectedCommit, good bool) string {
	text := l.Ends.SecondMS.Millis()
	if commit.Latency != nil {
		text = commit.Latency.SecondMS.Millis() + ", " + commit.Latency.Text()
	} else if good {
		text = l.Ends.FirstMS.Millis()
	}
	if commit.NotPassed() > 0 {
		text += fmt.Sprintf(", %d/%d failed", commit.NotPassed(), commit.Trials)
	}
	return text
}

func latencyAdvice(outcome Outcome) page.Paragraph {
	switch outcome {
	case NoEvidence:
		return "Choose ends that both reach the step that is measured."
	case NoChange:
		return "The move is older than the good end, or came from outside the repository. Try an older good end."
	}
	return "Give it a longer --budget, or a quieter machine."
}

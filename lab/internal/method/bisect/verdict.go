package bisect

import (
	"path/filepath"
	"slices"

	"github.com/racelab/racelab/lab/internal/agent/failure"
	"github.com/racelab/racelab/lab/internal/experiment"
	"github.com/racelab/racelab/lab/internal/fault"
	"github.com/racelab/racelab/lab/internal/method/paired"
	"github.com/racelab/racelab/lab/internal/method/recheck"
	"github.com/racelab/racelab/lab/internal/method/verdict"
	"github.com/racelab/racelab/lab/internal/stats"
	"github.com/racelab/racelab/lab/internal/store"
)

// Certainty is the probability at which a bisection has its answer.
const Certainty = 0.99

// falseAlarm is the probability of no change at which the ends' votes are put down to chance after all.
const falseAlarm = 0.9

// Outcome is how far a bisection got.
type Outcome string

// The outcomes of a bisection.
const (
	Found       Outcome = "found"
	Range       Outcome = "range"        // skipped commits hide which of several it is
	NoChange    Outcome = "no-change"    // the ends' rates or medians lie within the margin
	EndsUnknown Outcome = "ends-unknown" // the ends were not shown to differ
	Unfinished  Outcome = "unfinished"
	NoEvidence  Outcome = "no-evidence" // the side without the failure did not show that its test passes
	HoldLost    Outcome = "hold-lost"   // the recipe fits only one side of the change, and the other was not cleared
)

// Bisection is the verdict of bisect.
type Bisection struct {
	// Commit is the first commit with the new rate or median, and nil unless it was found.
	Commit *string `json:"commit"`
	// Probability is that of Commit or, without one, of Candidates. It is nil without either.
	Probability *float64 `json:"probability"`
	Outcome     Outcome  `json:"outcome"`
	// Candidates, oldest first, contains the change: one commit, a range, or what an unfinished search had left.
	Candidates []string `json:"candidates"`
	// Before and After pool the trials on either side of Candidates, or are the ends' where there are none.
	Before  store.Score      `json:"before"`
	After   store.Score      `json:"after"`
	Margin  float64          `json:"margin,omitempty"`
	Commits []BisectedCommit `json:"commits"`
	Recheck *recheck.Result  `json:"recheck,omitempty"`
	// Failure is the one that was followed, and that the counts are of. AlsoChanged are others in which the ends differ.
	Failure     *failure.Failure `json:"failure,omitempty"`
	AlsoChanged []string         `json:"also_changed,omitempty"`
	// Latency is set where a median was followed. The counts are then of all failures.
	Latency *Latency `json:"latency,omitempty"`

	follows *Followed
	gaps    []verdict.Gap
}

// BisectedCommit is one commit's trials, and the probability that the rate changed there.
type BisectedCommit struct {
	Commit
	store.Score
	Probability float64 `json:"probability"`
	HoldLost    bool    `json:"hold_lost,omitempty"`
	// Latency is this commit against the faster end, in the rounds that they shared.
	Latency *paired.Ratio `json:"latency,omitempty"`
}

// Of judges a history of two or more commits from its trials.
func Of(tally *experiment.Tally, history History) *Bisection {
	b := bisect(tally, history, new(stats.ChangeFinder))
	if follows := history.Follows; follows != nil {
		passing, failing := tally.Cell(history.Commits[0].Cell), tally.Cell(history.Commits[len(history.Commits)-1].Cell)
		if follows.Fell {
			passing, failing = failing, passing
		}
		b.AlsoChanged = follows.alsoDiffer(failing, passing)
	}
	b.heed(history.Recheck)
	return b
}

// bisect is where a search stands. Reusing changes saves time.
func bisect(tally *experiment.Tally, history History, changes *stats.ChangeFinder) *Bisection {
	commits, follows := history.Commits, history.Follows
	b := &Bisection{Outcome: EndsUnknown, Candidates: []string{}, Commits: make([]BisectedCommit, len(commits)), follows: follows}
	places := make([][]stats.Batch, len(commits))
	for i, commit := range commits {
		b.Commits[i].Commit = commit
		if commit.Cell == "" || commit.Skipped != "" {
			continue
		}
		var rounds []store.Score
		rounds, b.Commits[i].Score = follows.scores(tally.Cell(commit.Cell))
		for _, round := range rounds {
			places[i] = append(places[i], stats.Batch{Failures: round.Failures, Trials: round.Trials - round.Other})
		}
	}
	last := len(commits) - 1
	good, bad := tally.Cell(commits[0].Cell), tally.Cell(commits[last].Cell)
	b.Before, b.After = b.Commits[0].Score, b.Commits[last].Score
	if history.Measure != "" {
		b.followMedian(tally, timedEndsOf(tally, history), changes)
		return b
	}
	b.markLostHolds(tally)
	if follows != nil {
		b.Failure = &follows.Failure
		if b.lacksEvidence(tally, 0) || b.lacksEvidence(tally, last) {
			return b
		}
	}
	if follows != nil || !history.FollowsOne && paired.Vote(good, bad, paired.Failures, stats.Alpha).Worse != 0 {
		if posterior := changes.Posterior(places); posterior[0] < falseAlarm {
			if b.conclude(posterior); b.Outcome == Found {
				passing, _ := b.sides()
				b.lacksEvidence(tally, passing)
			}
			return b
		}
	}
	margin := paired.MarginFor(paired.DefaultMargin, good.Score, bad.Score)
	alike := !history.FollowsOne || !hasOwnFailure(bad, good)
	if good.Failures > 0 && bad.Failures > 0 && alike && paired.WithinMargin(paired.RateDifference(good, bad, paired.Failures, true), margin) {
		b.Outcome, b.Margin = NoChange, margin
	}
	return b
}

// lacksEvidence puts a commit through the rule for good news. With a gap there is no culprit.
func (b *Bisection) lacksEvidence(tally *experiment.Tally, index int) bool {
	commit := b.Commits[index]
	for _, gap := range b.follows.gaps(tally.Cell(commit.Cell)) {
		gap.Cell = commit.Cell
		b.gaps, b.Outcome, b.Commit = append(b.gaps, gap), NoEvidence, nil
	}
	return len(b.gaps) > 0
}

func (b *Bisection) conclude(posterior []float64) {
	for i := 1; i < len(b.Commits); i++ {
		b.Commits[i].Probability = posterior[i]
	}
	first, last, probability := b.likeliestSpan()
	switch {
	case probability < Certainty:
		b.Outcome = Unfinished
		first, last, probability = b.credibleSpan()
	case first < last:
		b.Outcome = Range
	default:
		b.Outcome, b.Commit = Found, &b.Commits[first].SHA
	}
	b.Probability, b.Before, b.After = &probability, store.Score{}, store.Score{}
	for i, commit := range b.Commits {
		if first <= i && i <= last {
			b.Candidates = append(b.Candidates, commit.SHA)
		}
		if i < first {
			b.Before.Add(commit.Score)
		} else if i >= last {
			b.After.Add(commit.Score)
		}
	}
}

// likeliestSpan takes each commit together with the skipped ones just before it, which no trial can tell from it.
func (b *Bisection) likeliestSpan() (first, last int, probability float64) {
	start, sum := 1, 0.0
	for i := 1; i < len(b.Commits); i++ {
		sum += b.Commits[i].Probability
		if b.Commits[i].Skipped != "" {
			continue
		}
		if sum > probability {
			first, last, probability = start, i, sum
		}
		start, sum = i+1, 0
	}
	return first, last, min(probability, 1)
}

// credibleSpan drops unlikely commits from both ends, as long as the rest has 95% of the change's probability.
func (b *Bisection) credibleSpan() (first, last int, probability float64) {
	for _, commit := range b.Commits {
		probability += commit.Probability
	}
	least := probability * (1 - stats.Alpha)
	for first, last = 1, len(b.Commits)-1; first < last; {
		early, late := b.Commits[first].Probability, b.Commits[last].Probability
		if probability-min(early, late) < least {
			break
		}
		probability -= min(early, late)
		if early < late {
			first++
		} else {
			last--
		}
	}
	return first, last, min(probability, 1)
}

// CellsAround gives the cells nearest to the change on either side. Without candidates they are the ends'.
func (b *Bisection) CellsAround() (before, after string) {
	first, last := 1, len(b.Commits)-1
	if len(b.Candidates) > 0 {
		first = slices.IndexFunc(b.Commits, func(c BisectedCommit) bool { return c.SHA == b.Candidates[0] })
		last = first + len(b.Candidates) - 1
	}
	for first--; first > 0 && b.Commits[first].Trials == 0; {
		first--
	}
	for last < len(b.Commits)-1 && b.Commits[last].Trials == 0 {
		last++
	}
	return b.Commits[first].Cell, b.Commits[last].Cell
}

// Answer is a bisection, as a report takes it.
type Answer struct {
	Bisect *Bisection `json:"bisect"`
}

// Judge gives a stored bisection its verdict.
func Judge(r *verdict.Result) (verdict.Answer, int, error) {
	var history History
	if err := r.Stored.ReadFile(File, &history); err != nil {
		return nil, 0, err
	}
	if len(history.Commits) < 2 {
		return nil, 0, fault.Inputf("%s lists fewer than two commits", filepath.Join(r.Run, File))
	}
	tally, err := experiment.TallyOf(r.Stored)
	if err != nil {
		return nil, 0, err
	}
	b := Of(tally, history)
	for _, gap := range b.gaps {
		r.Require(gap.Cell, gap)
	}
	if b.Outcome == Found {
		return Answer{b}, verdict.ExitOK, nil
	}
	return Answer{b}, verdict.ExitInconclusive, nil
}

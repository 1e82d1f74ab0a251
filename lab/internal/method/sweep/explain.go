package sweep

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/samber/lo"

	"github.com/racelab/racelab/lab/internal/agent/failure"
	"github.com/racelab/racelab/lab/internal/bounded"
	"github.com/racelab/racelab/lab/internal/describe/condition"
	"github.com/racelab/racelab/lab/internal/describe/scenario"
	"github.com/racelab/racelab/lab/internal/experiment"
	"github.com/racelab/racelab/lab/internal/fault"
	"github.com/racelab/racelab/lab/internal/method/bisect"
	"github.com/racelab/racelab/lab/internal/method/hunt"
	"github.com/racelab/racelab/lab/internal/method/suite"
	"github.com/racelab/racelab/lab/internal/method/verdict"
	"github.com/racelab/racelab/lab/internal/store"
	"github.com/racelab/racelab/lab/internal/store/privacy"
)

const (
	// shortestSearch is the least time in which one is worth beginning.
	shortestSearch = 10 * time.Second
	longestHunt    = 2 * time.Minute
)

// Inquiry is how to look for the causes of a red night.
type Inquiry struct {
	Budget   time.Duration
	Env      []string // private variables, as --env gives them
	CacheDir string
	Note     func(string)
	// Conduct runs a method with its runs in a directory, and judges what it stored.
	Conduct func(out string, run func(*experiment.Experiment) error) (*verdict.Result, error)
}

// ToExplain refuses a run that has nothing to explain here, and gives the scenarios that Explain would run.
func ToExplain(night *verdict.Result, env []string) (scenarios []*scenario.Scenario, err error) {
	run, g := night.Stored, Of(night)
	switch {
	case g == nil:
		return nil, fault.Inputf("%s is a %s, and only a sweep has a baseline to bisect from; give two revisions and what to run", run.Dir, run.Manifest.Kind)
	case run.Live():
		return nil, fault.Inputf("%s is still running", run.Dir)
	case len(g.Causes) == 0:
		return nil, fault.Inputf("%s has no confirmed move for the worse, so there is nothing to bisect", run.Dir)
	}
	stored, _, err := readStored(run)
	if err != nil {
		return nil, err
	}
	if !stored.ranHere() {
		return nil, fault.Inputf("%s ran %s, which is not here; bisect it in the directory where the sweep ran", run.Dir, stored.File)
	}
	for _, cause := range g.Causes {
		alone, _, err := scenarioOf(run, cause.Cell, env)
		if err != nil {
			return nil, err
		}
		scenarios = append(scenarios, alone)
	}
	return scenarios, nil
}

// scenarioOf is a cell as a scenario of its own, whose files are those of the current directory.
func scenarioOf(run *store.Run, id string, env []string) (*scenario.Scenario, store.Cell, error) {
	cell, _ := lo.Find(run.Cells, func(c store.Cell) bool { return c.ID == id })
	subject, found := run.Subject(cell.Subject)
	if !found {
		return nil, cell, fault.Inputf("%s is damaged: its manifest lacks the scenario of %s", run.Dir, id)
	}
	alone, err := scenario.Parse(subject.Name+".yaml", []byte(subject.Written))
	if err != nil {
		return nil, cell, err
	}
	arm, err := alone.Arm(cell.StepsFrom)
	if err != nil {
		return nil, cell, err
	}
	// What it is expected to do may name conditions that it no longer has.
	arm.Expect = nil
	alone.Arms, alone.Matrix = []scenario.Arm{*arm}, nil
	if len(cell.Condition) > 0 {
		alone.Matrix = []condition.Matrix{lo.MapValues(cell.Condition, func(value string, _ condition.Axis) []string { return []string{value} })}
	}
	alone.SetPrivateEnv(env)
	return alone, cell, nil
}

type inquirer struct {
	Inquiry
	logbook
	gate     *Gate
	culprits []culprit
}

// culprit is a commit that a bisection found, in so much time.
type culprit struct {
	scenario, sha string
	took          time.Duration
}

// Explain bisects each red move that has no commit yet and hunts each newly flaky test, until the budget is
// spent. It stores the answers beside the night's trials, and tells whether there are new ones.
func Explain(ctx context.Context, night *verdict.Result, how Inquiry) (searched bool, err error) {
	q := &inquirer{Inquiry: how, gate: Of(night)}
	if len(q.gate.Causes) == 0 {
		return false, nil
	}
	tally, err := experiment.TallyOf(night.Stored)
	if err != nil {
		return false, err
	}
	if q.logbook, err = openLogbook(night.Stored, tally); err != nil {
		return false, err
	}
	causes, hunted := slices.Clone(q.gate.Causes), map[string]bool{}
	for i := range causes {
		cause, move := &causes[i], q.gate.moveOf(causes[i])
		// A test that always fails needs no hunt to repeat it.
		toHunt := move.NewlyFlaky && move.Again.Failures < move.Again.N && !hunted[move.Test]
		hunted[move.Test] = hunted[move.Test] || toHunt
		if toHunt = toHunt && cause.Hunt.isOpen(); ctx.Err() != nil || !cause.Bisect.isOpen() && !toHunt {
			continue
		}
		t, err := q.target(cause, move, i+1)
		if err != nil {
			return searched, err
		}
		if cause.Bisect.isOpen() {
			q.bisect(ctx, t)
		}
		if toHunt && q.hasTime(ctx) {
			q.hunt(ctx, t)
		}
		if err := store.WriteFile(filepath.Join(q.run.Dir, CausesFile), storedCauses{store.Format, causes}); err != nil {
			return searched, err
		}
		searched = true
	}
	return searched, nil
}

func (q *inquirer) hasTime(ctx context.Context) bool {
	return ctx.Err() == nil && q.Budget >= shortestSearch
}

// target is one cause under inquiry.
type target struct {
	*Cause
	move    Move
	cell    store.Cell
	written *scenario.Scenario
	file    string // has Scenario, for the commands in the searches' own reports
}

func (q *inquirer) target(cause *Cause, move Move, number int) (t target, err error) {
	t = target{Cause: cause, move: move, file: filepath.Join(q.run.Dir, CausesDir, fmt.Sprintf("%d.yaml", number))}
	if t.written, t.cell, err = scenarioOf(q.run, cause.Cell, q.Env); err != nil {
		return t, err
	}
	cause.Scenario = t.written.Public().Encode()
	return t, nil
}

// conduct runs one search as if its command had been typed. Whatever goes wrong is its finding.
func (q *inquirer) conduct(t target, command []string, run func(*experiment.Experiment) error) (*Search, *verdict.Result, error) {
	var result *verdict.Result
	err := errors.Join(os.MkdirAll(filepath.Dir(t.file), 0o755), os.WriteFile(t.file, []byte(t.Scenario), 0o644))
	if err == nil {
		result, err = q.Conduct(filepath.Dir(t.file), func(e *experiment.Experiment) error {
			e.Command = slices.Concat(command, []string{t.file})
			clock := e.Budget(0)
			defer func() { q.Budget -= clock.Elapsed() }()
			return run(e)
		})
	}
	if err != nil {
		return &Search{Finding: fmt.Sprintf("The %s could not run: %v", command[0], err)}, nil, err
	}
	search := &Search{Run: CausesDir + "/" + filepath.Base(result.Stored.Dir), Finding: result.Answer.Page(result).Finding}
	if len(result.Faults) > 0 {
		search.Finding += " It ended early: " + result.Faults[0]
	}
	search.Finding = privacy.Of(result.Stored.Manifest).Hide(search.Finding)
	return search, result, nil
}

// unbisectable says why no commit can be the cause, or gives "".
func (t target) unbisectable() string {
	switch {
	case t.Baseline == nil || t.Tonight == nil:
		return "Its files were not in git on both nights, so there are no commits to search."
	case t.Baseline.Commit != t.Tonight.Commit:
		return ""
	case t.Baseline.Dirty || t.Tonight.Dirty:
		return "Both nights ran the same commit, so look at the changes that were not committed."
	}
	return "Both nights ran the same commit, so look at the scenario, its image and its variables."
}

// differsOnlyInCode tells whether the rounds have already set the two commits against each other, and nothing else.
func (q *inquirer) differsOnlyInCode(t target) bool {
	planned := q.planned(t.Cell)
	then, tonight, _ := q.builds(planned)
	containers := lo.KeyBy(q.run.Containers, func(c store.Container) int { return c.Number })
	sameImage := lo.EveryBy(q.run.Blocks, func(b store.Block) bool {
		return b.Cell != t.Cell || containers[b.Container].ImageID == q.accepted[t.Cell].ImageID
	})
	onlyCode := then.Identity.Known() && !slices.ContainsFunc(then.Differences(tonight), func(d store.Difference) bool {
		return d != store.InFiles && d != store.InLinked
	})
	return !t.Baseline.Dirty && !t.Tonight.Dirty && planned.Rebuilt.From != FromNowhere && planned.Rebuilt.Differs == "" &&
		!q.changed(planned) && onlyCode && sameImage
}

func (q *inquirer) bisect(ctx context.Context, t target) {
	if why := t.unbisectable(); why != "" {
		t.Bisect = &Search{Finding: why, Final: true}
		return
	}
	commits, err := bisect.Between(ctx, t.written, t.Baseline.Commit, t.Tonight.Commit, q.CacheDir)
	switch {
	case err != nil:
		t.Bisect = &Search{Finding: fmt.Sprintf("The commits between the two nights could not be listed: %v", err)}
		return
	case len(commits) == 2 && q.differsOnlyInCode(t):
		t.Parent, t.Commit = &commits[0], &commits[1]
		t.Bisect = &Search{Finding: "It is the only commit since the baseline.", Final: true}
		return
	case !q.hasTime(ctx):
		return
	}
	// One commit often moves many cells of a scenario, and is quicker to check than to find.
	for _, known := range q.culprits {
		at := slices.IndexFunc(commits, func(c bisect.Commit) bool { return c.SHA == known.sha })
		if known.scenario == t.cell.Scenario && at > 0 && len(commits) > 2 && t.Commit == nil && q.hasTime(ctx) {
			// It may have moved this cell a little, and another commit much more.
			if b := q.search(ctx, t, commits[at-1:at+1], min(known.took, q.Budget)); t.Commit != nil && !t.move.isMostlyFrom(b) {
				t.Parent, t.Commit = nil, nil
			}
		}
	}
	if t.Commit != nil {
		return
	}
	// What a check found is not about the whole range.
	if t.Bisect = nil; q.hasTime(ctx) {
		before := q.Budget
		if q.search(ctx, t, commits, q.Budget); t.Commit != nil {
			q.culprits = append(q.culprits, culprit{t.cell.Scenario, t.Commit.SHA, before - q.Budget})
		}
	}
}

// search bisects some commits, and notes in the target what came of it.
func (q *inquirer) search(ctx context.Context, t target, commits []bisect.Commit, budget time.Duration) *bisect.Bisection {
	q.Note(fmt.Sprintf("%s: bisecting the %s over %s", t.Cell, t.move.Measure(), counted(len(commits)-1, "commit", "commits")))
	job := bisect.Job{
		Scenario: t.written, Commits: slices.Clone(commits), Budget: budget, Arm: t.cell.StepsFrom, Under: t.cell.Condition,
		Measure: t.Latency, Tail: t.Tail, Rose: func(f failure.Failure) bool { return q.isOfTest(t.move, f) },
	}
	command := []string{"bisect", commits[0].Short(), commits[len(commits)-1].Short()}
	if t.Latency != "" {
		command = append(command, "--measure", t.Latency)
	}
	found, result, err := q.conduct(t, command, func(e *experiment.Experiment) error { return bisect.Run(ctx, e, job) })
	if t.Bisect = found; err != nil {
		return nil
	}
	b := result.Answer.(bisect.Answer).Bisect
	found.Final = b.Outcome != bisect.Unfinished && b.Outcome != bisect.EndsUnknown
	at := slices.IndexFunc(commits, func(c bisect.Commit) bool { return c.SHA == lo.FromPtr(b.Commit) })
	// A commit that made it quicker is not the cause of a slowdown.
	if at > 0 && (b.Latency == nil || b.Latency.Ends.Ratio > 1) {
		t.Parent, t.Commit = &commits[at-1], &commits[at]
	}
	return b
}

// isMostlyFrom tells whether a bisection's commit accounts for over half of the move.
func (m Move) isMostlyFrom(b *bisect.Bisection) bool {
	before, now := lo.FromPtr(cmp.Or(m.Beside.Value, m.Stored.Value)), lo.FromPtrOr(m.Again.Value, math.Inf(1))
	if b.Latency == nil {
		return 2*(b.After.Rate()-b.Before.Rate()) >= now-before
	}
	return float64(b.Latency.Ratio().Ratio) >= math.Sqrt(now/before)
}

func (q *inquirer) isOfTest(m Move, f failure.Failure) bool {
	return m.Test == "" || q.private.Name(f.Test) == m.Test
}

// hunt runs on the current checkout, as every hunt does.
func (q *inquirer) hunt(ctx context.Context, t target) {
	q.Note("hunting the failure of " + t.Test)
	options := suite.Options{Search: hunt.Options{MaxHold: hunt.DefaultMaxHold}}
	options.Like = []failure.Failure{q.risen(t.move)}
	search := func(e *experiment.Experiment) error {
		options.Search.Budget = min(q.Budget, longestHunt)
		return suite.Run(ctx, e, t.written.Clone(), options)
	}
	found, result, err := q.conduct(t, []string{"hunt"}, search)
	if fault.IsInput(err) {
		// Only some runners can be hunted test by test.
		options.Like, options.Search.Want = nil, func(f failure.Failure) bool { return q.isOfTest(t.move, f) }
		found, result, err = q.conduct(t, []string{"hunt"}, search)
	}
	if t.Hunt = found; err != nil {
		return
	}
	found.Final = result.Exit == verdict.ExitBroken
	if hunted := result.Stored.Manifest.Subjects[0]; lo.FromPtr(hunted.Revision) != lo.FromPtr(t.Tonight) {
		found.Finding += " That is at " + stateOf(hunted) + ", which is not what the night ran."
	}
	if best, has := lo.Find(hunt.Of(result).Findings, func(f hunt.Finding) bool { return f.Confirmed }); has {
		recipe, _ := bounded.ReadFile(best.Recipe, bounded.JSON) // the finding stands without it
		found.Recipe = string(recipe)
	}
}

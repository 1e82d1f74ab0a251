package cli

import (
	"cmp"
	"context"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/racelab/racelab/lab/internal/describe/condition"
	"github.com/racelab/racelab/lab/internal/describe/plan"
	"github.com/racelab/racelab/lab/internal/describe/scenario"
	"github.com/racelab/racelab/lab/internal/fault"
	"github.com/racelab/racelab/lab/internal/method/bisect"
	"github.com/racelab/racelab/lab/internal/method/compare"
	"github.com/racelab/racelab/lab/internal/source"
	"github.com/racelab/racelab/lab/internal/store"
)

type bisectFlags struct {
	trialFlags
}

func (a *app) bisectCommands() []*cobra.Command {
	var f bisectFlags
	cmd := &cobra.Command{
		Use:   "bisect GOOD BAD (SCENARIO | -- COMMAND [ARG...])",
		Short: "Find the commit where a failure rate changed",
		Long: `Find the commit where a failure rate rose or fell, though single trials mislead.

GOOD is the older revision. The search follows first parents, under one condition.
It skips a commit that does not build, or where the command cannot start or exits with 125.`,
		Example: `  racelab bisect v1.4.0 HEAD -- go test -run TestParked ./internal/run
  racelab bisect HEAD~64 HEAD --under recipe.yaml -- ./test.sh`,
		RunE: func(cmd *cobra.Command, args []string) error { return a.bisect(cmd, &f, args) },
	}
	f.register(cmd)
	cmd.Flags().Lookup("trials").Usage = "trials in each visit to a commit (default: sized to the rates seen)"
	cmd.Flags().DurationVar(&f.budget, "budget", 0, "stop after this much time, builds included (default 30m)")
	return []*cobra.Command{cmd}
}

func (a *app) bisect(cmd *cobra.Command, f *bisectFlags, args []string) error {
	ends, rest := leadingRevisions(cmd, args)
	if len(ends) < 2 {
		return fault.Inputf("bisect needs two revisions and what to run, as in `racelab bisect v1.4.0 HEAD -- ./test.sh`")
	}
	written, conditions, err := f.oneArm(cmd, rest)
	if err != nil {
		return err
	}
	if len(conditions) != 1 {
		return fault.Inputf("bisect follows one rate, and there are %d conditions; give each axis one value, or use --plain or --under", len(conditions))
	}
	ctx := cmd.Context()
	commits, err := a.historyBetween(ctx, written, ends[0], ends[1])
	if err != nil {
		return err
	}
	b, err := a.openBench(ctx, &f.trialFlags)
	if err != nil {
		return err
	}
	defer b.close()
	if err := b.begin(store.KindBisect, "bisect"); err != nil {
		return err
	}
	job := bisect.Job{Commits: commits, Trials: f.Trials, Seed: b.seed, Budget: budgetFromNow(cmp.Or(f.budget, bisect.DefaultBudget))}
	if f.budget == 0 {
		job.Patience = compare.DefaultPatience
	}
	job.Build = b.commitBuilder(written, conditions[0], commits)
	return b.finish(b.runBisection(ctx, job))
}

func (a *app) historyBetween(ctx context.Context, written *scenario.Scenario, good, bad string) ([]store.Commit, error) {
	if good == "." || bad == "." {
		return nil, fault.Inputf("bisect searches commits, and . is the working tree; use HEAD, or `racelab compare HEAD .`")
	}
	dir, err := written.FilesDir(a.cacheDir)
	if err != nil {
		return nil, err
	}
	if dir == "" {
		return nil, fault.Inputf("%s copies no files, so every commit would run the same; give it `files:`", written.Name)
	}
	listed, err := source.Commits(ctx, dir, good, bad)
	commits := make([]store.Commit, len(listed))
	for i, commit := range listed {
		commits[i] = store.Commit{SHA: commit.SHA, Subject: commit.Subject}
	}
	return commits, err
}

func (b *bench) commitBuilder(written *scenario.Scenario, under condition.Condition, commits []store.Commit) func(context.Context, int) (*plan.Cell, error) {
	return func(ctx context.Context, index int) (*plan.Cell, error) {
		made, err := b.maker.Make(ctx, written, plan.Source{Revision: commits[index].SHA})
		if err != nil {
			return nil, err
		}
		name := commits[index].Short()
		switch index {
		case 0:
			name = "good"
		case len(commits) - 1:
			name = "bad"
		}
		cell := revisionCell(made, name, under)
		return cell, b.runner.Prepare(ctx, cell)
	}
}

func (b *bench) runBisection(ctx context.Context, job bisect.Job) error {
	job.Save = func(commits []store.Commit) error {
		return store.WriteFile(filepath.Join(b.writer.Dir(), store.BisectionFile), store.Bisection{Format: store.Format, Commits: commits})
	}
	if err := job.Save(job.Commits); err != nil {
		return err
	}
	if err := b.writer.Update(func(m *store.Manifest) { m.Sequential = true }); err != nil {
		return err
	}
	say := b.occasionalNotes()
	job.Progress = func(standing *bisect.Bisection) { say(standing.SoFar()) }
	outOfBudget, err := bisect.Run(ctx, b.runner, job)
	if outOfBudget {
		b.ending = store.OutOfBudget
	}
	return err
}

package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/racelab/racelab/lab/internal/describe/condition"
	"github.com/racelab/racelab/lab/internal/describe/plan"
	"github.com/racelab/racelab/lab/internal/describe/scenario"
	"github.com/racelab/racelab/lab/internal/fault"
	"github.com/racelab/racelab/lab/internal/method/compare"
	"github.com/racelab/racelab/lab/internal/store"
	"github.com/racelab/racelab/lab/internal/testkind/gotest"
)

// patienceBesideBreaks is short because the base often lacks the very test that the breaks are about.
const patienceBesideBreaks = 100

type compareFlags struct {
	trialFlags
	below, margin rateFlag
	require       string
	breaks        []string
}

func (a *app) compareCommands() []*cobra.Command {
	f := compareFlags{below: compare.DefaultBelow, margin: compare.DefaultMargin}
	cmd := &cobra.Command{
		Use:   "compare BASE HEAD (SCENARIO | -- COMMAND [ARG...])",
		Short: "Say whether a change fixed a flaky test, or broke it",
		Long: `Run two git revisions in turns, and say fixed, improved, unchanged, regressed or inconclusive.

BASE and HEAD are revisions, or . for the working tree. Without -n it runs until it can tell.
Each --break is a patch that undoes part of the fix; the tests should catch every one.
To try only breaks, leave BASE out.`,
		Example: `  racelab compare main HEAD -- go test ./...
  racelab compare HEAD . --under recipe.yaml --require fixed -- ./test.sh
  racelab compare . --break no-lock.patch --break no-wait.patch -- go test ./...`,
		RunE: func(cmd *cobra.Command, args []string) error { return a.compare(cmd, &f, args) },
	}
	f.register(cmd)
	cmd.Flags().Lookup("trials").Usage = "trials of each arm under each condition (default: until it can tell)"
	cmd.Flags().DurationVar(&f.budget, "budget", 0, "stop after this much time in trials (default 10m, or none with -n)")
	cmd.Flags().Var(&f.below, "below", "for fixed, the head's rate must be shown to be under this")
	cmd.Flags().Var(&f.margin, "margin", "for unchanged, the rates must be shown to differ by less than this")
	cmd.Flags().StringVar(&f.require, "require", "", "exit 1 unless the `verdict` is this one; only fixed can be required")
	cmd.Flags().StringArrayVar(&f.breaks, "break", nil, "a `patch` to apply alone to the head, which some test must catch; repeatable")
	return []*cobra.Command{cmd}
}

// question checks the arguments, and returns those that follow the revisions.
func (f *compareFlags) question(cmd *cobra.Command, args []string) (store.Comparison, []string, error) {
	asked := store.Comparison{
		Format: store.Format, Trials: f.Trials, Below: float64(f.below), Margin: float64(f.margin), RequireFixed: f.given("require"),
	}
	revisions, rest := leadingRevisions(cmd, args)
	switch {
	case asked.RequireFixed && f.require != string(compare.ChangeFixed):
		return asked, nil, fault.Inputf("--require takes only `fixed`, not `%s`", f.require)
	case slices.Contains(revisions, ""):
		return asked, nil, fault.Inputf("a revision is empty; write . for the working tree")
	case slices.Contains(f.breaks, ""):
		return asked, nil, fault.Inputf("--break is empty; name a patch file")
	case len(revisions) == 2:
		asked.Base, asked.Head = revisions[0], revisions[1]
	case len(revisions) < 2 && len(rest) > 0 && len(f.breaks) > 0 && !asked.RequireFixed:
		asked.Head = append(revisions, ".")[0]
	default:
		return asked, nil, fault.Inputf("compare needs two revisions and what to run, as in `racelab compare main . -- ./test.sh`")
	}
	for i, path := range f.breaks {
		name := filepath.Base(path)
		if slices.ContainsFunc(asked.Breaks, func(b store.Break) bool { return b.Patch == name }) {
			name = fmt.Sprintf("%s~%d", name, i+1)
		}
		asked.Breaks = append(asked.Breaks, store.Break{Patch: name, Arm: "break:" + name})
	}
	return asked, rest, nil
}

func (a *app) compare(cmd *cobra.Command, f *compareFlags, args []string) error {
	asked, rest, err := f.question(cmd, args)
	if err != nil {
		return err
	}
	written, conditions, err := f.oneArm(cmd, rest)
	if err != nil {
		return err
	}
	ctx := cmd.Context()
	b, err := a.openBench(ctx, &f.trialFlags)
	if err != nil {
		return err
	}
	defer b.close()
	arms, err := b.comparedArms(ctx, written, &asked, f.breaks)
	if err != nil {
		return err
	}
	job := compare.Job{Rule: compare.Rule{Comparison: asked, Sequential: f.Trials == 0 || f.budget > 0}, Seed: b.seed}
	for _, under := range conditions {
		for _, arm := range arms {
			cell := revisionCell(arm.subject, arm.name, under)
			cell.Planned = f.Trials
			if arm.name == store.HeadArm || arm.name == store.UnbrokenArm {
				cell.Expect.Kind = condition.Passes
			}
			job.Cells = append(job.Cells, cell)
		}
	}
	if err := b.begin(store.KindCompare, "compare"); err != nil {
		return err
	}
	return b.finish(b.runComparison(ctx, job, f))
}

type comparedArm struct {
	name    string
	subject *plan.Subject
}

func sameFiles(a, b *plan.Subject) bool {
	return a.Stored.Files == b.Stored.Files && a.Stored.Programs == b.Stored.Programs
}

// comparedArms builds each revision and each break once. It drops a base that would only repeat the breaks' control.
func (b *bench) comparedArms(ctx context.Context, written *scenario.Scenario, asked *store.Comparison, patches []string) ([]comparedArm, error) {
	head, err := b.maker.Make(ctx, written, plan.Source{Revision: asked.Head})
	if err != nil {
		return nil, fmt.Errorf("head %s: %w", asked.Head, err)
	}
	var arms []comparedArm
	if asked.Base != "" {
		base, err := b.maker.Make(ctx, written, plan.Source{Revision: asked.Base})
		if errors.Is(err, gotest.ErrNoTest) {
			return nil, fmt.Errorf("base %s: %w\nif the fix brought its test, undo the rest of the fix in a patch, and run `racelab compare %s --break PATCH -- ...`", asked.Base, err, asked.Head)
		} else if err != nil {
			return nil, fmt.Errorf("base %s: %w", asked.Base, err)
		}
		if sameFiles(base, head) {
			b.note("base and head have the same files")
		}
		if sameFiles(base, head) && len(patches) > 0 && !asked.RequireFixed {
			asked.Base = ""
		} else {
			arms = append(arms, comparedArm{store.BaseArm, base}, comparedArm{store.HeadArm, head})
		}
	}
	if len(patches) > 0 {
		arms = append(arms, comparedArm{store.UnbrokenArm, head})
	}
	for i, patch := range patches {
		broken, err := b.maker.Make(ctx, written, plan.Source{Revision: asked.Head, Patch: patch})
		if err != nil {
			return nil, fmt.Errorf("--break %s: %w", patch, err)
		}
		if sameFiles(broken, head) {
			return nil, fault.Inputf("--break %s changes none of the files that are copied", patch)
		}
		arms = append(arms, comparedArm{asked.Breaks[i].Arm, broken})
	}
	return arms, nil
}

func (b *bench) runComparison(ctx context.Context, job compare.Job, f *compareFlags) error {
	if err := store.WriteFile(filepath.Join(b.writer.Dir(), store.ComparisonFile), job.Rule.Comparison); err != nil {
		return err
	}
	if err := b.writer.Update(func(m *store.Manifest) { m.Sequential = job.Rule.Sequential }); err != nil {
		return err
	}
	if err := b.runner.Prepare(ctx, job.Cells...); err != nil {
		return err
	}
	limit := f.budget
	if f.Trials == 0 {
		limit = cmp.Or(f.budget, compare.DefaultBudget)
	}
	if f.budget == 0 {
		job.Patience = compare.DefaultPatience
		if len(f.breaks) > 0 && !job.Rule.RequireFixed {
			job.Patience = patienceBesideBreaks
		}
	}
	job.Budget = budgetFromNow(limit)
	say := b.occasionalNotes()
	job.Progress = func(standing *compare.Comparison) { say(standing.SoFar()) }
	outOfBudget, err := compare.Run(ctx, b.runner, job)
	if outOfBudget {
		b.ending = store.OutOfBudget
	}
	return err
}

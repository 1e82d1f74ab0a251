package cli

import (
	"slices"

	"github.com/spf13/cobra"

	"github.com/racelab/racelab/lab/internal/experiment"
	"github.com/racelab/racelab/lab/internal/fault"
	"github.com/racelab/racelab/lab/internal/method/compare"
	"github.com/racelab/racelab/lab/internal/method/hunt"
	"github.com/racelab/racelab/lab/internal/method/paired"
)

type compareFlags struct {
	trialFlags
	below, margin    rateFlag
	require, measure string
	breaks           []string
}

func (a *app) compareCommands() []*cobra.Command {
	f := compareFlags{below: compare.DefaultBelow, margin: paired.DefaultMargin}
	cmd := &cobra.Command{
		Use:   "compare BASE HEAD (SCENARIO | -- COMMAND [ARG...])",
		Short: "Say whether a change fixed a flaky test, broke it, or moved a latency",
		Long: `Run two git revisions in turns, and say fixed, improved, unchanged, regressed or inconclusive.

BASE and HEAD are revisions, or . for the working tree. Without -n it runs until it can tell.
With --measure the verdict is about a median, and not about failures.
Each --break is a patch that undoes part of the fix; the tests should catch every one.
To try only breaks, leave BASE out.`,
		Example: `  racelab compare main HEAD -- go test ./...
  racelab compare HEAD . --under latest --require fixed -- ./test.sh
  racelab compare main HEAD --measure trial -- ./start.sh
  racelab compare . --break no-lock.patch --break no-wait.patch -- go test ./...`,
		RunE: func(cmd *cobra.Command, args []string) error { return a.compare(cmd, &f, args) },
	}
	f.register(cmd)
	cmd.Flags().Lookup("trials").Usage = "trials of each arm under each condition (default: until it can tell)"
	cmd.Flags().DurationVar(&f.budget, "budget", 0, "stop after this much time in trials (default 10m, or none with -n)")
	cmd.Flags().Var(&f.below, "below", "for fixed, the head's rate must be shown to be under this")
	cmd.Flags().Var(&f.margin, "margin", "for unchanged, the rates or medians must be shown to differ by less than this")
	measureFlag(cmd, &f.measure)
	cmd.Flags().StringVar(&f.require, "require", "", "exit 1 unless the `verdict` is this one; only fixed can be required")
	cmd.Flags().StringArrayVar(&f.breaks, "break", nil, "a `patch` to apply alone to the head, which some test must catch; repeatable")
	return []*cobra.Command{cmd}
}

func (a *app) compare(cmd *cobra.Command, f *compareFlags, args []string) (err error) {
	job := compare.Job{Patches: f.breaks, Budget: f.budget, Question: compare.Question{
		Trials: f.Trials, Below: float64(f.below), Margin: float64(f.margin), RequireFixed: f.given("require"), Recipe: f.Under != "",
		Measure: f.measure,
	}}
	revisions, rest := leadingRevisions(cmd, args)
	switch {
	case job.RequireFixed && f.require != string(compare.Fixed):
		return fault.Inputf("--require takes only `fixed`, not `%s`", f.require)
	case f.given("measure") && f.measure == "":
		return errEmptyMeasure
	case slices.Contains(revisions, ""):
		return fault.Inputf("a revision is empty; write . for the working tree")
	case slices.Contains(f.breaks, ""):
		return fault.Inputf("--break is empty; name a patch file")
	case len(revisions) == 2:
		job.Base, job.Head = revisions[0], revisions[1]
	case len(revisions) < 2 && len(rest) > 0 && len(f.breaks) > 0 && !job.RequireFixed:
		job.Head = append(revisions, ".")[0]
	default:
		return fault.Inputf("compare needs two revisions and what to run, as in `racelab compare main . -- ./test.sh`")
	}
	if job.Scenario, err = f.oneScenario(cmd, rest); err != nil {
		return err
	}
	if f.Under != "" {
		job.Hunted = hunt.FindingBehind(f.Under, f.out)
	}
	return a.measure(cmd.Context(), &f.trialFlags, func(e *experiment.Experiment) error { return compare.Run(cmd.Context(), e, job) })
}

var errEmptyMeasure = fault.Inputf("--measure is empty; name a latency, or `trial` for the whole trial")

func measureFlag(cmd *cobra.Command, name *string) {
	cmd.Flags().StringVar(name, "measure", "", "judge the median of this `latency`: a step's measure, or trial for the whole trial")
}

package cli

import (
	"github.com/spf13/cobra"

	"github.com/racelab/racelab/lab/internal/experiment"
	"github.com/racelab/racelab/lab/internal/fault"
	"github.com/racelab/racelab/lab/internal/method/bisect"
	"github.com/racelab/racelab/lab/internal/method/run"
)

func (a *app) bisectCommands() []*cobra.Command {
	var f trialFlags
	var measure string
	cmd := &cobra.Command{
		Use:   "bisect {GOOD BAD (SCENARIO | -- COMMAND [ARG...]) | RUN}",
		Short: "Find the commit where a failure rate or a latency changed",
		Long: `Find the commit where a failure rate rose or fell, though single trials mislead.
With --measure it follows a median instead.

GOOD is the older revision. The search follows first parents, under one condition.
It skips a commit that does not build, or where the command cannot start or exits with 125.

RUN is a red sweep. Each confirmed move is bisected between the baseline's commit and that night's,
a newly flaky test is hunted, and the sweep's reports gain the answers.`,
		Example: `  racelab bisect v1.4.0 HEAD -- go test -run TestParked ./internal/run
  racelab bisect HEAD~64 HEAD --under recipe.yaml -- ./test.sh
  racelab bisect v1.4.0 HEAD --measure trial -- ./start.sh
  racelab bisect latest`,
		RunE: func(cmd *cobra.Command, args []string) error { return a.bisect(cmd, &f, measure, args) },
	}
	f.register(cmd)
	cmd.Flags().Lookup("trials").Usage = "trials in each visit to a commit (default: sized to the rates seen)"
	cmd.Flags().DurationVar(&f.budget, "budget", 0, "stop after this much time, builds included (default 30m)")
	measureFlag(cmd, &measure)
	return []*cobra.Command{cmd}
}

func (a *app) bisect(cmd *cobra.Command, f *trialFlags, measure string, args []string) error {
	if f.given("measure") && measure == "" {
		return errEmptyMeasure
	}
	if len(args) == 1 && cmd.ArgsLenAtDash() < 0 {
		if dir, err := run.StoredIn(args, f.out); err != nil {
			return err
		} else if dir != "" {
			return a.bisectNight(cmd, f, dir)
		}
	}
	ends, rest := leadingRevisions(cmd, args)
	if len(ends) < 2 {
		return fault.Inputf("bisect needs two revisions and what to run, as in `racelab bisect v1.4.0 HEAD -- ./test.sh`, or a red sweep's run")
	}
	written, err := f.oneScenario(cmd, rest)
	if err != nil {
		return err
	}
	ctx, job := cmd.Context(), bisect.Job{Scenario: written, Trials: f.Trials, Budget: f.budget, Measure: measure}
	if job.Commits, err = bisect.Between(ctx, written, ends[0], ends[1], a.cacheDir); err != nil {
		return err
	}
	return a.measure(ctx, f, func(e *experiment.Experiment) error { return bisect.Run(ctx, e, job) })
}

package cli

import (
	"cmp"
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/racelab/racelab/lab/internal/experiment"
	"github.com/racelab/racelab/lab/internal/fault"
	"github.com/racelab/racelab/lab/internal/method/bisect"
	"github.com/racelab/racelab/lab/internal/method/sweep"
	"github.com/racelab/racelab/lab/internal/method/verdict"
	"github.com/racelab/racelab/lab/internal/store/origin"
)

// The night says what to run, so its search takes no flag that would make it another experiment.
var nightFlags = []string{"out", "json", "format", "seed", "jobs", "env", "env-from", "budget"}

// bisectNight prints the night's report with its causes, and exits as a bisection does.
func (a *app) bisectNight(cmd *cobra.Command, f *trialFlags, dir string) error {
	if name := f.firstBeyond(nightFlags); name != "" {
		return fault.Inputf("--%s would change what %s measured; to do that, give two revisions and a scenario", name, dir)
	}
	if err := f.check(); err != nil {
		return err
	}
	night, err := judged(f.out, []string{dir})
	if err != nil {
		return err
	}
	env, err := f.env()
	if err != nil {
		return err
	}
	scenarios, err := sweep.ToExplain(night, env)
	if err != nil {
		return err
	}
	if err := f.disclose(cmd, origin.Of(a.cacheDir, night.Stored, scenarios, f.PrivateEnv)); err != nil {
		return err
	}
	if night, err = a.explain(cmd.Context(), f, night, cmp.Or(f.budget, bisect.DefaultBudget), env); err != nil {
		return err
	}
	a.writeReports(night, "")
	if err := a.printReport(night, f.format.name); err != nil {
		return err
	}
	switch {
	case cmd.Context().Err() != nil:
		return exitCode(verdict.ExitInterrupted)
	case !sweep.Of(night).HasEveryCommit():
		return exitCode(verdict.ExitInconclusive)
	}
	return nil
}

// explain looks for the causes of a red night. It gives the night judged again, or as it was if nothing is new.
func (a *app) explain(ctx context.Context, f *trialFlags, night *verdict.Result, budget time.Duration, env []string) (*verdict.Result, error) {
	searched, err := sweep.Explain(ctx, night, sweep.Inquiry{
		Budget: budget, Env: env, CacheDir: a.cacheDir, Note: a.note,
		Conduct: func(out string, run func(*experiment.Experiment) error) (*verdict.Result, error) {
			inside := *f
			inside.out = out
			return a.conduct(ctx, &inside, run)
		},
	})
	if err != nil || !searched {
		return night, err
	}
	return judged(f.out, []string{night.Stored.Dir})
}

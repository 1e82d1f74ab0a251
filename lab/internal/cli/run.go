package cli

import (
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/racelab/racelab/lab/internal/describe/plan"
	"github.com/racelab/racelab/lab/internal/describe/scenario"
	"github.com/racelab/racelab/lab/internal/experiment"
	"github.com/racelab/racelab/lab/internal/experiment/shard"
	"github.com/racelab/racelab/lab/internal/fault"
	"github.com/racelab/racelab/lab/internal/method/run"
	"github.com/racelab/racelab/lab/internal/report"
	"github.com/racelab/racelab/lab/internal/report/catalog"
	"github.com/racelab/racelab/lab/internal/store/origin"
)

type runFlags struct {
	trialFlags
	dryRun   bool
	failFast bool
	shard    shard.Shard
}

func (a *app) runCommand() *cobra.Command {
	var f runFlags
	cmd := &cobra.Command{
		Use:   "run [SCENARIO... | RUN | -- COMMAND [ARG...]]",
		Short: "Repeat scenarios or a command, and report failure rates and latencies",
		Long: `Repeat scenarios or a command in containers, and report failure rates and latencies.

SCENARIO is a built-in race's name, a scenario file or a recipe. With none, the built-in races run,
and unless a flag says otherwise most trials go to the few cells that one screen shows.
RUN is a stored run or an evidence folder: it is repeated, and the new rates are compared with the old.
For a command, the current directory is copied into the container, and 20 trials run by default.
Each condition's flag takes a list, and replaces that axis of the scenario's matrix.`,
		Example: `  racelab run
  racelab run respawn-race --tmux 3.3a,3.7c --cpus none,0.5 --load 0,4 -n 200
  racelab run --gomaxprocs 1,2,4 -n 30 -- go test -run TestParked ./internal/run
  racelab run --under recipe.yaml -n 20 -- ./test.sh`,
		RunE: func(cmd *cobra.Command, args []string) error { return a.run(cmd, &f, args) },
	}
	f.register(cmd)
	cmd.Flags().BoolVar(&f.dryRun, "dry-run", false, "list the cells, and run nothing")
	cmd.Flags().BoolVar(&f.failFast, "fail-fast", false, "stop at the first failure")
	cmd.Flags().DurationVar(&f.budget, "budget", 0, "stop after this much time in trials; without -n, run until then")
	cmd.Flags().Var(&f.shard, "shard", "run only part `I/N` of the cells; racelab merge joins the parts")
	return cmd
}

func (a *app) run(cmd *cobra.Command, f *runFlags, args []string) error {
	p, err := a.planRun(cmd, f, args)
	if err != nil {
		return err
	}
	if f.dryRun {
		return a.listCells(p.Cells, f.format.name == "json")
	}
	if err := p.CheckEnv(); err != nil {
		return err
	}
	limits := run.Limits{FailFast: f.failFast, Budget: f.budget, OpenEnded: f.budget > 0 && !f.given("trials")}
	result, err := a.conduct(cmd.Context(), &f.trialFlags, func(e *experiment.Experiment) error { return p.Run(cmd.Context(), e, limits) })
	if err != nil {
		return err
	}
	if p.IsTour() {
		if err := report.SaveForCI(result, result.Stored.Dir); err != nil {
			a.note("racelab: " + err.Error())
		}
	}
	return a.conclude(result, f.format.name)
}

func (a *app) planRun(cmd *cobra.Command, f *runFlags, args []string) (*run.Plan, error) {
	if cmd.ArgsLenAtDash() < 0 {
		if stored, err := run.StoredIn(args, f.out); err != nil {
			return nil, err
		} else if stored != "" {
			return a.planAgain(cmd, f, stored)
		}
		if len(args) == 0 {
			args = scenario.Builtins()
		}
	}
	scenarios, err := f.scenarios(cmd, args)
	if err != nil {
		return nil, err
	}
	named, _ := f.matrix() // scenarios has checked it
	for _, written := range scenarios {
		if slices.Contains(args, written.Name) && slices.Contains(scenario.Builtins(), written.Name) && len(named) == 0 && !f.Plain && f.Under == "" {
			run.AddContention(written)
		}
	}
	p, err := run.Of(scenarios, f.shard)
	if err == nil && cmd.Flags().NArg() == 0 && f.firstBeyond(tourFlags) == "" {
		p.MakeTour()
	}
	return p, err
}

// tourFlags leave the built-in races' cells and trials to the tour.
var tourFlags = []string{"out", "json", "format", "seed", "jobs", "dry-run"}

// firstBeyond names a flag that was given, and is not one of these.
func (f *trialFlags) firstBeyond(flags []string) (name string) {
	f.set.Visit(func(flag *pflag.Flag) {
		if name == "" && !slices.Contains(flags, flag.Name) {
			name = flag.Name
		}
	})
	return name
}

// A repeat is the same experiment, so it takes no flag that would make it another.
var repeatFlags = []string{"out", "json", "format", "seed", "jobs", "trials", "env", "env-from", "dry-run", "budget", "fail-fast"}

func (a *app) planAgain(cmd *cobra.Command, f *runFlags, dir string) (*run.Plan, error) {
	if name := f.firstBeyond(repeatFlags); name != "" {
		return nil, fault.Inputf("--%s would change the experiment that %s stored; to do that, run its scenario", name, dir)
	}
	if err := f.check(); err != nil {
		return nil, err
	}
	earlier, err := judged(f.out, []string{dir})
	if err != nil {
		return nil, err
	}
	if !f.given("seed") {
		f.seed = earlier.Stored.Manifest.Seed
	}
	env, err := f.env()
	if err != nil {
		return nil, err
	}
	p, err := run.Again(earlier, f.Trials, env)
	if err != nil {
		return nil, err
	}
	return p, f.disclose(cmd, origin.Of(a.cacheDir, earlier.Stored, p.Scenarios(), f.PrivateEnv))
}

func (a *app) listCells(cells []*plan.Cell, asJSON bool) error {
	return a.print(catalog.OfCells(cells), asJSON)
}

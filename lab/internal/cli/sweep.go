package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/samber/lo"
	"github.com/spf13/cobra"

	"github.com/racelab/racelab/lab/internal/experiment"
	"github.com/racelab/racelab/lab/internal/experiment/shard"
	"github.com/racelab/racelab/lab/internal/fault"
	"github.com/racelab/racelab/lab/internal/method"
	"github.com/racelab/racelab/lab/internal/method/sweep"
	"github.com/racelab/racelab/lab/internal/method/verdict"
	"github.com/racelab/racelab/lab/internal/report"
	"github.com/racelab/racelab/lab/internal/report/page"
	"github.com/racelab/racelab/lab/internal/store"
	"github.com/racelab/racelab/lab/internal/store/history"
)

func (a *app) sweepCommands() []*cobra.Command {
	return []*cobra.Command{a.sweepCommand(), a.acceptCommand(), a.historyCommand(), a.mergeCommand()}
}

type sweepFlags struct {
	trialFlags
	baseline string
	reports  string
	shard    shard.Shard
	resume   bool
	dryRun   bool
	noBisect bool
}

const reportsHelp = "write junit.xml, report.html and summary.md into this `directory` too, and not only into the run's"

func (a *app) sweepCommand() *cobra.Command {
	var f sweepFlags
	cmd := &cobra.Command{
		Use:   "sweep FILE [--resume [RUN]]",
		Short: "Run many scenarios, compare them with a baseline, and gate",
		Long: `Run a sweep's scenarios and commands, and compare each cell with its expectation and with a baseline.

FILE is a sweep file, or one scenario. A rate, a median or a p95 that moved for the worse is red (exit 1)
only after it is confirmed beside the baseline's own build. The rest of the budget then goes into finding
its commit. With no baseline yet the exit code is 3.
The flags of the conditions apply to every scenario.`,
		Example: `  racelab sweep scenarios/nightly.yaml --baseline baseline.json
  racelab sweep scenarios/nightly.yaml --baseline baseline.json --resume
  racelab sweep scenarios/nightly.yaml --shard 2/4 --budget 30m`,
		Args: cobra.RangeArgs(1, 2),
		RunE: func(cmd *cobra.Command, args []string) error { return a.sweep(cmd, &f, args) },
	}
	f.register(cmd)
	cmd.Flags().StringVar(&f.baseline, "baseline", "", "the baseline's `file` (default: the one that the sweep names, or NAME.baseline.json beside it)")
	cmd.Flags().StringVar(&f.reports, "reports", "", reportsHelp)
	cmd.Flags().DurationVar(&f.budget, "budget", 0, "stop after this much time in trials, a third of it kept for confirmation (default: the sweep's)")
	cmd.Flags().Var(&f.shard, "shard", "run only part I of N, for racelab merge to join")
	cmd.Flags().BoolVar(&f.resume, "resume", false, "finish RUN, or else this sweep's newest run; start one if there is none")
	cmd.Flags().BoolVar(&f.noBisect, "no-bisect", false, "on a red night, do not look for the commit and the race")
	cmd.Flags().BoolVar(&f.dryRun, "dry-run", false, "list the cells, and run nothing")
	return cmd
}

func (a *app) planSweep(f *sweepFlags, path string) (*sweep.Plan, error) {
	if f.given("baseline") && f.baseline == "" {
		return nil, errEmptyBaseline
	}
	file, err := sweep.Load(path, a.cacheDir)
	if err != nil {
		return nil, err
	}
	if file.Scenarios, err = f.applyAll(file.Scenarios); err != nil {
		return nil, err
	}
	file.Baseline, file.Budget = cmp.Or(f.baseline, file.Baseline), cmp.Or(f.budget, file.Budget)
	return sweep.NewPlan(file, f.shard, a.cacheDir)
}

func (a *app) sweep(cmd *cobra.Command, f *sweepFlags, args []string) error {
	if cmd.ArgsLenAtDash() >= 0 {
		return fault.Inputf("sweep takes a file; put the command in it, as `command:` under `scenarios:`")
	}
	if f.resume && (args[0] == "latest" || store.IsRun(args[0])) {
		return fault.Inputf("name the sweep's file first: repeat the command that began the run, and add --resume %s", args[0])
	}
	p, err := a.planSweep(f, args[0])
	if err != nil {
		return err
	}
	if err := f.discloseFiles(cmd, a.cacheDir, p.Sources()); err != nil {
		return err
	}
	if f.resume {
		if f.out, err = p.Resume(cmd.Context(), f.out, lo.NthOrEmpty(args, 1)); err != nil {
			return err
		}
	} else if len(args) > 1 {
		return fault.Inputf("sweep takes one file, and %s is a second; list several scenarios in a sweep file", args[1])
	}
	if f.dryRun {
		return a.listCells(p.Cells, f.format.name == "json")
	}
	if err := checkReportsDir(f.reports); err != nil {
		return err
	}
	result, err := a.conduct(cmd.Context(), &f.trialFlags, func(e *experiment.Experiment) error { return sweep.Run(cmd.Context(), e, p) })
	if err != nil {
		return err
	}
	a.writeReports(result, f.reports)
	if !f.noBisect && f.shard.Of <= 1 && result.Exit == verdict.ExitBroken {
		// The reports are safe by now, and nothing in the search can change the gate's verdict.
		if explained, err := a.explain(cmd.Context(), &f.trialFlags, result, p.Spare, nil); err != nil {
			a.note("racelab: look for the causes: " + err.Error())
		} else if explained != result {
			result = explained
			a.writeReports(result, f.reports)
		}
	}
	if result.Exit != verdict.ExitInterrupted {
		// The gate's verdict stands whatever becomes of old runs.
		pruned, err := sweep.Prune(result.Stored, p.File.Retention)
		if err != nil {
			a.note("racelab: prune old runs: " + err.Error())
		}
		for _, line := range pruned.Lines() {
			a.note(page.OneLine(line))
		}
	}
	return a.conclude(result, f.format.name)
}

func checkReportsDir(dir string) error {
	if _, err := os.ReadDir(dir); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fault.Inputf("--reports needs a directory: %w", err)
	}
	return nil
}

// writeReports saves what a CI job shows. A report that cannot be saved is a fault, and hides no red.
func (a *app) writeReports(result *verdict.Result, alsoDir string) {
	if result.Stored.Manifest.Kind == store.KindSweep {
		// Without it, history only takes longer.
		if err := history.SaveDigest(result.Stored.Dir, method.Judge); err != nil {
			a.note("racelab: " + err.Error())
		}
	}
	claimed := store.ClaimIfNew(filepath.Dir(result.Stored.Dir), alsoDir)
	if err := cmp.Or(claimed, report.SaveForCI(result, lo.Compact([]string{result.Stored.Dir, alsoDir})...)); err != nil {
		a.note("racelab: " + err.Error())
		result.Exit = verdict.Worst(result.Exit, verdict.ExitLabFault)
		return
	}
	fmt.Fprintf(a.errOut, "junit.xml, report.html and summary.md are in %s\n", cmp.Or(alsoDir, result.Stored.Dir))
}

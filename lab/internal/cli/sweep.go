package cli

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"github.com/racelab/racelab/lab/internal/experiment/shard"
	"github.com/racelab/racelab/lab/internal/fault"
	"github.com/racelab/racelab/lab/internal/method/sweep"
	"github.com/racelab/racelab/lab/internal/method/verdict"
	"github.com/racelab/racelab/lab/internal/report"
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
}

const reportsHelp = "write junit.xml, report.html and summary.md into this `directory` too, and not only into the run's"

func (a *app) sweepCommand() *cobra.Command {
	var f sweepFlags
	cmd := &cobra.Command{
		Use:   "sweep FILE [--resume [RUN]]",
		Short: "Run many scenarios, hold them against a baseline, and gate",
		Long: `Run a sweep's scenarios and commands, and hold each cell against its expectation and against a baseline.

FILE is a sweep file, or one scenario. A rate or a median that moved for the worse is red (exit 1) only
after it is confirmed beside the baseline's own build. With no baseline yet the exit code is 3.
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

// runToResume gives nil where a new run is to start.
func runToResume(f *sweepFlags, p *sweep.Plan, named []string) (*store.Run, error) {
	var run *store.Run
	var err error
	switch {
	case !f.resume && len(named) > 0:
		return nil, fault.Inputf("sweep takes one file, and %s is a second; list several scenarios in a sweep file", named[0])
	case !f.resume:
		return nil, nil
	case len(named) == 0:
		run, err = p.Latest(f.out)
	default:
		run, err = openRun(f.out, named[0])
	}
	if run == nil || err != nil {
		return nil, err
	}
	// The run's files are in the store beside it.
	f.out = filepath.Dir(run.Dir)
	return run, p.Continues(run)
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
	resumed, err := runToResume(f, p, args[1:])
	if err != nil {
		return err
	}
	if f.dryRun {
		return a.listCells(p.Cells, f.json)
	}
	if err := checkReportsDir(f.reports); err != nil {
		return err
	}

	ctx := cmd.Context()
	b, err := a.openBench(ctx, &f.trialFlags)
	if err != nil {
		return err
	}
	defer b.close()
	if err := b.openSweep(p, resumed, f); err != nil {
		return err
	}
	b.ending, err = sweep.Run(ctx, p, sweep.Lab{
		Maker: b.maker, Runner: b.runner, Writer: b.writer, Progress: &screenProgress{show: b.runner.ShowTrials}, Note: b.note, Now: time.Now,
	})
	result, err := b.judge(err)
	if err != nil {
		return err
	}
	a.writeReports(result, f.reports)
	if result.Exit != verdict.ExitInterrupted {
		b.prune(result.Stored, p.File.Retention)
	}
	return b.app.conclude(result, b.flags.json)
}

func (b *bench) openSweep(p *sweep.Plan, resumed *store.Run, f *sweepFlags) error {
	if resumed == nil {
		if f.resume {
			b.note("there is no run of this sweep to resume; starting one")
		}
		name := p.File.Name
		if f.shard.Of > 0 {
			name += fmt.Sprintf("-%d-of-%d", f.shard.Part, f.shard.Of)
		}
		if err := b.begin(store.KindSweep, name); err != nil {
			return err
		}
		return p.Begin(b.writer)
	}
	if then, now := resumed.Manifest.Hosts[0], b.engine.Host(); then.Arch != now.Arch || then.CPUs != now.CPUs {
		return fault.Inputf("%s cannot be resumed here: it began on %d %s CPUs, and this engine has %d %s", resumed.Dir, then.CPUs, then.Arch, now.CPUs, now.Arch)
	}
	if err := b.runner.Resume(resumed.Dir); err != nil {
		return err
	}
	if resumed.Manifest.Ending == store.Finished && len(resumed.Manifest.Faults) == 0 {
		b.note(resumed.Dir + " has already finished; leave out --resume for a new sweep")
	} else {
		b.note("resuming " + resumed.Dir)
	}
	b.writer = b.runner.Writer()
	return nil
}

// prune only warns, since the gate's verdict stands whatever becomes of old runs.
func (b *bench) prune(run *store.Run, keep history.Retention) {
	pruned, err := history.Prune(run, keep)
	if err != nil {
		b.note("racelab: prune old runs: " + err.Error())
	}
	if pruned != (history.Pruned{}) {
		b.note(fmt.Sprintf("pruned: runs %d, output of runs %d, stored archives %d", pruned.Runs, pruned.Output, pruned.Objects))
	}
}

func checkReportsDir(dir string) error {
	if _, err := os.ReadDir(dir); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fault.Inputf("--reports needs a directory: %w", err)
	}
	return nil
}

// writeReports saves what a CI job shows. A report that cannot be saved is a fault, and hides no red.
func (a *app) writeReports(result *verdict.Result, alsoDir string) {
	for _, file := range []struct{ name, format string }{{"junit.xml", "junit"}, {"report.html", "html"}, {"summary.md", "markdown"}} {
		var text bytes.Buffer
		err := report.Write(&text, file.format, result)
		for _, dir := range []string{result.Stored.Dir, alsoDir} {
			if err == nil && dir != "" {
				err = errors.Join(os.MkdirAll(dir, 0o755), os.WriteFile(filepath.Join(dir, file.name), text.Bytes(), 0o644))
			}
		}
		if err != nil {
			fmt.Fprintf(a.errOut, "racelab: write %s: %v\n", file.name, err)
			result.Exit = verdict.Worst(result.Exit, verdict.ExitLabFault)
			return
		}
	}
	fmt.Fprintf(a.errOut, "junit.xml, report.html and summary.md are in %s\n", cmp.Or(alsoDir, result.Stored.Dir))
}

// screenProgress shows each stretch of a sweep's screen.
type screenProgress struct {
	show func(int, time.Duration) func()
	stop func()
}

func (s *screenProgress) Start(trials int, deadline time.Time) {
	s.stop = s.show(trials, max(0, time.Until(deadline)))
}

func (s *screenProgress) Trial(bool) {}

func (s *screenProgress) Stop() { s.stop() }

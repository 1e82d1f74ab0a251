package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/racelab/racelab/lab/internal/describe/plan"
	"github.com/racelab/racelab/lab/internal/describe/scenario"
	"github.com/racelab/racelab/lab/internal/experiment/prepare"
	"github.com/racelab/racelab/lab/internal/fault"
	"github.com/racelab/racelab/lab/internal/method"
	"github.com/racelab/racelab/lab/internal/method/verdict"
	"github.com/racelab/racelab/lab/internal/store"
)

// A repeat is the same experiment, so it takes no flag that would make it another.
var repeatFlags = []string{"out", "json", "seed", "jobs", "trials", "env", "dry-run", "budget", "fail-fast"}

// storedRunIn gives the run that the arguments name, if they name one.
func storedRunIn(args []string, resultsDir string) (dir string, err error) {
	if len(args) != 1 {
		return "", nil
	}
	named := args[0] == "latest" || store.IsRun(filepath.Join(resultsDir, args[0])) && !slices.Contains(scenario.Builtins(), args[0])
	if info, err := os.Stat(args[0]); (err != nil || !info.IsDir()) && !named {
		return "", nil
	}
	dir, err = store.Find(resultsDir, args[0])
	if err != nil && slices.Contains(scenario.Builtins(), args[0]) {
		return "", nil
	}
	return dir, err
}

// repeat runs a stored run's cells again, on its stored files, and holds the new rates against the old.
func (a *app) repeat(ctx context.Context, f *runFlags, dir string) error {
	var refused error
	f.set.Visit(func(flag *pflag.Flag) {
		if !slices.Contains(repeatFlags, flag.Name) {
			refused = fault.Inputf("--%s would change the experiment that %s stored; to do that, run its scenario", flag.Name, dir)
		}
	})
	if err := cmp.Or(refused, f.check()); err != nil {
		return err
	}
	earlier, err := method.Judge(dir)
	if err != nil {
		return err
	}
	cells, subjects, counts, err := cellsToRepeat(earlier, f)
	if err != nil {
		return err
	}
	if f.dryRun {
		return a.listCells(cells, f.json)
	}
	for _, made := range subjects {
		if _, err := made.Env(); err != nil {
			return err
		}
		if err := earlier.Stored.Archives().CopyTo(store.OpenArchives(f.out), made.Stored); err != nil {
			return err
		}
	}
	a.noteHostVariables(subjects, f)

	b, err := a.openBench(ctx, &f.trialFlags)
	if err != nil {
		return err
	}
	defer b.close()
	for _, host := range earlier.Stored.Manifest.Hosts {
		if arch := b.engine.Host().Arch; host.Arch != arch && slices.ContainsFunc(subjects, func(s *plan.Subject) bool { return s.Stored.Programs != "" }) {
			return fault.Inputf("%s holds programs built for %s, and this engine is %s; run its scenario from the source", dir, host.Arch, arch)
		}
	}
	if !f.given("seed") {
		b.runner.Seed, b.seed = earlier.Stored.Manifest.Seed, earlier.Stored.Manifest.Seed
	}
	if err := b.begin(store.KindRun, subjects[0].Stored.Name, subjects...); err != nil {
		return err
	}
	if err := store.WriteFile(filepath.Join(b.writer.Dir(), store.RepeatFile), counts); err != nil {
		return b.finish(err)
	}
	return b.finish(b.runCells(ctx, cells, f))
}

// cellsToRepeat leaves out a strategy's side measurements, which only steered it.
func cellsToRepeat(earlier *verdict.Result, f *runFlags) ([]*plan.Cell, []*plan.Subject, store.Repeat, error) {
	run := earlier.Stored
	dir, err := filepath.Abs(run.Dir)
	if err != nil {
		return nil, nil, store.Repeat{}, err
	}
	counts := store.Repeat{Format: store.Format, Of: filepath.Base(dir), Hosts: slices.Clone(run.Manifest.Hosts)}
	for i := range counts.Hosts {
		counts.Hosts[i].Name = ""
	}
	var cells []*plan.Cell
	var subjects []*plan.Subject
	for _, measured := range earlier.Cells {
		if measured.Trials == 0 {
			continue
		}
		cell, err := plan.Stored(run, measured.Stored)
		if err != nil {
			return nil, nil, counts, err
		}
		if i := slices.IndexFunc(subjects, func(s *plan.Subject) bool { return s.Stored.ID == cell.Subject.Stored.ID }); i >= 0 {
			cell.Subject = subjects[i]
		} else {
			subjects = append(subjects, cell.Subject)
		}
		cell.Planned, cell.Host = cmp.Or(f.Trials, measured.Trials), 0
		cells = append(cells, cell)
		counts.Cells = append(counts.Cells, store.RepeatedCell{ID: cell.ID, Trials: measured.Trials, Failures: measured.Failures})
	}
	if len(cells) == 0 {
		return nil, nil, counts, fault.Inputf("%s has no measured cell to repeat", run.Dir)
	}
	for _, made := range subjects {
		if err := giveEnv(made, f); err != nil {
			return nil, nil, counts, err
		}
	}
	for _, cell := range cells {
		cell.Cell.Subject = cell.Subject.Stored.ID
	}
	return cells, subjects, counts, nil
}

// giveEnv applies --env to a stored subject, so that the new run's records say what it ran with.
func giveEnv(made *plan.Subject, f *runFlags) error {
	written, err := scenario.Parse(made.Stored.Name+".yaml", []byte(made.Stored.Written))
	if err != nil {
		return err
	}
	written.SetPrivateEnv(f.PrivateEnv)
	made.Scenario.SetPrivateEnv(f.PrivateEnv)
	made.Stored.Written, made.Stored.AsRun = written.Encode(), made.Scenario.Encode()
	made.Stored.ID, err = prepare.Identify(made.Stored)
	return err
}

// noteHostVariables names what a stored run takes from this environment unasked, since the run can be a stranger's.
func (a *app) noteHostVariables(subjects []*plan.Subject, f *runFlags) {
	var names []string
	for _, made := range subjects {
		for _, entry := range made.Scenario.PrivateEnv {
			if !strings.Contains(entry, "=") && !slices.Contains(f.PrivateEnv, entry) && !slices.Contains(names, entry) {
				names = append(names, entry)
			}
		}
	}
	if len(names) > 0 {
		fmt.Fprintf(a.errOut, "taking %s from your environment\n", strings.Join(names, ", "))
	}
}

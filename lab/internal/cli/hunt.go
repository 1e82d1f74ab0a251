package cli

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/google/renameio/v2"
	"github.com/spf13/cobra"

	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/describe/condition"
	"github.com/racelab/racelab/lab/internal/describe/plan"
	"github.com/racelab/racelab/lab/internal/describe/scenario"
	"github.com/racelab/racelab/lab/internal/fault"
	"github.com/racelab/racelab/lab/internal/method/hunt"
	"github.com/racelab/racelab/lab/internal/report/page"
	"github.com/racelab/racelab/lab/internal/store"
)

type huntFlags struct {
	trialFlags
	maxHold time.Duration
}

func (a *app) huntCommands() []*cobra.Command {
	var f huntFlags
	cmd := &cobra.Command{
		Use:   "hunt {SCENARIO | -- COMMAND [ARG...]}",
		Short: "Find the condition that makes a flaky command fail every time, and name the race",
		Long: `Find the condition that makes a flaky command fail every time, and name the race.

hunt watches where the command's processes meet, and holds one system call after another there.
It also tries fewer cores, GOMAXPROCS, quotas and load. What it finds is confirmed on fresh trials,
and written as a recipe for run, run --under and compare --under. With per-test results, each test
that it can break gets a recipe. A condition's flag takes one value here, and the search adds to it.

The exit code is 1 if the command failed, and 0 if nothing was found, which is not proof.`,
		Example: `  racelab hunt -- ./test.sh
  racelab hunt --budget 5m -- go test ./internal/run
  racelab hunt respawn-race --arm paused`,
		RunE: func(cmd *cobra.Command, args []string) error { return a.hunt(cmd, &f, args) },
	}
	f.register(cmd)
	cmd.Flags().Lookup("trials").Usage = fmt.Sprintf("fresh trials that confirm a finding (default %d)", hunt.DefaultTrials)
	cmd.Flags().Lookup("jobs").Hidden = true // the search decides what can run at once
	cmd.Flags().DurationVar(&f.budget, "budget", 0, "stop after this much time in trials (default: 2m, more where a trial is slow)")
	cmd.Flags().DurationVar(&f.maxHold, "max-hold", hunt.DefaultMaxHold, "the longest hold; a trial is held for at most four times this in all")
	return []*cobra.Command{cmd}
}

func (f *huntFlags) checkSearch() error {
	const shortest, longest = time.Millisecond, wire.MaxHoldLength / 4
	switch {
	case f.maxHold < shortest || f.maxHold > longest:
		return fault.Inputf("--max-hold must be between %s and %s", shortest, longest)
	case f.given("trials") && f.Trials < hunt.FewestTrials:
		return fault.Inputf("--trials must be at least %d, since fewer cannot confirm a finding", hunt.FewestTrials)
	case len(f.Arms) > 1:
		return fault.Inputf("hunt takes one --arm")
	}
	named, err := f.matrix()
	for axis, values := range named {
		if len(values) > 1 {
			return fault.Inputf("hunt starts from one condition, and %s has %d values; give one, or leave the axis to the search", axis, len(values))
		}
	}
	return err
}

func (a *app) hunt(cmd *cobra.Command, f *huntFlags, args []string) error {
	if err := f.checkSearch(); err != nil {
		return err
	}
	scenarios, err := f.scenarios(cmd, args)
	if err != nil {
		return err
	}
	if len(scenarios) != 1 {
		return fault.Inputf("hunt takes one scenario, or a command after `--`")
	}
	written := scenarios[0]
	base, err := hunt.StartingCondition(written.Matrix)
	if err != nil {
		return err
	}
	if len(written.Arms) > 1 {
		fmt.Fprintf(a.errOut, "hunting the arm %s; --arm names another\n", written.Arms[0].Name)
	}
	written.Arms, written.Matrix = written.Arms[:1], matrixOf(base)

	ctx := cmd.Context()
	b, err := a.openBench(ctx, &f.trialFlags)
	if err != nil {
		return err
	}
	defer b.close()
	made, err := b.maker.Make(ctx, written, plan.Source{})
	if err != nil {
		return err
	}
	if err := b.begin(store.KindHunt, "hunt-"+written.Name, made); err != nil {
		return err
	}
	return b.finish(b.hunt(ctx, written, hunt.Options{
		Subject: made, Arm: written.Arms[0].Name, Base: base, CPUs: b.engine.Host().CPUs,
		Budget: f.budget, MaxHold: f.maxHold, Trials: f.Trials, Seed: b.seed, Private: privateValues(written),
	}))
}

func (b *bench) hunt(ctx context.Context, written *scenario.Scenario, options hunt.Options) error {
	// Images are built before the budget starts to run.
	if err := b.runner.Prepare(ctx, hunt.PlainCell(options)); err != nil {
		return err
	}
	started := time.Now()
	options.Note = func(text string) {
		b.note(fmt.Sprintf("%4.0fs  %s", time.Since(started).Seconds(), page.OneLine(text)))
	}
	options.Save = func(answer *store.Hunt) error { return store.WriteHunt(b.writer.Dir(), answer) }
	options.Recipe = func(name, about string, under condition.Condition) error {
		recipe := written.Clone()
		recipe.About, recipe.Matrix, recipe.Trials = page.OneLine(about), matrixOf(under), plan.DefaultTrials
		recipe.Arms[0].Expect = nil
		recipe, err := recipe.Portable(b.app.cacheDir)
		if err != nil {
			return err
		}
		return renameio.WriteFile(filepath.Join(b.writer.Dir(), name), []byte(recipe.Encode()), 0o644)
	}
	answer, err := hunt.Run(ctx, b.runner, options)
	if answer.Coverage.OutOfBudget {
		b.ending = store.OutOfBudget
	}
	return err
}

func matrixOf(c condition.Condition) []condition.Matrix {
	if len(c) == 0 {
		return nil
	}
	matrix := condition.Matrix{}
	for axis, value := range c {
		matrix[axis] = []string{value}
	}
	return []condition.Matrix{matrix}
}

func privateValues(s *scenario.Scenario) []string {
	var values []string
	for _, setting := range s.PrivateEnv {
		key, value, given := strings.Cut(setting, "=")
		if !given {
			value = os.Getenv(key)
		}
		values = append(values, value)
	}
	return values
}

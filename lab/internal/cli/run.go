package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/racelab/racelab/lab/internal/describe/condition"
	"github.com/racelab/racelab/lab/internal/describe/plan"
	"github.com/racelab/racelab/lab/internal/describe/scenario"
	"github.com/racelab/racelab/lab/internal/experiment"
	"github.com/racelab/racelab/lab/internal/experiment/shard"
	"github.com/racelab/racelab/lab/internal/report/page"
	"github.com/racelab/racelab/lab/internal/store"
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

SCENARIO is a built-in race's name, a scenario file or a recipe. With none, the built-in races run.
RUN is a stored run or an evidence folder: it is repeated, and the new rates are held against the old.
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
	if cmd.ArgsLenAtDash() < 0 {
		stored, err := storedRunIn(args, f.out)
		if err != nil {
			return err
		}
		if stored != "" {
			return a.repeat(cmd.Context(), f, stored)
		}
		if len(args) == 0 {
			args = scenario.Builtins()
		}
	}
	scenarios, err := f.scenarios(cmd, args)
	if err != nil {
		return err
	}
	// Planning once without files finds a bad matrix before anything is built.
	var outline []*plan.Subject
	for _, written := range scenarios {
		outline = append(outline, &plan.Subject{Scenario: written})
	}
	cells, err := cellsOf(outline)
	if err != nil {
		return err
	}
	if f.dryRun {
		cells, _ = f.shard.Split(cells, "")
		return a.listCells(cells, f.json)
	}

	for _, unmade := range outline {
		if _, err := unmade.Env(); err != nil {
			return err
		}
	}

	ctx := cmd.Context()
	b, err := a.openBench(ctx, &f.trialFlags)
	if err != nil {
		return err
	}
	defer b.close()
	var subjects []*plan.Subject
	for _, written := range scenarios {
		made, err := b.maker.Make(ctx, written, plan.Source{})
		if err != nil {
			return err
		}
		subjects = append(subjects, made)
	}
	if cells, err = cellsOf(subjects); err != nil {
		return err
	}
	name := scenarios[0].Name
	if len(scenarios) > 1 {
		name = fmt.Sprintf("%d-scenarios", len(scenarios))
	}
	if err := b.begin(store.KindRun, name, subjects...); err != nil {
		return err
	}
	cells, shards := f.shard.Split(cells, "")
	if err := b.writer.Update(func(m *store.Manifest) { m.Shards = shards }); err != nil {
		return b.finish(err)
	}
	return b.finish(b.runCells(ctx, cells, f))
}

func cellsOf(subjects []*plan.Subject) ([]*plan.Cell, error) {
	var all []*plan.Cell
	for _, made := range subjects {
		cells, err := plan.Cells(made)
		if err != nil {
			return nil, err
		}
		all = append(all, cells...)
	}
	return all, nil
}

// runCells runs the planned trials, or goes over them again and again where only a budget was given.
func (b *bench) runCells(ctx context.Context, cells []*plan.Cell, f *runFlags) error {
	blocks := func(pass uint64) []plan.Block { return plan.Blocks(cells, nil, b.seed+pass) }
	total := plannedTrials(cells)
	openEnded := f.budget > 0 && !f.given("trials")
	if openEnded {
		total = 0
		blocks = func(pass uint64) []plan.Block { return plan.Pass(cells, pass, b.seed) }
		for _, cell := range cells {
			cell.Planned = 0
		}
	}
	if err := b.runner.Prepare(ctx, cells...); err != nil {
		return err
	}
	// A budget's end depends on the results too, since failures and passes need not take equally long.
	if err := b.writer.Update(func(m *store.Manifest) { m.Sequential = f.failFast || f.budget > 0 }); err != nil {
		return err
	}
	if f.jobs > 1 && !slices.ContainsFunc(cells, func(c *plan.Cell) bool { return c.Condition.Cores() > 0 }) {
		b.note("--jobs has no effect, because every cell may use all cores; add --cores 1")
	}

	budget, done := b.runner.Budget(f.budget), 0
	defer b.runner.ShowTrials(total, f.budget)()
	each := func(_ *plan.Cell, result experiment.Result) bool {
		done++
		switch {
		case f.failFast && result.Status == store.Fail:
			b.ending = store.FailedFast
		case budget.Spent() && done != total:
			b.ending = store.OutOfBudget
		}
		return b.ending == store.Finished
	}
	for pass := uint64(0); ; pass++ {
		before := done
		if err := b.runner.Run(ctx, blocks(pass), each); err != nil || !openEnded || b.ending != store.Finished || done == before {
			return err
		}
	}
}

func plannedTrials(cells []*plan.Cell) int {
	total := 0
	for _, cell := range cells {
		total += cell.Planned
	}
	return total
}

func (a *app) listCells(cells []*plan.Cell, asJSON bool) error {
	if !asJSON {
		for _, cell := range cells {
			fmt.Fprintf(a.out, "%s  (%d trials, expect %s)\n", cell.ID, cell.Planned, cell.Expect)
		}
		fmt.Fprintf(a.out, "%s, %s\n", page.Quantity(len(cells), "cell"), page.Quantity(plannedTrials(cells), "trial"))
		return nil
	}
	type plannedCell struct {
		ID        string              `json:"id"`
		Scenario  string              `json:"scenario"`
		Arm       string              `json:"arm"`
		Condition condition.Condition `json:"condition"`
		Planned   int                 `json:"planned"`
	}
	document := struct {
		Format int           `json:"format"`
		Cells  []plannedCell `json:"cells"`
	}{Format: store.Format}
	for _, cell := range cells {
		document.Cells = append(document.Cells, plannedCell{cell.ID, cell.Scenario, cell.Arm, cell.Condition, cell.Planned})
	}
	encoder := json.NewEncoder(a.out)
	encoder.SetIndent("", "  ")
	return encoder.Encode(document)
}

package sweep

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/racelab/racelab/lab/internal/describe/plan"
	"github.com/racelab/racelab/lab/internal/describe/scenario"
	"github.com/racelab/racelab/lab/internal/experiment"
	"github.com/racelab/racelab/lab/internal/fault"
	"github.com/racelab/racelab/lab/internal/stats/gate"
	"github.com/racelab/racelab/lab/internal/store"
)

// Runner is what a sweep needs of package runner.
type Runner interface {
	Prepare(ctx context.Context, cells ...*plan.Cell) error
	Run(ctx context.Context, blocks []plan.Block, each func(*plan.Cell, experiment.Result) bool) error
	// RetireAll removes the idle containers, so that the next blocks get fresh ones.
	RetireAll()
}

// Maker is what a sweep needs of package subject.
type Maker interface {
	Make(ctx context.Context, written *scenario.Scenario, from plan.Source) (*plan.Subject, error)
}

// Progress follows the screen.
type Progress interface {
	// Start says how many trials are to come, and when they must end, if ever.
	Start(trials int, deadline time.Time)
	Trial(failed bool)
	Stop()
}

// Lab is what a sweep runs on.
type Lab struct {
	Maker    Maker
	Runner   Runner
	Writer   *store.Writer
	Progress Progress
	Note     func(string)
	Now      func() time.Time
}

// night is a sweep under way.
type night struct {
	Lab
	before   *store.Run // the run as it stood at the start
	stored   *store.Sweep
	baseline *store.Baseline
	accepted map[string]store.BaselineCell
	ledger   *gate.Ledger
	random   *rand.Rand

	cells   map[string]*plan.Cell // those that were built and still work
	rebuilt map[string]rebuilt    // the baseline's subjects, by id
	beside  map[string]*plan.Cell // the baseline's own cells, by the id of tonight's
}

// Run does what the writer's run still lacks of the plan, so it serves a new run and a resumed one alike.
// What goes wrong with one scenario or cell is stored as a fault, and the others go on.
func Run(ctx context.Context, p *Plan, lab Lab) (store.Ending, error) {
	n, err := open(lab)
	if err != nil {
		return store.Faulted, err
	}
	for _, written := range p.File.Scenarios {
		if err := n.prepare(ctx, written, p.Cells); err != nil {
			return store.Faulted, err
		}
	}
	return n.spend(ctx, p.File.Budget)
}

func open(lab Lab) (*night, error) {
	// Whatever failed before is about to be tried again.
	if err := lab.Writer.Update(func(m *store.Manifest) { m.Faults = nil }); err != nil {
		return nil, err
	}
	run, err := store.Open(lab.Writer.Dir())
	if err != nil {
		return nil, err
	}
	stored, baseline, err := run.Sweep()
	if err != nil {
		return nil, err
	}
	n := &night{
		Lab: lab, before: run, stored: stored, baseline: baseline, accepted: baseline.ByID(), ledger: gate.NewLedger(stored, baseline),
		random: rand.New(rand.NewPCG(run.Manifest.Seed, uint64(len(run.Blocks)))),
		cells:  map[string]*plan.Cell{}, rebuilt: map[string]rebuilt{}, beside: map[string]*plan.Cell{},
	}
	return n, n.ledger.Read(run)
}

// fault stores what went wrong with a scenario. It gives an error only if the sweep cannot go on.
func (n *night) fault(ctx context.Context, name string, cause error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	text := fmt.Sprintf("%s: %v", name, cause)
	return n.Writer.Update(func(m *store.Manifest) {
		if !slices.Contains(m.Faults, text) {
			m.Faults = append(m.Faults, text)
			n.Note(text + "\nthe rest of the sweep goes on")
		}
	})
}

// prepare builds one scenario's part of the plan.
func (n *night) prepare(ctx context.Context, written *scenario.Scenario, outline []*plan.Cell) error {
	planned := map[string]bool{}
	for _, cell := range outline {
		if cell.Scenario == written.Name {
			planned[cell.ID] = true
		}
	}
	if len(planned) == 0 {
		return nil
	}
	made, err := n.make(ctx, written)
	if err != nil {
		return n.fault(ctx, written.Name, err)
	}
	cells, err := plan.Cells(made)
	if err != nil {
		return err
	}
	type recipe struct{ image, tmux string }
	broken := map[recipe]bool{}
	for _, cell := range cells {
		image := recipe{cell.Condition.Image(), cell.Condition.Tmux()}
		if !planned[cell.ID] || broken[image] {
			continue
		}
		err := n.Runner.Prepare(ctx, cell)
		if err == nil {
			n.cells[cell.ID] = cell
			continue
		}
		// A limit that the engine cannot give says nothing of the image, and a failed build is slow to repeat.
		broken[image] = fault.IsBuild(err) || cell.Condition.CPUs() == 0 && cell.Condition.Cores() == 0
		if err := n.fault(ctx, written.Name, err); err != nil {
			return err
		}
	}
	return nil
}

// make takes the files that a resumed run began on, whatever has been edited since.
func (n *night) make(ctx context.Context, written *scenario.Scenario) (*plan.Subject, error) {
	for _, cell := range n.before.Cells {
		if stored, found := n.before.Subject(cell.Subject); found && cell.Scenario == written.Name && cell.Stage == "" {
			return plan.Load(stored)
		}
	}
	return n.Maker.Make(ctx, written, plan.Source{})
}

// deadline is when a phase must end. Its zero value is never.
type deadline struct {
	at  time.Time
	now func() time.Time
}

func (d deadline) passed() bool { return !d.at.IsZero() && !d.now().Before(d.at) }

// spend keeps a third of the time that is left for confirmation. What that does not use goes back to the screen.
func (n *night) spend(ctx context.Context, budget time.Duration) (store.Ending, error) {
	end := deadline{now: n.Now}
	if budget > 0 {
		end.at = n.Now().Add(budget)
	}
	for {
		screenEnd := end
		if left := end.at.Sub(n.Now()); budget > 0 && n.baseline != nil && left > budget/20 {
			screenEnd.at = end.at.Add(-left / 3)
		}
		screened, err := n.screen(ctx, screenEnd)
		if err != nil {
			return store.Faulted, err
		}
		confirmed, err := n.confirm(ctx, end)
		switch {
		case err != nil:
			return store.Faulted, err
		case screened && confirmed:
			return store.Finished, nil
		case end.passed():
			// Failures and passes need not take equally long, so the results had a part in where the screen ended.
			return store.OutOfBudget, n.Writer.Update(func(m *store.Manifest) { m.Sequential = m.Sequential || !screened })
		}
	}
}

// attempts is how often the screen goes over its cells, since errors of the lab are not trials and are made up for.
const attempts = 3

// screen runs the planned trials that are not yet stored, and tells whether the time was enough.
func (n *night) screen(ctx context.Context, until deadline) (bool, error) {
	blocks, trials := n.unscreened()
	n.Progress.Start(trials, until.at)
	defer n.Progress.Stop()
	each := func(_ *plan.Cell, result experiment.Result) bool {
		n.ledger.Add(result.Trial)
		n.Progress.Trial(result.Status == store.Fail)
		return !until.passed()
	}
	for attempt := 0; len(blocks) > 0; attempt++ {
		if until.passed() {
			return false, nil
		}
		if attempt == attempts {
			break
		}
		if n.Runner.Run(ctx, blocks, each) != nil {
			// The error does not say whose it is. One block at a time, it does.
			blocks, _ = n.unscreened()
			if err := n.isolate(ctx, blocks, each, until); err != nil {
				return false, err
			}
		}
		blocks, _ = n.unscreened()
	}
	return true, ctx.Err()
}

func (n *night) unscreened() (blocks []plan.Block, trials int) {
	var cells []*plan.Cell
	done := map[string]int{}
	for _, planned := range n.stored.Cells {
		if cell := n.cells[planned.ID]; cell != nil {
			cells = append(cells, cell)
			done[cell.ID] = n.ledger.Screened(cell.ID).Trials
			trials += max(0, cell.Planned-done[cell.ID])
		}
	}
	return plan.Blocks(cells, done, n.before.Manifest.Seed), trials
}

// isolate runs blocks one at a time, and gives up the cells that cannot be run.
func (n *night) isolate(ctx context.Context, blocks []plan.Block, each func(*plan.Cell, experiment.Result) bool, until deadline) error {
	for _, block := range blocks {
		if n.cells[block.Cell.ID] == nil || until.passed() {
			continue
		}
		if cause := n.Runner.Run(ctx, []plan.Block{block}, each); cause != nil {
			delete(n.cells, block.Cell.ID)
			if err := n.fault(ctx, block.Cell.Scenario, cause); err != nil {
				return err
			}
		}
	}
	return ctx.Err()
}

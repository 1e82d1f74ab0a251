package sweep

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/samber/lo"

	"github.com/racelab/racelab/lab/internal/describe/plan"
	"github.com/racelab/racelab/lab/internal/describe/scenario"
	"github.com/racelab/racelab/lab/internal/experiment"
	"github.com/racelab/racelab/lab/internal/fault"
	"github.com/racelab/racelab/lab/internal/store"
	"github.com/racelab/racelab/lab/internal/store/privacy"
)

// leastSpare is the least time that a red night without a budget spends on its causes.
const leastSpare = 5 * time.Minute

// night is a sweep under way.
type night struct {
	*experiment.Experiment
	logbook
	cells   map[string]*plan.Cell // those that were built and still work
	rebuilt map[string]rebuilt    // the baseline's subjects, by id
	beside  map[string]*plan.Cell // the baseline's own cells, by the id of tonight's
}

// Run begins a run of the plan or resumes one, and does what it still lacks.
// What goes wrong with one scenario or cell is stored as a fault, and the others go on.
func Run(ctx context.Context, e *experiment.Experiment, p *Plan) error {
	otherCheckout, err := p.checkCheckout(ctx, e)
	if err != nil {
		return err
	}
	if err := p.open(ctx, e); err != nil {
		return err
	}
	// Whatever failed before is about to be tried again.
	if err := e.Update(func(m *store.Manifest) { m.Shards, m.Faults = p.shards, nil }); err != nil {
		return err
	}
	run, err := store.Open(e.Dir())
	if err != nil {
		return err
	}
	n := &night{Experiment: e, cells: map[string]*plan.Cell{}, rebuilt: map[string]rebuilt{}, beside: map[string]*plan.Cell{}}
	if n.logbook, err = openLogbook(run, &e.Tally); err != nil {
		return err
	}
	if n.stored.OtherCheckout != otherCheckout {
		n.stored.OtherCheckout = otherCheckout
		if err := n.Save(SweepFile, n.stored); err != nil {
			return err
		}
	}
	if otherCheckout != "" {
		n.Note("this night cannot be green, since " + otherCheckout)
	}
	for _, written := range p.File.Scenarios {
		if err := n.prepare(ctx, written, p.Cells); err != nil {
			return err
		}
	}
	// The run now has its subjects, so names are masked as the verdict will mask them.
	if run, err = store.Open(e.Dir()); err != nil {
		return err
	}
	n.private = privacy.Of(run.Manifest)
	budget := e.Budget(p.File.Budget)
	err = n.spend(ctx, budget)
	if p.Spare = budget.Left(); budget.Limit == 0 {
		p.Spare = max(budget.Elapsed(), leastSpare)
	}
	return err
}

// fault stores what went wrong with a scenario. It gives an error only if the sweep cannot go on.
func (n *night) fault(ctx context.Context, name string, cause error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	text := fmt.Sprintf("%s: %v", name, cause)
	return n.Update(func(m *store.Manifest) {
		if !slices.Contains(m.Faults, text) {
			m.Faults = append(m.Faults, text)
			n.Note(text + "\nthe rest of the sweep goes on")
		}
	})
}

// giveUp drops the cell that an error belongs to. Any other error ends the sweep.
func (n *night) giveUp(ctx context.Context, err error) error {
	failed, isCells := errors.AsType[*experiment.CellError](err)
	if !isCells {
		return err
	}
	delete(n.cells, failed.Cell.InStage("").ID)
	return n.fault(ctx, failed.Cell.Scenario, err)
}

// prepare builds one scenario's part of the plan.
func (n *night) prepare(ctx context.Context, written *scenario.Scenario, outline []*plan.Cell) error {
	if !slices.ContainsFunc(outline, func(cell *plan.Cell) bool { return cell.Scenario == written.Name }) {
		return n.witness(ctx, written)
	}
	made, err := n.make(ctx, written)
	if err != nil {
		return n.fault(ctx, written.Name, err)
	}
	cells, err := plan.Cells(made)
	if err != nil {
		return err
	}
	broken := map[string]bool{}
	for _, cell := range cells {
		image := imageKey(cell)
		if n.planned(cell.ID) == nil || broken[image] {
			continue
		}
		err := n.Prepare(ctx, cell)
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

// imageKey is equal for the cells of a subject that share an image.
func imageKey(cell *plan.Cell) string {
	if cell.Subject.Scenario.Setup == "" {
		return cell.Condition.ImageKey()
	}
	env, _ := cell.SetupEnv() // Prepare reports a variable that is not set
	return fmt.Sprintf("%s %q", cell.Condition.ImageKey(), env)
}

// make takes the files that a resumed run began on, whatever has been edited since.
func (n *night) make(ctx context.Context, written *scenario.Scenario) (*plan.Subject, error) {
	if stored, found := subjectOf(n.run, written.Name); found {
		// A run keeps no private values in the open. Where they have changed, so has the checkout.
		asRun, err := withValues(stored.Name, stored.AsRun, written)
		return &plan.Subject{Scenario: asRun, Stored: stored}, err
	}
	return n.Make(ctx, written, n.sourceFor(written.Name))
}

// sourceFor keeps a scenario on the kind of machine that its baseline had, or an upgrade could read as a regression.
func (n *night) sourceFor(name string) plan.Source {
	source := plan.Source{Edited: true}
	if n.baseline != nil {
		for _, accepted := range n.baseline.Subjects {
			if accepted.Name == name {
				return source.Beside(accepted)
			}
		}
	}
	return source
}

// spend keeps a third of the time that is left for confirmation. What that does not use goes back to the screen.
func (n *night) spend(ctx context.Context, budget experiment.Budget) error {
	for {
		forScreen := budget.Part(0)
		if n.baseline != nil && forScreen.Limit > budget.Limit/20 {
			forScreen.Limit -= forScreen.Limit / 3
		}
		screened, err := n.screen(ctx, forScreen)
		if err != nil {
			return err
		}
		if confirmed, err := n.confirm(ctx, budget); err != nil || screened && confirmed {
			return err
		}
		if budget.Spent() {
			n.Ending = store.OutOfBudget
			// Failures and passes need not take equally long, so the results had a part in where the screen ended.
			return n.Update(func(m *store.Manifest) { m.Sequential = m.Sequential || !screened })
		}
	}
}

// attempts is how often the screen goes over its cells, since errors of the lab are not trials and are made up for.
const attempts = 3

// screen runs the planned trials that are not yet stored, and tells whether the time was enough.
func (n *night) screen(ctx context.Context, budget experiment.Budget) (bool, error) {
	blocks := n.unscreened()
	defer n.ShowTrials(lo.SumBy(blocks, func(b plan.Block) int { return b.Count }), budget.Limit)()
	for attempt := 0; len(blocks) > 0; blocks = n.unscreened() {
		if budget.Spent() {
			return false, nil
		}
		if attempt == attempts {
			break
		}
		err := n.Run(ctx, blocks, func(*plan.Cell, experiment.Result) bool { return !budget.Spent() })
		if err == nil {
			attempt++
		} else if err := n.giveUp(ctx, err); err != nil {
			return false, err
		}
	}
	return true, ctx.Err()
}

func (n *night) unscreened() []plan.Block {
	var cells []*plan.Cell
	done := map[string]int{}
	for _, planned := range n.stored.Cells {
		if cell := n.cells[planned.ID]; cell != nil {
			cells, done[cell.ID] = append(cells, cell), n.screened(cell.ID)
		}
	}
	return plan.Blocks(cells, done, n.Seed)
}

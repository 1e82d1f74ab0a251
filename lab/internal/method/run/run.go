// Package run is the plain method: it runs every planned trial of some scenarios, or of a stored run again,
// and judges each cell by its expectation.
package run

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
	"github.com/racelab/racelab/lab/internal/experiment/shard"
	"github.com/racelab/racelab/lab/internal/store"
)

// Plan is what a run is to do. Making one needs no engine, so bad input is found before anything is built.
type Plan struct {
	Cells []*plan.Cell

	subjects []*plan.Subject
	shard    shard.Shard
	earlier  *store.Run // the run that this one repeats, if any
	counts   StoredRepeat
	tour     *storedTour
}

// Limits say when a run stops short of its plan, or goes past it.
type Limits struct {
	FailFast bool
	Budget   time.Duration
	// OpenEnded goes over the cells again and again until the budget is spent.
	OpenEnded bool
}

// Of plans one shard of some scenarios.
func Of(scenarios []*scenario.Scenario, part shard.Shard) (*Plan, error) {
	p := &Plan{shard: part}
	for _, written := range scenarios {
		p.subjects = append(p.subjects, &plan.Subject{Scenario: written})
	}
	_, err := p.expand()
	return p, err
}

func (p *Plan) expand() (shards *store.Shards, err error) {
	var all []*plan.Cell
	for _, subject := range p.subjects {
		cells, err := plan.Cells(subject)
		if err != nil {
			return nil, err
		}
		all = append(all, cells...)
	}
	p.Cells, shards = p.shard.Split(all, "")
	return shards, nil
}

// CheckEnv finds a variable that is to come from this environment, and is not set.
func (p *Plan) CheckEnv() error {
	for _, subject := range p.subjects {
		if _, err := subject.Env(); err != nil {
			return err
		}
	}
	return nil
}

// Run builds the plan's cells, and runs their trials.
func (p *Plan) Run(ctx context.Context, e *experiment.Experiment, limits Limits) error {
	begin := p.begin
	if p.earlier != nil {
		begin = p.beginAgain
	}
	if err := begin(ctx, e); err != nil {
		return err
	}
	if limits.OpenEnded {
		for _, cell := range p.Cells {
			cell.Planned = 0
		}
	}
	if err := e.Prepare(ctx, p.Cells...); err != nil {
		return err
	}
	// A budget's end depends on the results too, since failures and passes need not take equally long.
	if err := e.Update(func(m *store.Manifest) { m.Sequential = limits.FailFast || limits.Budget > 0 }); err != nil {
		return err
	}
	if e.Jobs > 1 && !slices.ContainsFunc(p.Cells, func(c *plan.Cell) bool { return c.Condition.Cores() > 0 }) {
		e.Note("--jobs has no effect, because every cell may use all cores; add --cores 1")
	}
	return p.runTrials(ctx, e, limits)
}

func (p *Plan) begin(ctx context.Context, e *experiment.Experiment) (err error) {
	for i, unmade := range p.subjects {
		if p.subjects[i], err = e.Make(ctx, unmade.Scenario, plan.Source{}); err != nil {
			return err
		}
		p.subjects[i].Stored.RecipeTest = unmade.Scenario.RecipeTest
	}
	shards, err := p.expand()
	if err != nil {
		return err
	}
	name := p.subjects[0].Stored.Name
	if len(p.subjects) > 1 {
		name = fmt.Sprintf("%d-scenarios", len(p.subjects))
	}
	if err := e.Begin(store.KindRun, name, p.subjects...); err != nil {
		return err
	}
	if p.IsTour() {
		p.shareTrials()
		return e.Save(tourFile, p.tour)
	}
	return e.Update(func(m *store.Manifest) { m.Shards = shards })
}

// runTrials leaves out the cells whose limits the engine cannot give, and goes on with the others.
func (p *Plan) runTrials(ctx context.Context, e *experiment.Experiment, limits Limits) error {
	budget, total := e.Budget(limits.Budget), plan.Trials(p.Cells)
	defer e.ShowTrials(total, limits.Budget)()
	cells, done, ended := p.Cells, map[string]int{}, 0
	each := func(cell *plan.Cell, result experiment.Result) bool {
		done[cell.ID]++
		switch ended++; {
		case limits.FailFast && result.Status == store.Fail:
			e.Ending = store.FailedFast
		case budget.Spent() && ended != total:
			e.Ending = store.OutOfBudget
		}
		return e.Ending == store.Finished
	}
	for pass := uint64(0); ; pass++ {
		blocks, before := plan.Blocks(cells, done, e.Seed), ended
		if limits.OpenEnded {
			blocks = plan.Pass(cells, pass, e.Seed)
		}
		if limits == (Limits{}) { // so every block will run
			e.StartAhead(ctx, blocks)
		}
		err := e.Run(ctx, blocks, each)
		if failed, ok := errors.AsType[*experiment.CellError](err); ok && errors.As(err, new(*experiment.LimitError)) {
			under := failed.Cell.Condition
			cells = lo.Reject(cells, func(c *plan.Cell, _ int) bool {
				return c.Condition.CPUs() == under.CPUs() && c.Condition.Cores() == under.Cores()
			})
			if len(cells) == 0 {
				return err
			}
			if err := e.AddFault(fmt.Sprintf("the cells with this limit were left out: %v", err)); err != nil {
				return err
			}
		} else if err != nil || !limits.OpenEnded || e.Ending != store.Finished || ended == before {
			return err
		}
	}
}

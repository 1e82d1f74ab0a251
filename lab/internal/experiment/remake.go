package experiment

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/racelab/racelab/lab/internal/describe/condition"
	"github.com/racelab/racelab/lab/internal/describe/plan"
	"github.com/racelab/racelab/lab/internal/describe/scenario"
	"github.com/racelab/racelab/lab/internal/fault"
)

// origin is what a subject was made from.
type origin struct {
	written *scenario.Scenario
	from    plan.Source

	mu       sync.Mutex
	variants map[string]func() (*plan.Subject, error)
}

// Variant is another build of a subject's files. It has one field set, or Pins and Search.
type Variant struct {
	Search bool     // as plan.Source has it
	HoldIn []string // dependencies that are to have hooks too
	Pins   string   // the value of the pin axis that it is to be built for
	Patch  string   // to apply, in a build without hooks
}

// Make snapshots and compiles a scenario's files. It leaves the scenario and the files as they are.
func (e *Experiment) Make(ctx context.Context, written *scenario.Scenario, from plan.Source) (*plan.Subject, error) {
	made, err := e.backend.Make(ctx, written, from)
	if err == nil {
		e.origins.Store(made, &origin{written: written.Clone(), from: from, variants: map[string]func() (*plan.Subject, error){}})
	}
	return made, hideIn(err, written)
}

// Remake builds a variant of a subject that Make gave, once in a run.
func (e *Experiment) Remake(ctx context.Context, subject *plan.Subject, how Variant) (*plan.Subject, error) {
	stored, known := e.origins.Load(subject)
	if !known {
		return nil, fmt.Errorf("%s was not built by this run", subject.Stored.Name)
	}
	o, key := stored.(*origin), fmt.Sprint(how)
	written, from := o.written.Clone(), o.from
	written.HoldIn, from.Search = slices.Concat(written.HoldIn, how.HoldIn), how.Search
	if how.Pins != "" {
		written.Matrix = condition.Override(written.Matrix, condition.Matrix{condition.Pin: {how.Pins}}, false)
	}
	if how.Patch != "" {
		from.Patch, from.Rewrite = how.Patch, false
		return e.Make(ctx, written, from)
	}
	o.mu.Lock()
	if o.variants[key] == nil {
		o.variants[key] = sync.OnceValues(func() (*plan.Subject, error) {
			made, err := e.Make(ctx, written, from)
			if err == nil && made.Stored.Files != subject.Stored.Files {
				return nil, fault.Inputf("the files changed while they were being measured; run it again")
			}
			return made, err
		})
	}
	build := o.variants[key]
	o.mu.Unlock()
	return build()
}

// PrepareUnstored builds what a cell's containers need, and keeps the cell out of the run.
func (e *Experiment) PrepareUnstored(ctx context.Context, cell *plan.Cell) error {
	return e.backend.Prepare(ctx, cell)
}

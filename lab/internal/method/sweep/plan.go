package sweep

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/samber/lo"

	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/describe/condition"
	"github.com/racelab/racelab/lab/internal/describe/plan"
	"github.com/racelab/racelab/lab/internal/describe/scenario"
	"github.com/racelab/racelab/lab/internal/experiment"
	"github.com/racelab/racelab/lab/internal/experiment/shard"
	"github.com/racelab/racelab/lab/internal/fault"
	"github.com/racelab/racelab/lab/internal/stats/gate"
	"github.com/racelab/racelab/lab/internal/store"
	"github.com/racelab/racelab/lab/internal/store/history"
)

// Plan is what one invocation of a sweep is to do. Making it builds nothing.
type Plan struct {
	File  *File
	Cells []*plan.Cell // this shard's; their subjects have no files yet

	// Spare is, after Run, how long the search for a red's causes may take.
	Spare time.Duration

	baseline *Baseline // nil on the first night
	shards   *store.Shards
	stored   Stored
	resuming bool
	named    bool       // the run to resume was asked for by name
	resumed  *store.Run // nil where a new run is to start
}

// NewPlan expands a sweep's cells, takes the shard's part, and reads the baseline.
func NewPlan(file *File, part shard.Shard, cacheDir string) (*Plan, error) {
	baseline, err := ReadBaseline(file.Baseline)
	if err != nil {
		return nil, err
	}
	var all []*plan.Cell
	for _, written := range file.Scenarios {
		portable, err := written.Portable(cacheDir)
		if err != nil {
			return nil, err
		}
		cells, err := plan.Cells(&plan.Subject{Scenario: portable})
		if err != nil {
			return nil, err
		}
		if all = append(all, cells...); len(all) > condition.MaxCells {
			return nil, errTooManyCells
		}
	}
	// The first release hashed its default where no band was declared, and its runs can still be resumed.
	setting, err := json.Marshal([]any{baseline, cmp.Or(file.Band, partialBand)})
	if err != nil {
		return nil, err
	}

	p := &Plan{File: file, baseline: baseline, stored: Stored{
		Format: store.Format, Name: file.Name, File: file.Path, Baseline: file.Baseline, Band: file.Band, Rule: gate.CurrentRule,
		Plan: shard.PlanHash(all, string(setting)), BudgetMS: wire.Milliseconds(file.Budget), Cells: []*PlannedCell{},
	}}
	p.Cells, p.shards = part.Split(all, string(setting))
	for _, cell := range p.Cells {
		p.stored.Cells = append(p.stored.Cells, &PlannedCell{
			ID: cell.ID, Planned: cell.Planned, Definition: history.Definition(cell.Subject.Scenario, cell.StepsFrom),
			Recipe: file.recipes[cell.Scenario].path, Test: file.recipes[cell.Scenario].test,
		})
	}
	p.stored.Missing = lo.Without(lo.Keys(baseline.ByID()), lo.Map(all, func(c *plan.Cell, _ int) string { return c.ID })...)
	slices.Sort(p.stored.Missing)
	return p, nil
}

// Sources gives all that the sweep may run, by each file that has a say in it.
// A variable that an entry names is the sweep file's wish, and not that of the scenario's file.
func (p *Plan) Sources() map[string][]*scenario.Scenario {
	f := p.File
	sources := map[string][]*scenario.Scenario{f.Path: slices.Clone(f.Scenarios)}
	for _, entry := range f.loaded {
		if entry.path != "" && slices.Contains(f.Scenarios, entry.scenario) {
			own := entry.scenario.Clone()
			own.PrivateEnv = lo.Without(own.PrivateEnv, entry.named...)
			sources[entry.path] = append(sources[entry.path], own)
		}
	}
	// A confirmation runs the baseline's scenarios too, if it can read them.
	for _, accepted := range lo.FromPtr(p.baseline).Subjects {
		tonight, _ := lo.Find(f.Scenarios, func(s *scenario.Scenario) bool { return s.Name == accepted.Name })
		for _, text := range []string{accepted.Written, accepted.AsRun} {
			if s, err := withValues(accepted.Name, text, cmp.Or(tonight, &scenario.Scenario{})); err == nil {
				sources[f.Baseline] = append(sources[f.Baseline], s)
			}
		}
	}
	return sources
}

// Resume has the plan go on with a stored run, or with the newest of the same sweep and shard if ref is "" or latest.
// It gives the directory of runs to use, since a run's files are in the store beside it.
func (p *Plan) Resume(ctx context.Context, resultsDir, ref string) (_ string, err error) {
	p.resuming, p.named = true, ref != "" && ref != "latest"
	if p.resumed, err = p.find(ctx, resultsDir, ref); p.resumed == nil || err != nil {
		return resultsDir, err
	}
	stored, _, err := readStored(p.resumed)
	// The trials of another plan would not be of one experiment with these.
	if err == nil && (stored.Plan != p.stored.Plan || !p.sameShard(p.resumed)) {
		err = fault.Inputf("%s cannot be resumed: its scenarios, flags, shard or baseline were not these; repeat the command that began it, or start anew without --resume", p.resumed.Dir)
	}
	return filepath.Dir(p.resumed.Dir), err
}

func (p *Plan) find(ctx context.Context, resultsDir, ref string) (*store.Run, error) {
	if ref != "" && ref != "latest" {
		dir, err := store.Find(resultsDir, ref)
		if err != nil {
			return nil, err
		}
		return store.Open(dir)
	}
	runs, err := store.Survey(resultsDir)
	file := p.File.identity(ctx, resultsDir)
	for _, listed := range slices.Backward(runs) {
		if !mayResume(listed, file, p.File.Path) {
			continue
		}
		if run, err := store.Open(listed.Dir); err != nil || p.sameShard(run) {
			return run, err
		}
	}
	return nil, err
}

func (p *Plan) sameShard(run *store.Run) bool {
	theirs := run.Manifest.Shards
	if p.shards == nil || theirs == nil {
		return p.shards == theirs
	}
	return !run.IsMerged() && theirs.Of == p.shards.Of && slices.Equal(theirs.Parts, p.shards.Parts)
}

// open begins the run and stores the plan in it, or resumes it.
func (p *Plan) open(ctx context.Context, e *experiment.Experiment) error {
	if run := p.resumed; run != nil {
		if then, now := run.Manifest.Hosts[0], e.Host(); then.Arch != now.Arch || then.CPUs != now.CPUs {
			return fault.Inputf("%s cannot be resumed here: it began on %d %s CPUs, and this engine has %d %s", run.Dir, then.CPUs, then.Arch, now.CPUs, now.Arch)
		}
		if isComplete(run) {
			e.Note(run.Dir + " has already finished; leave out --resume for a new sweep")
		} else {
			e.Note("resuming " + run.Dir)
		}
		return e.Resume(run.Dir)
	}
	if p.resuming {
		e.Note("there is no run of this sweep to resume; starting one")
	}
	name := p.File.Name
	if p.shards != nil {
		name += fmt.Sprintf("-%d-of-%d", p.shards.Parts[0], p.shards.Of)
	}
	if err := e.Begin(store.KindSweep, name); err != nil {
		return err
	}
	if err := e.Update(func(m *store.Manifest) { m.Sweep = p.File.identity(ctx, e.Out) }); err != nil {
		return err
	}
	return p.stored.save(e.Save, p.baseline)
}

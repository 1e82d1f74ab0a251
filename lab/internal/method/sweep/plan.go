package sweep

import (
	"encoding/json"
	"path/filepath"
	"slices"

	"github.com/racelab/racelab/lab/internal/describe/plan"
	"github.com/racelab/racelab/lab/internal/experiment/shard"
	"github.com/racelab/racelab/lab/internal/fault"
	"github.com/racelab/racelab/lab/internal/store"
	"github.com/racelab/racelab/lab/internal/store/history"
)

// Plan is what one invocation of a sweep is to do. Making it builds nothing.
type Plan struct {
	File     *File
	Baseline *store.Baseline // nil on the first night
	Cells    []*plan.Cell    // this shard's; their subjects have no files yet
	Shards   *store.Shards
	Stored   store.Sweep
}

// NewPlan expands a sweep's cells, takes the shard's part, and reads the baseline.
func NewPlan(file *File, part shard.Shard, cacheDir string) (*Plan, error) {
	baseline, err := store.ReadBaseline(file.Baseline)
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
		all = append(all, cells...)
	}
	context, err := json.Marshal([]any{baseline, file.Band})
	if err != nil {
		return nil, err
	}

	p := &Plan{File: file, Baseline: baseline, Stored: store.Sweep{
		Format: store.Format, Name: file.Name, File: file.Path, Baseline: file.Baseline, Band: file.Band,
		Plan: shard.PlanHash(all, string(context)), BudgetMS: store.Milliseconds(file.Budget), Cells: []store.SweepCell{},
	}}
	p.Cells, p.Shards = part.Split(all, string(context))
	for _, cell := range p.Cells {
		p.Stored.Cells = append(p.Stored.Cells, store.SweepCell{
			ID: cell.ID, Planned: cell.Planned, Definition: history.Definition(cell.Subject.Scenario, cell.StepsFrom),
		})
	}
	unplanned := baseline.ByID()
	for _, cell := range all {
		delete(unplanned, cell.ID)
	}
	for id := range unplanned {
		p.Stored.Missing = append(p.Stored.Missing, id)
	}
	slices.Sort(p.Stored.Missing)
	return p, nil
}

// Begin stores the plan in a new run, with a copy of the baseline, so that the run can be judged alone.
func (p *Plan) Begin(w *store.Writer) error {
	if p.Baseline != nil {
		if err := store.WriteFile(filepath.Join(w.Dir(), store.BaselineFile), p.Baseline); err != nil {
			return err
		}
	}
	if err := w.Update(func(m *store.Manifest) { m.Shards = p.Shards }); err != nil {
		return err
	}
	return store.WriteFile(filepath.Join(w.Dir(), store.SweepFile), p.Stored)
}

// Latest finds the newest run of the same sweep and shard, or gives nil.
func (p *Plan) Latest(resultsDir string) (*store.Run, error) {
	dirs, err := store.List(resultsDir)
	if err != nil {
		return nil, err
	}
	for _, dir := range slices.Backward(dirs) {
		var stored store.Sweep
		if store.ReadFile(filepath.Join(dir, store.SweepFile), &stored) != nil || stored.Name != p.Stored.Name {
			continue
		}
		run, err := store.Open(dir)
		if err != nil {
			return nil, err
		}
		if p.sameShard(run) {
			return run, nil
		}
	}
	return nil, nil
}

func (p *Plan) sameShard(run *store.Run) bool {
	theirs := run.Manifest.Shards
	if p.Shards == nil || theirs == nil {
		return p.Shards == theirs
	}
	return !run.IsMerged() && theirs.Of == p.Shards.Of && slices.Equal(theirs.Parts, p.Shards.Parts)
}

// Continues refuses a run that this plan did not begin, since its trials would not be of one experiment.
func (p *Plan) Continues(run *store.Run) error {
	stored, _, err := run.Sweep()
	if err != nil {
		return err
	}
	if stored.Plan != p.Stored.Plan || !p.sameShard(run) {
		return fault.Inputf("%s cannot be resumed: its scenarios, flags, shard or baseline were not these; repeat the command that began it, or start anew without --resume", run.Dir)
	}
	return nil
}

package sweep

import (
	"encoding/json"
	"path/filepath"
	"slices"

	"github.com/racelab/racelab/lab/internal/fault"
	"github.com/racelab/racelab/lab/internal/history"
	"github.com/racelab/racelab/lab/internal/plan"
	"github.com/racelab/racelab/lab/internal/record"
)

// Plan is what one invocation of a sweep is to do. Making it builds nothing.
type Plan struct {
	File     *File
	Baseline *record.Baseline // nil on the first night
	Cells    []*plan.Cell     // this shard's; their subjects have no files yet
	Shards   *record.Shards
	Stored   record.Sweep
}

// NewPlan expands a sweep's cells, takes the shard's part, and reads the baseline.
func NewPlan(file *File, shard Shard, cacheDir string) (*Plan, error) {
	baseline, err := record.ReadBaseline(file.Baseline)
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

	p := &Plan{File: file, Baseline: baseline, Stored: record.Sweep{
		Format: record.Format, Name: file.Name, File: file.Path, Baseline: file.Baseline, Band: file.Band,
		Plan: planHash(all, string(context)), BudgetMS: record.Milliseconds(file.Budget), Cells: []record.SweepCell{},
	}}
	p.Cells, p.Shards = shard.Split(all, string(context))
	for _, cell := range p.Cells {
		p.Stored.Cells = append(p.Stored.Cells, record.SweepCell{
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
func (p *Plan) Begin(w *record.Writer) error {
	if p.Baseline != nil {
		if err := record.WriteFile(filepath.Join(w.Dir(), record.BaselineFile), p.Baseline); err != nil {
			return err
		}
	}
	if err := w.Update(func(m *record.Manifest) { m.Shards = p.Shards }); err != nil {
		return err
	}
	return record.WriteFile(filepath.Join(w.Dir(), record.SweepFile), p.Stored)
}

// Latest finds the newest run of the same sweep and shard, or gives nil.
func (p *Plan) Latest(resultsDir string) (*record.Run, error) {
	dirs, err := record.List(resultsDir)
	if err != nil {
		return nil, err
	}
	for _, dir := range slices.Backward(dirs) {
		var stored record.Sweep
		if record.ReadFile(filepath.Join(dir, record.SweepFile), &stored) != nil || stored.Name != p.Stored.Name {
			continue
		}
		run, err := record.Open(dir)
		if err != nil {
			return nil, err
		}
		if p.sameShard(run) {
			return run, nil
		}
	}
	return nil, nil
}

func (p *Plan) sameShard(run *record.Run) bool {
	theirs := run.Manifest.Shards
	if p.Shards == nil || theirs == nil {
		return p.Shards == theirs
	}
	return !run.IsMerged() && theirs.Of == p.Shards.Of && slices.Equal(theirs.Parts, p.Shards.Parts)
}

// Continues refuses a run that this plan did not begin, since its trials would not be of one experiment.
func (p *Plan) Continues(run *record.Run) error {
	stored, _, err := run.Sweep()
	if err != nil {
		return err
	}
	if stored.Plan != p.Stored.Plan || !p.sameShard(run) {
		return fault.Inputf("%s cannot be resumed: its scenarios, flags, shard or baseline were not these; repeat the command that began it, or start anew without --resume", run.Dir)
	}
	return nil
}

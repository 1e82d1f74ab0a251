package sweep

import (
	"cmp"
	"path/filepath"
	"slices"

	"github.com/racelab/racelab/lab/internal/fault"
	"github.com/racelab/racelab/lab/internal/stats/gate"
	"github.com/racelab/racelab/lab/internal/store"
)

// The files that a sweep adds to its run.
const (
	SweepFile    = "sweep.json"
	BaselineFile = "baseline.json" // a copy of the baseline that it was compared with
)

// The stages of a confirmation.
const (
	StageConfirm  = "confirm"  // tonight's build
	StageBaseline = "baseline" // the baseline's own build, beside it
)

// Stored is what a sweep set out to do.
type Stored struct {
	Format   int       `json:"format"`
	Name     string    `json:"name"`
	File     string    `json:"file"`               // as given
	Baseline string    `json:"baseline,omitempty"` // as given; it need not exist yet
	Plan     string    `json:"plan"`               // a hash of the whole sweep's cells and its baseline
	BudgetMS float64   `json:"budget_ms,omitempty"`
	Band     gate.Band `json:"band"`
	Rule     gate.Rule `json:"rule,omitempty"`
	// Cells are this run's part of the plan, with those that could not be built.
	Cells []*PlannedCell `json:"cells"`
	// Missing are the baseline's cells that the whole plan lacks.
	Missing []string `json:"missing,omitempty"`
	// OtherCheckout says how the checkout that last resumed the run differed from what ran.
	OtherCheckout string `json:"other_checkout,omitempty"`
}

// PlannedCell is a cell of a sweep's plan.
type PlannedCell struct {
	ID         string `json:"id"`
	Planned    int    `json:"planned"`
	Definition string `json:"definition"` // a hash of what its trials do
	// Recipe is the file of a cell that guards a fixed race. Such a cell needs no baseline.
	Recipe string `json:"recipe,omitempty"`
	// Test is the one that the recipe says it is about, if any.
	Test string `json:"test,omitempty"`
	// RoundSizes has the trials on each side of every round that was begun. Without them all are full rounds.
	RoundSizes []int `json:"round_sizes,omitempty"`
	// Rebuilt is set once the cell needs confirming.
	Rebuilt Rebuilt `json:"rebuilt,omitzero"`
}

func (c *PlannedCell) roundSize(number int) int {
	if number <= len(c.RoundSizes) {
		return c.RoundSizes[number-1]
	}
	return gate.RoundSize(c.Planned)
}

// Rebuilt says how the baseline's own build was had again.
type Rebuilt struct {
	From Origin `json:"from"`
	Why  string `json:"why,omitempty"` // it could not be
	// Differs says in what it is not known to be the build that was accepted.
	Differs string `json:"differs,omitempty"`
}

// Origin is where the baseline's own build came from.
type Origin string

// The origins.
const (
	FromStore   Origin = "store"
	FromGit     Origin = "git"
	FromFiles   Origin = "files" // tonight's are the same
	FromNowhere Origin = "band"
)

// readStored reads a run's plan, and its baseline, which is nil on the first night.
func readStored(run *store.Run) (*Stored, *Baseline, error) {
	var stored Stored
	if err := run.ReadFile(SweepFile, &stored); err != nil {
		return nil, nil, err
	}
	if slices.Contains(stored.Cells, nil) {
		return nil, nil, fault.Inputf("%s is damaged: %s has an empty cell", run.Dir, SweepFile)
	}
	for _, cell := range stored.Cells {
		if len(cell.RoundSizes) > 0 && slices.Min(cell.RoundSizes) < 1 {
			return nil, nil, fault.Inputf("%s is damaged: %s has an empty round of %s", run.Dir, SweepFile, cell.ID)
		}
	}
	if stored.Rule > gate.CurrentRule {
		return nil, nil, fault.Inputf("%s was judged by the gate of a newer racelab; upgrade this one", run.Dir)
	}
	baseline, err := ReadBaseline(filepath.Join(run.Dir, BaselineFile))
	return &stored, baseline, err
}

// save keeps a copy of the baseline with the plan, so that the run can be judged alone.
func (s *Stored) save(write func(name string, content any) error, baseline *Baseline) error {
	if baseline != nil {
		if err := write(BaselineFile, baseline); err != nil {
			return err
		}
	}
	return write(SweepFile, s)
}

// Join gives a merged run its plan. Any shard's baseline will do, since the plan's hash covers it.
func Join(merged *store.Writer, shards []*store.Run) error {
	joined, baseline, err := readStored(shards[0])
	if err != nil {
		return err
	}
	for _, shard := range shards[1:] {
		var part Stored
		if err := shard.ReadFile(SweepFile, &part); err != nil {
			return err
		}
		if part.Rule != joined.Rule {
			return fault.Inputf("the shards do not match: %s and %s were judged by different versions of racelab; give every machine the same one", shards[0].Dir, shard.Dir)
		}
		joined.Cells = append(joined.Cells, part.Cells...)
		joined.OtherCheckout = cmp.Or(joined.OtherCheckout, part.OtherCheckout)
	}
	return joined.save(merged.WriteFile, baseline)
}

package catalog

import (
	"fmt"
	"strings"

	"github.com/racelab/racelab/lab/internal/describe/condition"
	"github.com/racelab/racelab/lab/internal/describe/plan"
	"github.com/racelab/racelab/lab/internal/report/page"
	"github.com/racelab/racelab/lab/internal/store"
)

// Cells is what --dry-run shows.
type Cells struct {
	Format int           `json:"format"`
	Cells  []plannedCell `json:"cells"`

	planned []*plan.Cell
}

type plannedCell struct {
	ID        string              `json:"id"`
	Scenario  string              `json:"scenario"`
	Arm       string              `json:"arm"`
	Condition condition.Condition `json:"condition"`
	Planned   int                 `json:"planned"`
}

// OfCells lists planned cells.
func OfCells(cells []*plan.Cell) Cells {
	c := Cells{Format: store.Format, planned: cells}
	for _, cell := range cells {
		c.Cells = append(c.Cells, plannedCell{cell.ID, cell.Scenario, cell.Arm, cell.Condition, cell.Planned})
	}
	return c
}

func (c Cells) String() string {
	var text strings.Builder
	for _, cell := range c.planned {
		fmt.Fprintf(&text, "%s  (%d trials, expect %s)\n", cell.ID, cell.Planned, cell.Expect)
	}
	return text.String() + page.Quantity(len(c.planned), "cell") + ", " + page.Quantity(plan.Trials(c.planned), "trial") + "\n"
}

package verdict

import (
	"errors"
	"io/fs"
	"path/filepath"

	"github.com/racelab/racelab/lab/internal/record"
	"github.com/racelab/racelab/lab/internal/stats"
	"github.com/racelab/racelab/lab/internal/summary"
)

// Agreement holds a repeated run against the stored one.
type Agreement struct {
	Of string `json:"of"`
	// Agrees is nil while some cell has no new trials and none differs.
	Agrees *bool           `json:"agrees"`
	Cells  []CellAgreement `json:"cells"`
	Hosts  []record.Host   `json:"-"` // of the stored run
}

// CellAgreement is one cell, then and now.
type CellAgreement struct {
	ID     string         `json:"id"`
	Stored summary.Counts `json:"stored"`
	Now    summary.Counts `json:"now"`
	Agrees *bool          `json:"agrees"`
}

// judgeRepeat uses Fisher's test with Holm's correction, so a true repeat is said to differ at most one time in 20.
func judgeRepeat(result *Result) error {
	var stored record.Repeat
	err := record.ReadFile(filepath.Join(result.Stored.Dir, record.RepeatFile), &stored)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	now := map[string]summary.Counts{}
	for _, cell := range result.Cells {
		now[cell.ID] = cell.Counts
	}
	agreement := &Agreement{Of: stored.Of, Hosts: stored.Hosts}
	var p []float64
	for _, cell := range stored.Cells {
		again := now[cell.ID]
		agreement.Cells = append(agreement.Cells, CellAgreement{ID: cell.ID, Stored: summary.Count(cell.Failures, cell.Trials, false), Now: again})
		p = append(p, stats.Fisher(cell.Failures, cell.Trials, again.Failures, again.Trials))
	}
	differs, unknown := false, false
	for i, adjusted := range stats.Holm(p) {
		if cell := &agreement.Cells[i]; cell.Now.Trials == 0 {
			unknown = true
		} else {
			cell.Agrees = new(adjusted > 0.05)
			differs = differs || !*cell.Agrees
		}
	}
	if differs || !unknown {
		agreement.Agrees = new(!differs)
	}
	result.Repeat = agreement
	return nil
}

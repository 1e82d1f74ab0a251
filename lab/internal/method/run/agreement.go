package run

import (
	"errors"
	"io/fs"
	"math"

	"github.com/samber/lo"

	"github.com/racelab/racelab/lab/internal/experiment/summary"
	"github.com/racelab/racelab/lab/internal/method/verdict"
	"github.com/racelab/racelab/lab/internal/stats"
	"github.com/racelab/racelab/lab/internal/store"
)

// Agreement compares a repeated run with the stored one.
type Agreement struct {
	Of string `json:"of"`
	// Agrees is nil where no cell differs, and some cell's is nil.
	Agrees *bool           `json:"agrees"`
	Cells  []CellAgreement `json:"cells"`
	// OtherHost is the stored run's, where it is of another kind than this one.
	OtherHost *store.Host `json:"other_host,omitempty"`
}

// CellAgreement is one cell, then and now.
type CellAgreement struct {
	ID     string         `json:"id"`
	Stored summary.Counts `json:"stored"`
	Now    summary.Counts `json:"now"`
	// Agrees is nil without new trials, and where too few leave rates that are far apart within chance.
	Agrees *bool `json:"agrees"`
}

// farApart is a gap between two rates that nobody would call agreement.
const farApart = 0.5

// judgeRepeat uses Fisher's test with Holm's correction, so a true repeat is said to differ at most one time in 20.
func judgeRepeat(result *verdict.Result) (*Agreement, error) {
	var stored store.Repeat
	err := result.Stored.ReadFile(store.RepeatFile, &stored)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	now := lo.KeyBy(result.Cells, func(c summary.Cell) string { return c.ID })
	agreement := &Agreement{Of: stored.Of}
	here := lo.FirstOrEmpty(result.Origin.Hosts)
	if there, found := lo.Find(stored.Hosts, func(h store.Host) bool { return h.CPUs != here.CPUs || h.Arch != here.Arch || h.Kernel != here.Kernel }); found {
		there.Name, agreement.OtherHost = "", &there
	}
	var p []float64
	for _, cell := range stored.Cells {
		then, again := summary.Count(cell.Failures, cell.Trials, false), now[cell.ID]
		agreement.Cells = append(agreement.Cells, CellAgreement{ID: cell.ID, Stored: then, Now: again.Counts})
		// Trials that share a block are worth less, in the stored run as in the new.
		a, b := independent(then, again.Dispersion()), independent(again.Counts, again.Dispersion())
		p = append(p, stats.Fisher(a.Failures, a.Trials, b.Failures, b.Trials))
	}
	differs, unknown := false, false
	for i, adjusted := range stats.Holm(p) {
		switch cell := &agreement.Cells[i]; {
		case adjusted <= 0.05:
			cell.Agrees, differs = new(false), true
		case cell.Now.Rate == nil || cell.Stored.Rate == nil || math.Abs(*cell.Now.Rate-*cell.Stored.Rate) > farApart:
			unknown = true
		default:
			cell.Agrees = new(true)
		}
	}
	if differs || !unknown {
		agreement.Agrees = new(!differs)
	}
	return agreement, nil
}

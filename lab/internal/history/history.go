// Package history follows each cell's rate and medians over the runs in a results directory, and
// prunes the old ones.
package history

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/racelab/racelab/lab/internal/record"
	"github.com/racelab/racelab/lab/internal/summary"
)

// History is the document that `history --format json` prints.
type History struct {
	Format   int      `json:"format"`
	Runs     int      `json:"runs"`
	Cells    []Cell   `json:"cells"`
	Warnings []string `json:"warnings"`
}

// Cell is one cell over time.
type Cell struct {
	ID     string  `json:"id"`
	Points []Point `json:"points"` // oldest first
}

// Point is a cell in one run.
type Point struct {
	Run      string    `json:"run"`
	Started  time.Time `json:"started"`
	Commit   string    `json:"commit,omitempty"`
	Accepted bool      `json:"accepted,omitempty"` // the run was made a baseline
	summary.Counts
	Latency map[string]summary.Latency `json:"latency"`
}

// Query narrows a history.
type Query struct {
	Last  int      // the newest so many runs of each cell; 0 for all
	Cells []string // parts of ids, of which a cell needs one; none for all cells
}

func (q Query) wants(id string) bool {
	return len(q.Cells) == 0 || slices.ContainsFunc(q.Cells, func(part string) bool { return strings.Contains(id, part) })
}

// Load reads the plain runs and the sweeps. Searches and comparisons are left out, since they choose
// their cells by their results. A run that cannot be read is a warning.
func Load(resultsDir string, query Query) (*History, error) {
	dirs, err := record.List(resultsDir)
	if err != nil {
		return nil, err
	}
	h := &History{Format: record.Format, Cells: []Cell{}, Warnings: []string{}}
	joined := mergedShards(dirs)
	index := map[string]int{}
	for _, dir := range dirs {
		if joined[filepath.Base(dir)] {
			continue
		}
		if err := h.add(dir, query, index); err != nil {
			h.Warnings = append(h.Warnings, fmt.Sprintf("%s is left out: %v", dir, err))
		}
	}
	runs := map[string]bool{}
	for i := range h.Cells {
		cell := &h.Cells[i]
		if query.Last > 0 {
			cell.Points = cell.Points[max(0, len(cell.Points)-query.Last):]
		}
		for _, point := range cell.Points {
			runs[point.Run] = true
		}
	}
	h.Runs = len(runs)
	slices.SortFunc(h.Cells, func(a, b Cell) int { return strings.Compare(a.ID, b.ID) })
	return h, nil
}

// mergedShards names the runs whose trials a merged run holds too.
func mergedShards(dirs []string) map[string]bool {
	names := map[string]bool{}
	for _, dir := range dirs {
		var merged record.Merged
		if record.ReadFile(filepath.Join(dir, record.MergeFile), &merged) != nil {
			continue
		}
		for _, name := range merged.Runs {
			names[name] = name != filepath.Base(dir)
		}
	}
	return names
}

func (h *History) add(dir string, query Query, index map[string]int) error {
	run, err := record.Open(dir)
	if err != nil {
		return err
	}
	if kind := run.Manifest.Kind; kind != record.KindRun && kind != record.KindSweep {
		return nil
	}
	sum, err := summary.Of(run)
	if err != nil {
		return err
	}
	for _, cell := range sum.Cells {
		if cell.Trials == 0 || !query.wants(cell.ID) {
			continue
		}
		point := Point{Run: filepath.Base(dir), Started: run.Manifest.Started, Accepted: isAccepted(dir), Counts: cell.Counts, Latency: cell.Latency}
		// A year of nights must fit in memory.
		for name, latency := range point.Latency {
			latency.Sorted = nil
			point.Latency[name] = latency
		}
		if subject, _ := run.Subject(cell.Stored.Subject); subject.Revision != nil {
			point.Commit = subject.Revision.Commit
		}
		if _, seen := index[cell.ID]; !seen {
			index[cell.ID] = len(h.Cells)
			h.Cells = append(h.Cells, Cell{ID: cell.ID})
		}
		h.Cells[index[cell.ID]].Points = append(h.Cells[index[cell.ID]].Points, point)
	}
	return nil
}

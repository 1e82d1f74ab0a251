// Package history follows each cell's rate and medians over the runs in a results directory, and
// prunes the old ones.
package history

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"

	"github.com/racelab/racelab/lab/internal/describe/scenario"
	"github.com/racelab/racelab/lab/internal/experiment/summary"
	"github.com/racelab/racelab/lab/internal/fault"
	"github.com/racelab/racelab/lab/internal/store"
)

// History is the document that `history --format json` prints.
type History struct {
	Format   int      `json:"format"`
	Runs     int      `json:"runs"`
	Cells    []Cell   `json:"cells"`
	Warnings []string `json:"warnings"`
	Query    Query    `json:"-"`
}

// Cell is one cell over time.
type Cell struct {
	ID string `json:"id"`
	// Command tells apart the cells of bare commands, whose ids are the same.
	Command []string `json:"command,omitempty"`
	Points  []Point  `json:"points"` // oldest first
	// Tests are those that the query names, or else those that failed in any of the runs.
	Tests []string `json:"tests,omitempty"`
}

// Point is a cell in one run.
type Point struct {
	Run      string    `json:"run"`
	Started  time.Time `json:"started"`
	Commit   string    `json:"commit,omitempty"`
	Dirty    bool      `json:"dirty,omitempty"`    // the files differed from the commit
	Accepted bool      `json:"accepted,omitempty"` // the run was made a baseline
	// Where Definition or Host differs from the point before, a step in the figures need not be the code's.
	Definition string `json:"definition"`
	Host       string `json:"host"` // its kind
	summary.Counts
	Latency map[string]summary.Latency `json:"latency"`
	// Tests has those of the cell's Tests that ran in this run.
	Tests map[string]summary.Counts `json:"tests,omitempty"`

	tests testCounts
}

// Query narrows a history.
type Query struct {
	Last  int      // the newest so many runs of each cell; 0 for all
	Cells []string // parts of ids or commands, of which a cell needs one; none for all cells
	Tests []string // parts of tests' names, of which a cell needs one; none for all cells
}

func (q Query) wants(cell Cell) bool {
	text := cell.ID + " " + strings.Join(cell.Command, " ")
	return len(q.Cells) == 0 || containsAny(text, q.Cells)
}

// reader gathers points from the newest run back, so that Last spares it the older runs' trials.
type reader struct {
	query Query
	cells map[string]*Cell
}

// Load reads the plain runs and the sweeps. Searches and comparisons are left out, since they choose
// their cells by their results. A run that cannot be read is a warning, and finding nothing is an error.
func Load(resultsDir string, query Query) (*History, error) {
	dirs, err := store.List(resultsDir)
	if err != nil {
		return nil, err
	}
	h := &History{Format: store.Format, Cells: []Cell{}, Warnings: []string{}, Query: query}
	joined := mergedShards(dirs)
	r := reader{query: query, cells: map[string]*Cell{}}
	for _, dir := range slices.Backward(dirs) {
		if joined[filepath.Base(dir)] {
			continue
		}
		if added, err := r.add(dir); err != nil {
			h.Warnings = append(h.Warnings, fmt.Sprintf("%s is left out: %v", dir, err))
		} else if added {
			h.Runs++
		}
	}
	for _, key := range slices.Sorted(maps.Keys(r.cells)) {
		cell := r.cells[key]
		cell.pickTests(query.Tests)
		if len(cell.Points) > 0 && (len(query.Tests) == 0 || len(cell.Tests) > 0) {
			slices.Reverse(cell.Points)
			h.Cells = append(h.Cells, *cell)
		}
	}
	switch {
	case len(h.Cells) > 0:
		return h, nil
	case len(h.Warnings) > 0:
		return nil, fault.Inputf("%s", strings.Join(h.Warnings, "\n"))
	case len(query.Tests) > 0:
		return nil, fault.Inputf("none of those runs in %s has a test with `%s` in its name", resultsDir, strings.Join(query.Tests, "` or `"))
	case len(query.Cells) > 0:
		return nil, fault.Inputf("no cell in %s has `%s` in its id or its command", resultsDir, strings.Join(query.Cells, "` or `"))
	}
	return nil, fault.Inputf("%s contains no sweep or plain run with trials; name another directory with --out", resultsDir)
}

// AcceptedFile marks a run that was made a baseline.
const AcceptedFile = "accepted.json"

// IsAccepted tells whether the run in dir was ever made a baseline.
func IsAccepted(dir string) bool {
	_, err := os.Stat(filepath.Join(dir, AcceptedFile))
	return err == nil
}

// mergedShards names the runs whose trials a merged run contains too.
func mergedShards(dirs []string) map[string]bool {
	names := map[string]bool{}
	for _, dir := range dirs {
		var merged store.Merged
		if store.ReadFile(filepath.Join(dir, store.MergeFile), &merged) != nil {
			continue
		}
		for _, name := range merged.Runs {
			names[name] = name != filepath.Base(dir)
		}
	}
	return names
}

// wanted is a cell of a run that the query still asks for, with all of its point but the figures.
type wanted struct {
	cell  *Cell
	point Point
}

func (r reader) wantedOf(run *store.Run) (map[string]wanted, error) {
	all := map[string]wanted{}
	scenarios := map[string]*scenario.Scenario{}
	for _, stored := range run.Cells {
		subject, found := run.Subject(stored.Subject)
		if !found || stored.Stage != "" {
			continue
		}
		if scenarios[subject.ID] == nil {
			written, err := scenario.Parse(subject.Name+".yaml", []byte(subject.Written))
			if err != nil {
				return nil, err
			}
			scenarios[subject.ID] = written
		}
		command := bareCommand(scenarios[subject.ID])
		key := strings.Join(append([]string{stored.ID}, command...), "\x00")
		if r.cells[key] == nil {
			r.cells[key] = &Cell{ID: stored.ID, Command: command}
		}
		cell := r.cells[key]
		if !r.query.wants(*cell) || r.query.Last > 0 && len(cell.Points) >= r.query.Last {
			continue
		}
		revision := lo.FromPtr(subject.Revision)
		point := Point{
			Run: filepath.Base(run.Dir), Started: run.Manifest.Started, Accepted: IsAccepted(run.Dir),
			Definition: Definition(scenarios[subject.ID], stored.StepsFrom), Commit: revision.Commit, Dirty: revision.Dirty,
		}
		if hosts := run.Manifest.Hosts; stored.Host < len(hosts) {
			point.Host = hosts[stored.Host].Kind()
		}
		all[stored.ID] = wanted{cell, point}
	}
	return all, nil
}

func (r reader) add(dir string) (added bool, err error) {
	run, err := store.Open(dir)
	if err != nil {
		return false, err
	}
	if kind := run.Manifest.Kind; kind != store.KindRun && kind != store.KindSweep {
		return false, nil
	}
	all, err := r.wantedOf(run)
	if err != nil || len(all) == 0 {
		return false, err
	}
	sum, err := summary.Of(run)
	if err != nil {
		return false, err
	}
	for _, cell := range sum.Cells {
		w, found := all[cell.ID]
		if !found || cell.Trials == 0 {
			continue
		}
		w.point.Counts, w.point.Latency = cell.Counts, cell.Latency
		w.point.tests = countTests(cell, run.Manifest.Sequential, lo.LastOrEmpty(w.cell.Points).tests)
		// A year of nights must fit in memory.
		for name, latency := range cell.Latency {
			latency.Sorted = nil
			cell.Latency[name] = latency
		}
		w.cell.Points, added = append(w.cell.Points, w.point), true
	}
	return added, nil
}

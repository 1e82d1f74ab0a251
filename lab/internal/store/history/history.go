// Package history follows each cell's rate and medians over the runs in a results directory.
package history

import (
	"cmp"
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
	"github.com/racelab/racelab/lab/internal/store/privacy"
)

// History is the document that `history --format json` prints.
type History struct {
	Format   int      `json:"format"`
	Runs     int      `json:"runs"`
	Cells    []Cell   `json:"cells"`
	Warnings []string `json:"warnings"`
	Query    Query    `json:"-"`
	// Private is what a history that gets posted must leave out.
	Private *privacy.Filter `json:"-"`
}

// Cell is one cell over time.
type Cell struct {
	ID string `json:"id"`
	// Command tells apart the cells of bare commands, whose ids are the same.
	Command []string `json:"command,omitempty"`
	// Sweep is the path of the sweep file, where another file has a cell of this id too.
	Sweep  string  `json:"sweep,omitempty"`
	Points []Point `json:"points"` // oldest first
	// Tests are those that the query names, or else those that failed in any of the runs.
	Tests []string `json:"tests,omitempty"`

	file int // from sweepFiles; 0 while it has only plain runs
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
	Vault privacy.Vault
}

func (q Query) wants(cell Cell) bool {
	text := cell.ID + " " + strings.Join(cell.Command, " ")
	return len(q.Cells) == 0 || containsAny(text, q.Cells)
}

// reader gathers points from the newest run back, so that Last spares it the older runs' trials.
type reader struct {
	query Query
	cells map[string][]*Cell // by id and command; one for each sweep file
	files sweepFiles
	seen  store.Manifest // the subjects and hosts of all runs
}

// Load reads the plain runs and the sweeps. Searches and comparisons are left out, since they choose
// their cells by their results. A run that cannot be read is a warning, and finding nothing is an error.
func Load(resultsDir string, query Query) (*History, error) {
	runs, err := store.Survey(resultsDir)
	if err != nil {
		return nil, err
	}
	h := &History{Format: store.Format, Warnings: []string{}, Query: query}
	joined := mergedShards(runs)
	r := &reader{query: query, cells: map[string][]*Cell{}}
	for _, run := range slices.Backward(runs) {
		if run.Copy || joined[filepath.Base(run.Dir)] {
			continue
		}
		if run.Future {
			h.Warnings = append(h.Warnings, fmt.Sprintf("%s is left out: it is dated %s, which is in the future", run.Dir, run.Started.Format(time.DateTime)))
		} else if added, err := r.add(run.Dir); err != nil {
			h.Warnings = append(h.Warnings, fmt.Sprintf("%s is left out: %v", run.Dir, err))
		} else if added {
			h.Runs++
		}
	}
	h.Cells, h.Private = r.finish(), privacy.Of(r.seen)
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

// finish gives the cells that the query wants, in order.
func (r *reader) finish() []Cell {
	cells := []Cell{}
	for _, key := range slices.Sorted(maps.Keys(r.cells)) {
		for _, cell := range r.cells[key] {
			if len(r.cells[key]) > 1 {
				cell.Sweep = r.files[cell.file-1].Path
			}
			cell.pickTests(r.query.Tests)
			if len(cell.Points) > 0 && (len(r.query.Tests) == 0 || len(cell.Tests) > 0) {
				slices.Reverse(cell.Points)
				cells = append(cells, *cell)
			}
		}
	}
	return cells
}

// cellFor finds or adds a cell. Plain runs, which have no file, go with the newest sweep of their cell.
func (r *reader) cellFor(id string, command []string, file int) *Cell {
	key := strings.Join(append([]string{id}, command...), "\x00")
	for _, cell := range r.cells[key] {
		if cell.file = cmp.Or(cell.file, file); file == 0 || cell.file == file {
			return cell
		}
	}
	cell := &Cell{ID: id, Command: command, file: file}
	r.cells[key] = append(r.cells[key], cell)
	return cell
}

// remember notes what is private in a run.
func (r *reader) remember(manifest store.Manifest) {
	r.seen.Subjects = lo.UniqBy(append(r.seen.Subjects, manifest.Subjects...), func(s store.Subject) string { return s.AsRun })
	r.seen.Hosts = lo.Uniq(append(r.seen.Hosts, manifest.Hosts...))
}

// AcceptedFile marks a run that was made a baseline.
const AcceptedFile = "accepted.json"

// IsAccepted tells whether the run in dir was ever made a baseline.
func IsAccepted(dir string) bool {
	_, err := os.Stat(filepath.Join(dir, AcceptedFile))
	return err == nil
}

// mergedShards names the runs whose trials a merged run contains too.
func mergedShards(runs []store.Listed) map[string]bool {
	names := map[string]bool{}
	for _, run := range runs {
		var merged store.Merged
		if store.ReadFile(filepath.Join(run.Dir, store.MergeFile), &merged) != nil {
			continue
		}
		for _, name := range merged.Runs {
			names[name] = name != filepath.Base(run.Dir)
		}
	}
	return names
}

// wanted is a cell of a run that the query still asks for, with all of its point but the figures.
type wanted struct {
	cell  *Cell
	point Point
}

func (r *reader) wantedOf(run *store.Run) (map[string]wanted, error) {
	all := map[string]wanted{}
	scenarios, file := map[string]*scenario.Scenario{}, r.files.of(run)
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
		cell := r.cellFor(stored.ID, bareCommand(scenarios[subject.ID]), file)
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

func (r *reader) add(dir string) (added bool, err error) {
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
	r.query.Vault.Reveal(&run.Manifest)
	r.remember(run.Manifest)
	private := privacy.Of(run.Manifest)
	for _, cell := range sum.Cells {
		w, found := all[cell.ID]
		if !found || cell.Trials == 0 {
			continue
		}
		w.point.Counts, w.point.Latency = cell.Counts, cell.Latency
		for i, test := range cell.Tests {
			cell.Tests[i].Name = private.HideInName(test.Name)
		}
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

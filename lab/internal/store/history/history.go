// Package history follows each cell's rate and medians over the runs in a results directory.
package history

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/samber/lo"
	"github.com/samber/lo/parallel"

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
	Nights   []Night  `json:"nights"` // the runs, oldest first
	Cells    []Cell   `json:"cells"`
	Warnings []string `json:"warnings"`
	Query    Query    `json:"-"`
	// Private is what a history that gets posted must leave out.
	Private *privacy.Filter `json:"-"`
}

// Night is one run. A plain run has no verdict.
type Night struct {
	Run      string    `json:"run"`
	Started  time.Time `json:"started"`
	Accepted bool      `json:"accepted,omitempty"`
	Verdict  Verdict   `json:"verdict,omitempty"`
	Finding  string    `json:"finding,omitempty"`
	Report   string    `json:"report"` // a path from the current directory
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
	Marks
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

func (q Query) narrows() bool { return q.Last > 0 || len(q.Cells) > 0 }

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
func Load(resultsDir string, query Query, judge Judge) (*History, error) {
	runs, err := store.Survey(resultsDir)
	if err != nil {
		return nil, err
	}
	h := &History{Format: store.Format, Warnings: []string{}, Query: query}
	joined := mergedShards(runs)
	r := &reader{query: query, cells: map[string][]*Cell{}}
	var dirs []string
	for _, run := range slices.Backward(runs) {
		switch {
		case run.Copy || joined[filepath.Base(run.Dir)]:
		case run.Future:
			h.Warnings = append(h.Warnings, fmt.Sprintf("%s is left out: it is dated %s, which is in the future", run.Dir, run.Started.Format(time.DateTime)))
		default:
			dirs = append(dirs, run.Dir)
		}
	}
	for batch := range slices.Chunk(dirs, runtime.GOMAXPROCS(0)) {
		batch = lo.Filter(batch, func(dir string, _ int) bool { return !query.narrows() || hasDigest(dir) || r.needs(dir) })
		for _, o := range parallel.Map(batch, func(dir string, _ int) opened { return open(dir, judge) }) {
			if o.err != nil {
				h.Warnings = append(h.Warnings, fmt.Sprintf("%s is left out: %v", o.run.Dir, o.err))
			} else if o.digest == nil {
				continue
			} else if night, added := r.add(o.run, o.digest); added {
				h.Nights = append(h.Nights, night)
			}
		}
	}
	slices.Reverse(h.Nights)
	h.Runs = len(h.Nights)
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

// opened is a plain run or a sweep, of which only the manifest and the digest were read. Others have no digest.
type opened struct {
	run    *store.Run
	digest *digest
	err    error
}

func open(dir string, judge Judge) (o opened) {
	o.run = &store.Run{Dir: dir}
	o.err = o.run.ReadFile(store.ManifestFile, &o.run.Manifest)
	if kind := o.run.Manifest.Kind; o.err == nil && (kind == store.KindRun || kind == store.KindSweep) {
		o.digest, o.err = digestOf(o.run, judge)
	}
	return o
}

// add gives the run's points to the cells that the query still asks for.
func (r *reader) add(run *store.Run, d *digest) (night Night, added bool) {
	manifest := run.Manifest
	night = Night{
		Run: filepath.Base(run.Dir), Started: manifest.Started, Accepted: IsAccepted(run.Dir),
		Verdict: d.Verdict, Finding: d.Finding, Report: reportOf(run.Dir),
	}
	file := r.files.of(run)
	r.query.Vault.Reveal(&manifest)
	private := sync.OnceValue(func() *privacy.Filter { return privacy.Of(manifest) })
	for _, figures := range d.Cells {
		cell := r.cellFor(figures.ID, figures.Command, file)
		if !r.query.wants(*cell) || r.isFull(cell) {
			continue
		}
		subject, _ := run.Subject(figures.Subject)
		revision := lo.FromPtr(subject.Revision)
		point := Point{
			Run: night.Run, Started: night.Started, Accepted: night.Accepted, Commit: revision.Commit, Dirty: revision.Dirty,
			Definition: figures.Definition, Host: hostKind(manifest, figures.Host),
			Counts: figures.Counts, Marks: figures.Marks, Latency: figures.Latency,
		}
		hidden := func(name string) string { return private().HideInName(name) }
		point.tests = countTests(figures, hidden, manifest.Sequential, lo.LastOrEmpty(cell.Points).tests)
		cell.Points, added = append(cell.Points, point), true
	}
	if added {
		r.remember(manifest)
	}
	return night, added
}

func (r *reader) isFull(cell *Cell) bool { return r.query.Last > 0 && len(cell.Points) >= r.query.Last }

// needs tells, without its trials, whether a run has a cell that the query may still ask for.
func (r *reader) needs(dir string) bool {
	run, err := store.Open(dir)
	if err != nil {
		return true
	}
	if kind := run.Manifest.Kind; kind != store.KindRun && kind != store.KindSweep {
		return false
	}
	file, commands := r.files.of(run), map[string][]string{}
	for _, subject := range run.Manifest.Subjects {
		if written, err := scenario.Parse(subject.Name+".yaml", []byte(subject.Written)); err == nil {
			commands[subject.ID] = bareCommand(written)
		}
	}
	return slices.ContainsFunc(run.Cells, func(stored store.Cell) bool {
		if stored.Stage != "" {
			return false
		}
		cell := r.cellFor(stored.ID, commands[stored.Subject], file)
		return r.query.wants(*cell) && !r.isFull(cell)
	})
}

func hostKind(manifest store.Manifest, index int) string {
	if index < 0 || index >= len(manifest.Hosts) {
		return ""
	}
	return manifest.Hosts[index].Kind()
}

// reportOf is the path of a run's page, or else of its directory, from the current directory.
func reportOf(dir string) string {
	path := filepath.Join(dir, "report.html")
	if _, err := os.Stat(path); err != nil {
		path = dir
	}
	if here, err := os.Getwd(); err == nil && filepath.IsAbs(path) {
		if relative, err := filepath.Rel(here, path); err == nil {
			path = relative
		}
	}
	return filepath.ToSlash(path)
}

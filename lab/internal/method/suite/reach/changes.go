package reach

import (
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff/lcs"

	"github.com/racelab/racelab/lab/internal/agent/wire"
)

// Distance is the number of steps from a test to the nearest thing that the base lacks. It is 0 for an edited test.
func (t *Tree) Distance(test string, base *Tree) int {
	nearest := 2 * far
	for p, distance := range t.of(test) {
		if !base.has[p.sum] {
			nearest = min(nearest, distance)
		}
	}
	return nearest
}

// LostForerunner reports whether the Go test that came just before one in the base is gone, or now comes later.
// That is so of some test whenever any but the last was removed, or the order has changed.
func (t *Tree) LostForerunner(test string, base *Tree) bool {
	now, was := t.programs.test(test), base.programs.test(test)
	return now != nil && was != nil && len(was.earlier) > 0 && !slices.Contains(now.earlier, was.earlier[len(was.earlier)-1])
}

// ChangedPythonTests lists the Python test files that are new, edited or gone. Importing one can affect any
// test, and so can what its tests leave behind.
func (t *Tree) ChangedPythonTests(base *Tree) (names []string) {
	for _, f := range slices.Concat(t.files.all, base.files.all) {
		if f.class == pythonTest && t.has[f.sum] != base.has[f.sum] {
			names = append(names, f.file)
		}
	}
	return names
}

// Edits lists the edited lines that can affect a test, the nearest first. The line after a removed one counts as edited.
func (t *Tree) Edits(test string, base *Tree) (sites []wire.Site) {
	const mostFiles = 20
	edited := map[string][]int{}
	for p := range t.of(test) {
		if base.has[p.sum] || p.file == "" {
			continue
		}
		if _, known := edited[p.file]; !known && len(edited) < mostFiles {
			edited[p.file] = editedLines(base.Text(p.file), t.Text(p.file))
		}
		for _, line := range edited[p.file] {
			if p.first == 0 || p.first <= line && line <= p.last {
				sites = append(sites, wire.Site{File: p.file, Line: line})
			}
		}
	}
	return sites
}

// Text is empty for a file that the revision lacks.
func (t *Tree) Text(name string) string {
	if t.programs != nil && t.programs.texts[name] != nil {
		return string(t.programs.texts[name])
	}
	return t.files.text(name)
}

func editedLines(before, after string) (lines []int) {
	now := slices.Collect(strings.Lines(after))
	for _, d := range lcs.DiffLines(slices.Collect(strings.Lines(before)), now) {
		for line := d.ReplStart + 1; line <= max(d.ReplEnd, d.ReplStart+1); line++ {
			lines = append(lines, max(min(line, len(now)), 1))
		}
	}
	return lines
}

package history

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/racelab/racelab/lab/internal/store"
)

// sweepFiles numbers the sweep files that runs came from, so that two files' cells of one id stay apart.
type sweepFiles []*store.SweepFile

// of gives the number of a run's file, from 1, or 0 for a plain run. Runs come newest first.
func (s *sweepFiles) of(run *store.Run) int {
	file, same := run.Manifest.Sweep, run.Manifest.Sweep.Is
	if file == nil {
		// An older run has only the path that it was given.
		var given struct{ Name, File string }
		if run.Manifest.Kind != store.KindSweep || run.ReadFile("sweep.json", &given) != nil {
			return 0
		}
		file = &store.SweepFile{Name: given.Name, Path: filepath.ToSlash(filepath.Clean(given.File))}
		same = func(known *store.SweepFile) bool { return known.Name == file.Name && endsIn(known.Path, file.Path) }
	}
	if at := slices.IndexFunc(*s, same); at >= 0 {
		return at + 1
	}
	*s = append(*s, file)
	return len(*s)
}

// endsIn tells whether one path is the other, seen from a directory further down or up.
func endsIn(a, b string) bool {
	return strings.HasSuffix("/"+a, "/"+b) || strings.HasSuffix("/"+b, "/"+a)
}

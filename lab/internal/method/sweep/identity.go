package sweep

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/racelab/racelab/lab/internal/fault"
	"github.com/racelab/racelab/lab/internal/source"
	"github.com/racelab/racelab/lab/internal/store"
)

// identity tells the file from any other whose runs are in resultsDir.
func (f *File) identity(ctx context.Context, resultsDir string) *store.SweepFile {
	id := &store.SweepFile{Name: f.Name, Path: f.Path, FromResults: digest("shipped " + f.Path)}
	if _, err := os.Stat(f.Path); err != nil {
		return id
	}
	file := filepath.Join(resolved(filepath.Dir(f.Path)), filepath.Base(f.Path))
	way, _ := filepath.Rel(resolved(resultsDir), file) // there is none to another drive
	home := source.HomeOf(ctx, file)
	id.Path, id.FromResults = cmp.Or(home.Path, filepath.ToSlash(filepath.Clean(f.Path))), digest(cmp.Or(way, file))
	id.FirstCommit = home.FirstCommit
	if home.Remote != "" {
		id.Remote = digest(home.Remote)
	}
	return id
}

// resolved follows links, since the results/ of two projects may lead to one directory.
func resolved(dir string) string {
	dir, _ = filepath.Abs(dir) // the sweep's file was read from the working directory
	target, _ := filepath.EvalSymlinks(dir)
	return cmp.Or(target, dir)
}

// digest keeps a private address or a home directory out of a run.
func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return fmt.Sprintf("%x", sum[:8])
}

// mayResume also takes an older run, which names no file, by the path that it was given.
func mayResume(run store.Listed, file *store.SweepFile, givenPath string) bool {
	if run.Sweep != nil {
		return file.Is(run.Sweep) && !run.Copy
	}
	var stored Stored
	return store.ReadFile(filepath.Join(run.Dir, SweepFile), &stored) == nil && stored.Name == file.Name &&
		filepath.Clean(stored.File) == filepath.Clean(givenPath)
}

// CheckLatest keeps the latest run from becoming the baseline at path where that belongs to another sweep file.
func CheckLatest(latest *store.Run, path string) error {
	uses := func(dir string) bool {
		var stored Stored
		return store.ReadFile(filepath.Join(dir, SweepFile), &stored) == nil && filepath.Clean(stored.Baseline) == filepath.Clean(path)
	}
	own := latest.Manifest.Sweep
	if own == nil || uses(latest.Dir) {
		return nil
	}
	runs, err := store.Survey(filepath.Dir(latest.Dir))
	for _, run := range slices.Backward(runs) {
		if run.Sweep != nil && !own.Is(run.Sweep) && uses(run.Dir) {
			return fault.Inputf("the latest run is of %s, and %s is the baseline of %s; name the run to accept, such as %s",
				own.Path, path, run.Sweep.Path, run.Dir)
		}
	}
	return err
}

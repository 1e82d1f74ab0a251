package hunt

import (
	"bytes"
	"errors"
	"io/fs"
	"path/filepath"
	"slices"

	"github.com/racelab/racelab/lab/internal/bounded"
	"github.com/racelab/racelab/lab/internal/fault"
	"github.com/racelab/racelab/lab/internal/store"
)

// LatestRecipe is that of the first finding of the newest hunt. An older hunt's would be about some other code.
func LatestRecipe(resultsDir string) (string, error) {
	dirs, err := store.List(resultsDir)
	if err != nil {
		return "", err
	}
	for _, dir := range slices.Backward(dirs) {
		run, err := store.Open(dir)
		if err != nil {
			return "", err
		}
		if run.Manifest.Kind != store.KindHunt {
			continue
		}
		var found Hunt
		if err := run.ReadFile(File, &found); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return "", err
		}
		if len(found.Findings) == 0 {
			return "", fault.Inputf("the latest hunt, %s, has no recipe; name the file of an earlier one", dir)
		}
		return filepath.Join(dir, filepath.Base(found.Findings[0].Recipe)), nil
	}
	return "", fault.Inputf("%s contains no hunt yet; start one with `racelab hunt`, or name a recipe's file", resultsDir)
}

// FindingBehind is the confirmed finding of which a file is the recipe, or a copy of it. It is nil unless the
// hunt lies around the file or among the results.
func FindingBehind(recipe, resultsDir string) *Finding {
	text, err := bounded.ReadFile(recipe, bounded.Patch)
	if err != nil {
		return nil
	}
	dirs, _ := store.List(resultsDir) // a report can do without the finding
	for _, dir := range slices.Backward(append(dirs, filepath.Dir(recipe))) {
		var found Hunt
		if store.ReadFile(filepath.Join(dir, File), &found) != nil {
			continue
		}
		for _, f := range found.Findings {
			if own, _ := bounded.ReadFile(filepath.Join(dir, filepath.Base(f.Recipe)), bounded.Patch); f.Confirmed && bytes.Equal(own, text) {
				return &f
			}
		}
	}
	return nil
}

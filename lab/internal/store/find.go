package store

import (
	"cmp"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/racelab/racelab/lab/internal/bounded"
	"github.com/racelab/racelab/lab/internal/fault"
)

// IsRun tells whether dir contains a stored run.
func IsRun(dir string) bool {
	info, err := os.Stat(filepath.Join(dir, ManifestFile))
	return err == nil && info.Mode().IsRegular()
}

// Find resolves a run's directory, a run's name, or "latest".
func Find(resultsDir, ref string) (string, error) {
	for _, dir := range []string{ref, filepath.Join(resultsDir, ref)} {
		if IsRun(dir) {
			return filepath.Clean(dir), nil
		}
	}
	if ref != "latest" {
		return "", fault.Inputf("%s is not a run: it has no %s; give a directory under %s, or `latest`", ref, ManifestFile, resultsDir)
	}
	runs, err := List(resultsDir)
	if err != nil {
		return "", err
	}
	if len(runs) == 0 {
		return "", fault.Inputf("%s contains no run yet; start one with `racelab run`, or name another directory with --out", resultsDir)
	}
	return runs[len(runs)-1], nil
}

// List gives the directories of the runs in resultsDir, oldest first.
func List(resultsDir string) ([]string, error) {
	entries, err := os.ReadDir(resultsDir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var runs []string
	started := map[string]time.Time{}
	for _, entry := range entries {
		if dir := filepath.Join(resultsDir, entry.Name()); IsRun(dir) {
			runs = append(runs, dir)
			started[dir] = startOf(dir)
		}
	}
	slices.SortFunc(runs, func(a, b string) int { return cmp.Or(started[a].Compare(started[b]), cmp.Compare(a, b)) })
	return runs, nil
}

// startOf places a run that cannot be read by its file's time, so that "latest" names its damage
// and does not pass over it for an older run.
func startOf(dir string) time.Time {
	path := filepath.Join(dir, ManifestFile)
	var head struct {
		Started time.Time `json:"started"`
	}
	if text, err := bounded.ReadFile(path, bounded.JSON); err == nil && json.Unmarshal(text, &head) == nil && !head.Started.IsZero() {
		return head.Started
	}
	if info, err := os.Stat(path); err == nil {
		return info.ModTime()
	}
	return time.Time{}
}

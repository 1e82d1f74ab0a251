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

// Listed is what is known of a run without opening it.
type Listed struct {
	Dir     string     `json:"-"`
	Name    string     `json:"name"`
	Started time.Time  `json:"started"`
	Sweep   *SweepFile `json:"sweep_file"`
	// Future says that its start lies ahead of this machine's clock, so its age is not known.
	Future bool `json:"-"`
	// Copy says that the run from which it was copied or packed lies beside it.
	Copy bool `json:"-"`
}

// clockSkew is how far the clocks of two sound machines may differ.
const clockSkew = time.Minute

// Survey gives the runs in resultsDir, oldest first. Those from the future come before all others,
// and a copy before its original.
func Survey(resultsDir string) ([]Listed, error) {
	entries, err := os.ReadDir(resultsDir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var runs []Listed
	for _, entry := range entries {
		if dir := filepath.Join(resultsDir, entry.Name()); IsRun(dir) {
			run := glance(dir)
			run.Future = time.Until(run.Started) > clockSkew
			run.Copy = run.Name != "" && run.Name != entry.Name() && glance(filepath.Join(resultsDir, run.Name)).Started.Equal(run.Started)
			runs = append(runs, run)
		}
	}
	slices.SortFunc(runs, func(a, b Listed) int {
		return cmp.Or(trueFirst(a.Future, b.Future), a.Started.Compare(b.Started), trueFirst(a.Copy, b.Copy), cmp.Compare(a.Dir, b.Dir))
	})
	return runs, nil
}

func trueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
}

// List gives the directories of the runs in resultsDir, in the order of Survey.
func List(resultsDir string) (dirs []string, err error) {
	runs, err := Survey(resultsDir)
	for _, run := range runs {
		dirs = append(dirs, run.Dir)
	}
	return dirs, err
}

// glance places a run that cannot be read by its file's time, so that "latest" names its damage
// and does not pass over it for an older run.
func glance(dir string) Listed {
	path, run := filepath.Join(dir, ManifestFile), Listed{Dir: dir}
	if text, err := bounded.ReadFile(path, bounded.JSON); err == nil && json.Unmarshal(text, &run) == nil && !run.Started.IsZero() {
		return run
	}
	if info, err := os.Stat(path); err == nil {
		run.Started = info.ModTime()
	}
	return run
}

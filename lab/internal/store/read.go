package store

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/gofrs/flock"
	"github.com/samber/lo"

	"github.com/racelab/racelab/lab/internal/bounded"
	"github.com/racelab/racelab/lab/internal/fault"
)

// Run is a stored run as it stood when it was opened. Trials stay on disk, since there can be millions.
type Run struct {
	Dir        string
	Manifest   Manifest
	Cells      []Cell
	Containers []Container
	Blocks     []Block
	Warnings   []string

	trialBytes int64
}

// Open reads a run, which may be live or may have been killed.
func Open(dir string) (*Run, error) {
	run := &Run{Dir: dir}
	// Trials are measured first: whatever they refer to was written before them.
	var err error
	if run.trialBytes, err = run.measure(TrialsFile, bounded.Trials); err != nil {
		return nil, err
	}
	damage := errors.Join(
		readAll(run, BlocksFile, &run.Blocks),
		readAll(run, ContainersFile, &run.Containers),
		readAll(run, CellsFile, &run.Cells),
	)
	// A newer format explains lines that do not fit, so the manifest's error comes first.
	if err := cmp.Or(run.ReadFile(ManifestFile, &run.Manifest), damage); err != nil {
		return nil, err
	}
	return run, nil
}

func (r *Run) measure(name string, limit bounded.Limit) (int64, error) {
	size, torn, err := wholeLines(filepath.Join(r.Dir, name), limit)
	if torn {
		r.Warnings = append(r.Warnings, fmt.Sprintf("the last line of %s was only half written, and is left out", name))
	}
	return size, err
}

func readAll[T any](r *Run, name string, into *[]T) error {
	size, err := r.measure(name, bounded.Records)
	if err != nil {
		return err
	}
	return readLines(filepath.Join(r.Dir, name), size, func(item T) error {
		*into = append(*into, item)
		return nil
	})
}

// Trials calls each with every trial, in the order in which they ended.
func (r *Run) Trials(each func(Trial) error) error {
	path := filepath.Join(r.Dir, TrialsFile)
	known := idsOf(r.Cells)
	return readLines(path, r.trialBytes, func(trial Trial) error {
		if !known[trial.Cell] {
			return fault.Inputf("%s is damaged: it has a trial of %q, which %s does not list", path, trial.Cell, CellsFile)
		}
		if !slices.Contains([]Status{Pass, Fail, Other, Error}, trial.Status) {
			return fault.Inputf("%s is damaged: trial %d of %q has the status %q", path, trial.Number, trial.Cell, trial.Status)
		}
		return each(trial)
	})
}

func idsOf(cells []Cell) map[string]bool {
	return lo.SliceToMap(cells, func(cell Cell) (string, bool) { return cell.ID, true })
}

// Output reads what a trial printed. The error is fs.ErrNotExist once that has been pruned.
func (r *Run) Output(name string) ([]byte, error) {
	return r.Read(filepath.Join(OutputDir, name), bounded.Output)
}

// Read reads a file of the run.
func (r *Run) Read(name string, limit bounded.Limit) ([]byte, error) {
	// A run can come from anyone, so its names must not lead out of it.
	root, err := os.OpenRoot(r.Dir)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	if _, err := root.Stat(name); err != nil {
		return nil, err
	}
	return bounded.ReadFile(filepath.Join(r.Dir, name), limit)
}

// Archives is where the run's files are kept: inside it for a bundle, and otherwise beside it.
func (r *Run) Archives() Archives {
	if _, err := os.Stat(filepath.Join(r.Dir, storeDir)); err == nil {
		return OpenArchives(r.Dir)
	}
	return OpenArchives(filepath.Join(r.Dir, ".."))
}

// Subject finds a subject by its id.
func (r *Run) Subject(id string) (Subject, bool) {
	return lo.Find(r.Manifest.Subjects, func(s Subject) bool { return s.ID == id })
}

// Live tells whether a racelab is still writing the run.
func (r *Run) Live() bool {
	lock := flock.New(filepath.Join(r.Dir, LockFile), flock.SetFlag(os.O_RDONLY))
	defer lock.Close()
	free, err := lock.TryRLock()
	return err == nil && !free
}

// HasTrials tells whether any trial was stored.
func (r *Run) HasTrials() bool { return r.trialBytes > 0 }

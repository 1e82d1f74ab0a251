package sweep

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/racelab/racelab/lab/internal/store"
	"github.com/racelab/racelab/lab/internal/store/history"
)

// Retention says how many of a sweep's newest runs keep what. Zero keeps everything.
type Retention struct {
	Output count // failing trials' output, and the copied files in the store
	Runs   count // the records, from which history is drawn
}

// Pruned counts what Prune removed.
type Pruned struct{ Output, Runs, Objects int }

func (p Pruned) String() string {
	return fmt.Sprintf("pruned: runs %d, output of runs %d, stored archives %d", p.Runs, p.Output, p.Objects)
}

// Prune applies a retention to the stored runs of the same sweep and shard as current. It leaves alone
// other runs, live ones, any that was accepted, and all that the current baseline names.
func Prune(current *store.Run, keep Retention) (pruned Pruned, err error) {
	sweep, baseline, err := readStored(current)
	if err != nil || keep == (Retention{}) {
		return pruned, err
	}
	dirs, err := store.List(filepath.Dir(current.Dir))
	if err != nil {
		return pruned, err
	}
	var age count
	var released []store.Subject
	needed := slices.Clone(lo.FromPtr(baseline).Subjects)
	// Where some run's needs are not known, the store stays as it is.
	unsure := false
	for _, dir := range slices.Backward(dirs) {
		run, err := store.Open(dir)
		if err != nil {
			unsure = true
			continue
		}
		isCurrent := filepath.Base(dir) == filepath.Base(current.Dir)
		kin := isRunOf(sweep.Name, dir) && slices.Equal(run.Manifest.Shards.Missing(), current.Manifest.Shards.Missing())
		if kin {
			age++
		}
		live := !isCurrent && run.Live()
		unsure = unsure || live
		past := func(kept count) bool { return kept > 0 && age > kept }
		if !kin || live || isCurrent || isBaseline(dir, baseline, sweep.Baseline) || !past(keep.Runs) && !past(keep.Output) {
			needed = append(needed, run.Manifest.Subjects...)
			continue
		}
		released = append(released, run.Manifest.Subjects...)
		if past(keep.Runs) {
			err = remove(dir, &pruned.Runs)
		} else {
			err = remove(filepath.Join(dir, store.OutputDir), &pruned.Output)
		}
		if err != nil {
			return pruned, err
		}
	}
	for _, hash := range lo.Without(store.Objects(released...), store.Objects(needed...)...) {
		// Has is false for a name such as "..", which a damaged run could give.
		if archives := current.Archives(); !unsure && archives.Has(hash) {
			err = errors.Join(err, remove(archives.Path(hash), &pruned.Objects))
		}
	}
	return pruned, err
}

// remove counts a file or a directory if it was still there.
func remove(path string, removed *int) error {
	if _, err := os.Stat(path); err == nil {
		*removed++
	}
	return os.RemoveAll(path)
}

// isBaseline also covers a baseline's file that was saved inside a run's directory.
func isBaseline(dir string, baseline *Baseline, path string) bool {
	name := filepath.Base(dir)
	return history.IsAccepted(dir) || lo.FromPtr(baseline).Run == name || slices.Contains(strings.Split(filepath.ToSlash(path), "/"), name)
}

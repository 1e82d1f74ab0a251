package sweep

import (
	"errors"
	"fmt"
	"io/fs"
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

// pruning gathers what the runs that stay still need from the store, and what the others let go.
type pruning struct {
	Pruned
	needed, released []string
	// unsure says that some run's needs are not known, so the store stays as it is.
	unsure bool
}

// Prune applies a retention to the stored runs of the same sweep and shard as current. It leaves alone
// other runs, live ones, any that was accepted, and all that the current baseline names.
func Prune(current *store.Run, keep Retention) (Pruned, error) {
	sweep, baseline, err := readStored(current)
	if err != nil || keep == (Retention{}) {
		return Pruned{}, err
	}
	dirs, err := store.List(filepath.Dir(current.Dir))
	if err != nil {
		return Pruned{}, err
	}
	var p pruning
	if baseline != nil {
		p.needed = objects(baseline.Subjects)
	}
	var age count
	for _, dir := range slices.Backward(dirs) {
		run, err := store.Open(dir)
		if err != nil {
			p.unsure = true
			continue
		}
		isCurrent := filepath.Base(dir) == filepath.Base(current.Dir)
		kin := isRunOf(sweep.Name, dir) && slices.Equal(run.Manifest.Shards.Missing(), current.Manifest.Shards.Missing())
		if kin {
			age++
		}
		live := !isCurrent && run.Live()
		p.unsure = p.unsure || live
		applies := keep
		if !kin || live || isCurrent || isBaseline(dir, baseline, sweep.Baseline) {
			applies = Retention{}
		}
		if err := p.prune(run, age, applies); err != nil {
			return p.Pruned, err
		}
	}
	err = p.pruneStore(current.Archives())
	return p.Pruned, err
}

func (p *pruning) prune(run *store.Run, age count, keep Retention) error {
	hashes := objects(run.Manifest.Subjects)
	switch {
	case keep.Runs > 0 && age > keep.Runs:
		p.released = append(p.released, hashes...)
		p.Runs++
		return os.RemoveAll(run.Dir)
	case keep.Output > 0 && age > keep.Output:
		p.released = append(p.released, hashes...)
		output := filepath.Join(run.Dir, store.OutputDir)
		if _, err := os.Stat(output); err == nil {
			p.Output++
		}
		return os.RemoveAll(output)
	}
	p.needed = append(p.needed, hashes...)
	return nil
}

func (p *pruning) pruneStore(archives store.Archives) error {
	for _, hash := range p.released {
		if p.unsure || slices.Contains(p.needed, hash) {
			continue
		}
		if err := os.Remove(archives.Path(hash)); err == nil {
			p.Objects++
		} else if !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

func objects(subjects []store.Subject) []string {
	return lo.FlatMap(subjects, func(s store.Subject, _ int) []string { return s.Objects() })
}

// isBaseline also covers a baseline's file that was saved inside a run's directory.
func isBaseline(dir string, baseline *Baseline, path string) bool {
	if history.IsAccepted(dir) || baseline != nil && baseline.Run == filepath.Base(dir) {
		return true
	}
	return slices.Contains(strings.Split(filepath.ToSlash(path), "/"), filepath.Base(dir))
}

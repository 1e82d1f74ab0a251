package evidence

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/samber/lo"

	"github.com/racelab/racelab/lab/internal/method/bisect"
	"github.com/racelab/racelab/lab/internal/method/compare"
	"github.com/racelab/racelab/lab/internal/method/hunt"
	"github.com/racelab/racelab/lab/internal/method/sweep"
	"github.com/racelab/racelab/lab/internal/store"
)

// copyFindings copies what a strategy stored beside its trials.
func (b *bundle) copyFindings(run *store.Run) error {
	switch run.Manifest.Kind {
	case store.KindRun:
		return copyJSON(b, run, store.RepeatFile, func(*store.Repeat) {})
	case store.KindHunt:
		return b.copyHunt(run)
	case store.KindCompare:
		return copyJSON(b, run, compare.File, func(*compare.Question) {})
	case store.KindBisect:
		return copyJSON(b, run, bisect.File, func(bisection *bisect.History) {
			for i, commit := range bisection.Commits {
				bisection.Commits[i].Subject, bisection.Commits[i].Skipped = b.filter.Text(commit.Subject), b.filter.Text(commit.Skipped)
			}
		})
	case store.KindSweep:
		return errors.Join(
			copyJSON(b, run, sweep.BaselineFile, func(*sweep.Baseline) {}),
			copyJSON(b, run, sweep.SweepFile, func(stored *sweep.Stored) {
				for _, cell := range stored.Cells {
					cell.Rebuilt.Why = b.filter.Text(cell.Rebuilt.Why)
				}
			}))
	}
	return nil
}

func copyJSON[T any](b *bundle, run *store.Run, name string, makePublic func(*T)) error {
	var content T
	err := store.ReadFile(filepath.Join(run.Dir, name), &content)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	makePublic(&content)
	return b.writeJSON(name, content)
}

func (b *bundle) copyHunt(run *store.Run) error {
	var recipes []string
	err := copyJSON(b, run, hunt.File, func(found *hunt.Hunt) {
		recipes = lo.FromSlicePtr(found.Files())
		found.Reword(b.filter.Text, b.cellID)
	})
	for _, name := range recipes {
		if err == nil && name != "" {
			err = b.copyRecipe(run, filepath.Base(name))
		}
	}
	return err
}

func (b *bundle) copyRecipe(run *store.Run, name string) error {
	text, err := os.ReadFile(filepath.Join(run.Dir, name))
	if err != nil {
		return err
	}
	public, err := b.publicScenario(name, string(text))
	if err != nil {
		return err
	}
	_, err = b.writeScenario(name, public, sourceDir)
	return err
}

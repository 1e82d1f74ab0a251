package evidence

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/racelab/racelab/lab/internal/method/bisect"
	"github.com/racelab/racelab/lab/internal/method/compare"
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
	err := copyJSON(b, run, store.HuntFile, func(hunt *store.Hunt) {
		var texts []*string
		for i := range hunt.Findings {
			finding := &hunt.Findings[i]
			recipes = append(recipes, finding.Recipe)
			finding.Cell, finding.Condition = b.cellID(finding.Cell), b.cellID(finding.Condition)
			texts = append(texts, finding.Test, &finding.Cause, &finding.Signature)
			for _, timeline := range [][]store.Event{finding.Passing, finding.Failing} {
				for j := range timeline {
					texts = append(texts, &timeline[j].Process, &timeline[j].Call)
				}
			}
		}
		for i := range hunt.Timeouts {
			recipes = append(recipes, hunt.Timeouts[i].Recipe)
			texts = append(texts, &hunt.Timeouts[i].Cause, &hunt.Timeouts[i].Condition)
		}
		for _, broken := range [][]store.Broken{hunt.Unprovoked, hunt.WatchingBreaks, hunt.Unrepeated} {
			for i := range broken {
				texts = append(texts, broken[i].Test, &broken[i].Signature)
			}
		}
		for _, text := range texts {
			if text != nil {
				*text = b.filter.Text(*text)
			}
		}
		hunt.Warnings, hunt.Coverage.NoHolds = b.texts(hunt.Warnings), b.filter.Text(hunt.Coverage.NoHolds)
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
	return b.write(name, []byte(public), 0o644)
}

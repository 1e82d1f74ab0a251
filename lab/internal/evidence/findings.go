package evidence

import (
	"errors"
	"io/fs"
	"path/filepath"

	"github.com/samber/lo"

	"github.com/racelab/racelab/lab/internal/bounded"
	"github.com/racelab/racelab/lab/internal/fault"
	"github.com/racelab/racelab/lab/internal/method/bisect"
	"github.com/racelab/racelab/lab/internal/method/compare"
	"github.com/racelab/racelab/lab/internal/method/hunt"
	plain "github.com/racelab/racelab/lab/internal/method/run"
	"github.com/racelab/racelab/lab/internal/method/sweep"
	"github.com/racelab/racelab/lab/internal/store"
)

// copyFindings copies what a strategy stored beside its trials.
func (b *bundle) copyFindings(run *store.Run) error {
	switch run.Manifest.Kind {
	case store.KindRun:
		return copyJSON(b, run, store.RepeatFile, func(repeat *plain.StoredRepeat) { repeat.Reword(b.record, b.cellID) })
	case store.KindHunt:
		var answer hunt.Hunt
		if run.ReadFile(hunt.File, &answer) == nil && len(answer.Findings) > 0 && lo.EveryBy(answer.Findings, func(f hunt.Finding) bool { return f.Confirmed && f.Cell == "" }) {
			return fault.Inputf("%s took its races from earlier hunts, and has no trials of them; name the run that found one, or hunt with --anew", run.Dir)
		}
		return copyHunts(b, run, hunt.File, func(found *hunt.Hunt) []*hunt.Hunt { return []*hunt.Hunt{found} })
	case store.KindCompare:
		return errors.Join(
			copyJSON(b, run, compare.File, func(*compare.Question) {}),
			copyHunts(b, run, compare.HuntedFile, func(found *hunt.Hunt) []*hunt.Hunt { return []*hunt.Hunt{found} }),
			copyHunts(b, run, compare.RecheckFile, func(rechecks *compare.Rechecks) (hunts []*hunt.Hunt) {
				for _, check := range rechecks.Checks {
					check.HeadCell, hunts = b.cellID(check.HeadCell), append(hunts, lo.FromPtr(check.Result).Hunt)
				}
				return hunts
			}))
	case store.KindBisect:
		return copyHunts(b, run, bisect.File, func(bisection *bisect.History) []*hunt.Hunt {
			for i, commit := range bisection.Commits {
				bisection.Commits[i].Subject, bisection.Commits[i].Skipped = b.filter.Text(commit.Subject), b.filter.Text(commit.Skipped)
				bisection.Commits[i].Cell = b.cellID(commit.Cell)
			}
			if follows := bisection.Follows; follows != nil {
				follows.Failure = follows.Rewritten(b.record)
				for i, other := range follows.Beside {
					follows.Beside[i] = other.Rewritten(b.record)
				}
				follows.Question.Reword(b.record)
			}
			return []*hunt.Hunt{lo.FromPtr(bisection.Recheck).Hunt}
		})
	case store.KindSweep:
		return errors.Join(
			copyJSON(b, run, sweep.BaselineFile, func(baseline *sweep.Baseline) { baseline.Reword(b.record) }),
			copyJSON(b, run, sweep.CausesFile, b.rewordCauses),
			copyJSON(b, run, sweep.SweepFile, func(stored *sweep.Stored) {
				for _, cell := range stored.Cells {
					cell.Rebuilt.Why, cell.Test = b.filter.Text(cell.Rebuilt.Why), b.record(cell.Test)
				}
			}))
	}
	return nil
}

type causesFile struct {
	Format int           `json:"format"`
	Causes []sweep.Cause `json:"causes"`
}

// rewordCauses keeps what a red night's searches found. Their own runs stay behind, unless they are named too.
func (b *bundle) rewordCauses(file *causesFile) {
	for i := range file.Causes {
		cause := &file.Causes[i]
		cause.Cell, cause.Test, cause.Scenario = b.cellID(cause.Cell), b.record(cause.Test), b.filter.Text(cause.Scenario)
		for _, commit := range lo.Compact([]*bisect.Commit{cause.Commit, cause.Parent}) {
			commit.Subject, commit.Skipped = b.filter.Text(commit.Subject), b.filter.Text(commit.Skipped)
		}
		for _, search := range lo.Compact([]*sweep.Search{cause.Bisect, cause.Hunt}) {
			search.Run, search.Finding, search.Recipe = "", b.filter.Text(search.Finding), b.filter.Text(search.Recipe)
		}
	}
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

// copyHunts copies a file with hunts in it, and the files that those name.
func copyHunts[T any](b *bundle, run *store.Run, name string, huntsIn func(*T) []*hunt.Hunt) error {
	var files []string
	err := copyJSON(b, run, name, func(content *T) {
		for _, found := range lo.Compact(huntsIn(content)) {
			files = append(files, lo.FromSlicePtr(found.Files())...)
			found.Reword(b.record, b.cellID)
		}
	})
	for _, name := range files {
		if err == nil && name != "" {
			err = b.copyHunted(run, filepath.Base(name))
		}
	}
	return err
}

func (b *bundle) copyHunted(run *store.Run, name string) error {
	text, err := run.Read(name, bounded.Patch)
	if err != nil {
		return err
	}
	// A patch is a part of the user's files, and would not apply if it were reworded.
	if filepath.Ext(name) == ".patch" {
		b.inspect(name, string(text))
		return b.write(name, text, 0o644)
	}
	public, err := b.publicScenario(name, string(text))
	if err != nil {
		return err
	}
	_, err = b.writeScenario(name, public, sourceDir)
	return err
}

package sweep

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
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

// Pruned is what Prune did.
type Pruned struct {
	Removed []string // paths
	Spared  []string // each run that was old enough, and why it stays
}

// Lines has one for each.
func (p Pruned) Lines() (lines []string) {
	for _, path := range p.Removed {
		lines = append(lines, "pruned "+path)
	}
	for _, reason := range p.Spared {
		lines = append(lines, "kept "+reason)
	}
	return lines
}

// Prune applies a retention to what the sweep file and shard of current wrote. It leaves alone other runs,
// copies, runs with another's files in them, live ones, any that was accepted, and all that those need.
func Prune(current *store.Run, keep Retention) (pruned Pruned, err error) {
	sweep, baseline, err := readStored(current)
	if err != nil || keep == (Retention{}) {
		return pruned, err
	}
	runs, err := store.Survey(filepath.Dir(current.Dir))
	if err != nil {
		return pruned, err
	}
	age := count(1)
	var released, needed []store.Subject
	// Where some run's needs are not known, the store stays as it is.
	unsure := false
	for _, listed := range slices.Backward(runs) {
		run, err := store.Open(listed.Dir)
		if err != nil {
			unsure = true
			continue
		}
		isCurrent := filepath.Base(run.Dir) == filepath.Base(current.Dir)
		live := !isCurrent && run.Live()
		unsure = unsure || live
		var doomed []string
		if !isCurrent && !listed.Future && isEarlierNight(run, current) {
			if age++; !live && !isBaseline(run.Dir, baseline, sweep.Baseline) {
				doomed = keep.doomed(run.Dir, age)
			}
		}
		if doomed == nil || pruned.spares(run.Dir, doomed) {
			subjects, err := needsOf(run)
			needed, unsure = append(needed, subjects...), unsure || err != nil
			continue
		}
		released = append(released, run.Manifest.Subjects...)
		if err := pruned.remove(doomed...); err != nil {
			return pruned, err
		}
	}
	for _, hash := range lo.Without(store.Objects(released...), store.Objects(needed...)...) {
		// Has is false for a name such as "..", which a damaged run could give.
		if archives := current.Archives(); !unsure && archives.Has(hash) {
			err = errors.Join(err, pruned.remove(archives.Path(hash)))
		}
	}
	return pruned, err
}

// doomed lists the parts of a run that its age costs it.
func (r Retention) doomed(dir string, age count) []string {
	switch {
	case r.Runs > 0 && age > r.Runs:
		return []string{dir}
	case r.Output > 0 && age > r.Output:
		return []string{filepath.Join(dir, store.OutputDir), filepath.Join(dir, CausesDir)}
	}
	return nil
}

// isEarlierNight is true of a run of the same file and shard that lies where racelab put it.
func isEarlierNight(run, current *store.Run) bool {
	info, err := os.Lstat(run.Dir)
	return err == nil && info.IsDir() && run.Manifest.Name == filepath.Base(run.Dir) && current.Manifest.Sweep.Is(run.Manifest.Sweep) &&
		slices.Equal(run.Manifest.Shards.Missing(), current.Manifest.Shards.Missing())
}

// needsOf includes the build of the baseline that a run was compared with, which its next night needs too.
func needsOf(run *store.Run) ([]store.Subject, error) {
	baseline, err := ReadBaseline(filepath.Join(run.Dir, BaselineFile))
	return slices.Concat(run.Manifest.Subjects, lo.FromPtr(baseline).Subjects), err
}

// ownFiles are all that a sweep or a merge writes into a run, beside its output.
var ownFiles = []string{
	store.ManifestFile, store.CellsFile, store.ContainersFile, store.BlocksFile, store.TrialsFile, store.LockFile, store.MergeFile,
	store.IgnoreFile, SweepFile, BaselineFile, CausesFile, history.DigestFile, "junit.xml", "report.html", "summary.md",
}

var (
	ownOutput   = regexp.MustCompile(`^` + store.OutputDir + `/[0-9a-f]{16}\.txt$`)
	ownOfCauses = regexp.MustCompile(`^` + CausesDir + `/(store|` + store.LedgerDir + `|\d+\.yaml)$`)
)

// spares tells whether a run has anything that racelab did not put there, and notes it if that saves something.
func (p *Pruned) spares(dir string, doomed []string) bool {
	err := fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && path.Dir(name) == CausesDir && entry.IsDir() && (store.IsRun(filepath.Join(dir, name)) || ownOfCauses.MatchString(name)) {
			return fs.SkipDir
		}
		own := name == "." || (name == store.OutputDir || name == CausesDir) && entry.IsDir() ||
			entry.Type().IsRegular() && (slices.Contains(ownFiles, name) || ownOutput.MatchString(name) || ownOfCauses.MatchString(name))
		if err == nil && !own {
			return fmt.Errorf("racelab did not write its %s", name)
		}
		return err
	})
	if err != nil && slices.ContainsFunc(doomed, exists) {
		p.Spared = append(p.Spared, fmt.Sprintf("%s: %v", dir, err))
	}
	return err != nil
}

func exists(name string) bool {
	_, err := os.Stat(name)
	return !errors.Is(err, fs.ErrNotExist)
}

// remove lists each file or directory that was still there.
func (p *Pruned) remove(names ...string) error {
	for _, name := range lo.Filter(names, func(name string, _ int) bool { return exists(name) }) {
		if err := os.RemoveAll(name); err != nil {
			return err
		}
		p.Removed = append(p.Removed, name)
	}
	return nil
}

// isBaseline also covers a baseline's file that was saved inside a run's directory.
func isBaseline(dir string, baseline *Baseline, path string) bool {
	name := filepath.Base(dir)
	return history.IsAccepted(dir) || lo.FromPtr(baseline).Run == name || slices.Contains(strings.Split(filepath.ToSlash(path), "/"), name)
}

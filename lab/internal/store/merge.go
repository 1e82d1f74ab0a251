package store

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"
	"github.com/samber/lo"

	"github.com/racelab/racelab/lab/internal/fault"
)

// MergeFile marks a run that was joined from shards, and so stands for the whole plan.
const MergeFile = "merge.json"

// Merged names the runs that were joined.
type Merged struct {
	Format int      `json:"format"`
	Runs   []string `json:"runs"`
}

// IsMerged tells whether the run was joined from shards.
func (r *Run) IsMerged() bool {
	_, err := os.Stat(filepath.Join(r.Dir, MergeFile))
	return err == nil
}

// Missing lists the parts of the plan that a run does not contain. A run that was not split lacks none.
func (s *Shards) Missing() []int {
	split := lo.FromPtr(s)
	return lo.Without(lo.RangeFrom(1, max(split.Of, 0)), split.Parts...)
}

// Join writes a method's own files into a merged run, from those of its shards, which come in order.
type Join func(merged *Writer, shards []*Run) error

// Merge joins shards of one plan into a new run under resultsDir, and returns its directory. Own may be nil.
func Merge(resultsDir string, shards []*Run, own Join) (string, error) {
	if err := checkShards(shards); err != nil {
		return "", err
	}
	shards = slices.SortedFunc(slices.Values(shards), func(a, b *Run) int {
		return cmp.Compare(a.Manifest.Shards.Parts[0], b.Manifest.Shards.Parts[0])
	})
	manifest, ending := joinManifests(shards)
	for _, shard := range shards {
		if err := copyObjects(shard, OpenArchives(resultsDir)); err != nil {
			return "", err
		}
	}
	w, err := Create(resultsDir, "merged", manifest)
	if err != nil {
		return "", err
	}
	if err := errors.Join(w.join(shards, own), w.Close(ending)); err != nil {
		return "", errors.Join(err, os.RemoveAll(w.Dir()))
	}
	return w.Dir(), nil
}

func checkShards(shards []*Run) error {
	holder := map[int]*Run{}
	first := shards[0]
	for _, shard := range shards {
		is, want := shard.Manifest.Shards, first.Manifest.Shards
		switch {
		case is == nil || len(is.Parts) == 0:
			return fault.Inputf("%s is not a shard: it was run without --shard", shard.Dir)
		case len(is.Parts) != len(shard.Manifest.Hosts):
			return fault.Inputf("%s is damaged: it lists %d shards and %d hosts", shard.Dir, len(is.Parts), len(shard.Manifest.Hosts))
		case shard.Live():
			return fault.Inputf("%s is still running", shard.Dir)
		case is.Of != want.Of:
			return fault.Inputf("the shards do not match: %s is one of %d, and %s one of %d", first.Dir, want.Of, shard.Dir, is.Of)
		case is.Plan != want.Plan || shard.Manifest.Kind != first.Manifest.Kind:
			return fault.Inputf("the shards do not match: %s and %s come from different plans or files; give every shard the same checkout, scenarios, flags and baseline, with their results outside the checkout or ignored by git", first.Dir, shard.Dir)
		}
		for _, part := range is.Parts {
			if other := holder[part]; other != nil {
				return fault.Inputf("the shards overlap: %s and %s both contain shard %d/%d", other.Dir, shard.Dir, part, is.Of)
			}
			holder[part] = shard
		}
	}
	return checkBuilds(shards)
}

// checkBuilds refuses shards that are not known to have run their plan on one build.
func checkBuilds(shards []*Run) error {
	for i, a := range shards {
		for _, b := range shards[i+1:] {
			if why := whyNotOneBuild(a.Manifest, b.Manifest); why != "" {
				return fault.Inputf("the shards do not match: %s and %s %s; give every shard the same checkout, environment, Go and racelab",
					a.Dir, b.Dir, why)
			}
		}
	}
	return nil
}

func whyNotOneBuild(a, b Manifest) string {
	if a.Version != b.Version {
		return fmt.Sprintf("were made by racelab %s and %s", a.Version, b.Version)
	}
	ours, theirs := a.planned(), b.planned()
	proven := len(ours) == len(theirs)
	for _, name := range slices.Sorted(maps.Keys(ours)) {
		one := ours[name]
		other, shared := theirs[name]
		switch {
		case !shared:
			proven = false
		case one.Identity.Known() || other.Identity.Known():
			if !one.SameBuild(other) {
				return fmt.Sprintf("ran different builds of %s%s: they differ in %s", name, commitsOf(one, other), one.Differences(other))
			}
		case one.Files != other.Files || one.Programs != other.Programs || one.Written != other.Written:
			return fmt.Sprintf("ran different builds of %s%s", name, commitsOf(one, other))
		}
	}
	if proven {
		return ""
	}
	// A shard lacks a scenario that did not build there, or that an older racelab gave it no cell of.
	for _, one := range ours {
		for _, other := range theirs {
			if !fromOneCheckout(one, other) {
				return fmt.Sprintf("did not build the same scenarios, and are not known to come from one checkout%s", commitsOf(one, other))
			}
		}
	}
	return ""
}

// planned gives each scenario's first subject. Later ones are a method's own, such as the baseline's build.
func (m Manifest) planned() map[string]Subject {
	subjects := map[string]Subject{}
	for _, subject := range slices.Backward(m.Subjects) {
		subjects[subject.Name] = subject
	}
	return subjects
}

// fromOneCheckout is the most that the subjects of two scenarios can show.
func fromOneCheckout(a, b Subject) bool {
	switch x, y := a.Revision, b.Revision; {
	case a.Files == "" || b.Files == "" || a.IsBuiltin() || b.IsBuiltin():
		return true
	case x == nil || y == nil:
		return a.Files == b.Files
	default:
		return x.Commit == y.Commit && (!x.Dirty && !y.Dirty || a.Files == b.Files)
	}
}

// IsBuiltin tells whether the subject's files are those that racelab ships.
func (s Subject) IsBuiltin() bool { return strings.Contains(s.Written, "$BUILTIN") }

func commitsOf(a, b Subject) string {
	if a.Revision == nil || b.Revision == nil || a.Revision.Commit == b.Revision.Commit {
		return ""
	}
	return fmt.Sprintf(" (commits %.12s and %.12s)", a.Revision.Commit, b.Revision.Commit)
}

// joinManifests dates the run by its last shard, so that it sorts after each of them. It ends as its
// least finished shard did, but an interrupt of a shard is no interrupt of the merge.
func joinManifests(shards []*Run) (Manifest, Ending) {
	first := shards[0].Manifest
	joined := Manifest{
		Kind: first.Kind, Version: first.Version, Command: withoutShard(first.Command), Seed: first.Seed,
		Sweep: first.Sweep, Shards: &Shards{Plan: first.Shards.Plan, Of: first.Shards.Of},
	}
	var endings []Ending
	for _, shard := range shards {
		m := shard.Manifest
		if after := m.Started.Add(1); after.After(joined.Started) {
			joined.Started = after
		}
		joined.Hosts = append(joined.Hosts, m.Hosts...)
		joined.Shards.Parts = append(joined.Shards.Parts, m.Shards.Parts...)
		joined.Sequential = joined.Sequential || m.Sequential
		joined.Subjects = lo.UniqBy(append(joined.Subjects, m.Subjects...), func(s Subject) string { return s.ID })
		joined.Faults = lo.Union(joined.Faults, m.Faults)
		endings = append(endings, lo.Ternary(m.Ending == Interrupted, "", m.Ending))
	}
	for _, ending := range []Ending{"", Faulted, FailedFast, OutOfBudget} {
		if slices.Contains(endings, ending) {
			return joined, ending
		}
	}
	return joined, Finished
}

func withoutShard(command []string) []string {
	i := slices.IndexFunc(command, func(word string) bool {
		return word == "--" || word == "--shard" || strings.HasPrefix(word, "--shard=")
	})
	switch {
	case i < 0 || command[i] == "--":
		return command
	case command[i] == "--shard":
		return slices.Concat(command[:i], command[min(i+2, len(command)):])
	}
	return slices.Concat(command[:i], command[i+1:])
}

// copyObjects copies what the shard's store still has. A CI job may have uploaded the run without it.
func copyObjects(shard *Run, into Archives) error {
	from := shard.Archives()
	for _, hash := range Objects(shard.Manifest.Subjects...) {
		if from.Has(hash) && !into.Has(hash) {
			if _, err := into.PutFile(from.Path(hash)); err != nil {
				return err
			}
		}
	}
	return nil
}

// offsets are what the shards before this one used up.
type offsets struct{ host, container, block int }

func (w *Writer) join(shards []*Run, own Join) error {
	merged := Merged{Format: Format}
	var used offsets
	for _, shard := range shards {
		var err error
		if used, err = w.copyShard(shard, used); err != nil {
			return fmt.Errorf("merge %s: %w", shard.Dir, err)
		}
		merged.Runs = append(merged.Runs, filepath.Base(shard.Dir))
	}
	if err := w.WriteFile(MergeFile, merged); err != nil || own == nil {
		return err
	}
	return own(w, shards)
}

func (w *Writer) copyShard(shard *Run, by offsets) (offsets, error) {
	used := by
	used.host += len(shard.Manifest.Hosts)
	for _, cell := range shard.Cells {
		if cell.Stage != "" && !slices.ContainsFunc(shard.Blocks, func(b Block) bool { return b.Cell == cell.ID }) && w.stored[cell.ID] {
			continue // each shard of a hunt has one that only prepares its image
		} else if w.stored[cell.ID] {
			return used, fault.Inputf("the shards overlap: two of them ran %s", cell.ID)
		}
		cell.Host += by.host
		if err := w.Cell(cell); err != nil {
			return used, err
		}
	}
	for _, container := range shard.Containers {
		container.Number += by.container
		used.container = max(used.container, container.Number)
		if err := w.Container(container); err != nil {
			return used, err
		}
	}
	for _, block := range shard.Blocks {
		block.Number, block.Container = block.Number+by.block, block.Container+by.container
		used.block = max(used.block, block.Number)
		if err := w.Block(block); err != nil {
			return used, err
		}
	}
	err := shard.Trials(func(trial Trial) error {
		// A shard that was killed has trials whose block was never stored.
		trial.Block, trial.Container = trial.Block+by.block, trial.Container+by.container
		used.block = max(used.block, trial.Block)
		if trial.Output != "" {
			text, err := shard.Output(trial.Output)
			if err == nil {
				trial.Output, err = w.Output(text)
			}
			if err != nil && !errors.Is(err, fs.ErrNotExist) {
				return err
			}
		}
		return w.Trial(trial)
	})
	return used, err
}

// MissingShards says which shards a merged run lacks, or gives "".
func (r *Run) MissingShards() string {
	shards := r.Manifest.Shards
	missing := shards.Missing()
	if len(missing) == 0 || !r.IsMerged() {
		return ""
	}
	names := lo.Map(missing, func(part, _ int) string { return fmt.Sprintf("%d/%d", part, shards.Of) })
	count := english.PluralWord(len(missing), "shard is", "shards are")
	return fmt.Sprintf("%d %s missing (%s), so part of the plan was not measured.", len(missing), count, strings.Join(names, ", "))
}

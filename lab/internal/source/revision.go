package source

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/racelab/racelab/lab/internal/fault"
	"github.com/racelab/racelab/lab/internal/store"
)

// A revision is the working tree with a commit's files in place of today's. What has not changed since is
// copied from the disk, so that filters, line endings and modes cannot set a clean tree apart from its HEAD.

// extract fills the temporary copy with a commit, and with what no commit has.
func (t *Tree) extract(ctx context.Context, today *listing, linked []string) error {
	p, root := today.origin, t.files.root
	if err := os.MkdirAll(root, 0o777); err != nil {
		return err
	}
	reader := commitReader{root: p.root, into: root}
	if err := reader.read(ctx, ".", t.commit); err != nil {
		return fmt.Errorf("check out %s: %w", t.commit, err)
	}
	unchanged := true
	for _, file := range reader.files {
		if file.lacking == "" {
			unchanged = unchanged && file.same
			if err := takeFromDisk(filepath.Join(p.root, file.name), filepath.Join(root, file.name), file.same); err != nil {
				return err
			}
		} else if name, inside := NameUnder(p.prefix, file.name); inside {
			t.files.expect(lack{name: name, why: file.lacking, isDir: true})
		}
	}
	if info, err := os.Lstat(t.Dir); err != nil || !info.IsDir() {
		return fault.Buildf("revision %.12s has no directory %s", t.commit, p.prefix)
	}
	if err := t.addUntracked(ctx, today, linked, unchanged); err != nil {
		return err
	}
	for _, e := range slices.Backward(today.entries) {
		if info, err := os.Lstat(t.twin(e.path)); err == nil && info.IsDir() && e.info.IsDir() {
			if err := os.Chmod(t.twin(e.path), e.info.Mode().Perm()); err != nil {
				return err
			}
		}
	}
	return nil
}

// takeFromDisk copies a file that has not changed. One that has gets only the permissions that git does not keep.
func takeFromDisk(from, to string, same bool) error {
	if same {
		return copyWithParents(from, to)
	}
	today, errToday := os.Lstat(from)
	then, errThen := os.Lstat(to)
	if errToday == nil && errThen == nil && (today.Mode() | then.Mode()).IsRegular() && today.Mode()&0o100 == then.Mode()&0o100 {
		return os.Chmod(to, today.Mode().Perm())
	}
	return nil
}

// addUntracked gives the revision the ignored files that today's tree copies or compiles, and its empty directories.
// An ignored file may have been made from today's code. Other code gets it only if the user says that it is shared.
func (t *Tree) addUntracked(ctx context.Context, today *listing, linked []string, unchanged bool) error {
	var absent []entry
	listed := map[string]bool{}
	for _, e := range today.entries {
		if listed[e.path] = true; !exists(t.twin(e.path)) && (!e.info.IsDir() || isEmptyDir(e.path)) {
			absent = append(absent, e)
			unchanged = unchanged && (e.ignored || e.info.IsDir())
		}
	}
	for _, name := range today.leftOut {
		t.files.excluded[name] = t.files.excluded[name] || !exists(filepath.Join(t.Dir, name))
	}
	compiled, err := t.ignoredAmong(ctx, slices.DeleteFunc(slices.Clone(linked), func(file string) bool { return listed[file] }))
	if err != nil {
		return err
	}
	for _, e := range slices.Concat(absent, compiled) {
		switch {
		case !e.ignored && !e.info.IsDir(): // new, and so part of the change
			continue
		case unchanged || e.shared || e.info.IsDir() || path.Base(e.name) == "go.work":
		case !listed[e.path] && slices.Contains(strings.Split(e.name, "/"), "vendor"): // go takes the revision's own versions
			continue
		default:
			return refuseIgnored(e.name, t.commit)
		}
		t.edited = true
		if err := copyWithParents(e.path, t.twin(e.path)); err != nil {
			return err
		}
	}
	return nil
}

func refuseIgnored(name, commit string) error {
	return fault.Inputf("revision %.12s lacks %s, which today's tree uses and git ignores. Today's cannot stand in for it, as it may have been made from other code.\n"+
		"Commit it, or make it with --setup. If it is the same for every revision, put !! before its name or its directory's in %s",
		commit, name, ignoreFile)
}

// ignoredAmong keeps the files of the repository that git ignores and the temporary copy lacks.
func (t *Tree) ignoredAmong(ctx context.Context, files []string) ([]entry, error) {
	p := t.files.origin
	files = slices.DeleteFunc(files, func(file string) bool { return !isUnder(p.root, file) || exists(t.twin(file)) })
	if len(files) == 0 {
		return nil, nil
	}
	whole := listPlace(place{dir: p.root, root: p.root, prefix: ".", inGit: true}, PackOptions{MaxBytes: unlimited})
	whole.keepLinks = true
	if err := whole.collect(ctx); err != nil {
		return nil, err
	}
	found := map[string]entry{}
	for _, e := range whole.entries {
		found[e.path] = e
	}
	var ignored []entry
	for _, file := range files {
		e, listed := found[file]
		if !listed {
			info, err := os.Lstat(file)
			if err != nil {
				return nil, unreadable(err)
			}
			e = entry{path: file, info: info}
			e.name, _ = NameUnder(p.root, file)
			for name := e.name; name != "."; name = path.Dir(name) {
				e.ignored = e.ignored || whole.ignored[name]
			}
		}
		if e.ignored {
			ignored = append(ignored, e)
		}
	}
	return ignored, nil
}

// linkOutside puts what today's tree compiles from outside the repository at the same place beside the temporary copy.
func (t *Tree) linkOutside(linked []string) error {
	root := t.files.origin.root
	for _, file := range linked {
		if isUnder(root, file) {
			continue
		}
		for !isUnder(filepath.Dir(file), root) {
			file = filepath.Dir(file)
		}
		if !exists(t.twin(file)) {
			if err := os.Symlink(file, t.twin(file)); err != nil {
				return err
			}
		}
	}
	return nil
}

// Revision says where in git the packed tree came from, or nil if no commit contains it. Linked are the paths of the
// files that were compiled.
func (t *Tree) Revision(ctx context.Context, linked []string) (*store.Revision, error) {
	if t.commit == "" {
		return nil, nil
	}
	revision := &store.Revision{Commit: t.commit, Dir: t.files.origin.prefix, Dirty: t.edited}
	inputs := map[string]bool{}
	for _, file := range slices.Concat(withTargets(linked), t.files.alsoRead) {
		name, inside := NameUnder(t.files.root, file)
		inputs[name], revision.Dirty = true, revision.Dirty || !inside
	}
	if revision.Dirty || t.temp != "" {
		return revision, nil
	}
	var err error
	revision.Dirty, err = t.differsFromCommit(ctx, inputs)
	return revision, err
}

func (t *Tree) differsFromCommit(ctx context.Context, inputs map[string]bool) (bool, error) {
	p := t.files.origin
	packages := map[string]bool{}
	for name := range inputs {
		packages[path.Dir(name)] = packages[path.Dir(name)] || path.Ext(name) == ".go"
	}
	dirs := map[string]bool{p.prefix: true}
	for _, e := range t.files.entries {
		name, _ := NameUnder(p.root, e.path)
		switch {
		case e.info.Mode()&0o600 != 0o600 || e.info.IsDir() && isEmptyDir(e.path): // git keeps neither
			return true, nil
		case e.info.IsDir():
			dirs[name] = true
		default:
			inputs[name] = true
		}
	}
	// A file can also matter by being gone, or by a build constraint that now leaves it out.
	matters := func(name string) bool {
		dir := path.Dir(name)
		if inputs[name] || packages[dir] && path.Ext(name) == ".go" && !strings.HasSuffix(name, "_test.go") {
			return true
		}
		return (dirs[dir] || packages[dir] || isUnder(p.prefix, name)) && !exists(filepath.Join(p.root, name))
	}
	reader := commitReader{root: p.root, wanted: matters}
	if err := reader.read(ctx, ".", t.commit); err != nil {
		return false, err
	}
	for _, file := range reader.files {
		if !file.same && file.lacking == "" {
			return true, nil
		}
		delete(inputs, file.name)
	}
	return len(inputs) > 0, nil
}

// withTargets gives real paths: for a link both its own and its target's.
func withTargets(files []string) (paths []string) {
	for _, file := range files {
		paths = append(paths, filepath.Join(RealPath(filepath.Dir(file)), filepath.Base(file)), RealPath(file))
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}

func copyWithParents(from, to string) error {
	info, err := os.Lstat(from)
	if err != nil {
		return unreadable(err)
	}
	if err := os.MkdirAll(filepath.Dir(to), 0o777); err != nil || exists(to) {
		return err
	}
	if err := copyEntry(from, to, info); err != nil || info.Mode()&fs.ModeSymlink != 0 {
		return err
	}
	return os.Chmod(to, info.Mode().Perm())
}

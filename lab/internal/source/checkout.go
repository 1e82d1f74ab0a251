package source

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/racelab/racelab/lab/internal/fault"
	"github.com/racelab/racelab/lab/internal/source/tool"
	"github.com/racelab/racelab/lab/internal/store"
)

// Tree is a directory as it is at some revision.
type Tree struct {
	// Dir is the directory's twin in a temporary copy of the whole repository. For the working tree
	// without a patch it is the user's own directory, so never write to it.
	Dir      string
	Revision *store.Revision // nil outside git

	files  listing
	temp   string
	digest string
}

// Checkout gives dir at a revision ("" or "." for the working tree), with a patch file applied if one is named.
func Checkout(ctx context.Context, dir, revision, patch string, o PackOptions) (*Tree, error) {
	p, err := findPlace(ctx, dir)
	if err != nil {
		return nil, err
	}
	tree := &Tree{Dir: p.dir, files: *listPlace(p, o)}
	working := revision == "" || revision == "."
	if working {
		tree.Revision, err = Locate(ctx, p.dir, o.Exclude...)
	} else {
		tree.Revision = &store.Revision{Dir: p.prefix}
		tree.Revision.Commit, err = p.resolve(ctx, revision)
	}
	if err != nil {
		return nil, err
	}
	if working && patch == "" {
		return tree, nil
	}

	temp, err := os.MkdirTemp("", "racelab-tree-")
	if err != nil {
		return nil, err
	}
	tree.temp = RealPath(temp)
	root := filepath.Join(tree.temp, "files")
	tree.Dir = filepath.Join(root, p.prefix)
	// Today's ignore files count for every revision, so that one written to get under the limit does.
	tree.files.dir, tree.files.ruleRoots, tree.files.askGit = tree.Dir, []string{p.dir, tree.Dir}, false
	if working {
		err = tree.copyWorking(ctx, p, root, o)
	} else {
		err = tree.extract(ctx, p.root, tree.Revision.Commit, root)
		if info, statErr := os.Lstat(tree.Dir); err == nil && (statErr != nil || !info.IsDir()) {
			err = fault.Buildf("revision %s has no directory %s", revision, p.prefix)
		}
	}
	if err == nil && patch != "" {
		err = applyPatch(ctx, patch, root, tree.Dir)
		if tree.Revision != nil {
			tree.Revision.Dirty = true
		}
	}
	if err != nil {
		tree.Close()
		return nil, err
	}
	return tree, nil
}

// Pack writes the tree's Dir as the function Pack would.
func (t *Tree) Pack(w io.Writer) error {
	files := t.files
	err := files.pack(context.Background(), w)
	t.digest = files.digest.String()
	return err
}

// Digest identifies what Pack wrote.
func (t *Tree) Digest() string { return t.digest }

// Close removes the temporary copy.
func (t *Tree) Close() {
	if t.temp == "" {
		return
	}
	// A read-only directory cannot be emptied.
	_ = filepath.WalkDir(t.temp, func(path string, d fs.DirEntry, err error) error {
		if err == nil && d.IsDir() {
			_ = os.Chmod(path, 0o700)
		}
		return nil
	})
	_ = os.RemoveAll(t.temp)
}

// extract writes a commit's files through an index of its own: git archive would obey export-ignore,
// and git worktree would write to the repository.
func (t *Tree) extract(ctx context.Context, repository, commit, into string) error {
	if err := os.MkdirAll(into, 0o777); err != nil {
		return err
	}
	index := filepath.Join(t.temp, "index")
	defer os.Remove(index)
	options := []string{"--work-tree", into, "-c", "core.sparseCheckout=false", "-c", "core.splitIndex=false", "-c", "submodule.recurse=false"}
	var staged string
	for _, args := range [][]string{{"read-tree", commit}, {"checkout-index", "--all"}, {"ls-files", "-z", "--stage"}} {
		cmd := gitCommand(ctx, repository, slices.Concat(options, args)...)
		cmd.Env = append(cmd.Env, "GIT_INDEX_FILE="+index)
		var err error
		if staged, err = tool.Output(ctx, cmd); err != nil {
			return fmt.Errorf("check out %s: %w", commit, err)
		}
	}
	for _, line := range splitNUL(staged) {
		link, isSubmodule := strings.CutPrefix(line, "160000 ")
		if !isSubmodule {
			continue
		}
		sha, _, _ := strings.Cut(link, " ")
		_, name, _ := strings.Cut(link, "\t")
		submodule := filepath.Join(repository, name)
		if !isRepository(submodule) {
			continue // not initialised, so it is empty in the working tree too
		}
		if _, err := git(ctx, submodule, "cat-file", "-e", sha); tool.ExitCode(err) > 0 {
			return fault.Inputf("submodule %s lacks commit %s; run git fetch in it", name, sha)
		}
		if err := t.extract(ctx, submodule, sha, filepath.Join(into, name)); err != nil {
			return err
		}
	}
	return nil
}

func (t *Tree) copyWorking(ctx context.Context, p place, root string, o PackOptions) error {
	own := listPlace(p, o)
	if err := own.copyTo(ctx, t.Dir); err != nil {
		return err
	}
	for _, name := range own.leftOut {
		t.files.excluded[name] = true
	}
	if p.dir == p.root {
		return nil
	}
	rest := PackOptions{MaxBytes: math.MaxInt64, Exclude: append(slices.Clip(o.Exclude), p.dir, t.temp)}
	return listPlace(place{dir: p.root, inGit: true}, rest).copyTo(ctx, root)
}

// copyTo copies the listed files and links to those left out, which a compiler may need: generated
// code, say. git apply never writes through a link.
func (l *listing) copyTo(ctx context.Context, into string) error {
	if err := l.collect(ctx); err != nil {
		return err
	}
	if err := os.MkdirAll(into, 0o777); err != nil {
		return err
	}
	for _, e := range l.entries {
		if err := copyEntry(filepath.Join(l.dir, e.name), filepath.Join(into, e.name), e.info); err != nil {
			return err
		}
	}
	for _, name := range l.leftOut {
		if err := os.Symlink(filepath.Join(l.dir, name), filepath.Join(into, name)); err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
	}
	for _, e := range slices.Backward(l.entries) {
		if e.info.Mode()&fs.ModeSymlink == 0 {
			if err := os.Chmod(filepath.Join(into, e.name), e.info.Mode().Perm()); err != nil {
				return err
			}
		}
	}
	return nil
}

func copyEntry(from, to string, info fs.FileInfo) error {
	switch {
	case info.IsDir():
		return os.MkdirAll(to, 0o700)
	case info.Mode()&fs.ModeSymlink != 0:
		target, err := os.Readlink(from)
		if err != nil {
			return unreadable(err)
		}
		return os.Symlink(target, to)
	}
	source, err := os.Open(from)
	if err != nil {
		return unreadable(err)
	}
	defer source.Close()
	return WriteFile(to, source, info.Mode().Perm())
}

// WriteFile is os.WriteFile for a stream.
func WriteFile(path string, content io.Reader, mode fs.FileMode) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, mode)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return errors.Join(err, file.Close())
}

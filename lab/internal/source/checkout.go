package source

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/racelab/racelab/lab/internal/fault"
)

// Tree is a directory as it is at some revision.
type Tree struct {
	// Dir is the directory's twin in a temporary copy of the whole repository. For the working tree
	// without a patch it is the user's own directory, so never write to it.
	Dir string

	commit string // "" outside git
	edited bool   // the temporary copy has something that the commit does not
	files  *listing
	temp   string
}

// Checkout gives dir at a revision ("" or "." for the working tree), with a patch file applied if one is named.
func Checkout(ctx context.Context, dir, revision, patch string, o PackOptions) (*Tree, error) {
	p, err := findPlace(ctx, dir)
	if err != nil {
		return nil, err
	}
	tree := &Tree{Dir: p.dir, files: listPlace(p, o), edited: patch != ""}
	working := revision == "" || revision == "."
	if working {
		revision = "HEAD"
	}
	// A working tree may be outside git, or have nothing committed yet.
	if tree.commit, err = p.resolve(ctx, revision); err != nil && (!working || !fault.IsInput(err)) {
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
	tree.Dir = tree.twin(p.dir)
	tree.files.dir, tree.files.root, tree.files.askGit = tree.Dir, tree.twin(p.root), false
	err = tree.fill(ctx, working, o)
	if err == nil && patch != "" {
		err = applyPatch(ctx, patch, tree.files.root, tree.Dir)
	}
	if err != nil {
		tree.Close()
		return nil, err
	}
	return tree, nil
}

// twin is a path's place in the temporary copy, which has it whole so that paths out of the repository can work.
func (t *Tree) twin(path string) string { return filepath.Join(t.temp, path) }

func (t *Tree) fill(ctx context.Context, working bool, o PackOptions) error {
	var linked []string
	if o.Linked != nil {
		linked = withTargets(o.Linked())
	}
	today := listPlace(t.files.origin, o)
	if today.keepLinks = working; !working {
		today.maxBytes = unlimited
	}
	err := today.collect(ctx)
	if err == nil && working {
		err = t.copyWorking(ctx, today, linked, o)
	} else if err == nil {
		err = t.extract(ctx, today, linked)
	}
	if err != nil {
		return err
	}
	return t.linkOutside(linked)
}

// Pack writes the tree's Dir as the function Pack would.
func (t *Tree) Pack(w io.Writer) error { return t.files.pack(context.Background(), w) }

// Digest identifies what Pack wrote.
func (t *Tree) Digest() string { return t.files.digest.String() }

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

func (t *Tree) copyWorking(ctx context.Context, today *listing, linked []string, o PackOptions) error {
	p := today.origin
	if err := today.copyTo(t.Dir, linked); err != nil {
		return err
	}
	for _, name := range today.leftOut {
		t.files.excluded[name] = true
	}
	for _, missing := range today.lacks {
		t.files.expect(missing)
	}
	if p.dir == p.root {
		return nil
	}
	o.MaxBytes, o.Exclude = unlimited, append(slices.Clip(o.Exclude), p.dir, t.temp)
	rest := listPlace(place{dir: p.root, root: p.root, prefix: ".", inGit: true}, o)
	rest.keepLinks = true
	if err := rest.collect(ctx); err != nil {
		return err
	}
	return rest.copyTo(t.files.root, linked)
}

// copyTo copies the listed files and links to those left out, which a compiler may need: generated
// code, say. git apply never writes through a link. go:embed refuses one, so what is known to be compiled is copied.
func (l *listing) copyTo(into string, linked []string) error {
	if err := os.MkdirAll(into, 0o777); err != nil {
		return err
	}
	for _, e := range l.entries {
		if err := copyEntry(filepath.Join(l.dir, e.name), filepath.Join(into, e.name), e.info); err != nil {
			return err
		}
	}
	for _, file := range linked {
		if name, inside := NameUnder(l.dir, file); inside {
			if err := copyWithParents(file, filepath.Join(into, name)); err != nil {
				return err
			}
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

package source

import (
	"context"
	"io"
	"path"
	"path/filepath"
	"strings"
)

// Place is the tree's directory from the root of its repository or, outside git, of its Go module. It is "." at the root.
func (t *Tree) Place() string {
	p := t.files.origin
	if p.inGit || t.temp != "" {
		return p.prefix
	}
	for root := p.dir; root != filepath.Dir(root); root = filepath.Dir(root) {
		if exists(filepath.Join(root, "go.mod")) {
			name, _ := NameUnder(root, p.dir)
			return name
		}
	}
	return "."
}

// Above is a directory above a tree, at the same revision, without the tree's own files.
type Above struct{ files *listing }

// Above goes up some levels, which must stay within Place.
func (t *Tree) Above(levels int) Above {
	up, own := strings.Repeat("../", levels), t.files
	p := own.origin
	p.dir, p.prefix = filepath.Join(p.dir, up), path.Join(p.prefix, up)
	files := listPlace(p, PackOptions{MaxBytes: own.maxBytes, Exclude: []string{own.origin.dir}, Results: own.results})
	files.dir, files.root, files.askGit = filepath.Join(own.dir, up), own.root, own.askGit
	return Above{files}
}

// Pack refuses no sparse checkout, since most of what is above is never read.
func (a Above) Pack(w io.Writer) error {
	if err := a.files.collect(context.Background()); err != nil {
		return err
	}
	return a.files.write(w)
}

// Digest identifies what Pack wrote.
func (a Above) Digest() string { return a.files.digest.String() }

// Paths lists the files that Pack wrote.
func (a Above) Paths() (paths []string) {
	for _, e := range a.files.entries {
		if !e.info.IsDir() {
			paths = append(paths, e.path)
		}
	}
	return paths
}

package source

import (
	"archive/tar"
	"bufio"
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"time"

	"github.com/google/renameio/v2"
)

// Archive is a tar of files from anywhere on this machine, each at most once.
type Archive struct {
	tar   *tar.Writer
	added map[string]bool
}

// WriteArchive replaces file with the archive that fill makes.
func WriteArchive(file string, fill func(*Archive) error) error {
	if err := os.MkdirAll(filepath.Dir(file), 0o755); err != nil {
		return err
	}
	pending, err := renameio.NewPendingFile(file, renameio.WithTempDir(filepath.Dir(file)))
	if err != nil {
		return err
	}
	defer func() { _ = pending.Cleanup() }()
	buffer := bufio.NewWriter(pending)
	a := &Archive{tar: tar.NewWriter(buffer), added: map[string]bool{}}
	if err := fill(a); err != nil {
		return err
	}
	if err := errors.Join(a.tar.Close(), buffer.Flush()); err != nil {
		return err
	}
	return pending.CloseAtomicallyReplace()
}

// add follows a link to a file, as its target may not be in the archive.
func (a *Archive) add(name, source string, info fs.FileInfo) error {
	if info.Mode()&fs.ModeSymlink != 0 {
		if target, err := os.Stat(source); err == nil && target.Mode().IsRegular() {
			info = target
		}
	}
	if a.added[name] || info.Mode().Type()&^fs.ModeSymlink != 0 {
		return nil
	}
	a.added[name] = true
	return addToTar(a.tar, strings.TrimPrefix(name, "/"), source, info, time.Unix(0, 0))
}

// AddTree adds a file or a directory under a name, without the entries whose last name skip refuses.
func (a *Archive) AddTree(name, source string, skip func(string) bool) error {
	source = RealPath(source)
	return filepath.Walk(source, func(file string, info fs.FileInfo, err error) error {
		switch {
		case err != nil && file != source && errors.Is(err, fs.ErrNotExist):
			return nil // another go command is at work in the module cache
		case err != nil:
			return err
		case skip == nil || !skip(info.Name()):
			return a.add(name+strings.TrimPrefix(file, source), file, info)
		case info.IsDir():
			return filepath.SkipDir
		}
		return nil
	})
}

// AddProject adds what Pack would copy of dir, under its path on this machine.
func (a *Archive) AddProject(ctx context.Context, dir string) error {
	p, err := findPlace(ctx, dir)
	if err != nil {
		return err
	}
	files := listPlace(p, PackOptions{MaxBytes: unlimited})
	files.keepLinks = true
	if err := files.collect(ctx); err != nil {
		return err
	}
	for _, e := range files.entries {
		if err := a.add(path.Join(dir, e.name), filepath.Join(dir, e.name), e.info); err != nil {
			return err
		}
	}
	return nil
}

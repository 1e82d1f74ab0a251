package files

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"syscall"
)

// Snapshot remembers a directory, and restores only what has changed in it.
type Snapshot struct {
	dir, store string
	top        *node
	copies     int
}

type node struct {
	original fs.FileInfo
	current  fs.FileInfo // as the last Restore left it
	content  string      // a file's copy, or a link's target
	children map[string]*node
}

// Take copies the files under dir into store.
func Take(dir, store string) (*Snapshot, error) {
	if err := Remove(store); err != nil {
		return nil, err
	}
	if err := os.MkdirAll(store, 0o700); err != nil {
		return nil, err
	}
	s := &Snapshot{dir: dir, store: store}
	var err error
	s.top, err = s.save(dir)
	return s, err
}

func (s *Snapshot) save(path string) (*node, error) {
	info, err := os.Lstat(path)
	if err != nil {
		return nil, err
	}
	n := &node{original: info, current: info}
	switch info.Mode().Type() {
	case 0:
		s.copies++
		n.content = filepath.Join(s.store, strconv.Itoa(s.copies))
		return n, copyFile(path, n.content, info)
	case fs.ModeSymlink:
		n.content, err = os.Readlink(path)
		return n, err
	case fs.ModeDir:
		entries, err := os.ReadDir(path)
		if err != nil {
			return nil, err
		}
		n.children = make(map[string]*node, len(entries))
		for _, entry := range entries {
			if n.children[entry.Name()], err = s.save(filepath.Join(path, entry.Name())); err != nil {
				return nil, err
			}
		}
	}
	return n, nil
}

func copyFile(from, to string, like fs.FileInfo) error {
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	return writeFile(to, source, like)
}

// Restore puts the directory back. Sockets and named pipes are left alone, and cannot be brought back.
func (s *Snapshot) Restore() error { return s.top.restore(s.dir) }

func (n *node) restore(path string) error {
	found, err := os.Lstat(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if n.original.IsDir() {
		return n.restoreDir(path, found)
	}
	if found != nil && Untouched(n.current, found) {
		return nil
	}
	switch n.original.Mode().Type() {
	case 0:
		err = errors.Join(Remove(path), copyFile(n.content, path, n.original))
	case fs.ModeSymlink:
		err = errors.Join(Remove(path), writeLink(path, n.content, n.original))
	default:
		return nil
	}
	if err != nil {
		return err
	}
	n.current, err = os.Lstat(path)
	return err
}

func (n *node) restoreDir(path string, found fs.FileInfo) error {
	if found == nil || !found.IsDir() {
		if err := errors.Join(Remove(path), os.Mkdir(path, 0o700)); err != nil {
			return err
		}
	} else if found.Mode().Perm()&0o700 != 0o700 {
		_ = os.Chmod(path, 0o700) // if it is another user's, what follows fails only where it matters
	}
	entries, err := os.ReadDir(path)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if n.children[entry.Name()] == nil {
			if err := Remove(filepath.Join(path, entry.Name())); err != nil {
				return err
			}
		}
	}
	for name, child := range n.children {
		if err := child.restore(filepath.Join(path, name)); err != nil {
			return err
		}
	}
	now, err := os.Lstat(path)
	if err != nil || now.Mode() == n.original.Mode() && now.ModTime().Equal(n.original.ModTime()) {
		return err
	}
	// Only its owner can stamp a directory, and the top one is root's in an image with another user.
	if err := stamp(path, n.original); !errors.Is(err, fs.ErrPermission) {
		return err
	}
	return nil
}

// Untouched tells whether a file is as it was. It relies on the change time, which no program can set back.
func Untouched(before, after fs.FileInfo) bool {
	return os.SameFile(before, after) && before.Mode() == after.Mode() && before.Size() == after.Size() &&
		before.ModTime().Equal(after.ModTime()) && before.Sys().(*syscall.Stat_t).Ctim == after.Sys().(*syscall.Stat_t).Ctim
}

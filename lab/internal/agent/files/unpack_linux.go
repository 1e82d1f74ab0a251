// Package files unpacks layers, puts a directory back as it was, and removes what trials leave.
package files

import (
	"archive/tar"
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"
	"unsafe"
)

// Unpack extracts a tar archive into dir with its modes, links and times, over what is there.
// The files belong to the agent's user.
func Unpack(archive, dir string) error {
	file, err := os.Open(archive)
	if err != nil {
		return err
	}
	defer file.Close()
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	var dirs []*tar.Header
	for reader := tar.NewReader(bufio.NewReaderSize(file, 1<<16)); ; {
		header, err := reader.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return fmt.Errorf("read %s: %w", archive, err)
		}
		if !filepath.IsLocal(header.Name) {
			return fmt.Errorf("%s contains %q, which lies outside its directory", archive, header.Name)
		}
		// dir itself may be another user's, and keeps its mode.
		if filepath.Clean(header.Name) == "." {
			continue
		}
		if err := unpackEntry(header, reader, dir); err != nil {
			return err
		}
		if header.Typeflag == tar.TypeDir {
			dirs = append(dirs, header)
		}
	}
	// Directories come last: filling one changes its time, and a read-only one cannot be filled.
	for _, header := range slices.Backward(dirs) {
		if err := stamp(filepath.Join(dir, header.Name), header.FileInfo()); err != nil {
			return err
		}
	}
	return nil
}

func unpackEntry(header *tar.Header, content io.Reader, dir string) error {
	target := filepath.Join(dir, header.Name)
	create := func() error {
		switch header.Typeflag {
		case tar.TypeDir:
			return os.MkdirAll(target, 0o755)
		case tar.TypeReg:
			return writeFile(target, content, header.FileInfo())
		case tar.TypeSymlink:
			return writeLink(target, header.Linkname, header.FileInfo())
		case tar.TypeLink:
			return os.Link(filepath.Join(dir, header.Linkname), target)
		}
		return nil
	}
	// Trying first saves two calls a file, which is much on an overlay in user space.
	err := create()
	switch {
	case errors.Is(err, fs.ErrNotExist):
		err = os.MkdirAll(filepath.Dir(target), 0o755)
	case errors.Is(err, fs.ErrExist), errors.Is(err, syscall.ENOTDIR):
		err = Remove(target)
	default:
		return err
	}
	if err != nil {
		return err
	}
	return create()
}

func writeFile(path string, content io.Reader, like fs.FileInfo) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	if err := errors.Join(err, file.Close()); err != nil {
		return err
	}
	return stamp(path, like)
}

func writeLink(path, target string, like fs.FileInfo) error {
	if err := os.Symlink(target, path); err != nil {
		return err
	}
	return setTime(path, like.ModTime())
}

func stamp(path string, like fs.FileInfo) error {
	if err := os.Chmod(path, like.Mode()); err != nil {
		return err
	}
	return setTime(path, like.ModTime())
}

// setTime is os.Chtimes that does not follow a link.
func setTime(path string, when time.Time) error {
	const noFollow = 0x100
	workingDir := -100
	name, err := syscall.BytePtrFromString(path)
	if err != nil {
		return err
	}
	at := syscall.NsecToTimespec(when.UnixNano())
	times := [2]syscall.Timespec{at, at}
	_, _, errno := syscall.Syscall6(syscall.SYS_UTIMENSAT, uintptr(workingDir), uintptr(unsafe.Pointer(name)), uintptr(unsafe.Pointer(&times)), noFollow, 0, 0)
	if errno != 0 {
		return &fs.PathError{Op: "set the time of", Path: path, Err: errno}
	}
	return nil
}

// Remove is os.RemoveAll that also gets into directories whose permissions were taken away.
func Remove(path string) error {
	if syscall.Rmdir(path) == nil || os.RemoveAll(path) == nil {
		return nil
	}
	// WalkDir visits a directory before it reads it. RemoveAll reports whatever stays out of reach.
	_ = filepath.WalkDir(path, func(name string, entry fs.DirEntry, _ error) error {
		if entry != nil && entry.IsDir() {
			_ = os.Chmod(name, 0o700)
		}
		return nil
	})
	return os.RemoveAll(path)
}

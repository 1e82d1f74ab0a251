package source

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"time"
)

// PackOptions says what a copy leaves out and how large it may be.
type PackOptions struct {
	MaxBytes int64    // 0 for DefaultMaxBytes
	Exclude  []string // paths, absolute or from the current directory
	Results  string   // the results directory, of which only what racelab wrote is left out
	// Linked gives the paths of the files that a compiler reads in the working tree. Checkout asks if it makes another tree.
	Linked func() []string
}

// Pack writes a tar of dir without .git, what git ignores, what .racelabignore lists, racelab's
// own files and o.Exclude. It refuses a copy that would lack some of the project.
// The same names, modes and contents give the same bytes.
func Pack(w io.Writer, dir string, o PackOptions) error {
	ctx := context.Background()
	p, err := findPlace(ctx, dir)
	if err != nil {
		return err
	}
	return listPlace(p, o).pack(ctx, w)
}

func (l *listing) pack(ctx context.Context, w io.Writer) error {
	if err := l.collect(ctx); err != nil {
		return err
	}
	if err := l.refuseLacks(); err != nil {
		return err
	}
	return l.write(w)
}

func (l *listing) write(w io.Writer) error {
	if err := l.identify(); err != nil {
		return err
	}
	// Every file gets one time, so that make sees none as newer than another. It is drawn from the
	// content, because with a constant a cache keyed on time and size (.pyc) would outlive an edit.
	sum := crc32.ChecksumIEEE([]byte(l.digest.String()))
	epoch := time.Date(2000, time.January, 1, 0, 0, 0, 0, time.UTC)
	const twentyYears = 20 * 365 * 24 * 3600
	return l.writeTar(w, epoch.Add(time.Duration(sum%twentyYears)*time.Second))
}

// identify leaves out the permissions of the group and others, which differ with a machine's umask.
func (l *listing) identify() error {
	for _, e := range l.entries {
		name, file := fmt.Sprintf("%o %s", e.info.Mode()&0o700, e.name), e.path
		var err error
		switch {
		case e.info.IsDir():
			l.digest.Add(name, "directory")
		case e.info.Mode().IsRegular():
			err = l.digest.AddFile(name, file)
		default:
			file, err = os.Readlink(file)
			l.digest.Add(e.name, "link to "+file)
		}
		if err != nil {
			return unreadable(err)
		}
	}
	return nil
}

func (l *listing) writeTar(w io.Writer, stamp time.Time) error {
	archive := tar.NewWriter(w)
	for _, e := range l.entries {
		if err := addToTar(archive, e.name, e.path, e.info, stamp); err != nil {
			return err
		}
	}
	return archive.Close()
}

func addToTar(archive *tar.Writer, name, source string, info fs.FileInfo, stamp time.Time) error {
	header := &tar.Header{Name: name, Mode: int64(info.Mode().Perm()), ModTime: stamp}
	switch {
	case info.IsDir():
		header.Typeflag, header.Name = tar.TypeDir, name+"/"
		return archive.WriteHeader(header)
	case info.Mode()&fs.ModeSymlink != 0:
		target, err := os.Readlink(source)
		if err != nil {
			return unreadable(err)
		}
		header.Typeflag, header.Linkname, header.Mode = tar.TypeSymlink, target, 0o777
		return archive.WriteHeader(header)
	}
	file, err := os.Open(source)
	if err != nil {
		return unreadable(err)
	}
	defer file.Close()
	header.Typeflag, header.Size = tar.TypeReg, info.Size()
	if err := archive.WriteHeader(header); err != nil {
		return err
	}
	// A file that grows, such as the log of this very run, is copied as long as it was when listed.
	if _, err = io.CopyN(archive, file, header.Size); errors.Is(err, io.EOF) {
		return fmt.Errorf("%s shrank while it was being copied", source)
	}
	return err
}

package engine

import (
	"archive/tar"
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"strings"
	"time"
)

// produced streams what a function writes, so that no archive is kept in memory.
type produced struct {
	*io.PipeReader
	result chan error
}

func produce(write func(io.Writer) error) produced {
	r, w := io.Pipe()
	p := produced{r, make(chan error, 1)}
	go func() {
		buffered := bufio.NewWriterSize(w, 256<<10)
		err := write(buffered)
		if err == nil {
			err = buffered.Flush()
		}
		w.CloseWithError(err)
		p.result <- err
	}()
	return p
}

// finish returns the cause of a failed transfer: the writer's error if it had one of its own, else the reader's.
func (p produced) finish(readErr error) error {
	p.Close()
	if err := <-p.result; err != nil && !errors.Is(err, io.ErrClosedPipe) {
		return err
	}
	return readErr
}

type user struct{ uid, gid int }

func relative(name string) string { return strings.TrimPrefix(path.Clean("/"+name), "/") }

// addOpenDir adds a directory that any user can write to.
func addOpenDir(archive *tar.Writer, dir string, owner user) error {
	mode := int64(0o777)
	if dir == "/tmp" {
		mode = 0o1777
	}
	return archive.WriteHeader(&tar.Header{
		Typeflag: tar.TypeDir, Name: relative(dir) + "/", Mode: mode, Uid: owner.uid, Gid: owner.gid, ModTime: time.Now(),
	})
}

func addFile(archive *tar.Writer, name, hostPath string, mode int64) error {
	file, err := os.Open(hostPath)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	if err := archive.WriteHeader(&tar.Header{Name: relative(name), Mode: mode, Size: info.Size()}); err != nil {
		return err
	}
	_, err = io.Copy(archive, file)
	return err
}

// addTree adds dir with the contents of a tar archive on this host, which may be "" for none.
func addTree(archive *tar.Writer, dir, hostTar string, owner user) error {
	if err := addOpenDir(archive, dir, owner); err != nil || hostTar == "" {
		return err
	}
	file, err := os.Open(hostTar)
	if err != nil {
		return err
	}
	defer file.Close()
	err = copyEntries(archive, tar.NewReader(bufio.NewReader(file)), owner, func(name string) string {
		if relative(name) == "" {
			return ""
		}
		return path.Join(relative(dir), relative(name))
	})
	if err != nil {
		return fmt.Errorf("%s: %w", hostTar, err)
	}
	return nil
}

// copyEntries copies an archive under new names. An entry renamed to "" is left out.
func copyEntries(to *tar.Writer, from *tar.Reader, owner user, rename func(string) string) error {
	for {
		header, err := from.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		if header.Name = rename(header.Name); header.Name == "" || header.Typeflag == tar.TypeXGlobalHeader {
			continue
		}
		if header.Typeflag == tar.TypeLink {
			header.Linkname = rename(header.Linkname)
		}
		header.Uid, header.Gid, header.Uname, header.Gname = owner.uid, owner.gid, "", ""
		header.Format = tar.FormatPAX
		if err := to.WriteHeader(header); err != nil {
			return err
		}
		if _, err := io.Copy(to, from); err != nil {
			return err
		}
	}
}

// Package bounded reads files within stated limits, so that a wrong or endless one is refused at once.
package bounded

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/racelab/racelab/lab/internal/fault"
)

// Limit is the most bytes that one kind of input may have. docs/stored-files.md states each.
type Limit int64

// The limits. What is read whole has at most 48 MiB, so that refusing an endless pipe takes under 100 MB.
const (
	Settings Limit = 1 << 20  // what people write: scenarios, sweeps, recipes, accepted races, ignore files
	Patch    Limit = 32 << 20 // or a go.sum
	JSON     Limit = 48 << 20 // a baseline, a manifest, and the other stored JSON
	Output   Limit = 16 << 20 // what one trial printed, as stored
	Line     Limit = 32 << 20 // of stored records, or of a log
	Log      Limit = 1 << 30  // streamed
	Records  Limit = 1 << 30  // cells, containers or blocks
	Trials   Limit = 64 << 30 // streamed
	Packed   Limit = 2 << 30  // one file in a stored archive, or a tool's tarball
)

func (l Limit) String() string {
	if l < 1<<30 {
		return humanize.Comma(int64(l>>20)) + " MiB"
	}
	return humanize.Comma(int64(l>>30)) + " GiB"
}

// Check refuses a size that is past the limit.
func (l Limit) Check(name string, size int64) error {
	if size > int64(l) {
		return fault.Inputf("%s is over the limit of %s", name, l)
	}
	return nil
}

// File gives an error in place of the bytes past its limit.
type File struct {
	file  *os.File
	limit Limit
	size  int64 // as far as it is known
	read  int64
}

// Open opens a file, a pipe or a device for streaming. Its errors are the user's, and can be fs.ErrNotExist.
func Open(path string, limit Limit) (*File, error) {
	f, open := &File{limit: limit, size: int64(limit)}, os.Open
	info, err := os.Stat(path)
	switch {
	case err != nil: // opening it says why
	case info.Mode().IsRegular():
		f.size = info.Size()
	case info.Mode()&fs.ModeNamedPipe != 0:
		open = openPipe
	}
	if err := limit.Check(path, f.size); err != nil {
		return nil, err
	}
	if f.file, err = open(path); err != nil {
		return nil, fault.Inputf("%w", err)
	}
	return f, nil
}

// openPipe does not wait for ever for a writer. One that is there may be as slow as it likes.
func openPipe(path string) (*os.File, error) {
	const patience = 700 * time.Millisecond
	type opened struct {
		file *os.File
		err  error
	}
	done := make(chan opened, 1)
	go func() {
		file, err := os.Open(path)
		done <- opened{file, err}
	}()
	select {
	case pipe := <-done:
		return pipe.file, pipe.err
	case <-time.After(patience):
		return nil, fault.Inputf("%s is a pipe that nothing writes to", path)
	}
}

func (f *File) Read(into []byte) (int, error) {
	n, err := f.file.Read(into)
	f.read += int64(n)
	if over := f.limit.Check(f.file.Name(), f.read); over != nil {
		return 0, over
	}
	if err != nil && !errors.Is(err, io.EOF) {
		err = fault.Inputf("%w", err)
	}
	return n, err
}

// Close closes the file.
func (f *File) Close() error { return f.file.Close() }

// ReadFile reads all of what Open opens.
func ReadFile(path string, limit Limit) ([]byte, error) {
	file, err := Open(path, limit)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	// A buffer that never grows is never held twice, and the part of it that stays empty costs nothing.
	text := bytes.NewBuffer(make([]byte, 0, file.size+bytes.MinRead))
	if _, err := text.ReadFrom(file); err != nil {
		return nil, err
	}
	return text.Bytes(), nil
}

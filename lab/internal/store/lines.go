package store

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/racelab/racelab/lab/internal/bounded"
	"github.com/racelab/racelab/lab/internal/fault"
)

var linePrefix = fmt.Appendf(nil, `{"format":%d,`, Format)

// appender adds JSON lines to a file, each in one write, so that a kill loses none that was accepted.
type appender struct {
	file *os.File
	size int64
}

func openAppender(path string) (*appender, error) {
	whole, _, err := wholeLines(path, bounded.Trials)
	if err != nil {
		return nil, err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	if err != nil {
		return nil, err
	}
	if err := file.Truncate(whole); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return &appender{file: file, size: whole}, nil
}

// Line encodes a cell, a container, a block or a trial as it is stored.
func Line(v any) ([]byte, error) {
	object, err := json.Marshal(v)
	if err != nil {
		return nil, err
	}
	return bytes.Join([][]byte{linePrefix, object[1:], {'\n'}}, nil), nil
}

func (a *appender) append(v any) error {
	line, err := Line(v)
	if err != nil {
		return err
	}
	if _, err := a.file.Write(line); err != nil {
		// A full disk can take half a line, which would spoil the next one.
		return errors.Join(fmt.Errorf("store results: %w", err), a.file.Truncate(a.size))
	}
	a.size += int64(len(line))
	return nil
}

// wholeLines gives the length of a file up to its last newline, and whether more follows.
func wholeLines(path string, limit bounded.Limit) (size int64, torn bool, err error) {
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return 0, false, nil
	case err != nil:
		return 0, false, err
	case !info.Mode().IsRegular():
		return 0, false, fault.Inputf("%s is not a regular file", path)
	}
	if err := limit.Check(path, info.Size()); err != nil {
		return 0, false, err
	}
	file, err := os.Open(path)
	if err != nil {
		return 0, false, err
	}
	defer file.Close()
	chunk := make([]byte, 4096)
	for end := info.Size(); end > 0; {
		if err := bounded.Line.Check("the last line of "+path, info.Size()-end); err != nil {
			return 0, false, err
		}
		start := max(0, end-int64(len(chunk)))
		if _, err := file.ReadAt(chunk[:end-start], start); err != nil {
			return 0, false, err
		}
		if i := bytes.LastIndexByte(chunk[:end-start], '\n'); i >= 0 {
			size = start + int64(i) + 1
			break
		}
		end = start
	}
	return size, size < info.Size(), nil
}

// readLines decodes the lines in a file's first size bytes.
func readLines[T any](path string, size int64, each func(T) error) error {
	if size == 0 {
		return nil
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	lines := bufio.NewScanner(io.LimitReader(file, size))
	lines.Buffer(make([]byte, 64<<10), int(bounded.Line))
	number := 1
	for ; lines.Scan(); number++ {
		if len(bytes.TrimSpace(lines.Bytes())) == 0 {
			continue
		}
		var item T
		if err := json.Unmarshal(lines.Bytes(), &item); err != nil {
			return fault.Inputf("%s:%d is damaged: %w", path, number, err)
		}
		if err := each(item); err != nil {
			return err
		}
	}
	if err := lines.Err(); errors.Is(err, bufio.ErrTooLong) {
		return bounded.Line.Check(fmt.Sprintf("line %d of %s", number, path), int64(bounded.Line)+1)
	} else if err != nil {
		return fault.Inputf("read %s: %w", path, err)
	}
	return nil
}

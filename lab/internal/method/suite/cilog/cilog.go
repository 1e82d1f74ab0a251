// Package cilog reads which tests failed, and how, from what a CI job left behind: its log, the
// output of go test -json, or JUnit XML. A log is streamed, and only what failed tests printed is kept.
package cilog

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"

	"github.com/samber/lo"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/racelab/racelab/lab/internal/agent/cause"
	"github.com/racelab/racelab/lab/internal/agent/failure"
	"github.com/racelab/racelab/lab/internal/agent/testresult"
	"github.com/racelab/racelab/lab/internal/bounded"
	"github.com/racelab/racelab/lab/internal/fault"
)

// Read gives the failures in a file, of which there is at least one. The source says which lines they are.
func Read(path string, source *cause.Source) ([]failure.Failure, Settings, error) {
	var settings Settings
	tests, err := testsIn(path, &settings)
	if err != nil {
		return nil, settings, fault.Inputf("--like: %w", err)
	}
	var failures []failure.Failure
	known := map[string]bool{}
	for _, test := range tests {
		if !test.Failed {
			continue
		}
		test.Name = testresult.WithoutGroup(test.Name)
		for _, f := range source.Logged(test).All() {
			if !known[f.Key()] {
				failures, known[f.Key()] = append(failures, f), true
			}
			settings.Race = settings.Race || f.Kind == failure.DataRace
		}
	}
	// A failure with no words matches any, so it must not stand beside one of its test that has some.
	told := lo.Keyify(lo.FilterMap(failures, func(f failure.Failure, _ int) (string, bool) { return f.Test, f.Signature != "" }))
	failures = slices.DeleteFunc(failures, func(f failure.Failure) bool { return f.Signature == "" && lo.HasKey(told, f.Test) })
	if len(failures) == 0 {
		return nil, settings, fault.Inputf("--like: %s shows no failed test; looked for Go's `--- FAIL:` lines, panics and timeouts, "+
			"the events of go test -json, pytest's failures and `FAILED` lines, the failures of Node, Surefire and JUnit's console launcher, and JUnit's <failure> and <error>", path)
	}
	return failures, settings, nil
}

// sniffed is how much of a file's start tells what it is.
const sniffed = 8 << 10

var junitStart = regexp.MustCompile(`^\s*(<\?xml[^>]*>\s*)?((?s:<!--.*?-->)\s*)*<testsuite`)

func testsIn(path string, settings *Settings) ([]testresult.Test, error) {
	file, err := bounded.Open(path, bounded.Log)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	raw := bufio.NewReaderSize(file, sniffed)
	start, err := raw.Peek(sniffed)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	if bytes.HasPrefix(start, []byte("PK\x03\x04")) || bytes.HasPrefix(start, []byte("\x1f\x8b")) {
		return nil, fmt.Errorf("%s is an archive; unpack it, and give the failed job's file", path)
	}
	text, _ := io.ReadAll(decoded(bytes.NewReader(start))) // a character may be cut
	switch {
	case isBinary(text):
		return nil, fmt.Errorf("%s is not text; give a CI log, go test -json output or JUnit XML", path)
	case junitStart.Match(text):
		return junitTests(path, raw)
	}
	return logTests(path, raw, settings)
}

// decoded reads UTF-16 too, which PowerShell writes.
func decoded(raw io.Reader) io.Reader {
	return transform.NewReader(raw, unicode.BOMOverride(transform.Nop))
}

// isBinary allows for the odd control character in a test's output. Random bytes have one in twelve.
func isBinary(text []byte) bool {
	const usual = "\a\b\t\n\f\r\x0e\x0f\x16\x1b"
	odd := 0
	for _, c := range text {
		if c < ' ' && !slices.Contains([]byte(usual), c) {
			odd++
		}
	}
	return odd > len(text)/16
}

func junitTests(path string, raw io.Reader) ([]testresult.Test, error) {
	// A buffer that never grows is never held twice, and the part of it that stays empty costs nothing.
	text := bytes.NewBuffer(make([]byte, 0, bounded.JSON+2*bytes.MinRead))
	size, err := text.ReadFrom(io.LimitReader(raw, int64(bounded.JSON)+1))
	if err := errors.Join(err, bounded.JSON.Check(path+", which is JUnit XML,", size)); err != nil {
		return nil, err
	}
	report, err := testresult.FromJUnit([][]byte{text.Bytes()})
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return report.Tests, nil
}

// logTests reads a log twice: first for the form of its lines, and then for its tests.
func logTests(path string, raw io.Reader, settings *Settings) ([]testresult.Test, error) {
	again, raw, err := replayable(path, raw)
	if err != nil {
		return nil, err
	}
	defer again.Close()
	var forms forms
	showsFailure := false
	err = eachPiece(path, decoded(raw), func(lines []byte) {
		showsFailure = showsFailure || hasAny(lines, failureMarks)
		forms.learn(lines)
	})
	if err != nil || !showsFailure {
		return nil, err
	}
	if _, err := again.Seek(0, io.SeekStart); err != nil {
		return nil, err
	}
	jobs := newJobs(forms.prefixes())
	err = eachPiece(path, decoded(io.LimitReader(again, int64(bounded.Log))), jobs.read)
	return jobs.tests(settings), err
}

// failureMarks are words of which any runner prints one for a failure.
var failureMarks = []string{"FAIL", "ERROR", "panic: ", "fatal error: ", "DATA RACE", "not ok ", "✖", `"fail"`, "MethodSource ["}

func hasAny(text []byte, words []string) bool {
	return slices.ContainsFunc(words, func(word string) bool { return bytes.Contains(text, []byte(word)) })
}

// replayable gives a file that has all of a log once first has been read. For a pipe that is a copy with no name.
func replayable(path string, raw io.Reader) (again *os.File, first io.Reader, err error) {
	if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
		again, err = os.Open(path)
		return again, raw, err
	}
	if again, err = os.CreateTemp("", "racelab-log-"); err != nil {
		return nil, nil, err
	}
	return again, io.TeeReader(raw, again), os.Remove(again.Name())
}

// eachPiece hands on whole lines, many at a time. Of a line that is longer than a piece, it hands on the start.
func eachPiece(path string, text io.Reader, each func(lines []byte)) error {
	const piece = 1 << 20
	buffer, kept, long := make([]byte, piece), 0, 0 // long counts the bytes so far of a line that was cut
	for {
		n, err := io.ReadFull(text, buffer[kept:])
		ended := errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
		if err != nil && !ended {
			return err
		}
		lines := buffer[:kept+n]
		if long > 0 {
			rest, after, found := bytes.Cut(lines, []byte("\n"))
			if long += len(rest); long > int(bounded.Line) {
				return bounded.Line.Check("a line of "+path, int64(long))
			}
			if lines = after; found {
				long = 0
			}
		}
		end := bytes.LastIndexByte(lines, '\n') + 1
		if end == 0 && len(lines) == piece {
			end, long = piece, piece
		} else if ended {
			end = len(lines)
		}
		if each(lines[:end]); ended {
			return nil
		}
		kept = copy(buffer, lines[end:])
	}
}

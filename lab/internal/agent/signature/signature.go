// Package signature reduces a failure's output to one short line that is the same whenever that
// failure happens, and different for another.
package signature

import (
	"cmp"
	"fmt"
	"hash/crc32"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/racelab/racelab/lab/internal/agent/lazy"
	"github.com/racelab/racelab/lab/internal/agent/testresult"
)

const (
	// MaxLength is the most characters that a signature has.
	MaxLength = 200
	// maxLineBytes bounds the work spent on one line.
	maxLineBytes = 4096
)

// Of picks the telling part of text and masks what changes from one trial to the next. It gives ""
// for no output.
func Of(text string) string {
	tests := testresult.Read(text).Tests
	failed := slices.IndexFunc(tests, func(t testresult.Test) bool { return t.Failed })
	if failed >= 0 {
		text = cmp.Or(tests[failed].Text+tests[failed].Crash, tests[failed].Name+" failed")
	}
	lines := cleanLines(text)
	if failed < 0 && len(tests) > 0 {
		lines = slices.DeleteFunc(lines, goLog().MatchString) // what a passing test logged is not the failure
	}
	for _, pick := range pickers {
		if telling := pick(lines); strings.TrimSpace(telling) != "" {
			return shorten(mask(strings.Join(strings.Fields(telling), " ")))
		}
	}
	return ""
}

// Excerpt gives the few lines of a failure's text that say most: from the start of a crash, or
// else around its last complaint. They have nothing that a terminal would act on.
func Excerpt(text string) []string {
	const shown, following = 12, 4
	if _, stacks := Hang(text); stacks != "" {
		lines := cleanLines(stacks)
		return lines[:min(len(lines), shown)]
	}
	lines := cleanLines(text)
	end := len(lines)
	if start := slices.IndexFunc(lines, beginsCrash); start >= 0 {
		end = start + shown
	} else if at := complaintAt(lines); at >= 0 {
		end = at + 1 + following
	}
	return lines[max(0, min(end, len(lines))-shown):min(end, len(lines))]
}

var escapes = lazy.Regexp(`\x1b(\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*(\x07|\x1b\\)?|[ -/]*[0-~])`)

// cleanLines gives the lines that are not blank, as a terminal would have shown them.
func cleanLines(text string) []string {
	var lines []string
	for line := range strings.Lines(text) {
		if event, ok := testresult.ReadGoEvent(line); ok {
			line = event.Output
		}
		line = strings.TrimRight(line, "\r\n")
		line = line[strings.LastIndexByte(line, '\r')+1:]
		line = line[:min(len(line), maxLineBytes)]
		if strings.Contains(line, "\x1b") {
			line = escapes().ReplaceAllString(line, "")
		}
		line = strings.Map(func(r rune) rune {
			if unicode.IsGraphic(r) || r == '\t' {
				return r // a byte that is not UTF-8 arrives, and leaves, as U+FFFD
			}
			return -1
		}, line)
		if line = strings.TrimRightFunc(line, unicode.IsSpace); line != "" {
			lines = append(lines, line)
		}
	}
	return lines
}

// shorten ends a long text with a checksum, so that two which differ late stay apart.
func shorten(text string) string {
	if utf8.RuneCountInString(text) <= MaxLength {
		return text
	}
	tail := fmt.Sprintf("... #%08x", crc32.ChecksumIEEE([]byte(text)))
	return string([]rune(text)[:MaxLength-len(tail)]) + tail
}

// Package signature reduces a failure's output to one short line that is the same whenever that
// failure happens, and different for another.
package signature

import (
	"fmt"
	"hash/crc32"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/racelab/racelab/lab/internal/testresult"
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
	lines := cleanLines(string(testresult.PlainGo([]byte(text))))
	for _, pick := range pickers {
		if telling := pick(lines); strings.TrimSpace(telling) != "" {
			return shorten(mask(strings.Join(strings.Fields(telling), " ")))
		}
	}
	return ""
}

var escapes = regexp.MustCompile(`\x1b(\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*(\x07|\x1b\\)?|[ -/]*[0-~])`)

// cleanLines gives the lines that are not blank, as a terminal would have shown them.
func cleanLines(text string) []string {
	var lines []string
	for line := range strings.Lines(text) {
		line = strings.TrimRight(line, "\r\n")
		line = line[strings.LastIndexByte(line, '\r')+1:]
		line = line[:min(len(line), maxLineBytes)]
		if strings.Contains(line, "\x1b") {
			line = escapes.ReplaceAllString(line, "")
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

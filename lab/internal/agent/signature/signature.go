// Package signature makes of a failure's words one short line, without what changes from one trial to the next.
package signature

import (
	"fmt"
	"hash/crc32"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/racelab/racelab/lab/internal/agent/ansi"
	"github.com/racelab/racelab/lab/internal/agent/testresult"
)

const (
	// MaxLength is the most characters that a signature has.
	MaxLength = 200
	// maxLineBytes bounds the work spent on one line.
	maxLineBytes = 4096
)

// Of puts a text on one line, and masks its times, pids, ports and the like.
func Of(text string) string {
	return Shorten(mask(strings.Join(strings.Fields(strings.Join(Lines(text), " ")), " ")))
}

// Lines gives the lines that are not blank, as a terminal would have shown them.
func Lines(text string) []string {
	var lines []string
	for line := range strings.Lines(text) {
		if event, ok := testresult.ReadGoEvent(line); ok {
			line = event.Output
		}
		line = strings.TrimRight(line, "\r\n")
		line = line[strings.LastIndexByte(line, '\r')+1:]
		line = line[:min(len(line), maxLineBytes)]
		line = ansi.Strip(line)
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

// Shorten ends a long text with a checksum, so that two which differ late stay apart.
func Shorten(text string) string {
	if utf8.RuneCountInString(text) <= MaxLength {
		return text
	}
	tail := fmt.Sprintf("... #%08x", crc32.ChecksumIEEE([]byte(text)))
	return string([]rune(text)[:MaxLength-len(tail)]) + tail
}

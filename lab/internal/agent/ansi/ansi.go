// Package ansi takes a terminal's escape sequences out of a program's output.
package ansi

import (
	"strings"

	"github.com/racelab/racelab/lab/internal/agent/lazy"
)

// These are colours and cursor moves, strings such as a title or Buildkite's timestamp, and the short ones.
var escapes = lazy.Regexp(`\x1b+(\[[0-?]*[ -/]*[@-~]|[\]_][^\x07\x1b\n]*(\x07|\x1b\\)?|[ -/]*[0-~])`)

// Strip gives the text without them.
func Strip(text string) string {
	if !strings.Contains(text, "\x1b") {
		return text
	}
	return escapes().ReplaceAllString(text, "")
}

// WithoutColours leaves the sequences that do more than colour, for a caller that shows them.
func WithoutColours(text string) string {
	return escapes().ReplaceAllStringFunc(text, func(escape string) string {
		if strings.HasPrefix(strings.TrimLeft(escape, "\x1b"), "[") && strings.HasSuffix(escape, "m") {
			return ""
		}
		return escape
	})
}

package signature

import (
	"slices"
	"strings"

	"github.com/racelab/racelab/lab/internal/agent/lazy"
)

// messageLines is how many lines of a message go into a signature.
const messageLines = 4

// message joins the first of some lines, up to one that ends them.
func message(lines []string, ends func(string) bool) string {
	if end := slices.IndexFunc(lines, ends); end >= 0 {
		lines = lines[:end]
	}
	return strings.Join(lines[:min(len(lines), messageLines)], " ")
}

// Before Rust 1.73 the message came first, in quotes.
var rustPanicLine = lazy.Regexp(`thread '.*?' .*?panicked at (?:(\S+):\d+:\d+:$|'(.*?)(?:', \S+:\d+:\d+)?$)`)

// rustPanic gives the first, since a test's own panic often only repeats that of a thread which it joined.
func rustPanic(lines []string) string {
	for i, line := range lines {
		if !strings.Contains(line, "panicked at") {
			continue
		}
		m := rustPanicLine().FindStringSubmatch(line)
		if m != nil && m[1] == "" {
			return "panic: " + m[2]
		} else if m != nil {
			return m[1] + ": " + message(lines[i+1:], func(line string) bool {
				return line == "stack backtrace:" || strings.HasPrefix(line, "note: ") || strings.HasPrefix(line, "thread '")
			})
		}
	}
	return ""
}

var (
	tapErrorKey = lazy.Regexp(`^ {2,4}(?:error|message): (?:[|>]-?$|['"]?(.*?)['"]?$)`)
	yamlKey     = lazy.Regexp(`^ {2}\w+:`)
)

// tapError reads the YAML that follows "not ok".
func tapError(lines []string) string {
	if len(lines) == 0 || !yamlKey().MatchString(lines[0]) {
		return ""
	}
	for i, line := range lines {
		if m := tapErrorKey().FindStringSubmatch(line); m != nil && m[1] != "" {
			return m[1]
		} else if m != nil {
			return message(lines[i+1:], yamlKey().MatchString)
		}
	}
	return ""
}

var (
	scriptErrorLine = lazy.Regexp(`^\s*\w*Error(?: \[\w+\])?: `)
	scriptFrame     = lazy.Regexp(`^\s*at .*(:\d+:\d+|<anonymous>)\)?( \{)?$`)
)

// scriptError gives the first error of JavaScript that has a stack.
func scriptError(lines []string) string {
	start := slices.IndexFunc(lines, func(line string) bool { return strings.Contains(line, "Error") && scriptErrorLine().MatchString(line) })
	if start < 0 || !slices.ContainsFunc(lines[start:min(len(lines), start+searchedLines)], scriptFrame().MatchString) {
		return ""
	}
	return message(lines[start:], scriptFrame().MatchString)
}

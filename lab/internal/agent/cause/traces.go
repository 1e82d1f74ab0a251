package cause

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/racelab/racelab/lab/internal/agent/failure"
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

var (
	libraryFile   = lazy.Regexp(`^node:|^<|/(site|dist)-packages/|/lib/python[\d.]*/|node_modules/|^/rustc/|/\.?cargo/registry/|^library/`)
	exceptionType = lazy.Regexp(`^(?:Exception in thread ".*?" )?(?:[\w$]+\.)*([A-Z][\w$]*)(?: \[\w+\])?(?::|$)`)
	assertionType = lazy.Regexp(`Assert|ComparisonFailure|MultipleFailures|^Failed$`)
)

// raised is the failure of an exception. Its type tells two at one line apart.
func (r reading) raised(said, exception string, innermostFirst []place) *failure.Failure {
	found := &failure.Failure{Kind: failure.Assertion, Message: said, Signature: said}
	if m := exceptionType().FindStringSubmatch(strings.TrimSpace(said)); exception == "" && m != nil {
		exception = m[1]
	}
	if exception != "" && !assertionType().MatchString(exception) {
		found.Kind, found.Variant = failure.Panic, exception
	}
	for _, at := range innermostFirst {
		if !libraryFile().MatchString(at.file) {
			found.Frames = append(found.Frames, r.frame(at.file, at.line))
		}
	}
	// A file that the project lacks is another's, or has a made-up name.
	found.Frames = slices.DeleteFunc(found.Frames, func(f failure.Frame) bool { return f.Text == "" && r.files != nil })
	return found
}

var (
	pytestFrame = lazy.Regexp(`^(\S+\.py):(\d+):(?: in \S+| (\w+))?$`)
	pythonFrame = lazy.Regexp(`^\s+File "(.+)", line (\d+)`)
)

// python gives the last exception of a chain, in the first failure.
func (r reading) python() *failure.Failure {
	var said, exception string
	var frames []place
	inBlock, inTraceback := false, false
	for _, line := range r.lines {
		text, isError := strings.CutPrefix(line, "E   ")
		if said != "" && (strings.HasPrefix(line, "___") || strings.HasPrefix(line, "===") || strings.Contains(line, "- Captured ")) {
			break
		}
		switch {
		case isError && !inBlock:
			said = strings.TrimSpace(text)
		case line == "Traceback (most recent call last):":
			inTraceback, frames = true, nil
		case strings.HasPrefix(line, "During handling of the above"), strings.HasPrefix(line, "The above exception was"):
			frames = nil
		case inTraceback && line[0] != ' ':
			said, exception, inTraceback = line, "", false
		case inTraceback:
			if m := pythonFrame().FindStringSubmatch(line); m != nil {
				frames = append(frames, place{m[1], number(m[2])})
			}
		default:
			if m := pytestFrame().FindStringSubmatch(line); m != nil {
				frames, exception = append(frames, place{m[1], number(m[2])}), m[3]
			}
		}
		inBlock = isError || line == "E"
	}
	if said == "" {
		return nil
	}
	slices.Reverse(frames)
	return r.raised(said, exception, frames)
}

// Before Rust 1.73 the message came first, in quotes.
var rustPanicLine = lazy.Regexp(`thread '.*?' .*?panicked at (?:(\S+):(\d+):\d+:$|'(.*?)(?:', (\S+):(\d+):\d+)?$)`)

// rust gives the first panic, since a test's own often only repeats that of a thread which it joined.
func (r reading) rust() *failure.Failure {
	for i, line := range r.lines {
		if !strings.Contains(line, "panicked at") || !rustPanicLine().MatchString(line) {
			continue
		}
		m := rustPanicLine().FindStringSubmatch(line)
		said := m[3]
		if m[1] != "" {
			said = message(r.lines[i+1:], func(line string) bool {
				return line == "stack backtrace:" || strings.HasPrefix(line, "note: ") || strings.HasPrefix(line, "thread '")
			})
		}
		var frames []place
		if file := m[1] + m[4]; file != "" {
			frames = []place{{file, number(m[2] + m[5])}}
		}
		// An assertion with a message of its own looks like any panic, and the line tells them apart.
		found := r.raised(said, "Assertion", frames)
		if len(found.Frames) > 0 && !strings.Contains(found.Frames[0].Text, "assert") {
			found.Kind = failure.Panic
		}
		found.Signature = cmp.Or(m[1], "panic") + ": " + said
		return found
	}
	return nil
}

var (
	javaFrame = lazy.Regexp(`^\s+at (?:\S*/)?((?:[\w$]+\.)*)[\w$]+\.[^.(]+\((?:(\w+\.\w+):(\d+)|[\w .]+)\)`)
	framework = lazy.Regexp(`^(javax?|jdk|sun|kotlin|scala|junit|org\.(junit|opentest4j|testng|hamcrest|assertj|gradle|apache\.maven))\.`)
)

// java gives the first exception, without its causes.
func (r reading) java() *failure.Failure {
	first := slices.IndexFunc(r.lines, func(line string) bool { return strings.Contains(line, "at ") && javaFrame().MatchString(line) })
	if first < 1 {
		return nil
	}
	// A message may have several lines, of which the first has the exception's full name.
	start := first - 1
	for i := start; i >= max(0, first-searchedLines); i-- {
		if name := exceptionType().FindString(r.lines[i]); strings.Contains(name, ".") {
			start = i
			break
		}
	}
	end := first
	for end < len(r.lines) && javaFrame().MatchString(r.lines[end]) {
		end++
	}
	return r.raised(message(r.lines[start:], javaFrame().MatchString), "", r.javaPlaces(r.lines[first:end]))
}

// javaPlaces are the project's frames among some lines.
func (r reading) javaPlaces(lines []string) (frames []place) {
	for _, line := range lines {
		if m := javaFrame().FindStringSubmatch(line); isOwnJava(line) {
			// A library's class may have the base name of one of the project's.
			if file := path.Join(strings.ReplaceAll(m[1], ".", "/"), m[2]); r.files == nil || strings.HasSuffix("/"+r.resolve(file), "/"+file) {
				frames = append(frames, place{file, number(m[3])})
			}
		}
	}
	return frames
}

var (
	tapErrorKey     = lazy.Regexp(`^ {2,4}(?:error|message): (?:[|>]-?$|['"]?(.*?)['"]?$)`)
	tapErrorName    = lazy.Regexp(`^ {2}name: '(\w+)'`)
	yamlKey         = lazy.Regexp(`^ {2}\w+:`)
	scriptErrorLine = lazy.Regexp(`^\s*\w*Error(?: \[\w+\])?: `)
	scriptFrame     = lazy.Regexp(`^\s*at .*(:\d+:\d+|<anonymous>)\)?( \{)?$`)
	scriptPlace     = lazy.Regexp(`^\s+(?:at )?(?:async )?(?:.* \()?(?:file://)?([^\s()']+\.[cm]?[jt]sx?):(\d+):\d+\)?(?: \{)?$`)
)

// script reads the YAML that follows TAP's "not ok", or else the first error of JavaScript that has a stack.
func (r reading) script() *failure.Failure {
	var said, exception string
	start := slices.IndexFunc(r.lines, func(line string) bool { return strings.Contains(line, "Error") && scriptErrorLine().MatchString(line) })
	if len(r.lines) > 0 && yamlKey().MatchString(r.lines[0]) {
		said, exception = tapError(r.lines)
	}
	switch {
	case said != "":
		start = 0
	case start >= 0 && slices.ContainsFunc(r.lines[start:min(len(r.lines), start+searchedLines)], scriptFrame().MatchString):
		said = message(r.lines[start:], scriptFrame().MatchString)
	default:
		return nil
	}
	var frames []place
	for _, line := range r.lines[start:] {
		if m := scriptPlace().FindStringSubmatch(line); m != nil {
			frames = append(frames, place{m[1], number(m[2])})
		}
	}
	return r.raised(oneLine(said), exception, frames)
}

func tapError(lines []string) (said, exception string) {
	for i, line := range lines {
		if m := tapErrorKey().FindStringSubmatch(line); m != nil && said == "" {
			said = cmp.Or(m[1], message(lines[i+1:], yamlKey().MatchString))
		} else if m := tapErrorName().FindStringSubmatch(line); m != nil {
			exception = m[1]
		}
	}
	return said, exception
}

package cause

import (
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/racelab/racelab/lab/internal/agent/failure"
	"github.com/racelab/racelab/lab/internal/agent/lazy"
	"github.com/racelab/racelab/lab/internal/agent/stack"
)

// goEntry is one call of t.Log, t.Error or the like.
type goEntry struct {
	at, end int      // its lines in the output
	file    string   // as the log has it
	trace   []place  // innermost first; only testify gives more than one
	said    []string // without testify's labels
	summary []string // the part of that which goes in a signature
	role    role

	site     *goSite // of trace[0], or nil without its source
	printers []*printer
	fit      int
	moved    bool
}

var (
	goLog     = lazy.Regexp(`^\s+(\S+\.go):(\d+):(.*)`)
	traceLine = lazy.Regexp(`^(?:Error Trace:\s*)?(\S.*\.go):(\d+)$`)
)

func number(digits string) int {
	n, _ := strconv.Atoi(digits) // a pattern has matched them
	return n
}

// goEntries reads a test's log. After the first entry that is known to have failed it, only one of each line is judged.
func (r reading) goEntries() []goEntry {
	const mostJudged = 100
	var entries []goEntry
	settled, judged := false, map[place]bool{}
	// Where no test is to blame, what the tests logged is not the failure.
	ofPassed := r.test == "" && slices.ContainsFunc(r.lines, func(line string) bool { return strings.HasPrefix(line, "=== RUN ") })
	for at := 0; at < len(r.lines); at++ {
		if !strings.Contains(r.lines[at], ".go:") || !goLog().MatchString(r.lines[at]) {
			continue
		}
		entry := readEntry(r.lines, at)
		if !ofPassed && (!settled || !judged[entry.trace[0]] && len(judged) < mostJudged) {
			judged[entry.trace[0]] = true
			if slices.Contains(r.errors, r.lines[at]) {
				entry.role = fails
			}
			r.judge(&entry)
		} else {
			entry.role = logs
		}
		entries, at, settled = append(entries, entry), entry.end-1, settled || entry.role == fails
	}
	return entries
}

func readEntry(lines []string, at int) goEntry {
	const summed = 6
	m := goLog().FindStringSubmatch(lines[at])
	entry := goEntry{at: at, end: at + 1, file: m[1], trace: []place{{m[1], number(m[2])}}, said: []string{strings.TrimSpace(m[3])}}
	indent := lines[at][:indentOf(lines[at])]
	for ; entry.end < len(lines); entry.end++ {
		line := lines[entry.end]
		if !strings.HasPrefix(line, indent+" ") && !strings.HasPrefix(line, indent+"\t") {
			break
		}
		entry.said = append(entry.said, strings.TrimSpace(line))
	}
	if len(entry.said) > 1 && strings.HasPrefix(entry.said[1], "Error Trace:") {
		entry.readTestify()
		return entry
	}
	entry.summary = upTo(entry.said[:min(len(entry.said), summed)], "Diff:", "--- ")
	if strings.HasPrefix(entry.said[0], "assertion failed:") { // gotest.tools
		entry.role = fails
	}
	return entry
}

// upTo gives the lines before the first that starts with one of the prefixes.
func upTo(lines []string, prefixes ...string) []string {
	for i, line := range lines {
		if slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(line, prefix) }) {
			return lines[:i:i]
		}
	}
	return slices.Clip(lines)
}

func (e *goEntry) readTestify() {
	const summed = 5
	var trace []place
	head := upTo(e.said, "Error:")
	for _, line := range head {
		if m := traceLine().FindStringSubmatch(line); m != nil && !stack.InDependency(m[1]) {
			trace = append(trace, place{m[1], number(m[2])})
		}
	}
	rest := e.said[len(head):]
	said, messages := upTo(rest, "Test:", "Messages:"), rest[len(upTo(rest, "Messages:")):]
	if len(said) > 0 {
		said[0] = strings.TrimSpace(strings.TrimPrefix(said[0], "Error:"))
	}
	if len(trace) > 0 {
		e.trace = trace
	}
	e.role, e.said = fails, slices.Concat(said, messages)
	e.summary = append(upTo(said[:min(len(said), summed)], "Diff:", "--- "), messages[:min(len(messages), 1)]...)
}

func (e *goEntry) message() string { return oneLine(strings.Join(e.said, " ")) }

// judge asks the source what printed an entry.
func (r reading) judge(e *goEntry) {
	name := r.resolve(e.trace[0].file)
	if name == "" {
		return
	}
	e.site = r.goSite(place{name, e.trace[0].line})
	e.printers, e.fit = e.site.explain(e.message())
	if r.logged {
		r.relocate(e, name)
	}
	if e.role == unknown {
		e.role = roleOf(e.printers)
	}
}

// relocate finds the nearest line that explains a logged entry better than the line that it names.
func (r reading) relocate(e *goEntry, name string) {
	const leastFit = 4 // a shorter word is in many a message
	file := r.goFile(name)
	if file == nil {
		return
	}
	logged, message := e.trace[0].line, e.message()
	var lines []int
	for _, call := range file.calls(file.syntax) {
		// Another test's lines cannot have printed it.
		_, test := splitGoTest(r.test)
		if owner := nameOf(file.declarationAt(call.line())); owner == test || !goTestName().MatchString(owner) {
			lines = append(lines, call.line())
		}
	}
	slices.SortStableFunc(lines, func(a, b int) int { return max(a-logged, logged-a) - max(b-logged, logged-b) })
	for _, line := range slices.Compact(lines) {
		site := r.goSite(place{name, line})
		if printers, fit := site.explain(message); fit > e.fit && fit >= leastFit {
			e.site, e.printers, e.fit, e.trace[0].line, e.moved = site, printers, fit, line, true
		}
	}
	for i := 1; i < len(e.trace); i++ {
		if e.trace[i].file == e.trace[0].file {
			e.trace[i].line += e.trace[0].line - logged
		}
	}
}

func withoutEntries(lines []string, entries []goEntry) []string {
	var rest []string
	from := 0
	for _, entry := range entries {
		rest, from = append(rest, lines[from:entry.at]...), entry.end
	}
	return append(rest, lines[from:]...)
}

// likeliest chooses among entries of which the source says nothing: the first that complains, or else the last.
func (r reading) likeliest(entries []goEntry) *failure.Failure {
	entries = slices.DeleteFunc(slices.Clone(entries), func(e goEntry) bool { return e.role != unknown })
	if len(entries) == 0 {
		return nil
	}
	chosen := slices.IndexFunc(entries, func(e goEntry) bool { return complaint().MatchString(e.message()) })
	if chosen < 0 {
		chosen = len(entries) - 1
	}
	return new(r.assertion(entries[chosen]))
}

func (r reading) assertion(e goEntry) failure.Failure {
	found := failure.Failure{Kind: failure.Assertion, Message: strings.TrimSpace(strings.Join(e.said, "\n"))}

	found.Signature = path.Base(e.file) + ": " + strings.Join(e.summary, " ")
	if strings.HasPrefix(found.Message, "race detected during execution") {
		found.Kind = failure.DataRace
	}
	values, outermost := e.message(), e.site
	for i, at := range e.trace {
		name := r.resolve(at.file)
		switch {
		case name == "" && !strings.HasSuffix(at.file, "_test.go"): // a library's line, which all its users share
		case i == 0 && len(e.printers) == 1:
			p := e.printers[0]
			found.Frames = slices.Clone(p.describe())
			// Values may tell a library's assertions apart.
			inHelper := len(e.trace) > 1 && len(p.words) == 0
			found.SharedWords = (p.sharedWords || inHelper) && (!p.library || !strings.Contains(values, ":"))
			for _, word := range p.words {
				values = strings.Replace(values, word, " ", 1)
			}
		case name == "":
			found.Frames = append(found.Frames, r.frame(at.file, at.line))
		default:
			found.Frames, outermost = append(found.Frames, r.frame(at.file, at.line)), r.goSite(place{name, at.line})
		}
	}
	if outermost != nil {
		found.Variant = outermost.variant(values)
	}
	// Where two assertions have the same words, the line is all that a log has to go by.
	confirmed := len(e.printers) > 0 && (e.fit > 0 || found.SharedWords) && (!e.moved || len(e.trace) == 1)
	found.Rough = r.logged && !confirmed
	return found
}

var (
	ginkgoFailure = lazy.Regexp(`^(?:\S+ )?\[(FAILED|PANICKED|TIMEDOUT|INTERRUPTED)\] \[[\d.]+ seconds\]|^\S+ \[(FAILED|PANICKED)\]$`)
	ginkgoMessage = lazy.Regexp(`^  \[(?:FAILED|PANICKED|TIMEDOUT|INTERRUPTED)\] (.*)`)
	ginkgoPlace   = lazy.Regexp(`^  In \[.*\] at: (\S+):(\d+)`)
	ginkgoNode    = lazy.Regexp(`\[(It|(Just)?(Before|After)\w+)\] ?`)
)

// ginkgo takes first the failed spec whose name comes first, since they run in any order.
func (r reading) ginkgo() *failure.Failure {
	var specs []failure.Failure
	for i, line := range r.lines[:max(len(r.lines)-1, 0)] {
		if !strings.Contains(line, "ED") || !ginkgoFailure().MatchString(line) {
			continue
		}
		if found := r.spec(upTo(r.lines[i+1:], "------")); found != nil {
			found.Rough, specs = r.logged, append(specs, *found)
		}
	}
	if len(specs) == 0 {
		return nil
	}
	slices.SortStableFunc(specs, func(a, b failure.Failure) int { return strings.Compare(a.Variant, b.Variant) })
	specs[0].Further = specs[1:]
	return &specs[0]
}

func (r reading) spec(lines []string) *failure.Failure {
	end := slices.IndexFunc(lines, ginkgoPlace().MatchString)
	start := end - 1
	for start >= 0 && !ginkgoMessage().MatchString(lines[start]) {
		start--
	}
	if start < 0 {
		return nil
	}
	said := slices.Concat(ginkgoMessage().FindStringSubmatch(lines[start])[1:], lines[start+1:end])
	// With -v, each container has a line of its own, and its place on the next.
	name := slices.DeleteFunc(slices.Clone(upTo(lines[:start], "  Timeline >>", "  Captured ")), func(line string) bool {
		return traceLine().MatchString(strings.TrimSpace(line))
	})
	found := &failure.Failure{Kind: failure.Assertion, Variant: oneLine(ginkgoNode().ReplaceAllString(strings.Join(name, " "), ""))}
	at := ginkgoPlace().FindStringSubmatch(lines[end])
	found.Frames = []failure.Frame{r.frame(at[1], number(at[2]))}
	if stacks := stack.Parse(lines[end:]); strings.Contains(lines[start], "[PANICKED]") && len(stacks) > 0 {
		found.Kind, found.Frames = failure.Panic, r.goFrames(stacks[0].Own())
		said = upTo(lines[end+1:], "  Full Stack Trace")
	}
	found.Message = strings.Join(said, "\n")
	found.Signature = found.Variant + ": " + found.Message
	return found
}

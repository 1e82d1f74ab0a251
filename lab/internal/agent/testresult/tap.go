package testresult

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/racelab/racelab/lab/internal/agent/ansi"
	"github.com/racelab/racelab/lab/internal/agent/lazy"
)

var (
	tapPlan  = lazy.Regexp(`^1\.\.(\d+)(\s*#.*)?$`)
	tapPoint = lazy.Regexp(`^(not )?ok(?: +(\d+))?(?: +-)?([ #].*)?$`)
	// Few runners escape a # in a name, so only a directive or a time ends it.
	tapNote = lazy.Regexp(`^((?:\\.|[^\\])*?)(?:(?:^|\s)#\s*|#\s+)((?i:skip\w*|todo)\b.*|time=.*|timeout after \d.*)$`)
	// Node's other reporter, which is its default from version 23.
	specPoint = lazy.Regexp(`^(✔|✖|﹣|⚠) (?:(.+?) \([\d.]+ms\)(?: # (.*))?|(.+?)(?: # (.*))?)$`)
	specEnd   = lazy.Regexp(`^ℹ tests \d+$`)

	directive  = lazy.Regexp(`(?i)^(skip|todo)`)
	skipWord   = lazy.Regexp(`(?i)^skip\w*:?`)
	filtered   = lazy.Regexp(`test name does not match pattern|'only' option not set`)
	scriptFile = lazy.Regexp(`^\S+\.[cm]?[jt]s$`)
	tapEscapes = strings.NewReplacer(`\#`, "#", `\\`, `\`)
)

// mostUnconfirmed bounds the memory spent on a flood of "ok" that may not be TAP at all.
const mostUnconfirmed = 200_000

// point is a test of TAP, which is printed after its subtests.
type point struct {
	outcome
	written   string // its name as TAP has it
	indent    int
	children  []*point
	isSuite   bool
	filtered  bool
	nameless  bool
	fileError bool // it stands for a file that ended badly
}

// tapReader reads TAP, and the spec form of Node's runner, which has the same order and nesting. A subtest's name is PARENT/NAME.
type tapReader struct {
	tally
	points    []*point // that have no parent yet
	current   *point   // whose diagnostics these are
	yaml      int      // the indentation of the block that is open, or 0
	comments  text     // since the last point: Node puts a file's stderr there
	confirmed bool     // by a plan, a summary or the points' numbers, so that a stray "ok" is no test
	versioned bool     // it began as TAP, and so has to have a plan
	planned   bool
	plan      int      // how many tests the run is to have
	recap     bool     // in Node's second list of the failures, which from version 22 is the only one with their errors
	ended     []*point // the runs so far, each as a point with no name
}

func (*tapReader) marks() []string {
	return []string{"TAP version ", "1..", "ok 1", "Bail out!", "✔ ", "✖ ", "﹣ ", "ℹ tests "}
}

func (r *tapReader) read(line string) {
	line = ansi.Strip(line)
	text := strings.TrimLeft(line, " ")
	indent := len(line) - len(text)
	if r.yaml > 0 && (indent >= r.yaml || text == "") {
		r.readYAML(text, indent)
		return
	}
	r.yaml = 0
	if r.readFrame(line) || r.readPoint(text, indent) {
		return
	}
	comment, isComment := strings.CutPrefix(text, "#")
	switch {
	case text == "---" && r.current != nil && indent > r.current.indent:
		r.yaml = indent
	case strings.HasPrefix(text, "# Subtest"), strings.HasPrefix(text, "▶ "), strings.HasPrefix(text, "ℹ "), strings.HasPrefix(text, "test at "):
		r.current = nil
	case r.current != nil && r.current.result == failed && (isComment || indent > 0):
		r.add(&r.current.text, comment)
	case r.current == nil || !isComment:
		r.add(&r.comments, comment)
	}
}

// readFrame reads the lines that begin and end a run.
func (r *tapReader) readFrame(line string) bool {
	switch {
	case strings.HasPrefix(line, "TAP version "):
		r.end()
		r.confirmed, r.versioned = true, true
	case strings.HasPrefix(line, "1..") && tapPlan().MatchString(line):
		if r.planned {
			r.end()
		}
		r.confirmed, r.planned, r.current = true, true, nil
		m := tapPlan().FindStringSubmatch(line)
		if r.plan, _ = strconv.Atoi(m[1]); r.plan == 0 {
			r.Skipped, r.Idle = r.Skipped || m[2] != "", r.Idle || m[2] == ""
		}
	case strings.HasPrefix(line, "ℹ ") && specEnd().MatchString(line):
		r.confirmed, r.Idle = true, r.Idle || len(r.points) == 0
		r.end()
	case strings.HasPrefix(line, "Bail out!"):
		r.CutShort = line
	case line == "✖ failing tests:":
		r.recap = true
	default:
		return false
	}
	return true
}

func (r *tapReader) readPoint(line string, indent int) bool {
	p := &point{indent: indent, outcome: outcome{result: passed}}
	var note string
	var bad, left bool
	if m := matchAfter(line, tapPoint, "ok", "not ok"); m != nil {
		p.name, note = nameAndNote(strings.TrimSpace(m[3]))
		p.nameless = p.name == ""
		p.name, bad = cmp.Or(p.name, "test "+m[2]), m[1] != ""
		left = directive().MatchString(note)
		r.recap = false
		// A script that writes TAP by hand may have no plan, and a runner that prints it last may not get there.
		inOrder := indent == 0 && m[2] == strconv.Itoa(len(r.points)+1)
		r.confirmed = r.confirmed || inOrder && (bad || len(r.points) > 0 || strings.HasPrefix(line, "ok 1 - "))
	} else if m := matchAfter(line, specPoint, "✔", "✖", "﹣", "⚠"); m != nil {
		p.name, note, bad = m[2]+m[4], m[3]+m[5], m[1] == "✖"
		left = m[1] == "﹣" || m[1] == "⚠" || strings.HasPrefix(note, "TODO")
		if r.recap = r.recap && (bad || left); r.recap {
			r.current = r.recapped(p.name)
			return true
		}
	} else {
		return false
	}
	switch p.filtered = left && filtered().MatchString(note); {
	case left:
		p.result, p.reason = skipped, strings.TrimSpace(skipWord().ReplaceAllString(note, ""))
	case bad:
		p.result = failed
		if p.fileError = scriptFile().MatchString(p.name); p.fileError {
			p.text = r.comments
		}
	}
	if !r.confirmed && len(r.points) >= mostUnconfirmed {
		return true
	}
	first := len(r.points)
	for first > 0 && r.points[first-1].indent > indent {
		first--
	}
	p.written, p.children = p.name, slices.Clone(r.points[first:])
	r.points, r.current, r.comments = append(r.points[:first], p), p, text{}
	return true
}

func nameAndNote(description string) (name, note string) {
	if !strings.Contains(description, "#") {
		return tapEscapes.Replace(description), ""
	}
	if m := tapNote().FindStringSubmatch(description); m != nil {
		description, note = strings.TrimSpace(m[1]), m[2]
	}
	if strings.HasPrefix(description, "# ") {
		return "", note // a comment, and no name
	}
	return tapEscapes.Replace(description), note
}

func (r *tapReader) readYAML(text string, indent int) {
	switch key, value, _ := strings.Cut(text, ": "); {
	case text == "..." && indent == r.yaml:
		r.yaml, r.current = 0, nil
	case key == "type" && value == "'suite'":
		r.current.isSuite = true
	case r.current.result == failed && !r.current.fileError && key != "duration_ms":
		r.add(&r.current.text, strings.Repeat(" ", max(indent-r.yaml, 0)+2)+text)
	}
}

// matchAfter tries the pattern only on a line with one of the prefixes, since most have none.
func matchAfter(line string, pattern func() *regexp.Regexp, prefixes ...string) []string {
	if !slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(line, prefix) }) {
		return nil
	}
	return pattern().FindStringSubmatch(line)
}

// recapped finds a failure of the last run that has no text yet.
func (r *tapReader) recapped(name string) *point {
	for queue := slices.Clone(r.ended[max(len(r.ended)-1, 0):]); len(queue) > 0; queue = append(queue[1:], queue[0].children...) {
		if p := queue[0]; p.name == name && p.result == failed && p.text.empty() {
			return p
		}
	}
	return nil
}

func (r *tapReader) end() {
	if r.confirmed {
		r.ended = append(r.ended, &point{children: r.points})
	}
	switch {
	case r.versioned && !r.planned:
		r.CutShort = "the tests ended without a plan, so the last one was not reached"
	case len(r.points) == 0 && r.plan > 0: // they died at once, or a filter such as tail hides them
		r.Skipped = true
		r.count(&outcome{name: fmt.Sprintf("1..%d", r.plan), result: skipped, reason: "no test of this plan gave a result"})
	case len(r.points) < r.plan:
		r.CutShort = fmt.Sprintf("only %d of the %d planned tests ended", len(r.points), r.plan)
	}
	r.points, r.current, r.confirmed, r.versioned, r.planned, r.plan = nil, nil, false, false, false, 0
}

func (r *tapReader) report() Report {
	r.end()
	var taken, before map[string]int
	for i, run := range r.ended {
		// A rerun gets the names that the run before it got.
		if i > 0 && run.repeats(r.ended[i-1]) {
			run.nameChildren("", copyOf(before))
			continue
		}
		before, taken = taken, copyOf(taken)
		run.nameChildren("", taken)
	}
	for _, run := range r.ended {
		for _, p := range run.children {
			r.countTree(p, true)
		}
		r.run++
	}
	return r.Report
}

func copyOf(counts map[string]int) map[string]int {
	copied := map[string]int{}
	maps.Copy(copied, counts)
	return copied
}

// repeats tells a rerun from the next file, which TAP does not name. It follows a failure, and has no new test.
// One test alone, or one without a name, is too little to go by.
func (p *point) repeats(earlier *point) bool {
	names := map[string]bool{}
	for _, child := range earlier.children {
		names[child.written] = !child.nameless
	}
	return len(names) > 1 && slices.ContainsFunc(earlier.children, func(c *point) bool { return c.result == failed }) &&
		!slices.ContainsFunc(p.children, func(c *point) bool { return !names[c.written] })
}

// nameChildren numbers the second and later tests of one name.
func (p *point) nameChildren(prefix string, taken map[string]int) {
	for _, child := range p.children {
		child.name = prefix + child.written
		if taken[child.name]++; taken[child.name] > 1 {
			child.name += fmt.Sprintf(" (%d)", taken[child.name])
		}
		child.nameChildren(child.name+"/", taken)
	}
}

// countTree gives a parent no result where a subtest failed, as with Go, or where none ran.
func (r *tapReader) countTree(p *point, topLevel bool) {
	for _, child := range p.children {
		r.countTree(child, false)
	}
	has := func(wanted result) bool {
		return slices.ContainsFunc(p.children, func(child *point) bool { return child.result == wanted })
	}
	switch {
	case has(failed):
		p.result = failed
	case p.result == passed && len(p.children) > 0 && !has(passed):
		p.result = skipped
	case p.result == passed && p.isSuite:
	case p.filtered:
		r.Idle = true
	case p.result == skipped:
		r.Skipped = true
		r.count(&p.outcome)
	default:
		// Node lets a file stand for its tests where it ran none.
		if topLevel && len(p.children) == 0 && scriptFile().MatchString(p.name) {
			r.BareFiles = true
		} else {
			r.Ran = true
		}
		r.count(&p.outcome)
	}
}

package testresult

import (
	"slices"
	"strings"

	"github.com/racelab/racelab/lab/internal/agent/lazy"
)

const packagePrefix = "=== PKG   "

// PackageLine is the line that, printed before a test binary runs, puts its tests in a package.
func PackageLine(importPath string) string { return packagePrefix + importPath }

var (
	// A test's own output may lack its last newline, so these can start in mid-line.
	startLine   = lazy.Regexp(`=== (RUN|PAUSE|CONT|NAME) +((?:Test|Example|Fuzz)\S*)?$`)
	resultLine  = lazy.Regexp(`--- (PASS|FAIL|SKIP): ((?:Test|Example|Fuzz)\S*) \(-?\d+\.\d+s\)$`)
	packageEnd  = lazy.Regexp(`^(?:ok  |FAIL|\?   )\t(\S+)(?:\s|$)`)
	runningLine = lazy.Regexp(`^\t\t(\S+) \(\S+\)$`)
	testFrame   = lazy.Regexp(`^\S*?\.((?:Test|Example|Fuzz)[^.(\s]*)[.(]`)
)

// attempt is one test from its start to its result.
type attempt struct {
	name        string
	parent      *attempt
	result      string // PASS, FAIL or SKIP; empty while it runs
	paused      bool
	parallel    bool
	childFailed bool
	text        text
	crash       string
}

// binaryRun is one run of one test binary.
type binaryRun struct {
	*keeper
	pkg        string
	attempts   []*attempt
	latest     map[string]*attempt
	current    *attempt // whose output this is
	lastFailed *attempt
	outline    []*attempt // the latest result at each depth
	crash      text       // from a panic to the end
	race       text       // without -v, a data race is reported before its test is named
	ended      bool       // it printed PASS or FAIL
	ok         bool       // go test said so of its package
}

// goReader reads the output of Go test binaries or of go test, in any of their forms. Where it
// covers several packages, a test's name is IMPORTPATH.NAME.
type goReader struct {
	*keeper
	streams            []*goStream          // the first has all that is not JSON
	packages           map[string]*goStream // the others
	finished           []*binaryRun
	announced, verbose bool
	ran, skipped, idle bool
	failed             bool // a package, perhaps before any test
}

// goStream is the output of one binary after another.
type goStream struct {
	*goReader
	binary     *binaryRun
	unfinished string
	warned     bool // that the binary has no test to run
}

func newGoReader(k *keeper) *goReader {
	r := &goReader{keeper: k, packages: map[string]*goStream{}}
	r.newStream()
	return r
}

func (r *goReader) newStream() *goStream {
	s := &goStream{goReader: r}
	s.endBinary()
	r.streams = append(r.streams, s)
	return s
}

func (*goReader) marks() []string {
	return []string{"=== RUN ", "--- FAIL: ", "--- PASS: ", "--- SKIP: ", "\trunning tests:", "no tests to run", packagePrefix, "ok  \t", "FAIL\t"}
}

func (r *goReader) read(line string) {
	plain := r.streams[0]
	if event, ok := ReadGoEvent(line); ok && !plain.binary.anyRunning() {
		r.readEvent(event)
	} else {
		plain.read(line)
	}
}

func (r *goReader) report() Report {
	for _, s := range r.streams {
		s.endBinary()
	}
	tests := r.tests()
	ran := r.ran && (len(tests) > 0 || !r.skipped) || slices.ContainsFunc(tests, func(t Test) bool { return t.Failed })
	return Report{Tests: tests, Ran: ran, Skipped: r.skipped, Idle: r.idle, Failed: r.failed}
}

func (r *goStream) endBinary() {
	if b := r.binary; b != nil && (len(b.attempts) > 0 || !b.crash.empty() || b.pkg != "") {
		b.blameUnfinished()
		r.finished = append(r.finished, b)
	}
	r.binary = &binaryRun{keeper: r.keeper, latest: map[string]*attempt{}}
}

// noteWork tells a binary that ran a test from one that had none. A parent passes even where the pattern fits none of its subtests.
func (r *goStream) noteWork(line string) {
	switch {
	case line == "testing: warning: no tests to run":
		r.warned, r.idle = true, true
	case line == "PASS" && r.warned:
		r.warned = false
	case strings.HasPrefix(line, "ok  \t") && strings.HasSuffix(line, "[no tests to run]"):
		r.idle = true
	case line == "PASS", strings.HasPrefix(line, "ok  \t"):
		r.ran = true
	case strings.HasPrefix(line, "FAIL\t"):
		r.failed = true
	}
}

func (r *goStream) read(line string) {
	line = strings.ReplaceAll(line, "\x16", "")
	r.noteWork(line)
	if pkg, ok := strings.CutPrefix(line, packagePrefix); ok {
		r.endBinary()
		r.binary.pkg, r.announced = pkg, true
		return
	}
	if strings.Contains(line, "=== ") {
		if m := startLine().FindStringSubmatch(line); m != nil {
			r.verbose = true
			r.nextBinaryIfEnded(m[1] == "RUN", m[2])
			r.binary.switchTo(m[1], m[2], strings.TrimSuffix(line, m[0]))
			return
		}
	}
	if strings.Contains(line, "--- ") {
		// Where a test logs another binary's output, the line starts with its own file and line.
		if m := resultLine().FindStringSubmatch(line); m != nil && !r.binary.quotes(strings.TrimSuffix(line, m[0]), m[2]) {
			r.nextBinaryIfEnded(!r.binary.isRunning(m[2]), m[2])
			r.skipped = r.skipped || m[1] == "SKIP"
			r.binary.finish(m[1], m[2], strings.TrimSuffix(line, m[0]))
			return
		}
	}
	if line == "PASS" || line == "FAIL" {
		r.binary.ended = r.binary.ended || !r.binary.anyRunning()
		return
	}
	if strings.Contains(line, "\t") && !r.announced {
		if m := packageEnd().FindStringSubmatch(line); m != nil {
			r.binary.pkg, r.binary.ok = m[1], strings.HasPrefix(line, "ok")
			r.endBinary()
			return
		}
	}
	r.binary.addOutput(line)
}

func (r *goStream) nextBinaryIfEnded(starts bool, name string) {
	if starts && r.binary.ended && !r.announced && !strings.Contains(name, "/") {
		r.endBinary()
	}
}

func (b *binaryRun) isRunning(name string) bool {
	return b.latest[name] != nil && b.latest[name].result == ""
}

func (b *binaryRun) anyRunning() bool {
	return b.current != nil && b.current.result == ""
}

// quotes tells a result line that a test printed, indented under its own output, from a real one.
func (b *binaryRun) quotes(before, name string) bool {
	if before == "" || b.isRunning(name) {
		return false
	}
	top, _, nested := strings.Cut(name, "/")
	return strings.HasPrefix(before, " ") && (!nested || b.latest[top] == nil)
}

func (b *binaryRun) begin(name string) {
	a := &attempt{name: name}
	for ancestor := name; a.parent == nil && strings.Contains(ancestor, "/"); {
		ancestor = ancestor[:strings.LastIndexByte(ancestor, '/')]
		// The subtest a/b is no child of a sibling a that has ended or waits for its turn.
		if p := b.latest[ancestor]; p != nil && (p.result == "" && !p.paused || !strings.Contains(ancestor, "/")) {
			a.parent = p
		}
	}
	b.attempts = append(b.attempts, a)
	b.latest[name] = a
}

func (b *binaryRun) switchTo(verb, name, before string) {
	if strings.HasPrefix(before, "    ") {
		b.addOutput(before + "=== " + verb + " " + name)
		return
	}
	b.addOutput(before)
	b.crash = text{} // the binary goes on, so that was only a test's output
	if verb == "RUN" && name != "" {
		b.begin(name)
	}
	if b.current = b.latest[name]; b.current != nil && verb != "NAME" {
		b.current.paused = verb == "PAUSE"
		b.current.parallel = b.current.parallel || b.current.paused
	}
}

func (b *binaryRun) finish(result, name, before string) {
	b.addOutput(before)
	if !b.crash.empty() && b.current != nil {
		b.add(&b.current.text, strings.TrimSuffix(b.crash.String(), "\n"))
	}
	b.crash = text{}
	if !b.isRunning(name) {
		b.begin(name)
	}
	b.current = b.latest[name]
	b.nest(b.current, before)
	if !b.race.empty() {
		b.add(&b.current.text, b.race.String())
		b.race = text{}
	}
	b.current.setResult(result)
	if result == "FAIL" && !b.current.childFailed {
		b.lastFailed = b.current
	}
}

// nest takes a subtest's parent from the indentation of its result, where there is any: names cannot tell a child from a sibling with a slash.
func (b *binaryRun) nest(a *attempt, before string) {
	depth := 0
	if strings.TrimLeft(before, " ") == "" {
		depth = len(before) / len("    ")
	}
	if depth > len(b.outline) {
		return
	}
	if depth > 0 && strings.HasPrefix(a.name, b.outline[depth-1].name+"/") {
		a.parent = b.outline[depth-1]
	}
	b.outline = append(b.outline[:depth], a)
}

// hasOwnResult is false for a parent that failed with its subtest, which says nothing about the parent itself.
func (a *attempt) hasOwnResult() bool {
	return a.result == "PASS" || a.result == "FAIL" && !a.childFailed
}

func (a *attempt) setResult(result string) {
	if a.result = result; result != "FAIL" {
		a.text = text{}
	}
	for p := a.parent; p != nil && result == "FAIL" && !p.childFailed; p = p.parent {
		p.childFailed = true
	}
}

func (b *binaryRun) addOutput(line string) {
	switch {
	case strings.TrimSpace(line) == "" && b.crash.empty():
	case !b.crash.empty(), BeginsGoCrash(line):
		b.addWithin(&b.crash, line, keptOfCrash)
	case !b.anyRunning() && (line == GoRaceHeading || !b.race.empty()):
		b.add(&b.race, line)
	case b.current != nil && !b.ended:
		b.add(&b.current.text, line)
	}
}

// tests joins the attempts of each name. Within one binary any failure fails the test, as with
// -count. A pass in a later binary of the same package is a rerun.
func (r *goReader) tests() []Test {
	qualify := r.announced || slices.ContainsFunc(r.finished, func(b *binaryRun) bool { return b.pkg != r.finished[0].pkg })
	all := newTally(r.keeper)
	for run, b := range r.finished {
		// Without -v, a later "ok" of the package is all that shows the rerun.
		if b.ok && !r.verbose {
			for name, earlier := range all.failedIn {
				test := &all.Tests[all.index[name]]
				test.Masked = test.Masked || r.finished[earlier].pkg == b.pkg
			}
		}
		all.run = run
		for _, a := range b.attempts {
			if !a.hasOwnResult() {
				continue
			}
			own := outcome{name: a.name, result: passed, quiet: !r.verbose}
			if a.result == "FAIL" {
				own.result, own.heading, own.text, own.crash = failed, "--- FAIL: "+a.name, a.text, a.crash
			}
			if qualify && b.pkg != "" {
				own.name = b.pkg + "." + a.name
			}
			all.count(&own)
		}
	}
	return all.Tests
}

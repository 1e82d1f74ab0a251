package testresult

import (
	"bytes"
	"regexp"
	"slices"
	"strings"
)

const packagePrefix = "=== PKG   "

// PackageLine is the line that, printed before a test binary runs, puts its tests in a package.
func PackageLine(importPath string) string { return packagePrefix + importPath }

var (
	// A test's own output may lack its last newline, so these can start in mid-line.
	startLine   = regexp.MustCompile(`=== (RUN|PAUSE|CONT|NAME) +((?:Test|Example|Fuzz)\S*)?$`)
	resultLine  = regexp.MustCompile(`--- (PASS|FAIL|SKIP): ((?:Test|Example|Fuzz)\S*) \(-?\d+\.\d+s\)$`)
	packageEnd  = regexp.MustCompile(`^(?:ok  |FAIL|\?   )\t(\S+)(?:\s|$)`)
	runningLine = regexp.MustCompile(`^\t\t(\S+) \(\S+\)$`)
	testFrame   = regexp.MustCompile(`^\S*?\.((?:Test|Example|Fuzz)[^.(\s]*)[.(]`)
)

// FromGo reads the output of Go test binaries or of go test, in any of their forms. Where it
// covers several packages, a test's name is IMPORTPATH.NAME.
func FromGo(output []byte) []Test {
	if !bytes.Contains(output, []byte("=== RUN ")) && !bytes.Contains(output, []byte("--- FAIL: ")) &&
		!bytes.Contains(output, []byte("--- PASS: ")) && !bytes.Contains(output, []byte("\trunning tests:")) {
		return nil
	}
	r := goReader{binary: newBinaryRun()}
	for line := range strings.Lines(string(PlainGo(output))) {
		r.read(strings.TrimRight(line, "\r\n"))
	}
	r.endBinary()
	return r.tests()
}

// attempt is one test from its start to its result.
type attempt struct {
	name        string
	parent      *attempt
	result      string // PASS, FAIL or SKIP; empty while it runs
	paused      bool
	parallel    bool
	childFailed bool
	text        strings.Builder
}

// binaryRun is one run of one test binary.
type binaryRun struct {
	pkg        string
	attempts   []*attempt
	latest     map[string]*attempt
	current    *attempt // whose output this is
	lastFailed *attempt
	crash      strings.Builder // from a panic to the end
	ended      bool            // it printed PASS or FAIL
	ok         bool            // go test said so of its package
}

func newBinaryRun() *binaryRun { return &binaryRun{latest: map[string]*attempt{}} }

type goReader struct {
	binary    *binaryRun
	finished  []*binaryRun
	announced bool
	verbose   bool
}

func (r *goReader) endBinary() {
	if len(r.binary.attempts) > 0 || r.binary.crash.Len() > 0 || r.binary.pkg != "" {
		r.binary.blameUnfinished()
		r.finished = append(r.finished, r.binary)
	}
	r.binary = newBinaryRun()
}

func (r *goReader) read(line string) {
	line = strings.ReplaceAll(line, "\x16", "")
	if pkg, ok := strings.CutPrefix(line, packagePrefix); ok {
		r.endBinary()
		r.binary.pkg, r.announced = pkg, true
		return
	}
	if strings.Contains(line, "=== ") {
		if m := startLine.FindStringSubmatch(line); m != nil {
			r.verbose = true
			r.nextBinaryIfEnded(m[1] == "RUN", m[2])
			r.binary.switchTo(m[1], m[2], strings.TrimSuffix(line, m[0]))
			return
		}
	}
	if strings.Contains(line, "--- ") {
		// Where a test logs another binary's output, the line starts with its own file and line.
		if m := resultLine.FindStringSubmatch(line); m != nil && !r.binary.quotes(strings.TrimSuffix(line, m[0]), m[2]) {
			r.nextBinaryIfEnded(!r.binary.isRunning(m[2]), m[2])
			r.binary.finish(m[1], m[2], strings.TrimSuffix(line, m[0]))
			return
		}
	}
	if line == "PASS" || line == "FAIL" {
		r.binary.ended = r.binary.ended || !r.binary.anyRunning()
		return
	}
	if strings.Contains(line, "\t") && !r.announced {
		if m := packageEnd.FindStringSubmatch(line); m != nil {
			r.binary.pkg, r.binary.ok = m[1], strings.HasPrefix(line, "ok")
			r.endBinary()
			return
		}
	}
	r.binary.addOutput(line)
}

func (r *goReader) nextBinaryIfEnded(starts bool, name string) {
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
		a.parent = b.latest[ancestor]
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
	b.crash.Reset() // the binary goes on, so that was only a test's output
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
	if b.crash.Len() > 0 && b.current != nil {
		b.current.text.WriteString(b.crash.String())
	}
	b.crash.Reset()
	if !b.isRunning(name) {
		b.begin(name)
	}
	b.current = b.latest[name]
	b.current.setResult(result)
	if result == "FAIL" && !b.current.childFailed {
		b.lastFailed = b.current
	}
}

// hasOwnResult is false for a parent that failed with its subtest, which says nothing about the parent itself.
func (a *attempt) hasOwnResult() bool {
	return a.result == "PASS" || a.result == "FAIL" && !a.childFailed
}

func (a *attempt) setResult(result string) {
	a.result = result
	for p := a.parent; p != nil && result == "FAIL" && !p.childFailed; p = p.parent {
		p.childFailed = true
	}
}

func (b *binaryRun) addOutput(line string) {
	switch {
	case strings.TrimSpace(line) == "" && b.crash.Len() == 0:
	case b.crash.Len() > 0, strings.HasPrefix(line, "panic: "), strings.HasPrefix(line, "fatal error: "):
		b.crash.WriteString(line + "\n")
	case b.current != nil && !b.ended:
		b.current.text.WriteString(line + "\n")
	}
}

// tests joins the attempts of each name. Within one binary any failure fails the test, as with
// -count. A pass in a later binary of the same package is a rerun.
func (r *goReader) tests() []Test {
	qualify := r.announced || slices.ContainsFunc(r.finished, func(b *binaryRun) bool { return b.pkg != r.finished[0].pkg })
	var tests []Test
	index := map[string]int{}
	failedIn := map[string]*binaryRun{}
	for _, b := range r.finished {
		// Without -v, a later "ok" of the package is all that shows the rerun.
		if b.ok && !r.verbose {
			for name, earlier := range failedIn {
				tests[index[name]].Masked = tests[index[name]].Masked || earlier.pkg == b.pkg
			}
		}
		for _, a := range b.attempts {
			if !a.hasOwnResult() {
				continue
			}
			name := a.name
			if qualify && b.pkg != "" {
				name = b.pkg + "." + name
			}
			if _, seen := index[name]; !seen {
				index[name] = len(tests)
				tests = append(tests, Test{Name: name, Quiet: !r.verbose})
			}
			test := &tests[index[name]]
			if a.result == "FAIL" {
				if !test.Failed {
					test.Heading, test.Text = "--- FAIL: "+a.name, a.text.String()
				}
				test.Failed, test.Masked, failedIn[name] = true, false, b
			} else if test.Failed && failedIn[name] != b {
				test.Masked = true
			}
		}
	}
	return tests
}

package testresult

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/racelab/racelab/lab/internal/agent/ansi"
	"github.com/racelab/racelab/lab/internal/agent/lazy"
	"github.com/racelab/racelab/lab/internal/agent/wire"
)

const (
	packagePrefix = "=== PKG   "
	ginkgoStart   = "Running Suite: "
	noTestFiles   = "\t[no test files]"
)

// EndedEarly is why TestMain counts as skipped.
const EndedEarly = "it ended before any test began"

// GoFrame starts each line that a binary with -test.v=test2json prints itself.
const GoFrame = "\x16"

// From Go 1.27 on, such a binary puts these around an error, and an escape before any mark that a test logs.
const errorBegins, errorEnds, escape = "\x0f", "\x0e", "\x1b"

var unmarked = strings.NewReplacer(escape+escape, escape, escape+GoFrame, "", escape+errorBegins, "", escape+errorEnds, "", errorEnds, "")

// PackageLine is the line that, printed before a test binary runs, puts its tests in a package.
func PackageLine(importPath string) string { return packagePrefix + importPath }

var (
	// A test's own output may lack its last newline, so these can start in mid-line.
	startLine   = lazy.Regexp(`=== (RUN|PAUSE|CONT|NAME) +((?:Test|Example|Fuzz)\S*)?$`)
	resultLine  = lazy.Regexp(`--- (PASS|FAIL|SKIP): ((?:Test|Example|Fuzz)\S*) \(-?\d+\.\d+s\)$`)
	packageEnd  = lazy.Regexp(`^(?:ok  |FAIL|\?   )\t(\S+)(?:\s|$)`)
	runningLine = lazy.Regexp(`^\s+(\S+) \(\S+\)$`)
	logPrefix   = lazy.Regexp(`^\s+\S+\.go:\d+: `)
	// gotestsum also counts errors, but any line on stderr is one.
	gotestsumFailed = lazy.Regexp(`^DONE (?:\d+ runs, )?\d+ tests?(?:, \d+ skipped)?, \d+ failures?\b.* in \d`)
	gotestsumBroken = lazy.Regexp(`^(✖  \S|DONE 0 tests, \d+ errors? in \d)`)
	buildError      = lazy.Regexp(`^\S+\.go:\d+:\d+: `)
	ginkgoEnd       = lazy.Regexp(`^(?:SUCCESS|FAIL)!.* -- (\d+) Passed \| \d+ Failed \| (?:\d+ Flaked \| )?(?:\d+ Repeated \| )?` +
		`(\d+) Pending \| (\d+) Skipped`)
)

// attempt is one test from its start to its result.
type attempt struct {
	name        string
	parent      *attempt
	result      string // PASS, FAIL or SKIP; empty while it runs
	paused      bool
	parallel    bool
	childFailed bool
	reason      string // why it was skipped
	text        text
	crash       string
}

// binaryRun is one run of one test binary.
type binaryRun struct {
	*keeper
	pkg        string
	attempts   []*attempt
	latest     map[string]*attempt
	unfinished int      // how many of them have no result
	current    *attempt // whose output this is
	lastFailed *attempt
	outline    []*attempt // the latest result at each depth
	crash      text       // from a panic to the end
	race       text       // without -v, a data race is reported before its test is named
	specs      text       // and so are Ginkgo's specs
	ended      bool       // it printed PASS or FAIL
	ok         bool       // go test said so of its package
	framed     bool       // a line without GoFrame is a test's own, whatever it looks like
}

// goReader reads the output of Go test binaries or of go test, in any of their forms. Where it
// covers several packages, a test's name is IMPORTPATH.NAME.
type goReader struct {
	*keeper
	streams            []*goStream          // the first has all that is not JSON
	packages           map[string]*goStream // the others
	finished           []*binaryRun
	announced, verbose bool
	ran, idle          bool
	failed             bool // a binary or a package, perhaps outside any test
	cutShort           string
	unnamed            wire.Unnamed
	wordless           []string
	inErrors           bool // of gotestsum's summary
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
	return []string{
		"=== RUN ", "--- FAIL: ", "--- PASS: ", "--- SKIP: ", "\trunning tests:", "no tests to run", packagePrefix, "ok  \t", "FAIL\t",
		noTestFiles, "panic: ", "fatal error: ", GoRaceHeading, GoFrame, "=== Failed", "=== Errors", "✖  ", "DONE 0 tests", ginkgoStart,
	}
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
	all := r.tally()
	all.Ran = r.ran && (len(all.Tests) > 0 || len(all.Skips) == 0) ||
		slices.ContainsFunc(all.Tests, func(t Test) bool { return t.Failed })
	all.Skipped, all.Idle, all.Failed, all.Unnamed = len(all.Skips) > 0, r.idle, r.failed, r.unnamed
	all.CutShort = r.cutShort
	if !r.verbose {
		all.Wordless = r.wordless
		return all
	}
	for _, pkg := range r.wordless {
		all.Skips, all.Unnamed.Passed = append(all.Skips, wire.Skip{Name: pkg + ".TestMain", Reason: EndedEarly}), all.Unnamed.Passed-1
	}
	return all
}

// inTest tells that the lines which now come are printed by a test.
func (r *goReader) inTest() bool {
	b := r.streams[0].binary
	return b.framed && !b.ended
}

func (r *goStream) endBinary() {
	if b := r.binary; b != nil && (len(b.attempts) > 0 || !b.crash.empty() || !b.race.empty() || b.pkg != "") {
		b.blameUnfinished()
		r.failed = r.failed || !b.ok && !b.race.empty()
		// A script may filter out the last line of a plain binary, so only a crash shows that it never came.
		if len(b.attempts) > 0 && b.unfinished == 0 && !b.ended && !b.ok && (b.framed || !b.crash.empty()) && !b.anyFailed() {
			r.cutShort = "a test binary ended before its last test did"
		}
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
	case strings.HasPrefix(line, "ok  \t") && strings.HasSuffix(line, "[no tests to run]"), strings.HasSuffix(line, noTestFiles):
		r.idle = true
	case line == "PASS", strings.HasPrefix(line, "ok  \t"):
		r.ran = true
	case strings.HasPrefix(line, "FAIL\t"), line == "FAIL" && r.binary.unfinished == 0,
		strings.HasPrefix(line, "DONE ") && gotestsumFailed().MatchString(line),
		(strings.HasPrefix(line, "DONE ") || strings.HasPrefix(line, "✖")) && gotestsumBroken().MatchString(line),
		r.inErrors && buildError().MatchString(line):
		r.failed = true
	case strings.HasPrefix(line, "DONE 0 tests in "):
		r.idle = true
	case line == "=== Errors":
		r.inErrors = true
	}
}

func (r *goStream) read(line string) {
	if strings.ContainsAny(line, errorEnds+escape) {
		line = unmarked.Replace(line)
	}
	if strings.Contains(line, errorBegins) {
		const mostErrors = 100
		if line = strings.ReplaceAll(line, errorBegins, ""); r.binary.current != nil && len(r.binary.current.text.errors) < mostErrors {
			r.binary.current.text.errors = append(r.binary.current.text.errors, strings.Clone(line))
		}
	}
	framed := strings.Contains(line, GoFrame)
	line = strings.ReplaceAll(line, GoFrame, "")
	if strings.Contains(line, " Passed") {
		r.countSpecs(line)
	}
	if !framed && r.binary.framed && !r.binary.ended && r.binary.unfinished > 0 && !strings.HasPrefix(line, packagePrefix) {
		r.binary.addOutput(line)
		return
	}
	r.readOwn(line)
	r.binary.framed = r.binary.framed || framed
}

// countSpecs reads the last line of Ginkgo, whose specs all run within one test.
func (r *goStream) countSpecs(line string) {
	m := ginkgoEnd().FindStringSubmatch(ansi.Strip(line))
	if m == nil {
		return
	}
	var counts [3]int
	for i := range counts {
		counts[i], _ = strconv.Atoi(m[i+1]) // digits
	}
	r.unnamed.Passed += counts[0]
	r.unnamed.Skipped += counts[1] + counts[2]
	if test := r.binary.current; test != nil && counts[0] == 0 {
		test.reason = "none of its specs ran"
	}
}

// readOwn reads a line that may be the binary's, or go test's.
func (r *goStream) readOwn(line string) {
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
			if r.binary.ok && len(r.binary.attempts) == 0 && !strings.HasSuffix(line, "[no tests to run]") {
				r.unnamed.Passed++ // without -v, a package is all that can be counted
				if !r.binary.ended {
					r.wordless = append(r.wordless, m[1])
				}
			}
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

func (b *binaryRun) anyFailed() bool {
	return slices.ContainsFunc(b.attempts, func(a *attempt) bool { return a.result == "FAIL" })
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
	b.attempts, b.unfinished = append(b.attempts, a), b.unfinished+1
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
	for _, early := range []*text{&b.race, &b.specs} {
		if !early.empty() {
			b.add(&b.current.text, early.String())
			*early = text{}
		}
	}
	b.current.setResult(result)
	b.unfinished--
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

// outcome gives no result to a parent that failed with its subtest, which says nothing about the parent
// itself. One whose subtests were all skipped has shown nothing either.
func (a *attempt) outcome() outcome {
	own := outcome{name: a.name, reason: a.reason}
	switch {
	case a.result == "FAIL" && !a.childFailed:
		own.result, own.heading, own.text, own.crash = failed, "--- FAIL: "+a.name, a.text, a.crash
	case a.result == "SKIP":
		own.result, own.reason = skipped, cmp.Or(a.reason, lastLogged(a.text.String()))
	case a.result == "PASS" && a.reason != "":
		own.result = skipped
	case a.result == "PASS":
		own.result = passed
	}
	return own
}

// lastLogged is the first line of a test's last log entry.
func lastLogged(text string) string {
	for _, line := range slices.Backward(strings.Split(text, "\n")) {
		if prefix := logPrefix().FindString(line); prefix != "" {
			return line[len(prefix):]
		}
	}
	return ""
}

// skipEmptyParents goes from the innermost subtests outwards.
func (b *binaryRun) skipEmptyParents() {
	ran, reasons := map[*attempt]bool{}, map[*attempt]string{}
	for _, a := range slices.Backward(b.attempts) {
		if !ran[a] {
			a.reason = cmp.Or(a.reason, reasons[a])
		}
		if own := a.outcome(); own.result == skipped {
			reasons[a.parent] = cmp.Or(own.reason, "its subtests were skipped")
		} else {
			ran[a.parent] = true
		}
	}
}

func (a *attempt) setResult(result string) {
	if a.result = result; result == "PASS" {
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
	case !b.anyRunning() && (!b.specs.empty() || strings.HasPrefix(line, ginkgoStart)):
		b.add(&b.specs, line)
	case b.current != nil && !b.ended:
		b.add(&b.current.text, line)
	}
}

// tally joins the attempts of each name. Within one binary any failure fails the test, as with
// -count, and else any skip skips it. A pass in a later binary of the same package is a rerun.
func (r *goReader) tally() Report {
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
		all.Crashes = append(all.Crashes, b.unclaimedCrash()...)
		if r.announced && len(b.attempts) == 0 && !b.ended {
			all.Skips = append(all.Skips, wire.Skip{Name: b.pkg + ".TestMain", Reason: EndedEarly})
		}
		b.skipEmptyParents()
		skips := map[string]bool{}
		for _, a := range b.attempts {
			skips[a.name] = skips[a.name] || a.outcome().result == skipped
		}
		for _, a := range b.attempts {
			own := a.outcome()
			if own.quiet = !r.verbose; own.result == unfinished || own.result == passed && skips[a.name] {
				continue
			}
			if qualify && b.pkg != "" {
				own.name = b.pkg + "." + a.name
			}
			all.count(&own)
		}
	}
	return all.Report
}

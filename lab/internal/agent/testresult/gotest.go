package testresult

import (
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
	// gotestsum also counts errors, but any line on stderr is one.
	gotestsumFailed = lazy.Regexp(`^DONE (?:\d+ runs, )?\d+ tests?(?:, \d+ skipped)?, \d+ failures?\b.* in \d`)
	gotestsumBroken = lazy.Regexp(`^(✖  \S|DONE 0 tests, \d+ errors? in \d)`)
	buildError      = lazy.Regexp(`^\S+\.go:\d+:\d+: `)
	ginkgoEnd       = lazy.Regexp(`^(?:SUCCESS|FAIL)!.* -- (\d+) Passed \| \d+ Failed \| (?:\d+ Flaked \| )?(?:\d+ Repeated \| )?` +
		`(\d+) Pending \| (\d+) Skipped`)
)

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

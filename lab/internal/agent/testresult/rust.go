package testresult

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/racelab/racelab/lab/internal/agent/ansi"
	"github.com/racelab/racelab/lab/internal/agent/lazy"
)

var (
	rustTarget = lazy.Regexp(`^\s+(?:Running (?:.* \()?\S*?([^/\s]+)-[0-9a-f]{16}\)?|Doc-tests (\S+))$`)
	rustBegin  = lazy.Regexp(`^running \d+ tests?$`)
	// With one thread, the result follows whatever the test printed.
	rustTest   = lazy.Regexp(`^test (.+?)(?: - should panic| - compile(?: fail)?)? (?:\.\.\. ?(.*)|has been running for over \d+ seconds)$`)
	rustResult = lazy.Regexp(`^(ok|FAILED|ignored|bench:)(?:$|, | +[<(\d])`)
	rustQuiet  = lazy.Regexp(`^(\S.*) --- FAILED$`)
	rustOwner  = lazy.Regexp(`^(?:---- (.+) stdout ----|thread '(.+?)' .*panicked at.*)$`)
	rustEnd    = lazy.Regexp(`^test result: (?:ok|FAILED)\. (\d+) passed; (\d+) failed; (\d+) ignored; (\d+) measured`)
)

// rustReader reads Rust's test harness, as cargo test or a test binary prints it. A name that an
// earlier target has too gets its own target before it.
type rustReader struct {
	tally
	target  string
	targets map[string]string // by test, the first that had it
	verbose bool

	// Of the binary that is running:
	running bool
	tests   []*outcome
	named   map[string]*outcome
	current *outcome // whose output this is
	listing bool     // the names of the failures follow
	section bool     // current's captured output follows
}

func (*rustReader) marks() []string { return []string{"running "} }

func (r *rustReader) read(line string) {
	line = ansi.Strip(line)
	if strings.HasPrefix(line, "   ") && !r.section {
		if m := rustTarget().FindStringSubmatch(line); m != nil {
			r.end(true)
			r.target = m[1] + m[2]
		}
	}
	if strings.HasPrefix(line, "running ") && !r.section && rustBegin().MatchString(line) {
		r.end(true)
		r.running, r.named = true, map[string]*outcome{}
	} else if r.running && !r.readHarness(line) && r.current != nil {
		r.add(&r.current.text, line)
	}
}

// readHarness reports false for a line that is a test's own.
func (r *rustReader) readHarness(line string) bool {
	if m := rustEnd().FindStringSubmatch(line); m != nil {
		ran, skipped := m[1] != "0" || m[2] != "0" || m[4] != "0", m[3] != "0"
		r.Ran, r.Skipped, r.Idle = r.Ran || ran, r.Skipped || skipped, r.Idle || !ran && !skipped
		if !r.verbose {
			passes, _ := strconv.Atoi(m[1]) // digits
			skips, _ := strconv.Atoi(m[3])
			r.Unnamed.Passed, r.Unnamed.Skipped = r.Unnamed.Passed+passes, r.Unnamed.Skipped+skips
		}
		r.end(false)
		return true
	}
	if m := rustOwner().FindStringSubmatch(line); m != nil && m[1] != "" {
		r.current, r.section, r.listing = r.test(m[1]), true, false
		r.current.heading = line
		return true
	} else if m != nil && !r.section {
		r.current = cmp.Or(r.named[m[2]], r.current)
	}
	switch name, indented := strings.CutPrefix(line, "    "); {
	case line == "failures:", line == "successes:":
		r.current, r.section, r.listing = nil, false, line == "failures:"
		return true
	case r.listing && indented:
		r.test(name).result = failed
		return true
	case r.section:
		return false
	}
	return r.readProgress(line)
}

func (r *rustReader) readProgress(line string) bool {
	if m := rustQuiet().FindStringSubmatch(line); m != nil {
		r.test(m[1]).result = failed
		return true
	}
	m := rustTest().FindStringSubmatch(line)
	if m != nil {
		r.current, line = r.test(m[1]), m[2]
		r.verbose = r.verbose || strings.Contains(m[0], " ...")
	}
	if word := rustResult().FindStringSubmatch(line); word != nil && r.current != nil && r.current.result == unfinished {
		r.current.result = map[string]result{"ok": passed, "bench:": passed, "FAILED": failed, "ignored": skipped}[word[1]]
		_, r.current.reason, _ = strings.Cut(line, "ignored, ")
		r.current = nil
		return true
	}
	if m != nil && line != "" {
		r.add(&r.current.text, line)
	}
	return m != nil
}

func (r *rustReader) test(name string) *outcome {
	if r.named[name] == nil {
		r.named[name] = &outcome{name: name}
		r.tests = append(r.tests, r.named[name])
	}
	return r.named[name]
}

// end closes a binary. A test without a result has failed if the binary was cut short, and else only hid its "ok".
func (r *rustReader) end(cutShort bool) {
	if r.targets == nil {
		r.targets = map[string]string{}
	}
	for _, test := range r.tests {
		if test.result == unfinished {
			test.result = map[bool]result{true: failed, false: passed}[cutShort]
		}
		if first, known := r.targets[test.name]; !known {
			r.targets[test.name] = r.target
		} else if first != r.target {
			test.name = r.target + ": " + test.name
		}
		test.quiet = !r.verbose
		r.count(test)
	}
	r.run++
	r.running, r.tests, r.current, r.listing, r.section = false, nil, nil, false, false
}

func (r *rustReader) report() Report {
	if r.running && (r.target != "" || len(r.tests) > 0) {
		r.CutShort = "the tests of " + cmp.Or(r.target, "a Rust binary") + " ended before the last one did"
	}
	r.end(true)
	return r.Report
}

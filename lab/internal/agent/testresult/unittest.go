package testresult

import (
	"strconv"
	"strings"

	"github.com/racelab/racelab/lab/internal/agent/ansi"
	"github.com/racelab/racelab/lab/internal/agent/lazy"
)

var (
	unittestRan     = lazy.Regexp(`^Ran (\d+) tests? in \d[\d.]*s$`)
	unittestEnd     = lazy.Regexp(`^(OK|FAILED|NO TESTS RAN)(?: \((.*=\d+)\))?$`)
	unittestSkipped = lazy.Regexp(`(?:skipped|expected failures)=(\d+)`)
	unittestFailure = lazy.Regexp(`^(?:FAIL|ERROR|UNEXPECTED SUCCESS): ([\w.]+) \(([\w.]+)\)`)
	// With -v. A docstring, or what the test prints, comes between its name and its result.
	unittestStart  = lazy.Regexp(`^(\w+) \(([\w.]+)\)(?:$| \.\.\. )`)
	unittestResult = lazy.Regexp(`(?:^| \.\.\. )(?:(ok)|skipped ['"](.*)['"]|(expected failure))$`)
)

// unittestReader reads Python's unittest, which names the tests that pass only with -v.
type unittestReader struct {
	tally
	unloaded int // modules that could not be imported, each of which it counts as a test

	// Of the run that is going on:
	tests   []*outcome
	named   map[string]*outcome
	current *outcome
	awaited *outcome // the last whose start could be no other program's line
	ran     int
	verbose bool
	ending  bool // it has given the count, and the verdict follows
}

func (*unittestReader) marks() []string { return []string{"Ran ", ") ... ", "FAIL: ", "ERROR: "} }

func (r *unittestReader) read(line string) {
	line = ansi.Strip(line)
	if m := matchAfter(line, unittestFailure, "FAIL: ", "ERROR: ", "UNEXPECTED "); m != nil {
		if r.current = nil; strings.Contains(line, "unittest.loader._FailedTest") {
			r.unloaded++
		} else {
			r.current = r.test(m[1], m[2])
			r.current.result = failed
		}
	} else if m := matchAfter(line, unittestRan, "Ran "); m != nil {
		r.ran, _ = strconv.Atoi(m[1]) // digits
		r.current, r.ending = nil, true
	} else if m := matchAfter(line, unittestEnd, "OK", "FAILED", "NO"); m != nil && r.ending {
		r.Failed = r.Failed || m[1] == "FAILED"
		r.end(m[2])
	} else if r.current != nil && r.current.result == failed {
		r.add(&r.current.text, line)
	} else {
		r.readProgress(line)
	}
}

func (r *unittestReader) readProgress(line string) {
	if strings.Contains(line, " (") {
		if m := unittestStart().FindStringSubmatch(line); m != nil {
			r.current, r.verbose = r.test(m[1], m[2]), true
			if strings.HasPrefix(line, "test") && strings.HasSuffix(m[0], " ... ") {
				r.awaited = r.current
			}
		}
	}
	if r.current == nil {
		return
	}
	if m := unittestResult().FindStringSubmatch(line); m != nil {
		if r.current.result, r.current.reason = skipped, m[2]+m[3]; m[1] != "" {
			r.current.result = passed
		}
		r.current = nil
	}
}

// test takes the name in brackets, which has the method too from Python 3.11.
func (r *unittestReader) test(method, class string) *outcome {
	name := strings.TrimSuffix(class, "."+method) + "." + method
	if r.named[name] == nil {
		r.named[name] = &outcome{name: name}
		r.tests = append(r.tests, r.named[name])
	}
	return r.named[name]
}

// end counts a run only once its last lines confirm that it is unittest's.
func (r *unittestReader) end(counts string) {
	skips := 0
	for _, m := range unittestSkipped().FindAllStringSubmatch(counts, -1) {
		count, _ := strconv.Atoi(m[1]) // digits
		skips += count
	}
	passes := r.ran - skips - r.unloaded
	r.Ran, r.Skipped, r.Idle = r.Ran || passes > 0, r.Skipped || skips > 0, r.Idle || r.ran == 0
	for _, test := range r.tests {
		switch test.result {
		case skipped:
			skips--
		case passed, failed:
			passes--
		}
	}
	r.Unnamed.Passed += max(passes, 0)
	r.Unnamed.Skipped += max(skips, 0)
	for _, test := range r.tests {
		if test.quiet = !r.verbose; test.result != unfinished {
			r.count(test)
		}
	}
	*r = unittestReader{tally: r.tally, named: map[string]*outcome{}}
	r.run++
}

func (r *unittestReader) report() Report {
	if r.awaited != nil && r.awaited == r.current && r.current.result == unfinished {
		r.CutShort = "unittest ended before its last test did"
	}
	return r.Report
}

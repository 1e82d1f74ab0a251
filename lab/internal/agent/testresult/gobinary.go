package testresult

import (
	"cmp"
	"slices"
	"strings"

	"github.com/racelab/racelab/lab/internal/agent/lazy"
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

var logPrefix = lazy.Regexp(`^\s+\S+\.go:\d+: `)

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

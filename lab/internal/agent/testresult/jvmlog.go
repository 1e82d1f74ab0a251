package testresult

import (
	"cmp"
	"strings"

	"github.com/racelab/racelab/lab/internal/agent/lazy"
)

var (
	// Surefire 2 has the class only in the line before, or in brackets. Surefire 3 has it in the name.
	surefireClass   = lazy.Regexp(`Tests run: .*<<< (?:FAILURE|ERROR)! --? in (\S+)`)
	surefireFailure = lazy.Regexp(`^(?:\[ERROR\] )?(\S.*?)(?:\(((?:\w+\.)*[A-Z][\w$]*)\))? +(?:-- )?Time elapsed: .*<<< (?:FAILURE|ERROR)!$`)
	launcherFailure = lazy.Regexp(`^\s+MethodSource \[className = '(.+?)', methodName = '(.+?)'`)
	// The console launcher prints a frame without its "at".
	bareFrame = lazy.Regexp(`^\s+(?:\S+/)?[\w$.]+\.[^.( ]+\([\w .:]+\)$`)
)

// jvmReader reads the failures in a log of Surefire, or of JUnit's console launcher. Neither names every test
// that passes, so a trial's results come from their JUnit files.
type jvmReader struct {
	tally
	class   string
	current *outcome
}

// NewLogReader is a Reader that also knows the runners which name only their failures.
func NewLogReader() *Reader {
	r := NewReader(nil)
	r.asleep = append(r.asleep, &jvmReader{tally: newTally(&r.keeper)})
	return r
}

func (*jvmReader) marks() []string { return []string{"<<< FAILURE!", "<<< ERROR!", "MethodSource ["} }

func (r *jvmReader) read(line string) {
	class, failure, method := surefireClass().FindStringSubmatch(line), surefireFailure().FindStringSubmatch(line), launcherFailure().FindStringSubmatch(line)
	switch {
	case class != nil:
		r.begin("")
		r.class = class[1]
	case failure != nil:
		owner := cmp.Or(r.class, failure[2])
		r.begin(strings.TrimPrefix(owner+"."+strings.TrimPrefix(failure[1], owner+"."), "."))
	case method != nil:
		r.begin(method[1] + "." + method[2])
	case strings.HasPrefix(line, "[INFO]"), strings.HasPrefix(line, "Test run finished"), strings.HasPrefix(line, "  JUnit "):
		r.begin("")
	case r.current != nil && bareFrame().MatchString(line):
		r.add(&r.current.text, "\tat "+strings.TrimSpace(line))
	case r.current != nil:
		r.add(&r.current.text, strings.TrimPrefix(line, "    => "))
	}
}

func (r *jvmReader) begin(name string) {
	if r.current != nil {
		r.count(r.current)
	}
	if r.current = nil; name != "" {
		r.current = &outcome{name: name, result: failed, quiet: true}
	}
}

func (r *jvmReader) report() Report {
	r.begin("")
	return r.Report
}

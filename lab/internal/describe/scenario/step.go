package scenario

import (
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/describe/condition"
)

// Step is a step as written. Exactly one field of the first group is set.
type Step struct {
	Args     []string `yaml:"run"` // in list form: exact, with no variables
	Run      string   // as text: split like a shell's words, with variables
	Shell    string
	Connect  string
	File     string
	Pause    time.Duration
	Until    *Step
	Together [][]Step

	Dir      string
	Keep     string
	Exit     ExitCode
	Want     *string // a program's output, or a socket's or file's state
	Matches  string
	Outcomes map[string]string
	Stderr   *Stderr
	Within   time.Duration
	Every    time.Duration

	Otherwise string
	KeepGoing bool `yaml:"keep_going"`
	Message   string
	PassesAs  string `yaml:"passes_as"`

	Mark       string
	Measure    string
	From       string
	OnlyFailed bool `yaml:"only_failed"`

	Varied Varied `yaml:"-"`
}

// Stderr is what a step checks on its program's stderr.
type Stderr struct {
	Keep     string
	Want     *string
	Matches  string
	Outcomes map[string]string // by a part of the text, since errors name paths and pids
}

// ExitCode is the code that a step wants of its program.
type ExitCode int

// AnyExit accepts every code.
const AnyExit ExitCode = -1

func (c ExitCode) String() string {
	if c == AnyExit {
		return "any"
	}
	return strconv.Itoa(int(c))
}

// What `want` takes on a socket or a file.
const (
	wantAnswers  = "answers"
	wantRefused  = "refused"
	wantExists   = "exists"
	wantMissing  = "missing"
	wantNonEmpty = "non_empty"
)

var (
	programOptions = []string{"dir", "keep", "exit", "want", "matches", "outcomes", "stderr"}
	// actionOptions has each action's own keys.
	actionOptions = map[string][]string{
		"run":      programOptions,
		"shell":    programOptions,
		"connect":  {"want"},
		"file":     {"want", "matches", "keep"},
		"pause":    nil,
		"until":    {"within", "every"},
		"together": nil,
	}
	failureOptions = []string{"otherwise", "keep_going", "message"}
	commonOptions  = append([]string{"passes_as", "mark", "measure", "from", "only_failed"}, failureOptions...)
	probeActions   = []string{"run", "shell", "connect", "file"}
)

func (s *Step) keys() keys {
	return keysOf(s).and(keys{
		"run":       s.readRun,
		"shell":     with(&s.Shell, readFilled),
		"connect":   with(&s.Connect, readAddress),
		"file":      with(&s.File, readPath),
		"until":     with(&s.Until, readProbe),
		"together":  with(&s.Together, readActors),
		"dir":       with(&s.Dir, readPath),
		"keep":      with(&s.Keep, readKept),
		"exit":      with(&s.Exit, readExit),
		"matches":   with(&s.Matches, readPattern),
		"outcomes":  with(&s.Outcomes, pairs((*node).asText, readFailureName)),
		"otherwise": with(&s.Otherwise, readFailureName),
		"message":   with(&s.Message, readTemplate),
		"passes_as": with(&s.PassesAs, readFilled),
		"mark":      with(&s.Mark, readName),
		"measure":   with(&s.Measure, readName),
		"from":      with(&s.From, readName),
		"stderr":    with(&s.Stderr, readStderr),
	}).varying(&s.Varied, "pause", "within", "every", "exit")
}

func (s *Stderr) keys() keys {
	return keys{
		"keep":     with(&s.Keep, readKept),
		"want":     func(n *node) { s.Want = new(checked(checkTemplate)(n)) },
		"matches":  with(&s.Matches, readPattern),
		"outcomes": with(&s.Outcomes, pairs(readPart, readFailureName)),
	}
}

func readStderr(n *node) *Stderr {
	n.require(len(n.entries) > 0, "`want`, `matches`, `outcomes` or `keep` under it, as in {matches: refused}")
	s := &Stderr{}
	s.keys().read(n)
	return s
}

func readPart(n *node) string {
	if n.asText() == "" {
		n.failf("every text contains the empty one; to want nothing on stderr, write `want: ''`")
	}
	return n.text
}

func readSteps(n *node) []Step {
	if len(n.asList()) == 0 {
		n.failf("`%s` has no steps", n.name)
	}
	return each(readStep)(n)
}

func readStep(n *node) (s Step) {
	n.require(n.kind == mapping, "a step, such as `run: ./test.sh`")
	s.keys().read(n)
	action := actionOf(n)
	for _, e := range n.entries {
		switch word := e.word(); {
		case action == "together" && slices.Contains(failureOptions, word):
			e.key.failf("`%s` belongs in an actor's step, since `together` itself checks nothing", word)
		case word == action, slices.Contains(commonOptions, word), slices.Contains(actionOptions[action], word):
		case action == "until":
			e.key.failf("`%s` belongs inside `until`, with what is polled", word)
		default:
			e.key.failf("`%s` does not go with `%s`", word, action)
		}
	}
	if want := n.get("want"); want != nil {
		s.readWant(want, action)
	}
	return s
}

func actionOf(n *node) string {
	actions := slices.Sorted(maps.Keys(actionOptions))
	given := n.keysAmong(actions...)
	if len(given) == 0 {
		n.failf("this step does nothing%s", hint("", actions))
	}
	if len(given) > 1 {
		given[1].failf("a step does one thing, and this has both `%s` and `%s`; start the next step with `- `", given[0].text, given[1].text)
	}
	return given[0].text
}

func (s *Step) readRun(n *node) {
	if n.kind != list {
		s.Run = n.asText()
		_, err := splitWords(s.Run)
		n.check(err)
	} else if s.Args = read[[]string](n); len(s.Args) == 0 || s.Args[0] == "" {
		n.failf("`%s` names no program", n.name)
	}
}

func readExit(n *node) ExitCode {
	if n.text == "any" {
		return AnyExit
	}
	code, err := strconv.Atoi(n.text)
	n.require(err == nil && code >= 0 && code <= 255, "a code from 0 to 255, or any")
	return ExitCode(code)
}

func (s *Step) readWant(n *node, action string) {
	switch action {
	case "connect":
		*s.Want = n.oneOf("state of a socket", wantAnswers, wantRefused)
	case "file":
		*s.Want = n.oneOf("state of a file", wantExists, wantMissing, wantNonEmpty)
		if *s.Want == wantMissing && (s.Matches != "" || s.Keep != "") {
			n.failf("a missing file has no text to match or keep")
		}
	default:
		n.check(checkTemplate(*s.Want))
	}
}

func readProbe(n *node) *Step {
	for _, e := range n.entries {
		word := e.word()
		if slices.Contains(commonOptions, word) || slices.Contains(actionOptions["until"], word) {
			e.key.failf("`%s` belongs beside `until`, not inside it", word)
		}
		if _, isAction := actionOptions[word]; isAction && !slices.Contains(probeActions, word) {
			e.key.failf("`until` cannot poll `%s`%s", word, hint("", probeActions))
		}
	}
	return new(readStep(n))
}

func readActors(n *node) [][]Step {
	n.require(len(n.items) >= 2, "two or more actors, each a step or a list of steps")
	return each(readSteps)(n)
}

func readTemplate(n *node) string {
	n.check(checkTemplate(readFilled(n)))
	return n.text
}

// readPath refuses what only a shell would expand. Taken as it stands it would never exist, and a check for that would always pass.
func readPath(n *node) string {
	if strings.HasPrefix(n.text, "~/") {
		n.failf("`%s` does not expand `~`; write $HOME", n.name)
	}
	if strings.Contains(n.text, "*") || strings.Contains(n.text, "$(") {
		n.failf("`%s` takes one path, with no glob or substitution; use `shell`, and `keep` its output", n.name)
	}
	return readTemplate(n)
}

// readAddress refuses what would be taken for the path of a socket that never answers.
func readAddress(n *node) string {
	_, notPort := strconv.Atoi(n.text)
	n.require(notPort != nil && !strings.Contains(n.text, "://"), "HOST:PORT, such as localhost:8080, or a Unix socket's path")
	return readPath(n)
}

func readFailureName(n *node) string {
	if n.text == wire.OutcomePass {
		n.failf("`%s` cannot name a failure", n.text)
	}
	return readFilled(n)
}

// ownVariables are those that racelab sets.
var ownVariables = []string{"TRIAL", "TRIAL_DIR", "OUTPUT"}

func readKept(n *node) string {
	if slices.Contains(ownVariables, n.asText()) {
		n.failf("racelab sets %s itself; keep the output under another name", n.text)
	}
	if !condition.IsVariableName(n.text) {
		n.failf("`keep` wants a variable's name, without `$`: letters, digits and _")
	}
	return n.text
}

package scenario

import (
	"errors"
	"fmt"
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
	Args     []string // run in list form: exact, with no variables
	Run      string   // run as text: split like a shell's words, with variables
	Shell    string
	Connect  string
	File     string
	Pause    time.Duration
	Until    *Step
	Together [][]Step

	Dir      string
	Keep     string
	Exit     int
	AnyExit  bool
	Want     *string // a program's output, or a socket's or file's state
	Matches  string
	Outcomes map[string]string
	Within   time.Duration
	Every    time.Duration

	Otherwise string
	KeepGoing bool
	Message   string
	PassesAs  string

	Mark       string
	Measure    string
	From       string
	OnlyFailed bool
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
	programOptions = []string{"dir", "keep", "exit", "want", "matches", "outcomes"}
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
	return keys{
		"run":         s.readRun,
		"shell":       with(&s.Shell, readFilled),
		"connect":     with(&s.Connect, readAddress),
		"file":        with(&s.File, readPath),
		"pause":       to(&s.Pause),
		"until":       with(&s.Until, readProbe),
		"together":    with(&s.Together, readActors),
		"dir":         with(&s.Dir, readPath),
		"keep":        with(&s.Keep, checked(checkKept)),
		"exit":        s.readExit,
		"want":        to(&s.Want),
		"matches":     with(&s.Matches, readPattern),
		"outcomes":    with(&s.Outcomes, pairs((*node).asText, readFailureName)),
		"within":      to(&s.Within),
		"every":       to(&s.Every),
		"otherwise":   with(&s.Otherwise, readFailureName),
		"keep_going":  to(&s.KeepGoing),
		"message":     with(&s.Message, readTemplate),
		"passes_as":   with(&s.PassesAs, readFilled),
		"mark":        with(&s.Mark, readName),
		"measure":     with(&s.Measure, readName),
		"from":        with(&s.From, readName),
		"only_failed": to(&s.OnlyFailed),
	}
}

func readSteps(n *node) ([]Step, error) {
	if len(n.asList()) == 0 {
		return nil, n.errorf("`%s` has no steps", n.name)
	}
	return each(readStep)(n)
}

func readStep(n *node) (Step, error) {
	var s Step
	if n.kind != mapping {
		return s, n.mismatch("a step, such as `run: ./test.sh`")
	}
	if err := s.keys().read(n); err != nil {
		return s, err
	}
	action, err := actionOf(n)
	if err != nil {
		return s, err
	}
	for _, e := range n.entries {
		word := e.word()
		if action == "together" && slices.Contains(failureOptions, word) {
			return s, e.key.errorf("`%s` belongs in an actor's step, since `together` itself checks nothing", word)
		}
		if word == action || slices.Contains(commonOptions, word) || slices.Contains(actionOptions[action], word) {
			continue
		}
		if action == "until" {
			return s, e.key.errorf("`%s` belongs inside `until`, with what is polled", word)
		}
		return s, e.key.errorf("`%s` does not go with `%s`", word, action)
	}
	return s, s.readWant(n, action)
}

func actionOf(n *node) (string, error) {
	action := ""
	for _, e := range n.entries {
		if _, isAction := actionOptions[e.word()]; !isAction {
			continue
		}
		if action != "" {
			return "", e.key.errorf("a step does one thing, and this has both `%s` and `%s`; start the next step with `- `", action, e.word())
		}
		action = e.word()
	}
	if action == "" {
		return "", n.errorf("this step does nothing%s", hint("", slices.Sorted(maps.Keys(actionOptions))))
	}
	return action, nil
}

func (s *Step) readRun(n *node) (err error) {
	if n.kind != list {
		s.Run, err = checked(func(text string) error {
			_, err := splitWords(text)
			return err
		})(n)
		return err
	}
	if s.Args, err = each((*node).asText)(n); err == nil && (len(s.Args) == 0 || s.Args[0] == "") {
		return n.errorf("`%s` names no program", n.name)
	}
	return err
}

func (s *Step) readExit(n *node) (err error) {
	if s.AnyExit = n.text == "any"; s.AnyExit {
		return nil
	}
	if s.Exit, err = strconv.Atoi(n.text); err != nil || s.Exit < 0 || s.Exit > 255 {
		return n.mismatch("a code from 0 to 255, or any")
	}
	return nil
}

func (s *Step) readWant(step *node, action string) (err error) {
	n := step.get("want")
	switch {
	case n == nil:
	case action == "connect":
		*s.Want, err = n.oneOf("state of a socket", wantAnswers, wantRefused)
	case action == "file":
		*s.Want, err = n.oneOf("state of a file", wantExists, wantMissing, wantNonEmpty)
		if *s.Want == wantMissing && (s.Matches != "" || s.Keep != "") {
			return n.errorf("a missing file has no text to match or keep")
		}
	default:
		err = n.wrap(checkTemplate(*s.Want))
	}
	return err
}

func readProbe(n *node) (*Step, error) {
	for _, e := range n.entries {
		word := e.word()
		if slices.Contains(commonOptions, word) || slices.Contains(actionOptions["until"], word) {
			return nil, e.key.errorf("`%s` belongs beside `until`, not inside it", word)
		}
		if _, isAction := actionOptions[word]; isAction && !slices.Contains(probeActions, word) {
			return nil, e.key.errorf("`until` cannot poll `%s`%s", word, hint("", probeActions))
		}
	}
	probe, err := readStep(n)
	return &probe, err
}

func readActors(n *node) ([][]Step, error) {
	if len(n.items) < 2 {
		return nil, n.mismatch("two or more actors, each a step or a list of steps")
	}
	return each(readSteps)(n)
}

func readTemplate(n *node) (string, error) {
	if _, err := readFilled(n); err != nil {
		return "", err
	}
	return checked(checkTemplate)(n)
}

// readPath refuses what only a shell would expand. Taken as it stands it would never exist, and a check for that would always hold.
func readPath(n *node) (string, error) {
	if strings.HasPrefix(n.text, "~/") {
		return "", n.errorf("`%s` does not expand `~`; write $HOME", n.name)
	}
	if strings.Contains(n.text, "*") || strings.Contains(n.text, "$(") {
		return "", n.errorf("`%s` takes one path, with no glob or substitution; use `shell`, and `keep` its output", n.name)
	}
	return readTemplate(n)
}

// readAddress refuses what would be taken for the path of a socket that never answers.
func readAddress(n *node) (string, error) {
	if _, err := strconv.Atoi(n.text); err == nil || strings.Contains(n.text, "://") {
		return "", n.mismatch("HOST:PORT, such as localhost:8080, or a Unix socket's path")
	}
	return readPath(n)
}

func readFailureName(n *node) (string, error) {
	if n.text == wire.OutcomePass {
		return "", n.errorf("`%s` cannot name a failure", n.text)
	}
	return readFilled(n)
}

func checkKept(name string) error {
	switch {
	case name == "TRIAL", name == "TRIAL_DIR", name == "OUTPUT":
		return fmt.Errorf("racelab sets %s itself; keep the output under another name", name)
	case !condition.IsVariableName(name):
		return errors.New("`keep` wants a variable's name, without `$`: letters, digits and _")
	}
	return nil
}

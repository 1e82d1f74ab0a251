package scenario

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/racelab/racelab/lab/internal/describe/condition"
)

// Encode writes s as YAML that Parse reads back equal, but for Dir.
func (s *Scenario) Encode() string { return strings.Join(s.node().lines(), "\n") + "\n" }

// setGiven writes a text, number, duration or switch unless it is zero.
func setGiven[T comparable](n *node, key string, value T) {
	var zero T
	if value != zero {
		n.set(key, textNode(fmt.Sprint(value)))
	}
}

func (s *Scenario) node() *node {
	n := &node{}
	setGiven(n, "format", format)
	setGiven(n, "name", s.Name)
	setGiven(n, "about", s.About)
	if len(s.Matrix) > 0 {
		n.set("matrix", loneOrList(s.Matrix, matrixNode))
	}
	setGiven(n, "trials", s.Trials)
	setGiven(n, "timeout", s.Timeout)
	setGiven(n, "files", s.Files)
	setGiven(n, "max_copy", exactSize(s.MaxCopy))
	setGiven(n, "fresh_copy", s.FreshCopy)
	n.setFilled("programs", pairsNode(s.Programs))
	n.setFilled("package", listNode(s.Packages, textNode))
	setGiven(n, "setup", s.Setup)
	n.setFilled("env", pairsNode(s.Env))
	n.setFilled("private_env", listNode(s.PrivateEnv, textNode))
	setGiven(n, "beside", s.Beside)
	setGiven(n, "network", s.Network)
	setGiven(n, "memory", exactSize(s.Memory))
	setGiven(n, "processes", s.Processes)
	setGiven(n, "temp_size", exactSize(s.TempSize))
	setGiven(n, "match", s.Match)
	setGiven(n, "read_junit", s.ReadJUnit)
	setGiven(n, "fail_on_leftovers", s.FailOnLeftovers)
	n.setFilled("before_all", stepsNode(s.BeforeAll))
	n.setFilled("before_each", stepsNode(s.BeforeEach))
	n.setFilled("after_each", stepsNode(s.AfterEach))

	if len(s.Arms) == 1 && s.Arms[0].Name == commandName && s.Arms[0].About == "" {
		n.entries = append(n.entries, s.Arms[0].shorthand().entries...)
		return n
	}
	arms := &node{}
	for _, arm := range s.Arms {
		arms.set(arm.Name, arm.node())
	}
	n.set("arms", arms)
	return n
}

func (a Arm) node() *node {
	n := &node{}
	setGiven(n, "about", a.About)
	n.setFilled("expect", loneOrList(a.Expect, Expectation.node))
	n.set("steps", stepsNode(a.Steps))
	return n
}

// shorthand is node, with `command` for a lone run step that has no options.
func (a Arm) shorthand() *node {
	n := a.node()
	if len(a.Steps) == 1 && reflect.DeepEqual(a.Steps[0], Step{Args: a.Steps[0].Args, Run: a.Steps[0].Run}) {
		n.entries[len(n.entries)-1] = entry{textNode("command"), a.Steps[0].node().get("run")}
	}
	return n
}

func (e Expectation) node() *node {
	then := textNode(string(e.Then.Kind))
	if e.Then.Kind == condition.AtMost || e.Then.Kind == condition.AtLeast {
		then = &node{}
		then.set(string(e.Then.Kind), textNode(strconv.FormatFloat(e.Then.Rate, 'f', -1, 64)))
	}
	if e.When == nil {
		return then
	}
	n := &node{}
	n.set("when", matrixNode(e.When))
	n.set("then", then)
	return n
}

func stepsNode(steps []Step) *node { return listNode(steps, Step.node) }

func (s Step) node() *node {
	n := &node{}
	n.setFilled("run", listNode(s.Args, textNode))
	setGiven(n, "run", s.Run)
	setGiven(n, "shell", s.Shell)
	setGiven(n, "connect", s.Connect)
	setGiven(n, "file", s.File)
	setGiven(n, "pause", s.Pause)
	if s.Until != nil {
		n.set("until", s.Until.node())
	}
	n.setFilled("together", listNode(s.Together, stepsNode))
	setGiven(n, "dir", s.Dir)
	setGiven(n, "keep", s.Keep)
	if s.AnyExit {
		setGiven(n, "exit", "any")
	} else {
		setGiven(n, "exit", s.Exit)
	}
	if s.Want != nil {
		n.set("want", textNode(*s.Want))
	}
	setGiven(n, "matches", s.Matches)
	n.setFilled("outcomes", pairsNode(s.Outcomes))
	setGiven(n, "within", s.Within)
	setGiven(n, "every", s.Every)
	setGiven(n, "otherwise", s.Otherwise)
	setGiven(n, "keep_going", s.KeepGoing)
	setGiven(n, "message", s.Message)
	setGiven(n, "passes_as", s.PassesAs)
	setGiven(n, "mark", s.Mark)
	setGiven(n, "measure", s.Measure)
	setGiven(n, "from", s.From)
	setGiven(n, "only_failed", s.OnlyFailed)
	return n
}

func matrixNode(m condition.Matrix) *node {
	n, varied := &node{kind: mapping}, &node{}
	for _, axis := range m.Axes() {
		values := m[axis]
		if key, isVariable := axis.Key(); isVariable {
			varied.set(key, listNode(values, textNode))
			continue
		}
		switch {
		case axis == condition.Hold && len(values) > 1:
			n.set(string(axis), listNode(values, func(holds string) *node { return listNode([]string{holds}, textNode) }))
		case axis == condition.Hold, len(values) == 1 && !strings.Contains(values[0], ","):
			n.set(string(axis), loneOrList(values, textNode))
		default:
			n.set(string(axis), listNode(values, textNode))
		}
	}
	n.setFilled("vary", varied)
	return n
}

func loneOrList[T any](values []T, write func(T) *node) *node {
	if len(values) == 1 {
		return write(values[0])
	}
	return listNode(values, write)
}

func pairsNode(values map[string]string) *node {
	n := &node{}
	for _, key := range slices.Sorted(maps.Keys(values)) {
		n.set(key, textNode(values[key]))
	}
	return n
}

// exactSize uses the largest unit that loses nothing.
func exactSize(bytes int64) string {
	if bytes == 0 {
		return ""
	}
	unit := "B"
	for _, larger := range []string{"KiB", "MiB", "GiB"} {
		if bytes%1024 != 0 {
			break
		}
		bytes, unit = bytes/1024, larger
	}
	return strconv.FormatInt(bytes, 10) + unit
}

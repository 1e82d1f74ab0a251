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

// fieldsNode writes the fields of a struct that are set, in their order.
func fieldsNode(from any, varied Varied) *node {
	n := &node{}
	for field, value := range reflect.ValueOf(from).Fields() {
		if key, has := keyOf(field); varied[key] != "" {
			n.set(key, textNode(varied[key]))
		} else if has && isSet(value) {
			n.set(key, valueNode(key, value.Interface()))
		}
	}
	return n
}

func isSet(value reflect.Value) bool {
	if value.Kind() == reflect.Slice || value.Kind() == reflect.Map {
		return value.Len() > 0
	}
	return !value.IsZero()
}

func valueNode(key string, value any) *node {
	switch value := value.(type) {
	case *string:
		return textNode(*value)
	case []string:
		return listNode(value, textNode)
	case map[string]string:
		return pairsNode(value)
	case []condition.Matrix:
		return loneOrList(value, matrixNode)
	case []Expectation:
		return loneOrList(value, Expectation.node)
	case *Step:
		return value.node()
	case *Stderr:
		return fieldsNode(*value, nil)
	case []Step:
		return stepsNode(value)
	case [][]Step:
		return listNode(value, stepsNode)
	case int64:
		if key != "processes" {
			return textNode(exactSize(value))
		}
	}
	return textNode(fmt.Sprint(value))
}

func (s *Scenario) node() *node {
	n := &node{}
	n.set("format", textNode(strconv.Itoa(format)))
	n.entries = append(n.entries, fieldsNode(*s, s.Varied).entries...)
	if len(s.Arms) == 1 && s.Arms[0].hasShorthand() {
		n.entries = append(n.entries, s.Arms[0].shorthand().entries...)
		return n
	}
	arms := &node{}
	for _, arm := range s.Arms {
		arms.set(arm.Name, fieldsNode(arm, nil))
	}
	n.set("arms", arms)
	return n
}

func (a Arm) hasShorthand() bool {
	return a.Name == commandName && a.About == "" && len(a.BeforeAll)+len(a.BeforeEach)+len(a.AfterEach) == 0
}

// shorthand gives the arm's keys, with `command` for a lone run step that has no options.
func (a Arm) shorthand() *node {
	n := fieldsNode(a, nil)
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

func (s Step) node() *node { return fieldsNode(s, s.Varied) }

func matrixNode(m condition.Matrix) *node {
	n, varied := &node{kind: mapping}, &node{}
	for _, axis := range m.Axes() {
		values := m[axis]
		if key, isVariable := axis.Key(); isVariable {
			varied.set(key, listNode(values, textNode))
			continue
		}
		switch {
		case axis.IsJoined() && len(values) > 1:
			n.set(string(axis), listNode(values, func(holds string) *node { return listNode([]string{holds}, textNode) }))
		case axis.IsJoined(), len(values) == 1 && !strings.Contains(values[0], ","):
			n.set(string(axis), loneOrList(values, textNode))
		default:
			n.set(string(axis), listNode(values, textNode))
		}
	}
	if len(varied.entries) > 0 {
		n.set("vary", varied)
	}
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
	unit := "B"
	for _, larger := range []string{"KiB", "MiB", "GiB"} {
		if bytes%1024 != 0 {
			break
		}
		bytes, unit = bytes/1024, larger
	}
	return strconv.FormatInt(bytes, 10) + unit
}

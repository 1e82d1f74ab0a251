package scenario

import (
	"cmp"
	"slices"
	"strings"

	"github.com/racelab/racelab/lab/internal/describe/condition"
)

func (r reader) matrix(n *node) condition.Matrix {
	m := condition.Matrix{}
	r.axisKeys(m).read(n)
	return m
}

func (r reader) axisKeys(m condition.Matrix) keys {
	k := keys{"vary": func(n *node) { r.readVary(n, m) }}
	for _, axis := range condition.Axes() {
		k[string(axis)] = func(n *node) { m[axis] = r.axisValues(axis, n) }
	}
	return k
}

// written lists the nodes that each give one value of an axis.
func written(axis condition.Axis, n *node) []*node {
	isList := func(item *node) bool { return item.kind == list }
	if axis.IsJoined() && len(n.items) > 0 && !slices.ContainsFunc(n.items, isList) {
		return []*node{n}
	}
	if _, varied := axis.Key(); varied || axis.IsJoined() || n.kind != scalar {
		return n.asList()
	}
	var values []*node
	for text := range strings.SplitSeq(n.text, ",") { // as the flag is typed
		value := *n
		value.text = text
		values = append(values, &value)
	}
	return values
}

func (r reader) axisValues(axis condition.Axis, n *node) (values []string) {
	readText := (*node).asText
	if axis.IsJoined() {
		readText = func(n *node) string { return joinTogether(axis, n) }
	}
	for _, item := range written(axis, n) {
		value, err := condition.Parse(axis, readText(item))
		item.check(err)
		value, err = r.locate(axis, value)
		item.check(err)
		values = append(values, value)
	}
	n.require(len(values) > 0, "one or more values")
	return values
}

// joinTogether makes one value of the holds or pins that apply together.
func joinTogether(axis condition.Axis, n *node) string {
	texts := each(checked(func(text string) error {
		_, err := condition.Parse(axis, text)
		return err
	}))(n)
	if len(texts) > 1 && slices.Contains(texts, condition.Plain(axis)) {
		n.failf("the %ss of one list apply together; to run with and without them, write [[none], [%s]]", axis, strings.ToUpper(string(axis)))
	}
	return strings.Join(texts, "; ")
}

// readVary takes a mapping of variables to their values, or KEY=a,b as the flag does.
func (r reader) readVary(n *node, m condition.Matrix) {
	if n.kind == mapping {
		for _, e := range n.entries {
			axis := condition.Variable(readVariableName(e.key))
			m[axis] = r.axisValues(axis, e.value)
		}
		return
	}
	for _, item := range n.asList() {
		item.require(item.kind == scalar, "KEY=a,b")
		axis, values, err := condition.ParseVary(item.text)
		item.check(err)
		if m[axis] != nil {
			item.failf("%s is varied twice", axis)
		}
		m[axis] = values
	}
}

// settleMatrix adds the axes of the top level to every matrix, and bounds the result.
func settleMatrix(n *node, s *Scenario, everywhere condition.Matrix) {
	for i, m := range s.Matrix {
		for _, axis := range everywhere.Axes() {
			if m[axis] != nil {
				n.get("matrix").asList()[i].failf("%s is both in this matrix and at the top level; keep one", axis)
			}
		}
	}
	s.Matrix = condition.Override(s.Matrix, everywhere, false)
	at := cmp.Or(n.get("matrix"), n)
	conditions, err := condition.Expand(s.Matrix)
	at.check(err)
	if len(conditions)*len(s.Arms) > condition.MaxCells {
		at.failf("%d arms under %d conditions are over the limit of %d cells", len(s.Arms), len(conditions), condition.MaxCells)
	}
}

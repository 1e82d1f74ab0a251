package scenario

import (
	"maps"
	"slices"
	"strings"

	"github.com/racelab/racelab/lab/internal/describe/condition"
)

func (r reader) matrix(n *node) (condition.Matrix, error) {
	m := condition.Matrix{}
	return m, r.axisKeys(m).read(n)
}

func (r reader) axisKeys(m condition.Matrix) keys {
	k := keys{"vary": func(n *node) error { return readVary(n, m) }}
	for _, axis := range condition.Axes() {
		k[string(axis)] = func(n *node) (err error) {
			m[axis], err = r.axisValues(axis, written(axis, n))
			if err == nil && len(m[axis]) == 0 {
				return n.mismatch("one or more values")
			}
			return err
		}
	}
	return k
}

// written lists the nodes that each give one value of an axis.
func written(axis condition.Axis, n *node) []*node {
	isList := func(item *node) bool { return item.kind == list }
	if axis == condition.Hold && len(n.items) > 0 && !slices.ContainsFunc(n.items, isList) {
		return []*node{n}
	}
	if axis == condition.Hold || n.kind != scalar {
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

func (r reader) axisValues(axis condition.Axis, items []*node) ([]string, error) {
	var values []string
	for _, item := range items {
		read := (*node).asText
		if axis == condition.Hold {
			read = joinHolds
		}
		text, err := read(item)
		if err != nil {
			return nil, err
		}
		value, err := condition.Parse(axis, text)
		if err == nil {
			value, err = r.locate(axis, value)
		}
		if err != nil {
			return nil, item.wrap(err)
		}
		values = append(values, value)
	}
	return values, nil
}

// joinHolds makes one value of holds that apply together.
func joinHolds(n *node) (string, error) {
	texts, err := each(func(item *node) (string, error) {
		return checked(func(text string) error {
			_, err := condition.Parse(condition.Hold, text)
			return err
		})(item)
	})(n)
	if len(texts) > 1 && slices.Contains(texts, condition.Plain(condition.Hold)) {
		return "", n.errorf("the holds of one list apply together; to run with and without them, write [[none], [HOLD]]")
	}
	return strings.Join(texts, "; "), err
}

// readVary takes a mapping of variables to their values, or KEY=a,b as the flag does.
func readVary(n *node, m condition.Matrix) error {
	if n.kind == mapping {
		for _, e := range n.entries {
			key, err := readVariableName(e.key)
			if err != nil {
				return err
			}
			axis := condition.Variable(key)
			if m[axis], err = (reader{}).axisValues(axis, e.value.asList()); err != nil {
				return err
			}
			if len(m[axis]) == 0 {
				return e.value.mismatch("one or more values")
			}
		}
		return nil
	}
	for _, item := range n.asList() {
		if item.kind != scalar {
			return item.mismatch("KEY=a,b")
		}
		axis, values, err := condition.ParseVary(item.text)
		if err != nil {
			return item.wrap(err)
		}
		if m[axis] != nil {
			return item.errorf("%s is varied twice", axis)
		}
		m[axis] = values
	}
	return nil
}

// settleMatrix adds the axes of the top level to every matrix, and bounds the result.
func settleMatrix(n *node, s *Scenario, everywhere condition.Matrix) error {
	if len(s.Matrix) == 0 && len(everywhere) > 0 {
		s.Matrix = []condition.Matrix{{}}
	}
	for i, m := range s.Matrix {
		for _, axis := range everywhere.Axes() {
			if m[axis] != nil {
				return n.get("matrix").asList()[i].errorf("%s is both in this matrix and at the top level; keep one", axis)
			}
		}
		maps.Copy(m, everywhere.Clone())
	}
	at := n
	if matrix := n.get("matrix"); matrix != nil {
		at = matrix
	}
	conditions, err := condition.Expand(s.Matrix)
	if err != nil {
		return at.wrap(err)
	}
	if len(conditions)*len(s.Arms) > condition.MaxCells {
		return at.errorf("%d arms under %d conditions are over the limit of %d cells", len(s.Arms), len(conditions), condition.MaxCells)
	}
	return nil
}

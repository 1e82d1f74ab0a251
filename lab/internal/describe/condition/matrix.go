package condition

import (
	"slices"

	"github.com/samber/lo"

	"github.com/racelab/racelab/lab/internal/fault"
)

// MaxCells bounds a scenario's arms times its conditions.
const MaxCells = 10_000

// Matrix stands for the product of its axes' values.
type Matrix map[Axis][]string

// Axes lists the axes that m names, in order.
func (m Matrix) Axes() []Axis { return inOrder(m) }

// Clone copies m and its lists.
func (m Matrix) Clone() Matrix {
	if m == nil {
		return nil
	}
	clone := make(Matrix, len(m))
	for axis, values := range m {
		clone[axis] = slices.Clone(values)
	}
	return clone
}

// Selects tells whether c has one of m's values on each of m's axes.
func (m Matrix) Selects(c Condition) bool {
	for axis, values := range m {
		value, named := c[axis]
		if !named {
			if value = Plain(axis); value == "" {
				return false
			}
		}
		if !slices.Contains(values, value) {
			return false
		}
	}
	return true
}

// Expand lists the conditions of the matrices, each once, in written order. A fixed axis that only
// some matrices name is at its plain value in the others.
func Expand(matrices []Matrix) ([]Condition, error) {
	if len(matrices) == 0 {
		return []Condition{{}}, nil
	}
	base := Condition{}
	total := 0
	for _, m := range matrices {
		size := 1
		for axis, values := range m {
			if len(values) == 0 {
				return nil, fault.Inputf("%s has no values", axis)
			}
			if plain := Plain(axis); plain != "" {
				base[axis] = plain
			}
			size = min(size*len(values), MaxCells+1)
		}
		if total += size; total > MaxCells {
			return nil, fault.Inputf("the matrix has more than %d conditions, which is the limit", MaxCells)
		}
	}

	var conditions []Condition
	for _, m := range matrices {
		for _, c := range m.product(base) {
			if err := c.fillHold(); err != nil {
				return nil, err
			}
			conditions = append(conditions, c.InForce())
		}
	}
	return lo.UniqBy(conditions, Condition.String), nil
}

func (m Matrix) product(base Condition) []Condition {
	conditions := []Condition{base.Without()}
	for _, axis := range m.Axes() {
		var longer []Condition
		for _, c := range conditions {
			for _, value := range m[axis] {
				longer = append(longer, c.With(axis, value))
			}
		}
		conditions = longer
	}
	return conditions
}

// Override copies matrices with the axes of flags replaced. With plain, each other axis that a
// matrix names is put at its plain value, and other variables are dropped.
func Override(matrices []Matrix, flags Matrix, plain bool) []Matrix {
	if len(matrices) == 0 && len(flags) > 0 {
		matrices = []Matrix{{}}
	}
	var changed []Matrix
	for _, m := range matrices {
		result := Matrix{}
		for axis, values := range m {
			if !plain {
				result[axis] = slices.Clone(values)
			} else if value := Plain(axis); value != "" {
				result[axis] = []string{value}
			}
		}
		for axis, values := range flags {
			result[axis] = slices.Clone(values)
		}
		changed = append(changed, result)
	}
	return changed
}

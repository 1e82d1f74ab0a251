// Package view lays cells out as parts of a page: their tables, failures and plots. The methods make
// their pages from these.
package view

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/racelab/racelab/lab/internal/describe/condition"
	"github.com/racelab/racelab/lab/internal/experiment/summary"
	"github.com/racelab/racelab/lab/internal/report/page"
)

// ByScenario groups cells, in their order.
func ByScenario(cells []summary.Cell) [][]summary.Cell {
	return lo.PartitionBy(cells, func(c summary.Cell) string { return c.Scenario })
}

// ByArm groups cells, in their order.
func ByArm(cells []summary.Cell) [][]summary.Cell {
	return lo.PartitionBy(cells, func(c summary.Cell) [2]string { return [2]string{c.Scenario, c.Arm} })
}

func where(cells []summary.Cell, is func(summary.Cell) bool) []summary.Cell {
	return lo.Filter(cells, func(c summary.Cell, _ int) bool { return is(c) })
}

// Layout says which of a set of cells' names and axes tell them apart.
type Layout struct {
	scenarios, arms bool
	Constant        condition.Condition
	Columns         []condition.Axis // vary, and have no plain value in any cell, such as a version
	Changes         []condition.Axis // vary, and are named only where they are not plain
}

// LayoutOf finds what tells cells apart.
func LayoutOf(cells []summary.Cell) Layout {
	l := Layout{Constant: condition.Condition{}}
	named := condition.Condition{}
	for _, cell := range cells {
		maps.Copy(named, cell.Condition)
		l.scenarios = l.scenarios || cell.Scenario != cells[0].Scenario
		l.arms = l.arms || cell.Arm != cells[0].Arm
	}
	for _, axis := range named.Axes() {
		first := ValueOn(cells[0].Condition, axis)
		switch {
		case !slices.ContainsFunc(cells, func(c summary.Cell) bool { return ValueOn(c.Condition, axis) != first }):
			l.Constant[axis] = first
		case axis.IsTool() || !slices.ContainsFunc(cells, func(c summary.Cell) bool { return IsPlain(c.Condition, axis) }):
			l.Columns = append(l.Columns, axis)
		default:
			l.Changes = append(l.Changes, axis)
		}
	}
	return l
}

// ValueOn is a condition's value on an axis, which it need not name.
func ValueOn(c condition.Condition, axis condition.Axis) string {
	if value, named := c[axis]; named || axis.IsTool() {
		return value
	}
	return condition.Plain(axis)
}

// IsPlain reports whether a condition leaves an axis alone.
func IsPlain(c condition.Condition, axis condition.Axis) bool {
	return ValueOn(c, axis) == condition.Plain(axis)
}

// Setting writes AXIS=VALUE.
func Setting(c condition.Condition, axis condition.Axis) string {
	return string(axis) + "=" + ValueOn(c, axis)
}

// Header names the columns that tell conditions apart.
func (l Layout) Header() (header []string) {
	for _, axis := range l.Columns {
		header = append(header, string(axis))
	}
	if len(l.Changes) > 0 {
		header = append(header, "condition")
	}
	return header
}

func (l Layout) row(c condition.Condition) (row []string) {
	for _, axis := range l.Columns {
		row = append(row, cmp.Or(ValueOn(c, axis), page.Unknown))
	}
	if len(l.Changes) > 0 {
		row = append(row, cmp.Or(strings.Join(l.changed(c), " "), "plain"))
	}
	return row
}

func settings(c condition.Condition, axes []condition.Axis) []string {
	return lo.Map(axes, func(axis condition.Axis, _ int) string { return Setting(c, axis) })
}

func (l Layout) changed(c condition.Condition) []string {
	return settings(c, lo.Reject(l.Changes, func(axis condition.Axis, _ int) bool { return IsPlain(c, axis) }))
}

// ConditionLabel names a condition by what sets it apart.
func (l Layout) ConditionLabel(c condition.Condition) string {
	named := lo.Filter(l.Columns, func(axis condition.Axis, _ int) bool { return ValueOn(c, axis) != "" })
	return cmp.Or(strings.Join(append(settings(c, named), l.changed(c)...), " "), "plain")
}

// Label names a cell by what sets it apart.
func (l Layout) Label(cell summary.Cell) string {
	var words []string
	if l.scenarios {
		words = append(words, cell.Scenario)
	}
	varies := len(l.Columns)+len(l.Changes) > 0
	if l.arms || !varies {
		words = append(words, cell.Arm)
	}
	if varies {
		words = append(words, l.ConditionLabel(cell.Condition))
	}
	return strings.Join(words, " ")
}

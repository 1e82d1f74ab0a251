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
	"github.com/racelab/racelab/lab/internal/method/verdict"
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

func byCondition(cells []summary.Cell) [][]summary.Cell {
	return lo.PartitionBy(cells, func(c summary.Cell) string { return c.Condition.String() })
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

func (l Layout) changed(c condition.Condition) (settings []string) {
	for _, axis := range l.Changes {
		if !IsPlain(c, axis) {
			settings = append(settings, Setting(c, axis))
		}
	}
	return settings
}

// ConditionLabel names a condition by what sets it apart.
func (l Layout) ConditionLabel(c condition.Condition) string {
	var settings []string
	for _, axis := range l.Columns {
		if ValueOn(c, axis) != "" {
			settings = append(settings, Setting(c, axis))
		}
	}
	return cmp.Or(strings.Join(append(settings, l.changed(c)...), " "), "plain")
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

// MeasureOf picks the latency that a table shows for an arm: the scenario's own, where it has one.
func MeasureOf(arm []summary.Cell) string {
	own := ""
	for _, cell := range arm {
		for name := range cell.Latency {
			if name != summary.TrialLatency && (own == "" || name < own) {
				own = name
			}
		}
	}
	return cmp.Or(own, summary.TrialLatency)
}

// CellTable has a row for each cell, arm by arm. It leaves out the axes on which the cells agree.
func CellTable(cells []summary.Cell) page.Table {
	l := LayoutOf(cells)
	arms := ByArm(cells)
	measures := lo.PartitionBy(arms, MeasureOf)
	showArm := l.arms || len(l.Header()) == 0

	var table page.Table
	if l.scenarios {
		table.Header = append(table.Header, "scenario")
	}
	if showArm {
		table.Header = append(table.Header, "arm")
	}
	median := "median"
	if len(measures) == 1 {
		median += " " + MeasureOf(arms[0])
	}
	table.Header = slices.Concat(table.Header, l.Header(), []string{"failures", "rate", "95% interval", median + " (95%)"})
	for _, arm := range arms {
		measure := MeasureOf(arm)
		for _, cell := range arm {
			var row []string
			if l.scenarios {
				row = append(row, cell.Scenario)
			}
			if showArm {
				row = append(row, cell.Arm)
			}
			rate, interval, median := page.Unknown, page.Unknown, page.Median(cell.Latency[measure])
			if cell.Rate != nil {
				rate, interval = page.Percent(*cell.Rate), page.RateInterval(cell.Counts)+"%"
			}
			if len(measures) > 1 && median != page.Unknown {
				median = measure + " " + median
			}
			table.Rows = append(table.Rows, slices.Concat(row, l.row(cell.Condition), []string{page.Fraction(cell.Counts), rate, interval, median}))
		}
	}
	return table
}

// grid lays one scenario's cells out with conditions down and arms across.
func grid(cells []summary.Cell, heading func(arm []summary.Cell) string, entry func(cell summary.Cell, measure string) string) page.Table {
	l := LayoutOf(cells)
	table := page.Table{Header: l.Header()}
	single := len(table.Header) == 0
	if single {
		table.Header = []string{"condition"}
	}
	table.Keys = len(table.Header)
	column, measure := map[string]int{}, map[string]string{}
	for _, arm := range ByArm(cells) {
		column[arm[0].Arm], measure[arm[0].Arm] = len(table.Header), MeasureOf(arm)
		table.Header = append(table.Header, heading(arm))
	}
	for _, same := range byCondition(cells) {
		row, shades := make([]string, len(table.Header)), make([]float64, len(table.Header))
		copy(row, l.row(same[0].Condition))
		if single {
			row[0] = same[0].Condition.String()
		}
		for _, cell := range same {
			row[column[cell.Arm]] = entry(cell, measure[cell.Arm])
			if cell.Rate != nil {
				shades[column[cell.Arm]] = *cell.Rate
			}
		}
		table.Rows, table.Bars = append(table.Rows, row), append(table.Bars, shades)
	}
	return table
}

func rateGrid(cells []summary.Cell) page.Table {
	return grid(cells,
		func(arm []summary.Cell) string { return arm[0].Arm },
		func(cell summary.Cell, _ string) string { return page.Rate(cell.Counts) })
}

func medianGrid(cells []summary.Cell) page.Table {
	table := grid(cells,
		func(arm []summary.Cell) string { return arm[0].Arm + ": " + MeasureOf(arm) },
		func(cell summary.Cell, measure string) string { return page.MedianIn(cell.Latency[measure], 1, "") })
	table.Bars = nil
	return table
}

// withMedians is the grid of rates, followed by the scenario's own latencies or else the first arm's trial time.
func withMedians(cells []summary.Cell) page.Table {
	table, medians := rateGrid(cells), medianGrid(cells)
	var columns []int
	for i, arm := range ByArm(cells) {
		if MeasureOf(arm) != summary.TrialLatency {
			columns = append(columns, medians.Keys+i)
		}
	}
	if len(columns) == 0 {
		columns = []int{medians.Keys}
	}
	for _, column := range columns {
		table.Header = append(table.Header, medians.Header[column])
		for i, row := range medians.Rows {
			table.Rows[i] = append(table.Rows[i], row[column])
		}
	}
	table.Bars = nil
	return table
}

// WithExpectation picks cells by what became of their expectation.
func WithExpectation(cells []summary.Cell, expectation string) []summary.Cell {
	return slices.DeleteFunc(slices.Clone(cells), func(c summary.Cell) bool { return c.Expectation != expectation })
}

// Unmet is the cells whose expectation is broken, and then the inconclusive ones.
func Unmet(cells []summary.Cell) []summary.Cell {
	return append(WithExpectation(cells, verdict.ExpectationBroken), WithExpectation(cells, verdict.ExpectationInconclusive)...)
}

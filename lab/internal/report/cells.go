package report

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/racelab/racelab/lab/internal/describe/condition"
	"github.com/racelab/racelab/lab/internal/experiment/summary"
	"github.com/racelab/racelab/lab/internal/method/verdict"
)

// groupBy splits items by a key, in the order in which each key first appears.
func groupBy[T any, K comparable](items []T, key func(T) K) [][]T {
	index := map[K]int{}
	var groups [][]T
	for _, item := range items {
		k := key(item)
		if _, known := index[k]; !known {
			index[k] = len(groups)
			groups = append(groups, nil)
		}
		groups[index[k]] = append(groups[index[k]], item)
	}
	return groups
}

func byScenario(cells []summary.Cell) [][]summary.Cell {
	return groupBy(cells, func(c summary.Cell) string { return c.Scenario })
}

func byArm(cells []summary.Cell) [][]summary.Cell {
	return groupBy(cells, func(c summary.Cell) [2]string { return [2]string{c.Scenario, c.Arm} })
}

func byCondition(cells []summary.Cell) [][]summary.Cell {
	return groupBy(cells, func(c summary.Cell) string { return c.Condition.String() })
}

// layout says which of a set of cells' names and axes tell them apart.
type layout struct {
	scenarios, arms bool
	constant        condition.Condition
	columns         []condition.Axis // vary, and have no plain value in any cell, such as a version
	changes         []condition.Axis // vary, and are named only where they are not plain
}

func layoutOf(cells []summary.Cell) layout {
	l := layout{constant: condition.Condition{}}
	named := condition.Condition{}
	for _, cell := range cells {
		maps.Copy(named, cell.Condition)
		l.scenarios = l.scenarios || cell.Scenario != cells[0].Scenario
		l.arms = l.arms || cell.Arm != cells[0].Arm
	}
	for _, axis := range named.Axes() {
		first := valueOn(cells[0].Condition, axis)
		switch {
		case !slices.ContainsFunc(cells, func(c summary.Cell) bool { return valueOn(c.Condition, axis) != first }):
			l.constant[axis] = first
		case axis == condition.Tmux || !slices.ContainsFunc(cells, func(c summary.Cell) bool { return isPlain(c.Condition, axis) }):
			l.columns = append(l.columns, axis)
		default:
			l.changes = append(l.changes, axis)
		}
	}
	return l
}

func valueOn(c condition.Condition, axis condition.Axis) string {
	if value, named := c[axis]; named || axis == condition.Tmux {
		return value
	}
	return condition.Plain(axis)
}

func isPlain(c condition.Condition, axis condition.Axis) bool {
	return valueOn(c, axis) == condition.Plain(axis)
}

func setting(c condition.Condition, axis condition.Axis) string {
	return string(axis) + "=" + valueOn(c, axis)
}

func (l layout) header() (header []string) {
	for _, axis := range l.columns {
		header = append(header, string(axis))
	}
	if len(l.changes) > 0 {
		header = append(header, "condition")
	}
	return header
}

func (l layout) row(c condition.Condition) (row []string) {
	for _, axis := range l.columns {
		row = append(row, cmp.Or(valueOn(c, axis), unknown))
	}
	if len(l.changes) > 0 {
		row = append(row, cmp.Or(strings.Join(l.changed(c), " "), "plain"))
	}
	return row
}

func (l layout) changed(c condition.Condition) (settings []string) {
	for _, axis := range l.changes {
		if !isPlain(c, axis) {
			settings = append(settings, setting(c, axis))
		}
	}
	return settings
}

// conditionLabel names a condition by what sets it apart.
func (l layout) conditionLabel(c condition.Condition) string {
	var settings []string
	for _, axis := range l.columns {
		if valueOn(c, axis) != "" {
			settings = append(settings, setting(c, axis))
		}
	}
	return cmp.Or(strings.Join(append(settings, l.changed(c)...), " "), "plain")
}

// label names a cell by what sets it apart.
func (l layout) label(cell summary.Cell) string {
	var words []string
	if l.scenarios {
		words = append(words, cell.Scenario)
	}
	varies := len(l.columns)+len(l.changes) > 0
	if l.arms || !varies {
		words = append(words, cell.Arm)
	}
	if varies {
		words = append(words, l.conditionLabel(cell.Condition))
	}
	return strings.Join(words, " ")
}

// measureOf picks the latency that a table shows for an arm: the scenario's own, where it has one.
func measureOf(arm []summary.Cell) string {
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
func CellTable(cells []summary.Cell) Table {
	l := layoutOf(cells)
	arms := byArm(cells)
	measures := groupBy(arms, measureOf)
	showArm := l.arms || len(l.header()) == 0

	var table Table
	if l.scenarios {
		table.Header = append(table.Header, "scenario")
	}
	if showArm {
		table.Header = append(table.Header, "arm")
	}
	median := "median"
	if len(measures) == 1 {
		median += " " + measureOf(arms[0])
	}
	table.Header = slices.Concat(table.Header, l.header(), []string{"failures", "rate", "95% interval", median + " (95%)"})
	for _, arm := range arms {
		measure := measureOf(arm)
		for _, cell := range arm {
			var row []string
			if l.scenarios {
				row = append(row, cell.Scenario)
			}
			if showArm {
				row = append(row, cell.Arm)
			}
			rate, interval, median := unknown, unknown, Median(cell.Latency[measure])
			if cell.Rate != nil {
				rate, interval = Percent(*cell.Rate), rateInterval(cell.Counts)+"%"
			}
			if len(measures) > 1 && median != unknown {
				median = measure + " " + median
			}
			table.Rows = append(table.Rows, slices.Concat(row, l.row(cell.Condition), []string{fraction(cell.Counts), rate, interval, median}))
		}
	}
	return table
}

// grid lays one scenario's cells out with conditions down and arms across.
func grid(cells []summary.Cell, heading func(arm []summary.Cell) string, entry func(cell summary.Cell, measure string) string) Table {
	l := layoutOf(cells)
	table := Table{Header: l.header()}
	single := len(table.Header) == 0
	if single {
		table.Header = []string{"condition"}
	}
	table.keys = len(table.Header)
	column, measure := map[string]int{}, map[string]string{}
	for _, arm := range byArm(cells) {
		column[arm[0].Arm], measure[arm[0].Arm] = len(table.Header), measureOf(arm)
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
		table.Rows, table.bars = append(table.Rows, row), append(table.bars, shades)
	}
	return table
}

func rateGrid(cells []summary.Cell) Table {
	return grid(cells,
		func(arm []summary.Cell) string { return arm[0].Arm },
		func(cell summary.Cell, _ string) string { return Rate(cell.Counts) })
}

func medianGrid(cells []summary.Cell) Table {
	table := grid(cells,
		func(arm []summary.Cell) string { return arm[0].Arm + ": " + measureOf(arm) },
		func(cell summary.Cell, measure string) string { return medianIn(cell.Latency[measure], 1, "") })
	table.bars = nil
	return table
}

// withMedians is the grid of rates, followed by the scenario's own latencies or else the first arm's trial time.
func withMedians(cells []summary.Cell) Table {
	table, medians := rateGrid(cells), medianGrid(cells)
	var columns []int
	for i, arm := range byArm(cells) {
		if measureOf(arm) != summary.TrialLatency {
			columns = append(columns, medians.keys+i)
		}
	}
	if len(columns) == 0 {
		columns = []int{medians.keys}
	}
	for _, column := range columns {
		table.Header = append(table.Header, medians.Header[column])
		for i, row := range medians.Rows {
			table.Rows[i] = append(table.Rows[i], row[column])
		}
	}
	table.bars = nil
	return table
}

func withExpectation(cells []summary.Cell, expectation string) []summary.Cell {
	return slices.DeleteFunc(slices.Clone(cells), func(c summary.Cell) bool { return c.Expectation != expectation })
}

func unmet(cells []summary.Cell) []summary.Cell {
	return append(withExpectation(cells, verdict.ExpectationBroken), withExpectation(cells, verdict.ExpectationInconclusive)...)
}

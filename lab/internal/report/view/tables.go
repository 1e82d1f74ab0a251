package view

import (
	"slices"

	"github.com/samber/lo"

	"github.com/racelab/racelab/lab/internal/describe/condition"
	"github.com/racelab/racelab/lab/internal/experiment/summary"
	"github.com/racelab/racelab/lab/internal/report/page"
)

// Tables gives a terminal one table of a scenario's cells, and a document every arm's latency too.
func Tables(cells []summary.Cell) page.Part {
	arms := ByArm(cells)
	rates := lo.Map(arms, rateColumn)
	terminal := cellTable(cells)
	// A terminal has room for the scenario's own latencies, or else for the first arm's trial time.
	timed := lo.Filter(arms, func(arm []summary.Cell, _ int) bool { return MeasureOf(arm) != summary.TrialLatency })
	if len(timed) == 0 {
		timed = arms[:1]
	}
	both := grid("Failures/trials and rate, then median latency in ms, with 95% intervals:", cells, slices.Concat(rates, lo.Map(timed, medianColumn)))
	if len(arms) > 1 && len(both.Rows) > 1 {
		both.Narrow = new(terminal)
		terminal = both
	}
	return page.Either{Terminal: []page.Part{terminal}, Document: []page.Part{
		grid("Failures/trials and rate (95% interval):", cells, rates),
		grid("Median latency in ms (95% interval):", cells, lo.Map(arms, medianColumn)),
	}}
}

// MeasureOf picks the latency that a table shows for an arm: the scenario's own, where it has one.
func MeasureOf(arm []summary.Cell) string {
	return lo.FirstOr(lo.Without(LatencyNames(arm), summary.TrialLatency), summary.TrialLatency)
}

// LatencyNames lists the latencies that any of the cells has, in order.
func LatencyNames(cells []summary.Cell) []string {
	named := lo.FlatMap(cells, func(c summary.Cell, _ int) []string { return lo.Keys(c.Latency) })
	return slices.Sorted(slices.Values(lo.Uniq(named)))
}

// cellTable has a row for each cell, arm by arm. It leaves out the axes on which the cells agree.
func cellTable(cells []summary.Cell) page.Table {
	l := LayoutOf(cells)
	arms := ByArm(cells)
	oneMeasure := len(lo.PartitionBy(arms, MeasureOf)) == 1
	median := "median (95%)"
	if oneMeasure {
		median = "median " + MeasureOf(cells) + " (95%)"
	}
	first := 1 // leaves out the column of arms
	if l.arms || len(l.Header()) == 0 {
		first = 0
	}
	table := page.Table{Header: slices.Concat([]string{"arm"}, l.Header(), []string{"failures", "rate", "95% interval", median})[first:]}
	for _, arm := range arms {
		measure := MeasureOf(arm)
		for _, cell := range arm {
			rate, interval, median := page.Unknown, page.Unknown, page.Median(cell.Latency[measure])
			if cell.Rate != nil {
				rate, interval = page.Percent(*cell.Rate), page.RateInterval(cell.Counts)+"%"
			}
			if !oneMeasure && median != page.Unknown {
				median = measure + " " + median
			}
			row := slices.Concat([]string{cell.Arm}, l.row(cell.Condition), []string{page.Fraction(cell.Counts), rate, interval, median})
			table.Rows = append(table.Rows, row[first:])
		}
	}
	return table
}

// column is one figure of one arm, in a grid.
type column struct {
	arm, heading string
	entry        func(summary.Cell) (text string, bar *float64)
}

func rateColumn(arm []summary.Cell, _ int) column {
	return column{arm[0].Arm, arm[0].Arm, func(cell summary.Cell) (string, *float64) {
		return page.Rate(cell.Counts), new(lo.FromPtr(cell.Rate))
	}}
}

func medianColumn(arm []summary.Cell, _ int) column {
	measure := MeasureOf(arm)
	return column{arm[0].Arm, arm[0].Arm + ": " + measure, func(cell summary.Cell) (string, *float64) {
		return page.MedianIn(cell.Latency[measure], 1, ""), nil
	}}
}

// grid lays one scenario's cells out with conditions down and arms across.
func grid(caption string, cells []summary.Cell, columns []column) page.Table {
	l := LayoutOf(cells)
	header, keys := l.Header(), l.row
	if len(header) == 0 {
		header, keys = []string{"condition"}, func(c condition.Condition) []string { return []string{c.String()} }
	}
	table := page.Table{Caption: caption, Keys: len(header), Header: append(header, lo.Map(columns, func(c column, _ int) string { return c.heading })...)}
	for _, same := range lo.PartitionBy(cells, func(c summary.Cell) string { return c.Condition.String() }) {
		row, bars := make([]string, len(table.Header)), make([]*float64, len(table.Header))
		copy(row, keys(same[0].Condition))
		byArm := lo.KeyBy(same, func(c summary.Cell) string { return c.Arm })
		for i, column := range columns {
			if cell, has := byArm[column.arm]; has {
				row[table.Keys+i], bars[table.Keys+i] = column.entry(cell)
			}
		}
		table.Rows, table.Bars = append(table.Rows, row), append(table.Bars, bars)
	}
	return table
}

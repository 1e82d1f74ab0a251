package report

import (
	"encoding/csv"
	"io"
	"maps"
	"strconv"
	"strings"

	"github.com/samber/lo"

	"github.com/racelab/racelab/lab/internal/describe/condition"
	"github.com/racelab/racelab/lab/internal/experiment/summary"
	"github.com/racelab/racelab/lab/internal/method/verdict"
	"github.com/racelab/racelab/lab/internal/report/page"
	"github.com/racelab/racelab/lab/internal/report/view"
	"github.com/racelab/racelab/lab/internal/store/privacy"
)

// writeCSV writes a row for each cell, with a column for each axis and each latency's figures.
func writeCSV(w io.Writer, r *verdict.Result) error {
	named := condition.Condition{}
	for _, cell := range r.Cells {
		maps.Copy(named, cell.Condition)
	}
	axes, latencies := named.Axes(), view.LatencyNames(r.Cells)

	header := []string{"id", "scenario", "arm"}
	for _, axis := range axes {
		header = append(header, string(axis))
	}
	header = append(header, "trials", "failures", "errors", "masked", "other_failures", "leftovers",
		"rate", "rate_low", "rate_high", "expectation", "throttled_share", "signature", "warnings")
	for _, name := range latencies {
		for _, figure := range []string{"n", "median_ms", "low_ms", "high_ms", "p95_ms", "max_ms"} {
			header = append(header, name+"_"+figure)
		}
	}
	rows, private := [][]string{header}, redaction{privacy.Of(r.Stored.Manifest)}
	for _, cell := range r.Cells {
		rows = append(rows, csvRow(cell, axes, latencies, private))
	}
	for _, row := range rows {
		for i, field := range row {
			row[i] = inert(field)
		}
	}
	return csv.NewWriter(w).WriteAll(rows)
}

func csvRow(cell summary.Cell, axes []condition.Axis, latencies []string, private redaction) []string {
	row := []string{cell.ID, cell.Scenario, cell.Arm}
	for _, axis := range axes {
		row = append(row, cell.Condition[axis])
	}
	for _, count := range []int{cell.Trials, cell.Failures, cell.Errors, cell.Masked, cell.OtherFailures, cell.Leftovers} {
		row = append(row, strconv.Itoa(count))
	}
	row = append(row, number(cell.Rate), number(cell.RateLow), number(cell.RateHigh), cell.Expectation,
		number(cell.Observed.ThrottledShare), private.line(lo.FirstOrEmpty(cell.Signatures).Text),
		private.line(strings.Join(cell.Warnings, " ")))
	for _, name := range latencies {
		l := cell.Latency[name]
		row = append(row, strconv.Itoa(l.N), number(l.MedianMS), number(l.LowMS), number(l.HighMS), number(l.P95MS), number(l.MaxMS))
	}
	return row
}

func number(x *float64) string {
	if x == nil {
		return ""
	}
	return strconv.FormatFloat(*x, 'f', -1, 64)
}

// inert keeps a spreadsheet from taking a field for a formula.
func inert(field string) string {
	field = page.OneLine(field)
	if field != "" && strings.ContainsRune("=+-@", rune(field[0])) {
		return "'" + field
	}
	return field
}

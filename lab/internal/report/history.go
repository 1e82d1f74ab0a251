package report

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/samber/lo"
	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"

	"github.com/racelab/racelab/lab/internal/experiment/summary"
	"github.com/racelab/racelab/lab/internal/report/page"
	"github.com/racelab/racelab/lab/internal/report/plots"
	"github.com/racelab/racelab/lab/internal/report/view"
	"github.com/racelab/racelab/lab/internal/store/history"
)

// mostPoints is how many figures of several cells a page shows one by one.
const mostPoints = 3000

// HistoryPage shows all cells by all runs. Unless that is too much, each cell then gets a table of its
// runs, and plots of its rate and medians over them.
func HistoryPage(h *history.History) page.Page {
	doc := page.Page{Title: "racelab history", Finding: fmt.Sprintf("%s over %s, with 95%% intervals.", page.Quantity(len(h.Cells), "cell"), page.Quantity(h.Runs, "run"))}
	doc.Private = h.Private
	doc.Finding += nightsSentence(h.Nights)
	doc.Sections = glanceSections(h)
	tooMany := len(h.Cells) > 1 && lo.SumBy(h.Cells, func(c history.Cell) int { return len(c.Points) }) > mostPoints
	crowded := len(h.Cells) > view.FitTerminal || tooMany
	if crowded {
		parts := []page.Part{page.Paragraph("`racelab history CELL` shows every run of a cell.")}
		for _, cells := range lo.PartitionBy(h.Cells, armOf) {
			parts = append(parts, historyOverview(cells))
		}
		doc.Sections = append(doc.Sections, page.Section{Heading: "From the oldest run to the newest", Parts: parts})
	}
	for i, cell := range h.Cells {
		if tooMany {
			break
		}
		latencies := latenciesOver(cell)
		parts := []page.Part{historyFigure(fmt.Sprintf("history-%d-rate", i+1), "failure rate", cell, plots.RateAxis, rateEstimate)}
		for j, name := range latencies {
			if slices.ContainsFunc(cell.Points, func(p history.Point) bool { return p.Latency[name].MedianMS != nil }) {
				parts = append(parts, historyFigure(fmt.Sprintf("history-%d-median-%d", i+1, j+1), "median "+page.OneLine(name), cell, plots.MillisAxis, medianEstimate(name)))
			}
		}
		doc.Sections = append(doc.Sections, page.Section{Heading: historyName(cell), Parts: append(parts, historyTables(cell, latencies, len(h.Query.Tests) > 0)...), Background: crowded})
	}
	if len(h.Warnings) > 0 {
		doc.Sections = append(doc.Sections, page.Section{Heading: "Warnings", Parts: []page.Part{page.List(h.Warnings)}})
	}
	return doc
}

func latenciesOver(cell history.Cell) []string {
	return view.LatencyNames(lo.Map(cell.Points, func(p history.Point, _ int) summary.Cell { return summary.Cell{Latency: p.Latency} }))
}

func historyName(cell history.Cell) string {
	name := cell.ID
	if len(cell.Command) > 0 {
		name += ": " + strings.Join(cell.Command, " ")
	}
	if cell.Sweep != "" {
		name += ", of " + cell.Sweep
	}
	return name
}

// armOf is the start of a cell's id, up to its condition.
func armOf(cell history.Cell) string {
	parts := strings.SplitAfterN(cell.ID, "/", 3)
	return strings.Join(parts[:len(parts)-1], "")
}

// historyOverview has a row for each cell of one arm.
func historyOverview(cells []history.Cell) page.Table {
	var newests []summary.Cell
	for _, cell := range cells {
		newests = append(newests, summary.Cell{Latency: cell.Points[len(cell.Points)-1].Latency})
	}
	arm, name := armOf(cells[0]), view.MeasureOf(newests)
	median := func(p history.Point) string {
		return page.Median(summary.Latency{N: p.Latency[name].N, MedianMS: p.Latency[name].MedianMS})
	}
	table := page.Table{Header: []string{arm, "runs", "failures", "median " + name}}
	for _, cell := range cells {
		oldest, newest := cell.Points[0], cell.Points[len(cell.Points)-1]
		table.Rows = append(table.Rows, []string{
			strings.TrimPrefix(historyName(cell), arm), strconv.Itoa(len(cell.Points)),
			page.Fraction(oldest.Counts) + " to " + page.Fraction(newest.Counts), median(oldest) + " to " + median(newest),
		})
	}
	return table
}

// historyTables leaves the tests out where at most one ever failed, since the cell's own figures are then that test's.
func historyTables(cell history.Cell, latencies []string, askedForTests bool) []page.Part {
	parts := []page.Part{historyTable(cell, latencies)}
	if len(cell.Tests) < 2 && !askedForTests {
		return parts
	}
	table := page.Table{Header: []string{"test", "run", "failures"}}
	for _, name := range cell.Tests {
		for _, point := range cell.Points {
			if counts, ran := point.Tests[name]; ran {
				table.Rows = append(table.Rows, []string{name, point.Run, page.Rate(counts)})
			}
		}
	}
	return append(parts, table)
}

func historyTable(cell history.Cell, latencies []string) page.Table {
	table := page.Table{Header: []string{"run", "commit", "failures"}}
	for _, name := range latencies {
		table.Header = append(table.Header, "median "+name)
	}
	table.Header = append(table.Header, "note")
	for i, point := range cell.Points {
		row := []string{point.Run, cmp.Or(fmt.Sprintf("%.8s", point.Commit), page.Unknown), page.Rate(point.Counts)}
		for _, name := range latencies {
			row = append(row, page.Median(point.Latency[name]))
		}
		table.Rows = append(table.Rows, append(row, historyNote(cell.Points[max(i-1, 0)], point)))
	}
	return table
}

func historyNote(before, point history.Point) string {
	var notes []string
	if point.OfRate != "" {
		notes = append(notes, "failures: "+string(point.OfRate))
	}
	if point.OfLatency != "" {
		notes = append(notes, "latency: "+string(point.OfLatency))
	}
	if point.Accepted {
		notes = append(notes, "accepted")
	}
	if point.Dirty {
		notes = append(notes, "uncommitted changes")
	}
	if point.Definition != before.Definition {
		notes = append(notes, "scenario changed")
	}
	if point.Host != before.Host {
		notes = append(notes, "now on "+point.Host)
	}
	return strings.Join(notes, "; ")
}

// historyFigure draws one estimate for each run that has one.
func historyFigure(name, label string, cell history.Cell, style func(*plot.Axis), estimateOf func(history.Point) (plots.Estimate, bool)) page.Figure {
	return page.Figure{Name: name, Caption: "The " + label + " in each run, oldest first. A ring marks an accepted run.", Draw: func() (*plot.Plot, error) {
		var estimates []plots.Estimate
		var accepted plotter.XYs
		for i, point := range cell.Points {
			estimate, known := estimateOf(point)
			if !known {
				continue
			}
			estimate.X = float64(i)
			estimates = append(estimates, estimate)
			if point.Accepted {
				accepted = append(accepted, plotter.XY{X: estimate.X, Y: estimate.Value})
			}
		}
		p := plots.New("run", label)
		if err := plots.AddEstimates(p, estimates); err != nil {
			return nil, err
		}
		rings, err := plotter.NewScatter(accepted)
		if err != nil {
			return nil, err
		}
		rings.Shape, rings.Radius = draw.RingGlyph{}, vg.Points(6)
		p.Add(rings)
		style(&p.Y)
		p.X.Min, p.X.Max, p.X.Tick.Marker = -0.5, float64(len(cell.Points))-0.5, runTicks(cell.Points)
		return p, nil
	}}
}

func rateEstimate(p history.Point) (plots.Estimate, bool) {
	return plots.Estimate{Value: *p.Rate, Low: *p.RateLow, High: *p.RateHigh}, true
}

func medianEstimate(name string) func(history.Point) (plots.Estimate, bool) {
	return func(p history.Point) (plots.Estimate, bool) {
		l := p.Latency[name]
		if l.MedianMS == nil {
			return plots.Estimate{}, false
		}
		// A logarithmic axis has no zero.
		at := func(ms *float64) float64 { return max(*cmp.Or(ms, l.MedianMS), plots.ShortestMS) }
		return plots.Estimate{Value: at(l.MedianMS), Low: at(l.LowMS), High: at(l.HighMS)}, true
	}
}

// runTicks dates a few of the runs.
func runTicks(points []history.Point) plot.ConstantTicks {
	const labels = 4
	var ticks plot.ConstantTicks
	for i := 0; i < len(points); i += (len(points) + labels - 1) / labels {
		ticks = append(ticks, plot.Tick{Value: float64(i), Label: points[i].Started.Format("Jan 2 15:04")})
	}
	return ticks
}

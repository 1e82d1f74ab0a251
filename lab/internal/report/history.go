package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"

	"github.com/racelab/racelab/lab/internal/history"
	"github.com/racelab/racelab/lab/internal/summary"
)

// HistoryPage gives each cell a table of its runs, and plots of its rate and medians over them.
func HistoryPage(h *history.History) Page {
	page := Page{Title: "racelab history", Finding: fmt.Sprintf("%s over %s, with 95%% intervals.", quantity(len(h.Cells), "cell"), quantity(h.Runs, "run"))}
	for i, cell := range h.Cells {
		latencies := latenciesOver(cell)
		parts := []Part{
			historyTable(cell, latencies),
			historyFigure(fmt.Sprintf("history-%d-rate", i+1), "failure rate", cell, RateAxis, rateEstimate),
		}
		for j, name := range latencies {
			if slices.ContainsFunc(cell.Points, func(p history.Point) bool { return p.Latency[name].MedianMS != nil }) {
				parts = append(parts, historyFigure(fmt.Sprintf("history-%d-median-%d", i+1, j+1), "median "+oneLine(name), cell, MillisAxis, medianEstimate(name)))
			}
		}
		page.Sections = append(page.Sections, Section{Heading: cell.ID, Parts: parts})
	}
	if len(h.Warnings) > 0 {
		page.Sections = append(page.Sections, Section{Heading: "Warnings", Parts: []Part{List(h.Warnings)}})
	}
	return page
}

func latenciesOver(cell history.Cell) []string {
	all := map[string]summary.Latency{}
	for _, point := range cell.Points {
		maps.Copy(all, point.Latency)
	}
	return slices.Sorted(maps.Keys(all))
}

func historyTable(cell history.Cell, latencies []string) Table {
	table := Table{Header: []string{"run", "commit", "failures"}}
	for _, name := range latencies {
		table.Header = append(table.Header, "median "+name)
	}
	for _, point := range cell.Points {
		row := []string{point.Run, unknown, Rate(point.Counts)}
		if point.Accepted {
			row[0] += " (accepted)"
		}
		if point.Commit != "" {
			row[1] = fmt.Sprintf("%.8s", point.Commit)
		}
		for _, name := range latencies {
			row = append(row, Median(point.Latency[name]))
		}
		table.Rows = append(table.Rows, row)
	}
	return table
}

// historyFigure draws one estimate for each run that has one.
func historyFigure(name, label string, cell history.Cell, style func(*plot.Axis), estimateOf func(history.Point) (Estimate, bool)) Figure {
	return Figure{Name: name, Caption: "The " + label + " in each run, oldest first. A ring marks an accepted run.", Draw: func() (*plot.Plot, error) {
		var estimates []Estimate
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
		p := NewPlot("run", label)
		if err := AddEstimates(p, "", 0, estimates); err != nil {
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

func rateEstimate(p history.Point) (Estimate, bool) {
	return Estimate{Value: *p.Rate, Low: *p.RateLow, High: *p.RateHigh}, true
}

func medianEstimate(name string) func(history.Point) (Estimate, bool) {
	return func(p history.Point) (Estimate, bool) {
		l := p.Latency[name]
		if l.MedianMS == nil {
			return Estimate{}, false
		}
		// A logarithmic axis has no zero.
		at := func(ms *float64) float64 { return max(*cmp.Or(ms, l.MedianMS), shortestMS) }
		return Estimate{Value: at(l.MedianMS), Low: at(l.LowMS), High: at(l.HighMS)}, true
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

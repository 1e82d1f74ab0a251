package view

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/samber/lo"
	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"

	"github.com/racelab/racelab/lab/internal/describe/condition"
	"github.com/racelab/racelab/lab/internal/experiment/summary"
	"github.com/racelab/racelab/lab/internal/report/page"
	"github.com/racelab/racelab/lab/internal/report/plots"
)

// mostRows keeps a figure to about a screen's height. The tables have every cell.
const mostRows = 40

var unfitForFile = regexp.MustCompile(`[^\w-]+`)

func figureName(words ...string) string {
	for i, word := range words {
		words[i] = fmt.Sprintf("%.60s", unfitForFile.ReplaceAllString(word, "-"))
	}
	return strings.Trim(strings.Join(words, "-"), "-")
}

// Figures draws one scenario's cells: their rates, each latency, and failures over the course of the run.
func Figures(cells []summary.Cell) []page.Part {
	cells = where(cells, func(c summary.Cell) bool { return c.Trials > 0 })
	if len(cells) == 0 {
		return nil
	}
	parts := []page.Part{rateFigure(cells)}
	if failing := where(cells, func(c summary.Cell) bool { return c.Failures > 0 }); len(failing) > 0 {
		parts = append(parts, courseFigure(cells, failing))
	}
	for _, name := range append(lo.Without(LatencyNames(cells), summary.TrialLatency), summary.TrialLatency) {
		timed := where(cells, func(c summary.Cell) bool { return c.Latency[name].N > c.Latency[name].TimedOut })
		if len(timed) > 0 {
			parts = append(parts, latencyFigure(LayoutOf(cells), timed, name))
		}
	}
	return parts
}

// rowChart puts cells on labelled rows, with the series side by side within a row.
type rowChart struct {
	rows, series []string
	marks        []rowMark
	left         int // cells that did not fit
}

type rowMark struct {
	summary.Cell
	row, series int
}

func newRowChart(cells []summary.Cell, place func(summary.Cell) (row, series string)) (chart rowChart) {
	for _, cell := range cells {
		row, series := place(cell)
		newRow, newSeries := !slices.Contains(chart.rows, row), !slices.Contains(chart.series, series)
		if newRow && len(chart.rows) == mostRows || newSeries && len(chart.series) == plots.MostSeries {
			chart.left++
			continue
		}
		if newRow {
			chart.rows = append(chart.rows, row)
		}
		if newSeries {
			chart.series = append(chart.series, series)
		}
		chart.marks = append(chart.marks, rowMark{cell, slices.Index(chart.rows, row), slices.Index(chart.series, series)})
	}
	return chart
}

func (r rowChart) y(mark rowMark) float64 {
	return 0.45 - float64(mark.row) - 0.9*(float64(mark.series)+0.5)/float64(len(r.series))
}

// figure draws each mark with paint, which is given the x axis and the mark's height on the canvas.
func (r rowChart) figure(name, caption string, start func() *plot.Plot, paint func(c draw.Canvas, x func(float64) vg.Length, y vg.Length, mark rowMark)) page.Figure {
	if r.left > 0 {
		caption += fmt.Sprintf(" Left out for room: %s.", page.Quantity(r.left, "cell"))
	}
	rows := int(math.Ceil(float64(len(r.rows)) * (0.55 + 0.45*float64(len(r.series)))))
	return page.Figure{Name: name, Caption: caption, Rows: max(2, rows), Draw: func() (*plot.Plot, error) {
		p := start()
		p.Add(&plotter.Grid{Vertical: plots.Faint}, plots.Painter(func(c draw.Canvas, p *plot.Plot) {
			x, y := p.Transforms(&c)
			for _, mark := range r.marks {
				paint(c, x, y(r.y(mark)), mark)
			}
		}))
		plots.LabelRows(p, r.rows)
		if len(r.series) > 1 {
			for i, name := range r.series {
				_, glyph := plots.Series(i)
				p.Legend.Add(page.OneLine(name), &plotter.Scatter{GlyphStyle: glyph})
			}
		}
		return p, nil
	}}
}

func rateFigure(cells []summary.Cell) page.Figure {
	l := LayoutOf(cells)
	chart := newRowChart(cells, func(cell summary.Cell) (row, series string) {
		if len(l.Header()) == 0 {
			return cell.Arm, ""
		}
		return l.ConditionLabel(cell.Condition), cell.Arm
	})
	start := func() *plot.Plot {
		p := plots.New("trials that failed", "")
		plots.RateAxis(&p.X)
		return p
	}
	return chart.figure(figureName(cells[0].Scenario, "rates"), "Failure rates, with their 95% intervals.", start,
		func(c draw.Canvas, x func(float64) vg.Length, y vg.Length, mark rowMark) {
			line, glyph := plots.Series(mark.series)
			c.StrokeLine2(line, x(*mark.RateLow), y, x(*mark.RateHigh), y)
			c.DrawGlyphNoClip(glyph, vg.Point{X: x(*mark.Rate), Y: y})
		})
}

func latencyFigure(l Layout, cells []summary.Cell, name string) page.Figure {
	byLoad := slices.Contains(slices.Concat(l.Columns, l.Changes), condition.Load)
	l.Columns, l.Changes = lo.Without(l.Columns, condition.Load), lo.Without(l.Changes, condition.Load)
	chart := newRowChart(slices.Concat(ByArm(cells)...), func(cell summary.Cell) (row, series string) {
		if cell.Condition.Load() == 0 {
			return l.Label(cell), "idle"
		}
		return l.Label(cell), Setting(cell.Condition, condition.Load)
	})
	spread := func(mark rowMark) []float64 {
		l := mark.Latency[name]
		return lo.FromSlicePtrOr([]*float64{l.P5MS, l.P25MS, l.MedianMS, l.P75MS, l.P95MS}, math.Inf(1))
	}
	shortest, longest, timedOut := math.Inf(1), 0.0, 0
	for _, mark := range chart.marks {
		latency := mark.Latency[name]
		slowestEnded := latency.Sorted[latency.N-latency.TimedOut-1]
		shortest, longest = min(shortest, spread(mark)[0], slowestEnded), max(longest, min(spread(mark)[4], slowestEnded))
		timedOut += latency.TimedOut
	}
	caption := "Latency " + name
	if byLoad {
		caption += ", idle against loaded"
	}
	caption += ". The mark is the median, the band the middle half, and the line runs from the 5th to the 95th percentile."
	if timedOut > 0 {
		caption += fmt.Sprintf(" The right edge stands for waits that timed out (%d).", timedOut)
	}
	var edge float64
	start := func() *plot.Plot {
		p := plots.New(page.OneLine(name)+" (log scale)", "")
		p.X.Min, p.X.Max = shortest, longest
		plots.MillisAxis(&p.X)
		edge = p.X.Max
		return p
	}
	return chart.figure(figureName(cells[0].Scenario, "latency", name), caption, start,
		func(c draw.Canvas, x func(float64) vg.Length, y vg.Length, mark rowMark) {
			at := lo.Map(spread(mark), func(ms float64, _ int) vg.Length { return x(min(ms, edge)) })
			line, glyph := plots.Series(mark.series)
			line.Width = 0.7
			c.StrokeLine2(line, at[0], y, at[4], y)
			line.Width = 2.6
			c.StrokeLine2(line, at[1], y, at[3], y)
			c.DrawGlyphNoClip(glyph, vg.Point{X: at[2], Y: y})
		})
}

func courseFigure(all, failing []summary.Cell) page.Figure {
	const slicesOfTime = 50
	first, last := math.Inf(1), 0.0
	for _, cell := range all {
		for _, moment := range cell.Course {
			first, last = min(first, float64(moment.Seconds)), max(last, float64(moment.Seconds))
		}
	}
	step := max(last-first, 0.001) / slicesOfTime
	l := LayoutOf(all)
	chart := newRowChart(slices.Concat(ByArm(failing)...), func(cell summary.Cell) (row, series string) { return l.Label(cell), "" })
	start := func() *plot.Plot {
		p := plots.New("seconds since the run's start", "")
		p.X.Min, p.X.Max = first, first+step*slicesOfTime
		return p
	}
	caption := "Failures over the course of the run, in the cells that had any. Each column is a moment at which trials ended; its solid part failed."
	return chart.figure(figureName(all[0].Scenario, "course"), caption, start,
		func(c draw.Canvas, x func(float64) vg.Length, y vg.Length, mark rowMark) {
			var trials, failures [slicesOfTime]float64
			for _, moment := range mark.Course {
				i := min(int((float64(moment.Seconds)-first)/step), slicesOfTime-1)
				trials[i]++
				if moment.Failed {
					failures[i]++
				}
			}
			height := 0.8 * c.Size().Y / vg.Length(len(chart.rows))
			solid, _ := plots.Series(0)
			pale := plots.Faint
			solid.Width = 0.85 * (x(first+step) - x(first))
			pale.Width = solid.Width
			for i, count := range trials {
				if count == 0 {
					continue
				}
				at, bottom := x(first+step*(float64(i)+0.5)), y-height/2
				c.StrokeLine2(pale, at, bottom, at, bottom+height)
				if failures[i] > 0 {
					// One failure among thousands must still show.
					c.StrokeLine2(solid, at, bottom, at, bottom+max(1.5, height*vg.Length(failures[i]/count)))
				}
			}
		})
}

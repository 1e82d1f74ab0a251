// Package plots is the look that all plots share.
package plots

import (
	"image/color"
	"math"
	"strconv"

	"github.com/samber/lo"
	"gonum.org/v1/plot"
	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"

	"github.com/racelab/racelab/lab/internal/report/page"
)

// New starts a plot in the style of every report. Black turns into the page's own text colour.
func New(xLabel, yLabel string) *plot.Plot {
	p := plot.New()
	p.X.Label.Text, p.Y.Label.Text = xLabel, yLabel
	for _, style := range []*draw.TextStyle{&p.Title.TextStyle, &p.Legend.TextStyle, &p.X.Label.TextStyle, &p.Y.Label.TextStyle, &p.X.Tick.Label, &p.Y.Tick.Label} {
		style.Font = font.Font{Typeface: "Liberation", Variant: "Sans", Size: 10}
	}
	p.X.Tick.Marker, p.Y.Tick.Marker = plot.TickerFunc(shortTicks), plot.TickerFunc(shortTicks)
	p.X.Tick.Length, p.Y.Tick.Length = 4, 4
	p.X.Label.Padding, p.Y.Label.Padding, p.Legend.Padding = 3, 3, 1
	return p
}

// shortTicks labels 75 as 75, where gonum writes 75.00.
func shortTicks(low, high float64) []plot.Tick {
	ticks := plot.DefaultTicks{}.Ticks(low, high)
	for i, tick := range ticks {
		if !tick.IsMinor() {
			ticks[i].Label = strconv.FormatFloat(tick.Value, 'g', 8, 64)
		}
	}
	return ticks
}

// Faint is a rule that shows on light and on dark paper.
var Faint = draw.LineStyle{Color: color.NRGBA{R: 128, G: 128, B: 128, A: 80}, Width: 0.5}

// Series is the look of a plot's nth series, from 0. Its mark tells it apart without
// colour, and its colour shows on light and on dark paper.
func Series(n int) (draw.LineStyle, draw.GlyphStyle) {
	colours := []color.RGBA{{214, 96, 18, 255}, {46, 134, 214, 255}, {22, 156, 116, 255}, {190, 100, 170, 255}, {160, 140, 20, 255}, {132, 132, 132, 255}}
	shapes := []draw.GlyphDrawer{
		draw.CircleGlyph{},
		polygon{{X: -0.9, Y: -0.9}, {X: 0.9, Y: -0.9}, {X: 0.9, Y: 0.9}, {X: -0.9, Y: 0.9}},
		polygon{{X: -1.2, Y: -0.9}, {X: 1.2, Y: -0.9}, {Y: 1.3}},
		polygon{{X: -1, Y: -1.2}, {X: 1, Y: 1.2}, {X: 1, Y: -1.2}, {X: -1, Y: 1.2}},
		polygon{{X: -1.3}, {Y: -1.3}, {X: 1.3}, {Y: 1.3}},
		polygon{{X: -1.2, Y: 0.9}, {X: 1.2, Y: 0.9}, {Y: -1.3}},
	}
	n %= len(colours)
	return draw.LineStyle{Color: colours[n], Width: 1.2}, draw.GlyphStyle{Color: colours[n], Radius: 3, Shape: shapes[n]}
}

// polygon is a solid mark, with its corners in radii. Hollow marks are too faint on dark paper.
type polygon []vg.Point

func (corners polygon) DrawGlyph(c *draw.Canvas, style draw.GlyphStyle, centre vg.Point) {
	c.FillPolygon(style.Color, lo.Map(corners, func(corner vg.Point, _ int) vg.Point { return centre.Add(corner.Scale(style.Radius)) }))
}

// MostSeries is how many series look different.
const MostSeries = 6

// RateAxis makes an axis run from 0% to 100%, for fractions.
func RateAxis(axis *plot.Axis) {
	axis.Min, axis.Max = 0, 1
	axis.Tick.Marker = plot.ConstantTicks(lo.Map([]float64{0, 0.25, 0.5, 0.75, 1}, func(rate float64, _ int) plot.Tick {
		return plot.Tick{Value: rate, Label: page.Percent(rate)}
	}))
}

// ShortestMS is where a logarithmic axis puts every shorter time.
const ShortestMS = 0.001

// MillisAxis makes an axis logarithmic, for milliseconds. Call it after adding the data.
func MillisAxis(axis *plot.Axis) {
	if axis.Min > axis.Max {
		axis.Min, axis.Max = 1, 1
	}
	axis.Min, axis.Max = max(axis.Min, ShortestMS)/1.3, max(axis.Max, ShortestMS)*1.3
	axis.Scale = logMillis{}
	axis.Tick.Marker = plot.TickerFunc(millisTicks)
}

type logMillis struct{}

func (logMillis) Normalize(low, high, ms float64) float64 {
	return plot.LogScale{}.Normalize(low, high, max(ms, low))
}

// millisTicks labels round times, as densely as leaves at most five labels.
func millisTicks(low, high float64) (ticks []plot.Tick) {
	const mostLabels = 5
	for _, steps := range [][]float64{{1, 1.5, 2, 3, 4, 5, 7}, {1, 2, 5}, {1, 3}, {1}} {
		ticks = nil
		for power := math.Floor(math.Log10(low)); power <= math.Log10(high); power++ {
			for _, step := range steps {
				if ms := step * math.Pow(10, power); ms >= low && ms <= high {
					ticks = append(ticks, plot.Tick{Value: ms, Label: page.Millis(ms)})
				}
			}
		}
		if len(ticks) <= mostLabels {
			return ticks
		}
	}
	for i := 1; i < len(ticks); i += 2 {
		ticks[i].Label = ""
	}
	return ticks
}

// LabelRows names a plot's rows from the top down, with a rule between them. Row i lies at y = -i.
// Call it after adding the data, and give the figure as many Rows.
func LabelRows(p *plot.Plot, labels []string) {
	ticks := make(plot.ConstantTicks, len(labels))
	for i, label := range labels {
		ticks[i] = plot.Tick{Value: -float64(i), Label: label}
	}
	p.Y.Tick.Marker, p.Y.Tick.Length, p.Y.Tick.Width, p.Y.Width = ticks, 0, 0, 0
	p.Y.Padding = 6 // room for a mark at the edge
	p.Y.Min, p.Y.Max = 0.5-float64(len(labels)), 0.5
	p.Add(Painter(func(c draw.Canvas, p *plot.Plot) {
		_, y := p.Transforms(&c)
		for i := range labels {
			c.StrokeLine2(Faint, c.Min.X, y(0.5-float64(i)), c.Max.X, y(0.5-float64(i)))
		}
	}))
}

// Painter is a plotter made of one function.
type Painter func(draw.Canvas, *plot.Plot)

// Plot calls the function.
func (paint Painter) Plot(c draw.Canvas, p *plot.Plot) { paint(c, p) }

// Estimate is a value with its interval, at a place along the x axis.
type Estimate struct{ X, Value, Low, High float64 }

// AddEstimates joins finite estimates with a line, and marks their intervals.
func AddEstimates(p *plot.Plot, estimates []Estimate) error {
	if len(estimates) == 0 {
		return nil
	}
	var data struct {
		plotter.XYs
		plotter.YErrors
	}
	for _, e := range estimates {
		data.XYs = append(data.XYs, plotter.XY{X: e.X, Y: e.Value})
		data.YErrors = append(data.YErrors, struct{ Low, High float64 }{e.Value - e.Low, e.High - e.Value})
	}
	line, marks, err := plotter.NewLinePoints(data)
	if err != nil {
		return err
	}
	bars, err := plotter.NewYErrorBars(data)
	if err != nil {
		return err
	}
	line.LineStyle, marks.GlyphStyle = Series(0)
	bars.Color, bars.Width = line.Color, 0.7
	p.Add(bars, line, marks)
	return nil
}

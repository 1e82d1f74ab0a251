package report

import (
	"fmt"
	"html/template"
	"io"
	"strings"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgimg"
	"gonum.org/v1/plot/vg/vgsvg"

	"github.com/racelab/racelab/lab/internal/report/page"
	"github.com/racelab/racelab/lab/internal/store/privacy"
)

// A figure is as wide as a phone's screen, so that its text is never scaled down far.
const (
	figureWidth  vg.Length = 380
	plainHeight  vg.Length = 220
	rowHeight    vg.Length = 15
	axisHeight   vg.Length = 50
	longestLabel           = 38
)

// PNG draws a figure as a picture, on white.
func PNG(w io.Writer, f page.Figure, private *privacy.Filter) error {
	var picture *vgimg.Canvas
	err := paint(f, redaction{private}, func(height vg.Length) vg.CanvasSizer {
		picture = vgimg.NewWith(vgimg.UseWH(figureWidth, height), vgimg.UseDPI(192))
		return picture
	})
	if err != nil {
		return err
	}
	_, err = vgimg.PngCanvas{Canvas: picture}.WriteTo(w)
	return err
}

// inlineSVG draws a figure for a page, whose own text colour takes the place of black.
func inlineSVG(f page.Figure, private redaction) (template.HTML, error) {
	var canvas measuring
	err := paint(f, private, func(height vg.Length) vg.CanvasSizer {
		canvas.Canvas = vgsvg.New(figureWidth, height)
		return &canvas
	})
	if err != nil {
		return "", err
	}
	var out strings.Builder
	if _, err := canvas.WriteTo(&out); err != nil {
		return "", err
	}
	_, body, _ := strings.Cut(out.String(), "<svg ")
	_, body, _ = strings.Cut(body, ">")
	// A reader's font can be wider than the one that was measured, and would run into the data.
	for _, width := range canvas.widths {
		body = strings.Replace(body, "<text x=", fmt.Sprintf(`<text textLength="%.4g" lengthAdjust="spacingAndGlyphs" x=`, width), 1)
	}
	width, height := canvas.Size()
	// vgsvg escapes every text that it draws.
	return template.HTML(fmt.Sprintf(`<svg viewBox="0 0 %.5g %.5g" role="img" aria-label="%s">%s`, width, height,
		template.HTMLEscapeString(private.line(f.Caption)), strings.ReplaceAll(body, "fill:none;stroke:#000000", "fill:none;stroke:currentColor"))), nil
}

// measuring is a canvas that notes the width of each text.
type measuring struct {
	*vgsvg.Canvas
	widths []vg.Length
}

func (c *measuring) FillString(face font.Face, at vg.Point, text string) {
	c.widths = append(c.widths, face.Width(text))
	c.Canvas.FillString(face, at, text)
}

// paint draws the legend above the plot, where it hides no data.
func paint(f page.Figure, private redaction, newCanvas func(height vg.Length) vg.CanvasSizer) error {
	p, err := f.Draw()
	if err != nil {
		return fmt.Errorf("draw %s: %w", f.Name, err)
	}
	p.BackgroundColor = nil
	p.X.Tick.Marker, p.Y.Tick.Marker = fitTicks(private, p.X.Tick.Marker), fitTicks(private, p.Y.Tick.Marker)
	legend := p.Legend
	p.Legend = plot.NewLegend()
	legend.Top, legend.Left = true, false
	legendHeight := legend.Rectangle(draw.Canvas{}).Size().Y

	height := plainHeight
	if f.Rows > 0 {
		height = axisHeight + rowHeight*vg.Length(f.Rows)
	}
	const margin = 4
	canvas := draw.Crop(draw.New(postable{newCanvas(height + legendHeight + 2*margin), private}), margin, -margin, margin, -margin)
	legend.Draw(canvas)
	p.Draw(draw.Crop(canvas, 0, 0, 0, -legendHeight-margin))
	return nil
}

// fitTicks cleans labels before the plot measures them, and keeps long ones from crowding out the data.
func fitTicks(private redaction, ticker plot.Ticker) plot.Ticker {
	return plot.TickerFunc(func(low, high float64) (ticks []plot.Tick) {
		for _, tick := range ticker.Ticks(low, high) {
			label := []rune(private.line(tick.Label))
			if tick.Label = string(label); len(label) > longestLabel {
				tick.Label = string(label[:longestLabel/2]) + "…" + string(label[len(label)-longestLabel/2+1:])
			}
			ticks = append(ticks, tick)
		}
		return ticks
	})
}

// postable is a canvas on which every text is printable and fit to post.
type postable struct {
	vg.CanvasSizer
	private redaction
}

func (c postable) FillString(face font.Face, at vg.Point, text string) {
	c.CanvasSizer.FillString(face, at, c.private.line(text))
}

package report

import (
	_ "embed"
	"fmt"
	"html/template"
	"io"
	"strings"

	"github.com/samber/lo"

	"github.com/racelab/racelab/lab/internal/report/page"
)

var (
	//go:embed page.html
	pageTemplate string
	//go:embed heatmap.html
	heatmapTemplate string
)

// writeHTML gives each part to the template that has the name of its type. A template passes every
// text through line or text, which make it fit to post.
func writeHTML(w io.Writer, doc page.Page) error {
	private := redaction{doc.Private}
	templates := template.New("page")
	templates.Funcs(template.FuncMap{
		"line":       func(text any) string { return private.line(fmt.Sprint(text)) },
		"text":       private.text,
		"trimSuffix": strings.TrimSuffix,
		"entries":    func(t page.Table, row int) []htmlEntry { return htmlEntries(t, row, private) },
		"svg":        func(f page.Figure) (template.HTML, error) { return inlineSVG(f, private) },
		"source":     func(s page.Source) []htmlLine { return htmlLines(sourceText(s, private), sourceElement) },
		"patch":      func(p page.Patch) []htmlLine { return htmlLines(private.text(p.Text), patchElement) },
		"lines":      func(l page.Lines) string { return linesText(l, private) },
		"steps":      htmlSteps,
		"grouped":    groupFigures,
		"shapes":     heatShapes,
		"link":       link,
		"part": func(part any) (template.HTML, error) {
			var out strings.Builder
			err := templates.ExecuteTemplate(&out, fmt.Sprintf("%T", part), part)
			return template.HTML(out.String()), err
		},
	})
	if _, err := templates.Parse(pageTemplate + heatmapTemplate); err != nil {
		return err
	}
	doc.Sections = shown(doc, false)
	return templates.Execute(w, doc)
}

// groupFigures joins figures that follow one another, so that they share a row where the screen is wide.
func groupFigures(parts []page.Part) (grouped []any) {
	for _, part := range parts {
		figure, isFigure := part.(page.Figure)
		before, followsOne := lo.LastOrEmpty(grouped).([]page.Figure)
		switch {
		case !isFigure:
			grouped = append(grouped, part)
		case followsOne:
			grouped[len(grouped)-1] = append(before, figure)
		default:
			grouped = append(grouped, []page.Figure{figure})
		}
	}
	return grouped
}

type htmlEntry struct {
	Text  string
	Words []string // instead of Text, for figures that must not break at a hyphen
	Key   bool
	Bar   *float64 // in percent
	Link  string
}

func htmlEntries(t page.Table, row int, private redaction) []htmlEntry {
	const longestFigure = 30
	return lo.Map(private.lines(t.Rows[row]), func(text string, column int) htmlEntry {
		entry := htmlEntry{Text: text, Key: column < t.Keys}
		if column == 0 && t.Links != nil {
			entry.Link = t.Links[row]
		}
		if len(text) <= longestFigure {
			entry.Words = strings.Fields(text)
		}
		if t.Bars != nil && t.Bars[row][column] != nil {
			entry.Bar = new(100 * *t.Bars[row][column])
		}
		return entry
	})
}

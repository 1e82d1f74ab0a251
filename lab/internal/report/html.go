package report

import (
	_ "embed"
	"html/template"
	"io"
	"strings"

	"github.com/racelab/racelab/lab/internal/report/page"
)

//go:embed page.html
var pageTemplate string

// htmlPart is a Part as the template takes it: exactly one field is set, and its texts are fit to post.
type htmlPart struct {
	Paragraph, Warning string
	List               []string
	Table              *htmlTable
	Code               *page.Code
	Figures            []htmlFigure
}

type htmlTable struct {
	Caption string
	Grid    bool
	Header  []string
	Rows    [][]htmlEntry
}

type htmlEntry struct {
	Text  string
	Words []string // instead of Text, for figures that must not break at a hyphen
	Key   bool
	Bar   *float64 // in percent
}

type htmlFigure struct {
	Caption string
	SVG     template.HTML
}

type htmlSection struct {
	Heading string
	Parts   []htmlPart
}

func writeHTML(w io.Writer, doc page.Page) error {
	parsed, err := template.New("page").Parse(pageTemplate)
	if err != nil {
		return err
	}
	private := redaction{doc.Private}
	document := struct {
		Title, Finding string
		Sections       []htmlSection
	}{Title: private.line(doc.Title), Finding: private.line(doc.Finding)}
	for _, section := range doc.Sections {
		parts, err := htmlParts(documentParts(section.Parts, private), private)
		if err != nil {
			return err
		}
		document.Sections = append(document.Sections, htmlSection{private.line(section.Heading), parts})
	}
	return parsed.Execute(w, document)
}

func htmlParts(parts []page.Part, private redaction) (out []htmlPart, err error) {
	for _, part := range parts {
		switch part := part.(type) {
		case page.Paragraph:
			out = append(out, htmlPart{Paragraph: private.line(string(part))})
		case page.Warning:
			out = append(out, htmlPart{Warning: private.line(string(part))})
		case page.List:
			out = append(out, htmlPart{List: private.lines(part)})
		case page.Table:
			out = append(out, htmlPart{Table: tableForHTML(part, private)})
		case page.Code:
			out = append(out, htmlPart{Code: &page.Code{Caption: private.line(part.Caption), Text: private.text(part.Text), Folded: part.Folded}})
		case page.Figure:
			svg, err := inlineSVG(part, private)
			if err != nil {
				return nil, err
			}
			// Figures that follow one another share a row where the screen is wide.
			if len(out) == 0 || out[len(out)-1].Figures == nil {
				out = append(out, htmlPart{})
			}
			last := &out[len(out)-1]
			last.Figures = append(last.Figures, htmlFigure{private.line(part.Caption), svg})
		}
	}
	return out, nil
}

func tableForHTML(t page.Table, private redaction) *htmlTable {
	const longestFigure = 30
	table := &htmlTable{Caption: strings.TrimSuffix(private.line(t.Caption), ":"), Grid: t.Keys > 0, Header: private.lines(t.Header)}
	for i, row := range t.Rows {
		entries := make([]htmlEntry, len(row))
		for j, text := range private.lines(row) {
			entries[j] = htmlEntry{Text: text, Key: j < t.Keys}
			if len(text) <= longestFigure {
				entries[j].Words = strings.Fields(text)
			}
			if t.Bars != nil && j >= t.Keys && text != "" {
				entries[j].Bar = new(100 * t.Bars[i][j])
			}
		}
		table.Rows = append(table.Rows, entries)
	}
	return table
}

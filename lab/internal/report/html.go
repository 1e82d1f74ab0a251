package report

import (
	_ "embed"
	"html/template"
	"io"
	"strings"
)

//go:embed page.html
var pageTemplate string

// htmlPart is a Part as the template takes it: exactly one field is set, and its texts are fit to post.
type htmlPart struct {
	Paragraph, Warning string
	List               []string
	Table              *htmlTable
	Code               *Code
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

func writeHTML(w io.Writer, page Page) error {
	parsed, err := template.New("page").Parse(pageTemplate)
	if err != nil {
		return err
	}
	document := struct {
		Title, Finding string
		Sections       []htmlSection
	}{Title: page.private.line(page.Title), Finding: page.private.line(page.Finding)}
	for _, section := range page.Sections {
		parts, err := htmlParts(documentParts(section.Parts, page.private), page.private)
		if err != nil {
			return err
		}
		document.Sections = append(document.Sections, htmlSection{page.private.line(section.Heading), parts})
	}
	return parsed.Execute(w, document)
}

func htmlParts(parts []Part, private *redaction) (out []htmlPart, err error) {
	for _, part := range parts {
		switch part := part.(type) {
		case Paragraph:
			out = append(out, htmlPart{Paragraph: private.line(string(part))})
		case Warning:
			out = append(out, htmlPart{Warning: private.line(string(part))})
		case List:
			out = append(out, htmlPart{List: private.lines(part)})
		case Table:
			out = append(out, htmlPart{Table: tableForHTML(captioned{Table: part}, private)})
		case captioned:
			out = append(out, htmlPart{Table: tableForHTML(part, private)})
		case Code:
			out = append(out, htmlPart{Code: &Code{private.line(part.Caption), private.text(part.Text), part.Folded}})
		case Figure:
			part.private = private
			svg, err := inlineSVG(part)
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

func tableForHTML(t captioned, private *redaction) *htmlTable {
	const longestFigure = 30
	table := &htmlTable{Caption: strings.TrimSuffix(private.line(t.caption), ":"), Grid: t.keys > 0, Header: private.lines(t.Header)}
	for i, row := range t.Rows {
		entries := make([]htmlEntry, len(row))
		for j, text := range private.lines(row) {
			entries[j] = htmlEntry{Text: text, Key: j < t.keys}
			if len(text) <= longestFigure {
				entries[j].Words = strings.Fields(text)
			}
			if t.bars != nil && j >= t.keys && text != "" {
				entries[j].Bar = new(100 * t.bars[i][j])
			}
		}
		table.Rows = append(table.Rows, entries)
	}
	return table
}

// Package report renders a judged run. Text, Markdown and HTML are drawn from one Page, in which
// every string is plain text: only a renderer knows how to escape it.
package report

import "gonum.org/v1/plot"

// Page is a report before it has a format.
type Page struct {
	Title    string
	Finding  string // one sentence
	Sections []Section

	private *redaction // what formats that get posted must leave out
}

// Section is a heading and what stands under it.
type Section struct {
	Heading string
	Parts   []Part
	// Background marks a section for a reader who was not there. A terminal leaves it out.
	Background bool

	essential bool // Markdown that is too long drops it last
}

// Part is a Paragraph, Warning, List, Table, Code or Figure.
type Part interface{ isPart() }

// Paragraph is running text.
type Paragraph string

// Warning says what was seen, its likely cause and what to try.
type Warning string

// List is a bulleted list.
type List []string

// Table has as many texts in each row as in its header.
type Table struct {
	Header []string
	Rows   [][]string

	keys int         // how many leading columns name a row of a grid
	bars [][]float64 // the rate in each place of a grid, for a page to draw
}

// Code is a command, or a program's output.
type Code struct {
	Caption string
	Text    string
	Folded  bool // a page shows only the caption until it is opened; a terminal leaves it out
}

// Figure is a plot. Formats without pictures leave it out.
type Figure struct {
	Name    string // fit for a file's name
	Caption string
	Rows    int // labelled rows, for a plot whose height depends on them
	Draw    func() (*plot.Plot, error)

	private *redaction
}

// captioned is a table under a line that says what its entries are.
type captioned struct {
	caption string
	Table
}

// either says one thing in two ways, since a terminal is narrow and cannot fold.
type either struct{ terminal, document []Part }

// terminalParts resolves each either for a terminal.
func terminalParts(parts []Part) (resolved []Part) {
	for _, part := range parts {
		if choice, isChoice := part.(either); isChoice {
			resolved = append(resolved, choice.terminal...)
		} else {
			resolved = append(resolved, part)
		}
	}
	return resolved
}

// documentParts resolves each either for Markdown or HTML, and reads the output that it shows.
func documentParts(parts []Part, private *redaction) (resolved []Part) {
	for _, part := range parts {
		switch part := part.(type) {
		case either:
			resolved = append(resolved, documentParts(part.document, private)...)
		case example:
			resolved = append(resolved, part.code(private))
		default:
			resolved = append(resolved, part)
		}
	}
	return resolved
}

func (Paragraph) isPart() {}
func (Warning) isPart()   {}
func (List) isPart()      {}
func (Table) isPart()     {}
func (Code) isPart()      {}
func (Figure) isPart()    {}
func (either) isPart()    {}

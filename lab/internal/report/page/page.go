// Package page is a report before it has a format, and the wording of its numbers. Every string
// in a page is plain text: only package report knows how to escape it.
package page

import (
	"gonum.org/v1/plot"

	"github.com/racelab/racelab/lab/internal/store/privacy"
)

// Page is a report before it has a format.
type Page struct {
	Title    string
	Finding  string // one sentence
	Sections []Section
	// Paste, if it has parts, is all that Markdown shows after the finding. The sections then go into one fold.
	Paste []Part

	// NotShown adds to what every run does not show.
	NotShown []string
	// SubjectNames is what to call a subject, by its id, where its scenario's name will not do.
	SubjectNames map[string]string
	// Private is what formats that get posted must leave out.
	Private *privacy.Filter
}

// Section is a heading and what stands under it.
type Section struct {
	Heading string
	Parts   []Part
	// Background marks a section for a reader who was not there. A terminal leaves it out.
	Background bool
	// Essential marks a section that Markdown drops last, when it is too long.
	Essential bool
}

// Part is one of the types below. A report leaves out one that is empty, and a section without any.
type Part interface{ isPart() }

// Paragraph is running text.
type Paragraph string

// Warning says what was seen, its likely cause and what to try.
type Warning string

// List is a bulleted list.
type List []string

// Table has as many texts in each row as in its header.
type Table struct {
	Caption string // says what the entries are
	Header  []string
	Rows    [][]string

	Keys   int          // how many leading columns name a row of a grid
	Bars   [][]*float64 // the rate in each place of a grid, for a page to draw
	Links  []string     // for each row, the path to which a page links its first entry
	Narrow *Table       // what a terminal shows instead, if this is too wide
}

// Code is a command, or a program's output.
type Code struct {
	Caption string
	Text    string
	Folded  bool // a page shows only the caption until it is opened; a terminal leaves it out
}

// Source is an excerpt of a file, in which some lines are marked.
type Source struct {
	Caption string
	First   int // the number of Lines[0] in its file
	Lines   []string
	Marks   map[int]string // by a line's number, a note on it, which may be empty
}

// Lines are lines of source, each with its part in a story.
type Lines []Line

// Line may have only a Role and a Text.
type Line struct{ Role, Position, Text, Note string }

// Patch is a unified diff.
type Patch struct{ Caption, Text string }

// Figure is a plot. Formats without pictures leave it out.
type Figure struct {
	Name    string // fit for a file's name
	Caption string
	Rows    int // labelled rows, for a plot whose height depends on them
	Draw    func() (*plot.Plot, error)
}

// Output is what a failed trial printed. Only the formats that show it read it.
type Output struct {
	Caption   string
	Signature string // stands alone where the output is gone, or says no more
	Read      func() []byte
}

// Either says one thing in two ways, since a terminal is narrow and cannot fold.
type Either struct{ Terminal, Document []Part }

func (Paragraph) isPart() {}
func (Warning) isPart()   {}
func (List) isPart()      {}
func (Table) isPart()     {}
func (Code) isPart()      {}
func (Source) isPart()    {}
func (Lines) isPart()     {}
func (Lanes) isPart()     {}
func (Patch) isPart()     {}
func (Figure) isPart()    {}
func (Heatmap) isPart()   {}
func (Output) isPart()    {}
func (Either) isPart()    {}

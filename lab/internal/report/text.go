package report

import (
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/jedib0t/go-pretty/v6/table"
	"github.com/jedib0t/go-pretty/v6/text"
	"github.com/samber/lo"

	"github.com/racelab/racelab/lab/internal/method/verdict"
	"github.com/racelab/racelab/lab/internal/report/page"
	"github.com/racelab/racelab/lab/internal/store/privacy"
)

const (
	terminalWidth = 100
	// widestGrid leaves room for four arms and a latency. The other layout has a row for each cell, and reads far worse.
	widestGrid = 125
	columnGap  = "  "
)

// writeText puts the finding last, where a terminal leaves it in view.
func writeText(w io.Writer, doc page.Page) error {
	blocks := []string{wrap(doc.Title, "", "")}
	for _, section := range shown(doc, true) {
		parts := lo.Compact(lo.Map(section.Parts, func(part page.Part, _ int) string { return textOf(part) }))
		if len(parts) > 0 && section.Heading != "" {
			parts[0] = "== " + page.OneLine(section.Heading) + " ==\n" + parts[0]
		}
		blocks = append(blocks, parts...)
	}
	blocks = append(blocks, wrap(doc.Finding, "", ""))
	_, err := fmt.Fprintln(w, strings.Join(lo.Compact(blocks), "\n\n"))
	return err
}

// WriteWarnings writes a run's warnings alone, as the text report words them.
func WriteWarnings(w io.Writer, r *verdict.Result) error {
	var out strings.Builder
	for _, section := range shown(PageOf(r), true) {
		for _, part := range section.Parts {
			if _, isWarning := part.(page.Warning); isWarning {
				out.WriteString(textOf(part) + "\n")
			}
		}
	}
	_, err := io.WriteString(w, privacy.Unhidden(r.Stored).Hide(out.String()))
	return err
}

func textOf(part page.Part) string {
	switch part := part.(type) {
	case page.Paragraph:
		return wrap(string(part), "", "")
	case page.Warning:
		return wrap(string(part), "Warning: ", "  ")
	case page.List:
		return strings.Join(lo.Map(part, func(item string, _ int) string { return wrap(item, "- ", "  ") }), "\n")
	case page.Table:
		if part.Narrow != nil && tableWidth(part) > widestGrid {
			part = *part.Narrow
		}
		return captioned(part.Caption, textTable(part))
	case page.Source:
		return textOf(page.Code{Caption: part.Caption, Text: sourceText(part, redaction{})})
	case page.Lines:
		return textOf(page.Code{Text: linesText(part, redaction{})})
	case page.Lanes:
		return strings.Join(lo.Map(part.Tables(), func(table page.Part, _ int) string { return textOf(table) }), "\n\n")
	case page.Patch:
		return textOf(page.Code{Caption: part.Caption, Text: part.Text})
	case page.Code:
		if part.Folded {
			return ""
		}
		return captioned(part.Caption, "    "+strings.ReplaceAll(strings.TrimRight(page.Printable(part.Text), "\n"), "\n", "\n    "))
	}
	return ""
}

func captioned(caption, body string) string {
	if caption == "" {
		return body
	}
	return wrap(caption, "", "") + "\n" + body
}

// unbroken matches what must stay on one line to be copied: a word, such as a path, or a command in backticks.
var unbroken = regexp.MustCompile("(?:`[^`]*`|[^ ])*")

// wrap breaks only at spaces.
func wrap(paragraph, first, rest string) string {
	var out strings.Builder
	out.WriteString(first)
	column := len(first)
	for i, word := range unbroken.FindAllString(page.OneLine(paragraph), -1) {
		width := text.StringWidth(word)
		switch {
		case i == 0:
		case column+1+width > terminalWidth:
			out.WriteString("\n" + rest)
			column = len(rest)
		default:
			out.WriteString(" ")
			column++
		}
		out.WriteString(word)
		column += width
	}
	return out.String()
}

func textTable(t page.Table) string {
	writer := table.NewWriter()
	writer.SetStyle(table.Style{Box: table.BoxStyle{MiddleVertical: columnGap, MiddleSeparator: columnGap, MiddleHorizontal: "-"}, Options: table.Options{SeparateColumns: true, SeparateHeader: true}})
	writer.SuppressTrailingSpaces()
	rows := lo.Map(textEntries(t), func(row []string, _ int) table.Row { return lo.ToAnySlice(row) })
	writer.AppendHeader(rows[0])
	writer.AppendRows(rows[1:])
	// One column of long text wraps, if that is enough to make the table fit.
	widths := columnWidths(t)
	widest := slices.Index(widths, slices.Max(widths))
	if room := widths[widest] - (tableWidth(t) - terminalWidth); t.Keys == 0 && room < widths[widest] && room >= 30 {
		writer.SetColumnConfigs([]table.ColumnConfig{{Number: widest + 1, WidthMax: room, WidthMaxEnforcer: text.WrapSoft}})
	}
	return writer.Render()
}

// textEntries is a table's header and rows. In a grid, the figures before each interval line up.
func textEntries(t page.Table) (rows [][]string) {
	for _, row := range append([][]string{t.Header}, t.Rows...) {
		rows = append(rows, redaction{}.lines(row))
	}
	for column := t.Keys; t.Keys > 0 && column < len(t.Header); column++ {
		var widths [2]int
		figures := func(row []string) []string {
			words := strings.Fields(row[column])
			if len(words) < 2 || !strings.HasPrefix(words[len(words)-1], "(") {
				return nil
			}
			return words[:len(words)-1]
		}
		for _, row := range rows[1:] {
			for i, figure := range figures(row) {
				widths[i] = max(widths[i], len(figure))
			}
		}
		for _, row := range rows[1:] {
			words := strings.Fields(row[column])
			for i, figure := range figures(row) {
				words[i] = text.AlignRight.Apply(figure, widths[i])
			}
			row[column] = strings.Join(words, " ")
		}
	}
	return rows
}

func columnWidths(t page.Table) []int {
	widths := make([]int, len(t.Header))
	for _, row := range textEntries(t) {
		for i, entry := range row {
			widths[i] = max(widths[i], text.StringWidth(entry))
		}
	}
	return widths
}

func tableWidth(t page.Table) int {
	return lo.Sum(columnWidths(t)) + len(columnGap)*(len(t.Header)-1)
}

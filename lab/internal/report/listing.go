package report

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/samber/lo"

	"github.com/racelab/racelab/lab/internal/report/page"
)

// markedLine starts a marked line of a source excerpt.
const markedLine = "> "

// sourceText numbers an excerpt's lines. Its marks are characters, so that every format shows them.
func sourceText(s page.Source, private redaction) string {
	lines := make([]string, len(s.Lines))
	width := len(strconv.Itoa(s.First + len(lines) - 1))
	for i, line := range s.Lines {
		mark := "  "
		// Tabs would stop at other columns behind the numbers.
		line = strings.ReplaceAll(private.text(strings.TrimRight(line, " \t\r\n")), "\t", "    ")
		if note, marked := s.Marks[s.First+i]; marked {
			mark, line = markedLine, strings.TrimSuffix(line+"  <- "+private.line(note), "  <- ")
		}
		lines[i] = strings.TrimRight(fmt.Sprintf("%s%*d | %s", mark, width, s.First+i, line), " ")
	}
	return strings.Join(lines, "\n")
}

// linesText puts roles and positions in columns. A text without a position starts in its place.
func linesText(lines page.Lines, private redaction) string {
	const widestPosition = 40 // a dependency's would push every text off the screen
	roles, positions := 0, 0
	for _, line := range lines {
		if roles = max(roles, len(line.Role)); len(line.Position) <= widestPosition {
			positions = max(positions, len(line.Position))
		}
	}
	return strings.Join(lo.Map(lines, func(line page.Line, _ int) string {
		text := strings.Join(lo.Compact([]string{private.line(line.Text), private.line(line.Note)}), "  <- ")
		if line.Position != "" {
			text = fmt.Sprintf("%-*s  %s", positions, private.line(line.Position), text)
		}
		return strings.TrimRight(fmt.Sprintf("%-*s  %s", roles, line.Role, text), " ")
	}), "\n")
}

// htmlLine is a line of a listing, with the name of the element that sets it off, if any.
type htmlLine struct{ Text, Element string }

func htmlLines(listing string, elementOf func(line string) string) []htmlLine {
	return lo.Map(slices.Collect(strings.Lines(listing)), func(line string, _ int) htmlLine { return htmlLine{line, elementOf(line)} })
}

func sourceElement(line string) string {
	return lo.Ternary(strings.HasPrefix(line, markedLine), "mark", "")
}

func patchElement(line string) string {
	switch {
	case strings.HasPrefix(line, "+++ "), strings.HasPrefix(line, "--- "):
		return ""
	case strings.HasPrefix(line, "+"):
		return "ins"
	case strings.HasPrefix(line, "-"):
		return "del"
	}
	return ""
}

package report

import (
	"strings"

	"github.com/samber/lo"

	"github.com/racelab/racelab/lab/internal/report/page"
)

// shown is the sections that a terminal or a document has, with only the parts that its renderer knows.
func shown(doc page.Page, terminal bool) (sections []page.Section) {
	for _, section := range doc.Sections {
		if terminal && section.Background {
			continue
		}
		if section.Parts = shownParts(section.Parts, terminal, redaction{doc.Private}); len(section.Parts) > 0 {
			sections = append(sections, section)
		}
	}
	return sections
}

func shownParts(parts []page.Part, terminal bool, private redaction) []page.Part {
	return lo.FlatMap(parts, func(part page.Part, _ int) []page.Part {
		switch part := part.(type) {
		case page.Either:
			return shownParts(lo.Ternary(terminal, part.Terminal, part.Document), terminal, private)
		case page.Output:
			return []page.Part{outputCode(part, private)}
		}
		return lo.Ternary(isEmpty(part), nil, []page.Part{part})
	})
}

func isPicture(part page.Part) bool {
	switch part.(type) {
	case page.Figure, page.Heatmap:
		return true
	}
	return false
}

func isEmpty(part page.Part) bool {
	switch part := part.(type) {
	case page.Paragraph:
		return part == ""
	case page.List:
		return len(part) == 0
	case page.Lines:
		return len(part) == 0
	case page.Lanes:
		return len(part.Lanes) == 0
	case page.Source:
		return len(part.Lines) == 0
	case page.Patch:
		return part.Text == ""
	case page.Table:
		return len(part.Rows) == 0
	}
	return part == nil
}

func outputCode(o page.Output, private redaction) page.Code {
	const shownBytes = 16_000
	// The cut that shows comes after the redaction, so that it cannot leave half a value.
	text := excerpt(private.text(excerpt(string(o.Read()), 8*shownBytes)), shownBytes)
	if text == "" || page.OneLine(text) == private.line(o.Signature) {
		return page.Code{Caption: o.Caption + ":", Text: o.Signature}
	}
	return page.Code{Caption: o.Caption + ": " + o.Signature, Text: text, Folded: true}
}

// excerpt keeps the start and the end of an output, in about so many bytes, and marks the cut.
func excerpt(text string, most int) string {
	if len(text) <= most {
		return text
	}
	head, tail := strings.ToValidUTF8(text[:most/2], ""), strings.ToValidUTF8(text[len(text)-most/2:], "")
	return head + "\n[... cut ...]\n" + tail
}

package report

import (
	"strings"
	"unicode/utf8"

	"github.com/racelab/racelab/lab/internal/report/page"
)

// terminalParts resolves each either for a terminal.
func terminalParts(parts []page.Part) (resolved []page.Part) {
	for _, part := range parts {
		if choice, isChoice := part.(page.Either); isChoice {
			resolved = append(resolved, choice.Terminal...)
		} else {
			resolved = append(resolved, part)
		}
	}
	return resolved
}

// documentParts resolves each either for Markdown or HTML, and reads the output that it shows.
func documentParts(parts []page.Part, private redaction) (resolved []page.Part) {
	for _, part := range parts {
		switch part := part.(type) {
		case page.Either:
			resolved = append(resolved, documentParts(part.Document, private)...)
		case page.Output:
			resolved = append(resolved, outputCode(part, private))
		default:
			resolved = append(resolved, part)
		}
	}
	return resolved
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

// shorten keeps the start of a text, in at most so many characters.
func shorten(text string, most int) string {
	if utf8.RuneCountInString(text) <= most {
		return text
	}
	return string([]rune(text)[:most-1]) + "…"
}

// excerpt keeps the start and the end of an output, in about so many bytes, and marks the cut.
func excerpt(text string, most int) string {
	if len(text) <= most {
		return text
	}
	head, tail := strings.ToValidUTF8(text[:most/2], ""), strings.ToValidUTF8(text[len(text)-most/2:], "")
	return head + "\n[... cut ...]\n" + tail
}

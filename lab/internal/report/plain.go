package report

import (
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// colours matches the escape sequences that only colour a program's output.
var colours = regexp.MustCompile("\x1b\\[[0-9;]*m")

// printable keeps lines and tabs, and spells out whatever else a terminal, a browser or an XML
// parser would act on or refuse.
func printable(text string) string {
	text = strings.ToValidUTF8(text, "\uFFFD")
	if !strings.ContainsFunc(text, acts) {
		return text
	}
	var out strings.Builder
	for _, r := range strings.ReplaceAll(colours.ReplaceAllString(text, ""), "\r\n", "\n") {
		if acts(r) {
			out.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}

func acts(r rune) bool {
	if r < utf8.RuneSelf {
		return r != '\n' && r != '\t' && unicode.IsControl(r)
	}
	return unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp, unicode.Noncharacter_Code_Point)
}

var lineBreaks = strings.NewReplacer("\n", " ", "\t", " ")

// oneLine is printable for a place that has no lines.
func oneLine(text string) string { return strings.TrimSpace(lineBreaks.Replace(printable(text))) }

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

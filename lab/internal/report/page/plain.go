package page

import (
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/racelab/racelab/lab/internal/agent/ansi"
)

// Printable keeps lines and tabs, and spells out whatever else a terminal, a browser or an XML
// parser would act on or refuse.
func Printable(text string) string {
	text = strings.ToValidUTF8(text, "\uFFFD")
	if !strings.ContainsFunc(text, acts) {
		return text
	}
	var out strings.Builder
	for _, r := range strings.ReplaceAll(ansi.WithoutColours(text), "\r\n", "\n") {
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

// OneLine is printable for a place that has no lines.
func OneLine(text string) string { return strings.TrimSpace(lineBreaks.Replace(Printable(text))) }

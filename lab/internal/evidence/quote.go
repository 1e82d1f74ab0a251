package evidence

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/racelab/racelab/lab/internal/agent/wire"
)

var (
	bareWord     = regexp.MustCompile(`^[\w@%+:,./-][\w@%+=:,./-]*$`)
	unprintable  = regexp.MustCompile(`[\p{C}\p{Zl}\p{Zp}]`)
	templatePart = regexp.MustCompile(`\$\$|\$\{(\w+)\}`)
)

// quote writes one word for any POSIX shell.
func quote(text string) string {
	if bareWord.MatchString(text) && !syntax.IsKeyword(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}

// bashWord is quote with control characters spelled out, so that a word stays on its line and cannot
// hide from someone who reads the script. They are spelled as bytes, since \u needs a UTF-8 locale.
func bashWord(text string) string {
	if !unprintable.MatchString(text) {
		return quote(text)
	}
	text = strings.NewReplacer(`\`, `\\`, "'", `\'`, "\n", `\n`, "\t", `\t`).Replace(text)
	return "$'" + unprintable.ReplaceAllStringFunc(text, func(character string) (spelled string) {
		for i := range len(character) {
			spelled += fmt.Sprintf(`\x%02x`, character[i])
		}
		return spelled
	}) + "'"
}

// label makes text fit for a comment or a line of output.
func label(text string) string { return unprintable.ReplaceAllString(text, " ") }

// word writes a template as one bash word, in which only its variables expand.
func word(template wire.Template) string {
	var out, literal strings.Builder
	flush := func() {
		if literal.Len() > 0 {
			out.WriteString(bashWord(literal.String()))
			literal.Reset()
		}
	}
	text, done := string(template), 0
	for _, at := range templatePart.FindAllStringSubmatchIndex(text, -1) {
		literal.WriteString(text[done:at[0]])
		if done = at[1]; at[2] < 0 {
			literal.WriteByte('$')
			continue
		}
		flush()
		out.WriteString(`"$` + text[at[2]:at[3]] + `"`)
	}
	literal.WriteString(text[done:])
	flush()
	return cmp.Or(out.String(), "''")
}

package evidence

import (
	"regexp"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

var (
	bareWord    = regexp.MustCompile(`^[\w@%+:,./-][\w@%+=:,./-]*$`)
	unprintable = regexp.MustCompile(`[\p{C}\p{Zl}\p{Zp}]`)
)

// quote writes words for any POSIX shell.
func quote(words ...string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		if quoted[i] = word; !bareWord.MatchString(word) || syntax.IsKeyword(word) {
			quoted[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return strings.Join(quoted, " ")
}

// label makes text fit for a comment or a line of output.
func label(text string) string { return unprintable.ReplaceAllString(text, " ") }

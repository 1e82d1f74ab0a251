package secret

import (
	"html"
	"strconv"
	"strings"
	"unicode/utf16"

	"github.com/racelab/racelab/lab/internal/agent/lazy"
)

// unescaped is a text in which the ways to write a character are all one: with backslashes, however
// many, as in a URL, or as in XML. Colours are gone, and each run of blanks is one space.
type unescaped struct {
	text     string
	from, to []int32 // where each byte was in the original
}

// blanks has what stands for a space in a URL's query and in the name of a Go subtest.
const blanks = " \t\r\n+_"

var escape = lazy.Regexp(`^(?:(?:\x1b|\\+u001b|\\+x1b)\[[\d;]*m|%[[:xdigit:]]{2}|&#?\w{2,8};|` +
	`\\+(?:u[dD][89abAB][[:xdigit:]]{2}\\+u[[:xdigit:]]{4}|u[[:xdigit:]]{4}|U[[:xdigit:]]{8}|x[[:xdigit:]]{2}|[nrt])?)`)

func unescape(text string) unescaped {
	plain := make([]byte, 0, len(text))
	u := unescaped{from: make([]int32, 0, len(text)), to: make([]int32, 0, len(text))}
	for at := 0; at < len(text); {
		meant, end := text[at:at+1], at+1
		if strings.IndexByte("\x1b%&\\", text[at]) >= 0 {
			if found := escape().FindString(text[at:]); found != "" {
				meant, end = meaning(found), at+len(found)
			}
		}
		for _, b := range []byte(meant) {
			if strings.IndexByte(blanks, b) >= 0 {
				b = ' '
			}
			if b != '\\' && (b != ' ' || len(plain) == 0 || plain[len(plain)-1] != ' ') {
				plain, u.from, u.to = append(plain, b), append(u.from, int32(at)), append(u.to, int32(end))
			}
		}
		at = end
	}
	u.text = string(plain)
	return u
}

// meaning is what one match of escape stands for.
func meaning(found string) string {
	code := strings.TrimLeft(found, `\`)
	number := func(digits string) rune {
		n, _ := strconv.ParseUint(digits, 16, 31) // too large a number is no character either way
		return rune(n)
	}
	switch {
	case code == "", strings.HasSuffix(code, "m"):
		return ""
	case code[0] == '&':
		return html.UnescapeString(code)
	case code[0] == '%', code[0] == 'x':
		return string([]byte{byte(number(code[1:]))})
	case len(code) == 1:
		return " "
	case strings.Contains(code, `\`):
		return string(utf16.DecodeRune(number(code[1:5]), number(code[len(code)-4:])))
	}
	return string(number(code[1:]))
}

// Package secret hides the values of private variables behind their names, in whatever form a program
// printed them. The agent uses it before it shortens a failure, and the host before it stores a trial.
package secret

import (
	"cmp"
	"encoding/base64"
	"encoding/hex"
	"html"
	"net/url"
	"slices"
	"strings"

	"github.com/racelab/racelab/lab/internal/agent/lazy"
)

var (
	// commonplace matches values that a text is bound to contain by chance, such as 1, 0.25 or true.
	// They are hidden only after their key.
	commonplace = lazy.Regexp(`(?i)^(.{0,3}|[\d.]{0,5}|true|false|debug|info|warn|error|/(work|tmp|trial)/?)$`)
	// shortWord matches values that are bound to be part of other words, such as fail or test.
	shortWord = lazy.Regexp(`^[a-z]{4,7}$`)
	// cut matches what racelab and test runners put in place of the rest of a long text.
	cut = lazy.Regexp(`\.{3,}|…| ?\[(racelab left out|\.\.\.)[^\]]*\] ?`)
)

const (
	// Distinctive is the length from which a value is not in a text by chance.
	Distinctive = 8
	// leastPiece is the shortest start or end of a value that is hidden beside a cut.
	leastPiece = 4
)

// IsCommonplace tells a value that any text may have by chance, such as 1 or true.
func IsCommonplace(value string) bool { return commonplace().MatchString(value) }

// Mask hides some values. A nil Mask hides nothing.
type Mask struct {
	keys  []string
	forms []form
	runs  map[string]string // every Distinctive bytes in a row of a value, and what hides them
}

// form is one way in which a value is written.
type form struct {
	text, plain string // as it is, and unescaped
	with        string
	whole       bool // it counts only where it is no part of a longer word
}

// New takes entries of the form KEY=VALUE. It gives nil if none has a value.
func New(entries []string) *Mask {
	m := &Mask{runs: map[string]string{}}
	for _, entry := range entries {
		key, value, _ := strings.Cut(entry, "=")
		if value = strings.TrimSpace(value); value == "" || value == "$"+key {
			continue
		}
		m.keys = append(m.keys, key)
		if IsCommonplace(value) {
			m.add(form{text: key + "=" + value, with: key + "=$" + key, whole: true})
			continue
		}
		for end := Distinctive; end <= len(value); end++ {
			m.runs[value[end-Distinctive:end]] = "$" + key
		}
		for _, text := range spellings(value) {
			if text = strings.TrimSpace(text); !IsCommonplace(text) {
				m.add(form{text: text, with: "$" + key, whole: shortWord().MatchString(text)})
			}
		}
	}
	if len(m.forms) == 0 {
		return nil
	}
	return m
}

func (m *Mask) add(f form) {
	if plain := strings.TrimSpace(unescape(f.text).text); len(plain) >= leastPiece {
		f.plain = plain
	}
	if !slices.Contains(m.forms, f) {
		m.forms = append(m.forms, f)
	}
}

// spellings are the forms of a value that unescaping does not lead back to, and the parts that are printed alone.
func spellings(value string) []string {
	all := append(strings.Split(value, "\n"), encodings(value)...)
	// The lines of a key or a certificate are parts already.
	for _, part := range credentialsIn(value) {
		if all = append(all, part); !strings.Contains(value, "\n") {
			all = append(append(all, encodings(part)...), strings.ToLower(part), strings.ToUpper(part))
		}
	}
	return all
}

func encodings(value string) []string {
	all := []string{value}
	if strings.ContainsAny(value, `%&\`) {
		all = append(all, url.QueryEscape(value), html.EscapeString(value))
	}
	if len(value) >= Distinctive {
		all = append(all, hex.EncodeToString([]byte(value)), strings.ToUpper(hex.EncodeToString([]byte(value))))
		// Within a longer text, as in a header of basic authentication, a value starts at any of three offsets.
		for offset := range 3 {
			whole := value[offset : len(value)-(len(value)-offset)%3]
			all = append(all, base64.StdEncoding.EncodeToString([]byte(whole)), base64.URLEncoding.EncodeToString([]byte(whole)))
		}
	}
	return all
}

// span is a part of a text that is to be replaced.
type span struct {
	start, end int
	with       string
}

// Hide replaces each value with $KEY. Hiding twice changes nothing more.
func (m *Mask) Hide(text string) string {
	if m == nil {
		return text
	}
	spans := m.find(text)
	if len(spans) == 0 {
		return text
	}
	slices.SortStableFunc(spans, func(a, b span) int { return cmp.Or(a.start-b.start, b.end-a.end) })
	var hidden strings.Builder
	done, last := 0, ""
	for _, s := range spans {
		if s.end <= done || m.isKey(text, s) {
			continue
		}
		if s.start >= done || s.with != last {
			hidden.WriteString(text[done:max(done, s.start)] + s.with)
		}
		done, last = s.end, s.with
	}
	return hidden.String() + text[done:]
}

// isKey tells whether a span lies within a $KEY.
func (m *Mask) isKey(text string, s span) bool {
	return slices.ContainsFunc(m.keys, func(key string) bool {
		length := len(key) + 1
		return s.end-s.start <= length && strings.Contains(text[max(0, s.end-length):min(len(text), s.start+length)], "$"+key)
	})
}

func (m *Mask) find(text string) []span {
	plain, spans := unescape(text), m.inBytes(text)
	cuts := cut().FindAllStringIndex(plain.text, -1)
	for _, f := range m.forms {
		spans = append(spans, f.in(text, f.text)...)
		if f.plain == "" {
			continue
		}
		for _, s := range append(f.in(plain.text, f.plain), f.beside(plain.text, cuts)...) {
			spans = append(spans, span{int(plain.from[s.start]), int(plain.to[s.end-1]), s.with})
		}
	}
	return spans
}

func (f form) in(text, sought string) (spans []span) {
	for start := 0; ; {
		at := strings.Index(text[start:], sought)
		if at < 0 {
			return spans
		}
		s := span{start + at, start + at + len(sought), f.with}
		joined := s.start > 0 && isLetter(text[s.start-1]) || s.end < len(text) && (isLetter(text[s.end]) || isDigit(text[s.end]))
		if !f.whole || !joined {
			spans = append(spans, s)
		}
		start = s.end
	}
}

// beside finds the start of a value before each cut, and its end after one.
func (f form) beside(text string, cuts [][]int) (spans []span) {
	if f.whole {
		return nil
	}
	for _, at := range cuts {
		for length := min(len(f.plain), at[0]); length >= leastPiece; length-- {
			if strings.HasSuffix(text[:at[0]], f.plain[:length]) {
				spans = append(spans, span{at[0] - length, at[0], f.with})
				break
			}
		}
		for length := min(len(f.plain), len(text)-at[1]); length >= leastPiece; length-- {
			if strings.HasPrefix(text[at[1]:], f.plain[len(f.plain)-length:]) {
				spans = append(spans, span{at[1], at[1] + length, f.with})
				break
			}
		}
	}
	return spans
}

func isLetter(b byte) bool { return 'a' <= b|0x20 && b|0x20 <= 'z' }
func isDigit(b byte) bool  { return '0' <= b && b <= '9' }

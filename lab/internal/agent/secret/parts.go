package secret

import (
	"net/url"
	"strings"

	"github.com/racelab/racelab/lab/internal/agent/lazy"
)

var (
	// login is USER:PASSWORD@, as a URL or a connection string has it.
	login = lazy.Regexp(`(?:^|//)([^\s:/@]*):([^\s/]+)@`)
	// field is one of a query, a connection string, JSON or a header.
	field = lazy.Regexp(`(?i)(?:(?:pass(?:word|wd)?|pwd|secret|token|key|sig(?:nature)?)["']?\s*[=:]\s*["']?|\b(?:bearer|basic|token) )` +
		`([^\s"',;&]+)`)
	longWord = lazy.Regexp(`\w{16,}`)
)

// credentialsIn lists the parts of a value that a program takes out and prints alone, such as the token of "Bearer TOKEN".
func credentialsIn(value string) (parts []string) {
	add := func(part string) {
		if decoded, err := url.PathUnescape(part); err == nil && decoded != part && len(decoded) >= Distinctive {
			parts = append(parts, decoded)
		}
		if len(part) >= Distinctive {
			parts = append(parts, part)
		}
	}
	for _, m := range login().FindAllStringSubmatch(value, -1) {
		// One that repeats the user's name, as in postgres:postgres, would only hide a common word.
		if m[2] != m[1] {
			add(m[2])
		}
	}
	for _, m := range field().FindAllStringSubmatch(value, -1) {
		if strings.Count(value, m[1]) == 1 { // likewise
			add(m[1])
		}
	}
	for _, word := range longWord().FindAllString(value, -1) {
		if strings.ContainsAny(word, "0123456789") && strings.Trim(word, "0123456789_") != "" {
			add(word)
		}
	}
	return parts
}

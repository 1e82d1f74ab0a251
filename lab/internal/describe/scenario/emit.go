package scenario

import (
	"encoding/base64"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// The YAML library's own writer cannot carry every text, so the few forms needed are written here.

const lineWidth = 100

var (
	// Text that needs no quotes: inside brackets or as a key, and alone after a key.
	bareWord = regexp.MustCompile(`^(?:--?)?[\w/$]([\w./=+$@-]*)$|^\.{1,2}(/[\w./=+@-]*)?$|^\./\.\.\.$`)
	bareLine = regexp.MustCompile(`^(?:[\w/$]|\./)[[:print:]]*$`)
	notBare  = regexp.MustCompile(`: | #|[: ]$`)
)

func textNode(text string) *node { return &node{kind: scalar, text: text} }

func listNode[T any](values []T, write func(T) *node) *node {
	n := &node{kind: list}
	for _, value := range values {
		n.items = append(n.items, write(value))
	}
	return n
}

func (n *node) set(key string, value *node) {
	n.kind = mapping
	n.entries = append(n.entries, entry{textNode(key), value})
}

func printable(text string) bool {
	return utf8.ValidString(text) && !strings.ContainsFunc(text, func(r rune) bool { return !strconv.IsPrint(r) })
}

func quote(text string) string {
	switch {
	case bareWord.MatchString(text) && !strings.EqualFold(text, "null"):
		return text
	case printable(text):
		return "'" + strings.ReplaceAll(text, "'", "''") + "'"
	case utf8.ValidString(text):
		return strconv.Quote(text) // Go's escapes are all YAML's too
	default:
		return "!!binary " + base64.StdEncoding.EncodeToString([]byte(text))
	}
}

// inline gives n on one line, if it is a scalar, or small and has nothing but scalars.
func (n *node) inline() (string, bool) {
	var parts []string
	switch {
	case n.kind == scalar && bareLine.MatchString(n.text) && !notBare.MatchString(n.text) && !strings.EqualFold(n.text, "null"):
		return n.text, true
	case n.kind == scalar:
		return quote(n.text), true
	case n.kind != list:
		return "{}", len(n.entries) == 0
	}
	for _, item := range n.items {
		if item.kind != scalar {
			return "", false
		}
		parts = append(parts, quote(item.text))
	}
	line := "[" + strings.Join(parts, ", ") + "]"
	return line, len(line) <= lineWidth
}

// blockText gives a script as a literal block, where that keeps every character.
func (n *node) blockText() (header string, lines []string) {
	body, ended := strings.CutSuffix(n.text, "\n")
	lines = strings.Split(body, "\n")
	fragile := func(line string) bool { return !printable(line) || strings.HasSuffix(line, " ") }
	if len(lines) < 2 || slices.ContainsFunc(lines, fragile) || strings.TrimSpace(body) != body {
		return "", nil
	}
	if ended {
		return "|", lines
	}
	return "|-", lines
}

// lines writes a list or a mapping as a block.
func (n *node) lines() []string {
	var lines []string
	for _, item := range n.items {
		if line, fits := item.inline(); fits {
			lines = append(lines, "- "+line)
			continue
		}
		inner := item.lines()
		lines = append(append(lines, "- "+inner[0]), indented(inner[1:])...)
	}
	for _, e := range n.entries {
		lines = append(lines, e.lines()...)
	}
	return lines
}

func (e entry) lines() []string {
	key := quote(e.key.text) + ":"
	if header, lines := e.value.blockText(); header != "" {
		return append([]string{key + " " + header}, indented(lines)...)
	}
	if line, fits := e.value.inline(); fits {
		return []string{key + " " + line}
	}
	return append([]string{key}, indented(e.value.lines())...)
}

func indented(lines []string) []string {
	result := make([]string, len(lines))
	for i, line := range lines {
		if line != "" {
			result[i] = "  " + line
		}
	}
	return result
}

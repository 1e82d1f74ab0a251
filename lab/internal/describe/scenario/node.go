package scenario

import (
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/racelab/racelab/lab/internal/fault"
)

type kind int

const (
	empty kind = iota // a key with nothing after it
	scalar
	list
	mapping
)

type position struct {
	file         string
	line, column int
}

func (p position) errorf(format string, args ...any) error {
	return fault.Inputf("%s:%d:%d: %w", p.file, p.line, p.column, fmt.Errorf(format, args...))
}

// wrap puts the position before err, if there is one.
func (p position) wrap(err error) error {
	if err == nil {
		return nil
	}
	return p.errorf("%w", err)
}

// node is a YAML value with aliases resolved. A scalar stays the text that was typed, so 3.10 is
// never 3.1 and `no` is never false, until a key says what it should be.
type node struct {
	position
	kind    kind
	name    string // the key that it stands under, for messages
	text    string
	items   []*node
	entries []entry
}

type entry struct{ key, value *node }

// word is a key as racelab spells it: a flag's hyphens are accepted for underscores.
func (e entry) word() string { return strings.ReplaceAll(e.key.text, "-", "_") }

// get gives the value of one of racelab's keys, or nil.
func (n *node) get(word string) *node {
	for _, e := range n.entries {
		if e.word() == word {
			return e.value
		}
	}
	return nil
}

func (n *node) mismatch(want string) error {
	found := [...]string{empty: "nothing", scalar: fmt.Sprintf("%.60q", n.text), list: "a list", mapping: "keys and values"}[n.kind]
	if n.name == "" {
		return n.errorf("want %s, found %s", want, found)
	}
	return n.errorf("`%s` wants %s, found %s", n.name, want, found)
}

func (n *node) asText() (string, error) {
	if n.kind == mapping {
		return "", fmt.Errorf("%w; quote text that holds `: ` or starts with `{`", n.mismatch("text"))
	}
	if n.kind != scalar {
		return "", n.mismatch("text")
	}
	return n.text, nil
}

// asList takes a lone value for a list of one.
func (n *node) asList() []*node {
	if n.kind == list || n.kind == empty {
		return n.items
	}
	return []*node{n}
}

func (n *node) asEntries() ([]entry, error) {
	if n.kind != mapping && n.kind != empty {
		return nil, n.mismatch("keys and values")
	}
	return n.entries, nil
}

// oneOf gives the scalar if it is among the choices.
func (n *node) oneOf(what string, choices ...string) (string, error) {
	text, err := n.asText()
	if err != nil {
		return "", err
	}
	if word := strings.ReplaceAll(text, "-", "_"); slices.Contains(choices, word) {
		return word, nil
	}
	return "", n.errorf("unknown %s `%s`%s", what, text, hint(text, choices))
}

// synonyms are what other tools call racelab's keys.
var synonyms = map[string]string{
	"sleep": "pause", "wait": "until", "poll": "until", "parallel": "together", "script": "shell", "cmd": "run", "command": "run",
	"description": "about", "runs": "trials", "count": "trials", "interval": "every", "timeout": "within",
}

// hint ends a message about an unknown word with the likely one, or else with all of them.
func hint(word string, known []string) string {
	if len(known) == 0 {
		return ""
	}
	if meant, has := synonyms[word]; has && slices.Contains(known, meant) {
		return "; did you mean `" + meant + "`?"
	}
	best, least := "", max(2, len(word)/3)+1
	if len(word) <= maxNameLength {
		for _, candidate := range known {
			if distance := levenshtein.ComputeDistance(strings.ToLower(word), strings.ToLower(candidate)); distance < least {
				best, least = candidate, distance
			}
		}
	}
	if best != "" {
		return "; did you mean `" + best + "`?"
	}
	return "; choose from " + strings.Join(known, ", ")
}

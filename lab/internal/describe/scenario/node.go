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

// mistake ends the reading of a file. As in other recursive parsers it travels as a panic, which catchMistake
// turns back into an error, so that each of the many small readers need not pass it on.
type mistake struct{ error }

func (p position) String() string {
	if p.line == 0 { // a value that was filled in
		return p.file
	}
	return fmt.Sprintf("%s:%d:%d", p.file, p.line, p.column)
}

func (p position) failf(format string, args ...any) {
	panic(mistake{fault.Inputf("%s: %w", p, fmt.Errorf(format, args...))})
}

// check fails at this position if there is an error.
func (p position) check(err error) {
	if err != nil {
		p.failf("%w", err)
	}
}

func catchMistake(err *error) {
	switch caught := recover().(type) {
	case nil:
	case mistake:
		*err = caught.error
	default:
		panic(caught)
	}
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

// keysAmong gives the keys of n that are among the words, in written order.
func (n *node) keysAmong(words ...string) (found []*node) {
	for _, e := range n.entries {
		if slices.Contains(words, e.word()) {
			found = append(found, e.key)
		}
	}
	return found
}

// require fails unless ok, and says what was wanted in the place of n.
func (n *node) require(ok bool, want string) {
	if !ok {
		n.failf("%s", n.mismatch(want))
	}
}

func (n *node) mismatch(want string) string {
	found := [...]string{empty: "nothing", scalar: fmt.Sprintf("%.60q", n.text), list: "a list", mapping: "keys and values"}[n.kind]
	if n.name == "" {
		return fmt.Sprintf("want %s, found %s", want, found)
	}
	return fmt.Sprintf("`%s` wants %s, found %s", n.name, want, found)
}

func (n *node) asText() string {
	if n.kind == mapping {
		n.failf("%s; quote text that contains `: ` or starts with `{`", n.mismatch("text"))
	}
	n.require(n.kind == scalar, "text")
	return n.text
}

// asList takes a lone value for a list of one.
func (n *node) asList() []*node {
	if n.kind == list || n.kind == empty {
		return n.items
	}
	return []*node{n}
}

func (n *node) asEntries() []entry {
	n.require(n.kind == mapping || n.kind == empty, "keys and values")
	return n.entries
}

// oneOf gives the scalar, which must be among the choices.
func (n *node) oneOf(what string, choices ...string) string {
	word := strings.ReplaceAll(n.asText(), "-", "_")
	if !slices.Contains(choices, word) {
		n.failf("unknown %s `%s`%s", what, n.text, hint(n.text, choices))
	}
	return word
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

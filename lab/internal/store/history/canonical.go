package history

import (
	"cmp"
	"encoding/base64"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/racelab/racelab/lab/internal/describe/scenario"
)

// This file is part of stored format 1: baselines contain hashes of the text that it makes, so that
// text can never change. It is only hashed, and has no tie to how scenario files are written.

// keyOrder needs no addition for a new key: those that it lacks follow in alphabetical order.
var keyOrder = strings.Fields(`format name timeout files fresh_copy programs package setup env private_env
	beside network memory processes temp_size match read_junit fail_on_leftovers before_all before_each after_each
	arms command steps run shell connect file pause until together dir keep exit want matches outcomes within
	every otherwise keep_going message passes_as mark measure from only_failed`)

// usersKeys are the mappings whose keys the user chooses.
var usersKeys = []string{"programs", "env", "outcomes"}

var (
	plainWord = regexp.MustCompile(`^(?:--?)?[\w/$]([\w./=+$@-]*)$|^\.{1,2}(/[\w./=+@-]*)?$|^\./\.\.\.$`)
	plainLine = regexp.MustCompile(`^(?:[\w/$]|\./)[[:print:]]*$`)
	notPlain  = regexp.MustCompile(`: | #|[: ]$|^(?i:null)$`)
)

// canonical gives the lines of a list, or of the mapping under a key.
func canonical(t scenario.Tree, under string) (lines []string) {
	for _, item := range t.Items {
		inner := canonical(item, "")
		if line, fits := oneLine(item); fits {
			inner = []string{line}
		}
		lines = appendNested(lines, "- "+inner[0], inner[1:])
	}
	for _, key := range orderedKeys(t, under) {
		value, head := t.Keys[key], word(key)+":"
		if mark, script := scriptLines(value.Text); script != nil {
			lines = appendNested(lines, head+" "+mark, script)
		} else if line, fits := oneLine(value); fits {
			lines = append(lines, head+" "+line)
		} else {
			lines = appendNested(lines, head, canonical(value, key))
		}
	}
	return lines
}

func orderedKeys(t scenario.Tree, under string) []string {
	keys := slices.Sorted(maps.Keys(t.Keys))
	if !slices.Contains(usersKeys, under) {
		// As an unsigned number, the -1 of a key that is not listed sorts last.
		rank := func(key string) uint { return uint(slices.Index(keyOrder, key)) }
		slices.SortStableFunc(keys, func(a, b string) int { return cmp.Compare(rank(a), rank(b)) })
	}
	return keys
}

func appendNested(lines []string, head string, inner []string) []string {
	lines = append(lines, head)
	for _, line := range inner {
		if line != "" {
			line = "  " + line
		}
		lines = append(lines, line)
	}
	return lines
}

func isText(t scenario.Tree) bool { return t.Keys == nil && t.Items == nil }

func oneLine(t scenario.Tree) (string, bool) {
	if isText(t) {
		if plainLine.MatchString(t.Text) && !notPlain.MatchString(t.Text) {
			return t.Text, true
		}
		return word(t.Text), true
	}
	var words []string
	for _, item := range t.Items {
		if !isText(item) {
			return "", false
		}
		words = append(words, word(item.Text))
	}
	line := "[" + strings.Join(words, ", ") + "]"
	return line, t.Keys == nil && len(line) <= 100
}

func scriptLines(text string) (mark string, lines []string) {
	body, ended := strings.CutSuffix(text, "\n")
	lines = strings.Split(body, "\n")
	odd := func(line string) bool { return !isPrintable(line) || strings.HasSuffix(line, " ") }
	switch {
	case len(lines) < 2 || slices.ContainsFunc(lines, odd) || strings.TrimSpace(body) != body:
		return "", nil
	case ended:
		return "|", lines
	}
	return "|-", lines
}

func word(text string) string {
	switch {
	case plainWord.MatchString(text) && !strings.EqualFold(text, "null"):
		return text
	case isPrintable(text):
		return "'" + strings.ReplaceAll(text, "'", "''") + "'"
	case utf8.ValidString(text):
		return strconv.Quote(text)
	}
	return "!!binary " + base64.StdEncoding.EncodeToString([]byte(text))
}

func isPrintable(text string) bool {
	return utf8.ValidString(text) && !strings.ContainsFunc(text, func(r rune) bool { return !strconv.IsPrint(r) })
}

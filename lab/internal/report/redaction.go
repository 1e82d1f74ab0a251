package report

import (
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/racelab/racelab/lab/internal/store"
	"github.com/racelab/racelab/lab/internal/store/privacy"
)

// redaction prepares texts for the formats that get posted. A nil one only makes them printable.
type redaction struct{ *privacy.Filter }

func redactionOf(manifest store.Manifest) *redaction { return &redaction{privacy.Of(manifest)} }

func (p *redaction) text(text string) string {
	if p == nil {
		return printable(text)
	}
	// A value can hold control characters, and a colour code can split one, so it is looked for twice.
	return p.Text(printable(p.Hide(text)))
}

func (p *redaction) line(text string) string { return oneLine(p.text(text)) }

func (p *redaction) lines(texts []string) []string {
	lines := make([]string, len(texts))
	for i, text := range texts {
		lines[i] = p.line(text)
	}
	return lines
}

// withoutEnvValues is a command with --env KEY for each --env KEY=VALUE.
func withoutEnvValues(args []string) (public []string, changed bool) {
	public = privacy.Command(args)
	return public, !slices.Equal(public, args)
}

var bareWord = regexp.MustCompile(`^[\w@%+=:,./-]+$`)

// ShellWords writes a command so that a shell reads back the same arguments.
func ShellWords(args ...string) string {
	words := make([]string, len(args))
	for i, arg := range args {
		word, err := syntax.Quote(arg, syntax.LangBash)
		if err != nil || bareWord.MatchString(arg) { // only a NUL cannot be quoted, and no argument holds one
			word = arg
		}
		words[i] = word
	}
	return strings.Join(words, " ")
}

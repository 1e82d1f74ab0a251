package report

import (
	"cmp"
	"os"
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/racelab/racelab/lab/internal/record"
	"github.com/racelab/racelab/lab/internal/scenario"
)

// privacy takes out of a text what must not be posted: values given with --env, home directories
// and host names.
type privacy struct {
	values *strings.Replacer
	places []place
}

// place is a name to hide wherever it stands as a whole.
type place struct {
	hint string // is in every match, and far quicker to look for
	pattern *regexp.Regexp
	with string
}

// commonplace matches values that a report is bound to hold by chance, such as 1 or 1000. They are
// hidden only after their key.
var commonplace = regexp.MustCompile(`^(.{0,3}|\d{0,5})$`)

func privacyOf(manifest record.Manifest) *privacy {
	_, settings := withoutEnvValues(manifest.Command)
	for _, subject := range manifest.Subjects {
		if written, err := scenario.Parse(subject.Name, []byte(subject.Written)); err == nil {
			settings = append(settings, written.PrivateEnv...)
		}
	}
	// The longest goes first, so that a value which starts with another is hidden whole.
	slices.SortFunc(settings, func(a, b string) int { return cmp.Compare(len(envValue(b)), len(envValue(a))) })
	var pairs []string
	for _, setting := range settings {
		key, _, _ := strings.Cut(setting, "=")
		switch value := oneLine(envValue(setting)); {
		case value == "":
		case commonplace.MatchString(value):
			pairs = append(pairs, key+"="+value, key+"=$"+key)
		default:
			pairs = append(pairs, value, "$"+key, printable(envValue(setting)), "$"+key)
		}
	}

	p := &privacy{values: strings.NewReplacer(pairs...)}
	const pathStart, userName = `(^|[^\w.~-])`, `[^/\s"':,;)]+`
	if home, err := os.UserHomeDir(); err == nil && len(home) > 1 {
		home = strings.TrimSuffix(home, "/")
		p.places = append(p.places, place{home, regexp.MustCompile(pathStart + regexp.QuoteMeta(oneLine(home)) + `\b`), "$1~"})
	}
	// The run can have been made by someone else.
	for _, homes := range []string{"/home/", "/Users/"} {
		p.places = append(p.places, place{homes, regexp.MustCompile(pathStart + homes + userName), "$1~"})
	}
	for _, host := range manifest.Hosts {
		if name := oneLine(host.Name); name != "" {
			p.places = append(p.places, place{name, regexp.MustCompile(`\b` + regexp.QuoteMeta(name) + `\b`), "HOST"})
		}
	}
	return p
}

// envValue is the value of KEY=VALUE, or the host's value of KEY.
func envValue(setting string) string {
	if _, value, given := strings.Cut(setting, "="); given {
		return value
	}
	return os.Getenv(setting)
}

// text makes a text printable and fit to post.
func (p *privacy) text(text string) string {
	text = printable(text)
	if p == nil {
		return text
	}
	text = p.values.Replace(text)
	for _, place := range p.places {
		if strings.Contains(text, place.hint) {
			text = place.pattern.ReplaceAllString(text, place.with)
		}
	}
	return text
}

func (p *privacy) line(text string) string { return oneLine(p.text(text)) }

func (p *privacy) lines(texts []string) []string {
	lines := make([]string, len(texts))
	for i, text := range texts {
		lines[i] = p.line(text)
	}
	return lines
}

// withoutEnvValues turns each --env KEY=VALUE into --env KEY, which takes the value from the
// environment of whoever repeats the command. It also returns the settings as they were given.
func withoutEnvValues(args []string) (public, settings []string) {
	public = slices.Clone(args)
	for i, arg := range args {
		if arg == "--" {
			break
		}
		if setting, joined := strings.CutPrefix(arg, "--env="); joined {
			key, _, _ := strings.Cut(setting, "=")
			public[i], settings = "--env="+key, append(settings, setting)
		} else if i > 0 && args[i-1] == "--env" {
			public[i], _, _ = strings.Cut(arg, "=")
			settings = append(settings, arg)
		}
	}
	return public, settings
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

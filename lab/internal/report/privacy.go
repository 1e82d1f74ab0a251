package report

import (
	"cmp"
	"os"
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/racelab/racelab/lab/internal/record"
)

// privacy takes out of a text what must not be posted: values given with --env, home directories
// and host names.
type privacy struct {
	values *strings.Replacer
	homes  *regexp.Regexp
	hosts  *regexp.Regexp // nil without any
}

// commonplace matches values that a report is bound to hold by chance, such as 1 or 1000. They are
// hidden only after their key.
var commonplace = regexp.MustCompile(`^(.{0,3}|\d{0,5})$`)

func privacyOf(manifest record.Manifest) *privacy {
	_, settings := withoutEnvValues(manifest.Command)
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

	homes := `/(?:home|Users)/[^/\s"':,;)]+`
	if home, err := os.UserHomeDir(); err == nil && len(home) > 1 {
		homes = regexp.QuoteMeta(strings.TrimSuffix(home, "/")) + `\b|` + homes
	}
	p := &privacy{values: strings.NewReplacer(pairs...), homes: regexp.MustCompile(`(^|[^\w.~-])(?:` + homes + `)`)}
	var hosts []string
	for _, host := range manifest.Hosts {
		if host.Name != "" {
			hosts = append(hosts, regexp.QuoteMeta(oneLine(host.Name)))
		}
	}
	if len(hosts) > 0 {
		p.hosts = regexp.MustCompile(`\b(?:` + strings.Join(hosts, "|") + `)\b`)
		p.hosts.Longest()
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
	text = p.homes.ReplaceAllString(p.values.Replace(text), "$1~")
	if p.hosts != nil {
		text = p.hosts.ReplaceAllString(text, "HOST")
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

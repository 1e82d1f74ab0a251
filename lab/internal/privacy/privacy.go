// Package privacy takes out of a run's text what must not be posted: values given with --env, home
// directories and host names.
package privacy

import (
	"cmp"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/racelab/racelab/lab/internal/record"
	"github.com/racelab/racelab/lab/internal/scenario"
	"github.com/racelab/racelab/lab/internal/signature"
)

// Values hides variables' values behind their names.
type Values struct {
	settings []Setting
	replacer *strings.Replacer
}

// Setting is a variable with its value.
type Setting struct{ Key, Value string }

// commonplace matches values that a text is bound to hold by chance, such as 1 or 1000. They are
// hidden only after their key.
var commonplace = regexp.MustCompile(`^(.{0,3}|\d{0,5})$`)

// NewValues takes entries of the form KEY=VALUE, or KEY for the host's value.
func NewValues(entries []string) Values {
	var v Values
	for _, entry := range entries {
		key, value, given := strings.Cut(entry, "=")
		if !given {
			value = os.Getenv(key)
		}
		if setting := (Setting{key, value}); value != "" && !slices.Contains(v.settings, setting) {
			v.settings = append(v.settings, setting)
		}
	}
	// The longest goes first, so that a value which starts with another is hidden whole.
	slices.SortStableFunc(v.settings, func(a, b Setting) int { return cmp.Compare(len(b.Value), len(a.Value)) })
	var pairs []string
	for _, s := range v.settings {
		if commonplace.MatchString(s.Value) {
			pairs = append(pairs, s.Key+"="+s.Value, s.Key+"=$"+s.Key)
			continue
		}
		// A signature can hold one line of the value, or the value with its numbers masked.
		for _, form := range append([]string{s.Value, signature.Of(s.Value)}, strings.Split(s.Value, "\n")...) {
			if form = strings.TrimSpace(form); !commonplace.MatchString(form) {
				pairs = append(pairs, form, "$"+s.Key)
			}
		}
	}
	v.replacer = strings.NewReplacer(pairs...)
	return v
}

// Hide replaces each value with $KEY.
func (v Values) Hide(text string) string {
	if len(v.settings) == 0 {
		return text
	}
	text = v.replacer.Replace(text)
	// A line that was cut short can end inside a value.
	if kept, cut := strings.CutSuffix(text, "…"); cut {
		for _, s := range v.settings {
			for length := len(s.Value); length > 3; length-- {
				if before, found := strings.CutSuffix(kept, s.Value[:length]); found {
					return before + "$" + s.Key + "…"
				}
			}
		}
	}
	return text
}

// In names the variables whose values are in text and too long to be there by chance.
func (v Values) In(text string) (keys []string) {
	const distinctive = 8
	for _, s := range v.settings {
		if len(s.Value) >= distinctive && strings.Contains(text, s.Value) {
			keys = append(keys, s.Key)
		}
	}
	return keys
}

// Filter makes one run's text fit to post.
type Filter struct {
	Values
	homes *regexp.Regexp
	hosts *regexp.Regexp // nil without any
}

// Of makes the filter for a run.
func Of(manifest record.Manifest) *Filter {
	_, entries := splitCommand(manifest.Command)
	for _, subject := range manifest.Subjects {
		if asRun, err := scenario.Parse(subject.Name, []byte(subject.AsRun)); err == nil {
			entries = append(entries, asRun.PrivateEnv...)
		}
	}
	homes := `/(?:home|Users)/[^/\s"'\\:,;)]+`
	if home, err := os.UserHomeDir(); err == nil && len(home) > 1 {
		homes = regexp.QuoteMeta(strings.TrimSuffix(home, "/")) + `\b|` + homes
	}
	// A home follows anything but a directory's name: .. leads to it, and so does an escaped newline.
	f := &Filter{Values: NewValues(entries), homes: regexp.MustCompile(`(^|[^\w~-]|\\[nrt])(?:` + homes + `)`)}

	var hosts []string
	for _, host := range manifest.Hosts {
		if host.Name != "" {
			hosts = append(hosts, regexp.QuoteMeta(host.Name))
		}
	}
	if own, err := os.Hostname(); err == nil && own != "" && own != "localhost" {
		hosts = append(hosts, regexp.QuoteMeta(own))
	}
	if len(hosts) > 0 {
		f.hosts = regexp.MustCompile(`\b(?:` + strings.Join(hosts, "|") + `)\b`)
		f.hosts.Longest()
	}
	return f
}

// Text takes out all three. It is for free text, where a chance match costs nothing.
func (f *Filter) Text(text string) string {
	text = f.Homes(f.Hide(text))
	if f.hosts != nil {
		text = f.hosts.ReplaceAllString(text, "HOST")
	}
	return text
}

// Homes replaces home directories with ~. It is safe for ids, and for JSON and YAML as text.
func (f *Filter) Homes(text string) string { return f.homes.ReplaceAllString(text, "$1~") }

// Command turns each --env KEY=VALUE into --env KEY, which takes the value from the environment of
// whoever repeats the command.
func Command(args []string) []string {
	public, _ := splitCommand(args)
	return public
}

func splitCommand(args []string) (public, entries []string) {
	public = slices.Clone(args)
	for i, arg := range args {
		if arg == "--" {
			break
		}
		if entry, joined := strings.CutPrefix(arg, "--env="); joined {
			key, _, _ := strings.Cut(entry, "=")
			public[i], entries = "--env="+key, append(entries, entry)
		} else if i > 0 && args[i-1] == "--env" {
			public[i], _, _ = strings.Cut(arg, "=")
			entries = append(entries, arg)
		}
	}
	return public, entries
}

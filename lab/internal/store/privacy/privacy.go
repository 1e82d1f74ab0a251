// Package privacy takes out of a run's text what must not be posted: values given with --env, home
// directories and host names.
package privacy

import (
	"cmp"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/racelab/racelab/lab/internal/agent/signature"
	"github.com/racelab/racelab/lab/internal/describe/scenario"
	"github.com/racelab/racelab/lab/internal/store"
)

// Values hides variables' values behind their names.
type Values struct {
	settings []Setting
	replacer *strings.Replacer
	words    *regexp.Regexp // the values that are hidden only as whole words; nil without any
}

// Setting is a variable with its value.
type Setting struct{ Key, Value string }

var (
	// commonplace matches values that a text is bound to contain by chance, such as 1, 1000 or 0.25. They are
	// hidden only after their key.
	commonplace = regexp.MustCompile(`^(.{0,3}|[\d.]{0,5})$`)
	// shortWord matches values that are bound to be part of other words, such as fail or test.
	shortWord = regexp.MustCompile(`^[a-z]{4,7}$`)
)

// distinctive is the length from which a value is not in a text by chance.
const distinctive = 8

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
	var pairs, words []string
	for _, s := range v.settings {
		if commonplace.MatchString(s.Value) {
			pairs = append(pairs, s.Key+"="+s.Value, s.Key+"=$"+s.Key)
			continue
		}
		if shortWord.MatchString(s.Value) {
			words = append(words, s.Value)
			continue
		}
		// A signature can contain one line of the value, or the value with its numbers masked.
		for _, form := range append([]string{s.Value, signature.Of(s.Value)}, strings.Split(s.Value, "\n")...) {
			if form = strings.TrimSpace(form); !commonplace.MatchString(form) {
				pairs = append(pairs, form, "$"+s.Key)
			}
		}
	}
	v.replacer = strings.NewReplacer(pairs...)
	if len(words) > 0 {
		v.words = regexp.MustCompile(`(^|[^A-Za-z]|` + colour + `)(` + strings.Join(words, "|") + `)\b`)
	}
	return v
}

// Hide replaces each value with $KEY.
func (v Values) Hide(text string) string {
	if len(v.settings) == 0 {
		return text
	}
	text = v.replacer.Replace(text)
	if v.words != nil {
		text = v.words.ReplaceAllStringFunc(text, func(found string) string {
			parts := v.words.FindStringSubmatch(found)
			return parts[1] + "$" + v.settings[slices.IndexFunc(v.settings, func(s Setting) bool { return s.Value == parts[2] })].Key
		})
	}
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
	for _, s := range v.settings {
		if len(s.Value) >= distinctive && strings.Contains(text, s.Value) {
			keys = append(keys, s.Key)
		}
	}
	return keys
}

// HideDistinctive hides only the values that In would find. It is for text that must go on working.
func (v Values) HideDistinctive(text string) string {
	for _, s := range v.settings {
		if len(s.Value) >= distinctive {
			text = strings.ReplaceAll(text, s.Value, "$"+s.Key)
		}
	}
	return text
}

// colour is the end of a terminal's colour code, whose last letter joins on to the word after it.
const colour = `\[[\d;]*m`

// Filter makes one run's text fit to post.
type Filter struct {
	Values
	homes   *regexp.Regexp
	ownHome *regexp.Regexp // nil without one
	hosts   *regexp.Regexp // nil without any
}

// Of makes the filter for a run.
func Of(manifest store.Manifest) *Filter {
	_, entries := splitCommand(manifest.Command)
	for _, subject := range manifest.Subjects {
		if asRun, err := scenario.Parse(subject.Name, []byte(subject.AsRun)); err == nil {
			entries = append(entries, asRun.PrivateEnv...)
		}
	}
	f := &Filter{Values: NewValues(entries), hosts: hostPattern(manifest.Hosts)}
	// A home follows anything but a directory's name: .., an escaped character, a colour code, or an option such as -I.
	const beforeHome = `(^|[^\w~-]|\\[nrt]|\\u[\da-f]{4}|` + colour + `|\B-[A-Za-z])`
	homes := `/(?:home|Users)/[^/\s"'\\:,;)\x1b]+`
	if home, err := os.UserHomeDir(); err == nil && len(home) > 1 {
		own := regexp.QuoteMeta(strings.TrimSuffix(home, "/")) + `\b`
		homes, f.ownHome = own+"|"+homes, regexp.MustCompile(beforeHome+own)
	}
	f.homes = regexp.MustCompile(beforeHome + `(?:` + homes + `)`)
	return f
}

// hostPattern matches the names of the run's hosts and of this one, with and without their domains.
func hostPattern(hosts []store.Host) *regexp.Regexp {
	own, _ := os.Hostname() // without a name there is nothing to hide
	var names []string
	for _, host := range append(slices.Clone(hosts), store.Host{Name: own}) {
		short, _, _ := strings.Cut(host.Name, ".")
		for _, name := range []string{host.Name, short} {
			// A name of digits alone cannot be told from a count.
			if name != "localhost" && strings.Trim(name, "0123456789") != "" {
				names = append(names, regexp.QuoteMeta(name))
			}
		}
	}
	if len(names) == 0 {
		return nil
	}
	pattern := regexp.MustCompile(`(\b|` + colour + `)(?:` + strings.Join(names, "|") + `)\b`)
	pattern.Longest()
	return pattern
}

// NamesHost tells whether a host's name is in text.
func (f *Filter) NamesHost(text string) bool { return f.hosts != nil && f.hosts.MatchString(text) }

// NamesOwnHome tells whether this user's home directory is in text, which can be a large binary.
func (f *Filter) NamesOwnHome(text string) bool {
	home, _ := os.UserHomeDir() // as in Of
	return f.ownHome != nil && strings.Contains(text, strings.TrimSuffix(home, "/")) && f.ownHome.MatchString(text)
}

// Text takes out all three. It is for free text, where a chance match costs nothing.
func (f *Filter) Text(text string) string {
	text = f.Homes(f.Hide(text))
	if f.hosts != nil {
		text = f.hosts.ReplaceAllString(text, "${1}HOST")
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

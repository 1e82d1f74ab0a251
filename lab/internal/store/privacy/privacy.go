// Package privacy takes out of a run's text what must not be posted: values given with --env, home
// directories and host names.
package privacy

import (
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/racelab/racelab/lab/internal/describe/scenario"
	"github.com/racelab/racelab/lab/internal/store"
)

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
	var entries []string
	withEnv(manifest.Command, func(entry string) string {
		entries = append(entries, entry)
		return entry
	})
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

// Record is Text for what a trial recorded. It leaves the file and the function in a test's name, by
// which a verdict knows that the test ran.
func (f *Filter) Record(text string) string {
	start := declared.FindString(text)
	return f.Homes(start) + f.Text(text[len(start):])
}

// Name is a test's name as a baseline or a history has it. Every machine gives the same.
func (f *Filter) Name(name string) string { return f.Homes(f.HideInName(name)) }

// Homes replaces home directories with ~. It is safe for ids, and for JSON and YAML as text.
func (f *Filter) Homes(text string) string { return f.homes.ReplaceAllString(text, "$1~") }

// Command turns each --env KEY=VALUE into --env KEY, which takes the value from the environment of
// whoever repeats the command.
func Command(args []string) []string {
	return withEnv(args, func(entry string) string {
		key, _, _ := strings.Cut(entry, "=")
		return key
	})
}

// StoredCommand turns each --env KEY=VALUE into --env KEY=$KEY.
func StoredCommand(args []string) []string { return withEnv(args, withheld) }

func withheld(entry string) string {
	if key, _, given := strings.Cut(entry, "="); given {
		return key + "=$" + key
	}
	return entry
}

// withEnv copies a command line, with what each --env gives passed through change.
func withEnv(args []string, change func(entry string) string) []string {
	changed := slices.Clone(args)
	for i, arg := range args {
		if arg == "--" {
			break
		}
		if entry, joined := strings.CutPrefix(arg, "--env="); joined {
			changed[i] = "--env=" + change(entry)
		} else if i > 0 && args[i-1] == "--env" {
			changed[i] = change(arg)
		}
	}
	return changed
}

package trial

import (
	"cmp"
	"maps"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/racelab/racelab/lab/internal/agent/lazy"
	"github.com/racelab/racelab/lab/internal/agent/wire"
)

// environment is a list of KEY=VALUE.
type environment []string

func (e environment) index(key string) int {
	return slices.IndexFunc(e, func(entry string) bool {
		return len(entry) > len(key) && entry[len(key)] == '=' && entry[:len(key)] == key
	})
}

func (e environment) get(key string) (string, bool) {
	if i := e.index(key); i >= 0 {
		return e[i][len(key)+1:], true
	}
	return "", false
}

// with returns a copy in which the entries are set.
func (e environment) with(entries ...string) environment {
	changed := append(make(environment, 0, len(e)+len(entries)), e...)
	for _, entry := range entries {
		key, _, _ := strings.Cut(entry, "=")
		if i := changed.index(key); i >= 0 {
			changed[i] = entry
		} else {
			changed = append(changed, entry)
		}
	}
	return changed
}

func (l *lab) environmentIn(number int, dir string) environment {
	env := l.env.with("TRIAL="+strconv.Itoa(number), "TRIAL_DIR="+dir, "TMPDIR="+dir, "TMUX_TMPDIR="+cmp.Or(l.tmuxDir, dir))
	chosen := func(key string) {
		if _, set := environment(l.setup.Env).get(key); set {
			value, _ := l.env.get(key)
			env = env.with(key + "=" + env.filledIn(value, ofTheTrial()))
		}
	}
	// These two come first, since the others may name them.
	chosen("TMPDIR")
	chosen("TMUX_TMPDIR")
	for _, entry := range l.setup.Env {
		if key, value, _ := strings.Cut(entry, "="); strings.Contains(value, "$") && key != "TMPDIR" {
			chosen(key)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(l.kept)) {
		env = env.withKept(name, l.kept[name])
	}
	return env
}

// The user's variables may name these, whose values only the container knows. Any other $ is plain text.
var (
	ofTheImage = lazy.Regexp(`\$+(\{(HOME|PATH)\}|(HOME|PATH)\b)`)
	ofTheTrial = lazy.Regexp(`\$+(\{(TRIAL|TRIAL_DIR|TMPDIR)\}|(TRIAL|TRIAL_DIR|TMPDIR)\b)`)
)

// filledIn replaces the references in a text. One with a second $ only loses that.
func (e environment) filledIn(text string, references *regexp.Regexp) string {
	return references.ReplaceAllStringFunc(text, func(reference string) string {
		if strings.HasPrefix(reference, "$$") {
			return reference[1:]
		}
		value, _ := e.get(strings.Trim(reference, "${}"))
		return value
	})
}

// withKept passes a kept value on to programs, unless the kernel would refuse to start them with it.
func (e environment) withKept(name, value string) environment {
	const longest = 32 << 10
	if len(value) > longest || strings.ContainsRune(value, 0) {
		return e
	}
	return e.with(name + "=" + value)
}

// expand fills in a template, and gives the first name that lookup lacks.
func expand(template wire.Template, lookup func(name string) (string, bool)) (text, undefined string) {
	text = os.Expand(string(template), func(name string) string {
		if name == "$" {
			return name
		}
		value, defined := lookup(name)
		if !defined {
			undefined = cmp.Or(undefined, name)
		}
		return value
	})
	return text, undefined
}

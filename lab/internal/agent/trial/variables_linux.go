package trial

import (
	"cmp"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"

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
	for _, key := range []string{"TMPDIR", "TMUX_TMPDIR"} {
		if chosen, ok := environment(l.setup.Env).get(key); ok {
			env = env.with(key + "=" + chosen)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(l.kept)) {
		env = env.withKept(name, l.kept[name])
	}
	return env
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

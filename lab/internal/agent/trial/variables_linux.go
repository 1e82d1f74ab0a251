package trial

import (
	"cmp"
	"maps"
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

// expand fills in a template. A dollar sign before anything but another or a brace is itself.
func expand(template wire.Template, lookup func(name string) (string, bool)) (string, error) {
	rest := string(template)
	if !strings.Contains(rest, "$") {
		return rest, nil
	}
	var text strings.Builder
	for {
		before, after, found := strings.Cut(rest, "$")
		text.WriteString(before)
		if !found {
			return text.String(), nil
		}
		if !strings.HasPrefix(after, "{") {
			text.WriteByte('$')
			rest = strings.TrimPrefix(after, "$")
			continue
		}
		name, after, closed := strings.Cut(after[1:], "}")
		if !closed {
			return "", faultf(wire.BadSetup, "%q has a ${ with no }; write $$ for a dollar sign", template)
		}
		value, defined := lookup(name)
		if !defined {
			return "", undefinedError{name, faultf(wire.BadSetup,
				"${%s} in %q is not defined: it is not in the environment, and no earlier step kept it", name, template)}
		}
		text.WriteString(value)
		rest = after
	}
}

type undefinedError struct {
	name  string
	fault error
}

func (e undefinedError) Error() string { return e.fault.Error() }
func (e undefinedError) Unwrap() error { return e.fault }

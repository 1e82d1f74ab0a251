package main

import "slices"

// A benchCase is a flaky program and its fix. It is fixed by a last argument `fixed`, or by a patch.
type benchCase struct {
	name    string
	group   string
	dir     string   // from the repository's root
	flags   []string // for racelab
	command []string
	patch   string   // in dir
	build   []string // arguments of go, run in the copy of dir
	stress  []string // what stress repeats, where that is not command
}

const casesDir = "lab/cmd/bench/testdata/cases"

// The first group came with known answers before the search was written. The second has other shapes.
const (
	groupKnown   = "known"
	groupFurther = "further"
	groupGuide   = "guide"
)

func allCases() []benchCase {
	tmux, python := []string{"--tmux", "3.7c"}, []string{"--package", "python3"}
	script := func(group, name, extension string, flags ...string) benchCase {
		return benchCase{name: name, group: group, dir: casesDir, flags: flags, command: []string{"./" + name + extension}}
	}
	program := func(group, name, dir string, args ...string) benchCase {
		return benchCase{
			name: name, group: group, dir: casesDir + "/" + dir,
			command: slices.Concat([]string{"./" + dir}, args), build: []string{"build", "-o", dir, "."},
		}
	}
	return []benchCase{
		script(groupKnown, "respawn-read", ".sh", tmux...),
		script(groupKnown, "kill-sweep", ".sh", tmux...),
		script(groupKnown, "empty-pidfile", ".sh"),
		script(groupKnown, "grep-quiet", ".sh"),
		program(groupKnown, "listen-late", "gocases", "listen-late"),
		program(groupKnown, "closed-stdin", "gocases", "closed-stdin"),
		program(groupKnown, "early-shutdown", "gocases", "early-shutdown"),
		program(groupKnown, "dropped-ticks", "gocases", "dropped-ticks"),
		script(groupFurther, "lock-late", ".sh"),
		script(groupFurther, "trap-late", ".sh"),
		script(groupFurther, "rename-gap", ".sh"),
		script(groupFurther, "mkdir-twice", ".sh"),
		script(groupFurther, "half-copied", ".sh"),
		script(groupFurther, "queue-worker", ".py", python...),
		script(groupFurther, "async-retry", ".py", python...),
		script(groupFurther, "port-file", ".py", python...),
		script(groupFurther, "lost-update", ".py", python...),
		program(groupFurther, "unread-metric", "unread-metric"),
		program(groupFurther, "port-reuse", "port-reuse"),
		{
			name: "go-test", group: groupGuide, dir: "docs/examples/go", command: []string{"go", "test", "."}, patch: "fix.patch",
			build: []string{"test", "-c", "-o", "example.test", "."}, stress: []string{"./example.test"},
		},
		{
			name: "pytest", group: groupGuide, dir: "docs/examples/pytest", command: []string{"pytest-3", "-k", "restart"}, patch: "fix.patch",
			flags: slices.Concat(tmux, []string{"--package", "python3-pytest,python3-pytest-xdist,python3-pytest-rerunfailures,python3-libtmux"}),
			// Runs at once must not clear each other's temporary directories.
			stress: []string{"sh", "-c", `exec pytest-3 -k restart --basetemp="$(mktemp -d)"`},
		},
	}
}

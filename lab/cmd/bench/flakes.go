package main

import (
	"slices"
	"strings"
)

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
	groupJVM     = "jvm"
	groupNode    = "node"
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
	return append([]benchCase{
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
	}, lineCases()...)
}

// lineCases are small projects for the JVM and Node.
func lineCases() (cases []benchCase) {
	const dir = "lab/cmd/bench/testdata/lines/"
	jars := strings.Fields("junit-jupiter-api junit-jupiter-engine junit-platform-commons junit-platform-console junit-platform-engine " +
		"junit-platform-launcher junit-platform-reporting opentest4j picocli apiguardian-api open-test-reporting-events open-test-reporting-schema")
	classPath := "out:/usr/share/java/" + strings.Join(jars, ".jar:/usr/share/java/") + ".jar"
	for _, name := range []string{"uploader", "listener", "flusher", "deadlock", "subscriber"} {
		cases = append(cases, benchCase{
			name: name, group: groupJVM, dir: dir + name, patch: "fix.patch",
			flags:   []string{"--package", "default-jdk-headless,junit5", "--setup", "javac -cp " + classPath + " -d out *.java"},
			command: []string{"java", "-XX:TieredStopAtLevel=1", "-cp", classPath, "org.junit.platform.console.ConsoleLauncher", "--scan-classpath", "out"},
		})
	}
	for _, name := range []string{"config", "child-exit", "unawaited", "connection", "worker-order"} {
		cases = append(cases, benchCase{
			name: name, group: groupNode, dir: dir + name, patch: "fix.patch", flags: []string{"--package", "nodejs"}, command: []string{"node", "--test"},
		})
	}
	return cases
}

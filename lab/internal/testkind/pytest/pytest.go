// Package pytest is the test runner pytest. A test's name is its node id.
package pytest

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/racelab/racelab/lab/internal/agent/wire"
)

// Runner lists and selects through pytest's own arguments.
type Runner struct{}

var nodeID = regexp.MustCompile(`^[^\s:]+\.[a-z]+::\S`)

// IsNodeID tells a name such as tests/a.py::Class::test[1].
func IsNodeID(name string) bool { return nodeID.MatchString(name) }

// program gives the place of pytest among a step's words, or -1. It may follow python -m, env or uv run.
func program(step wire.Step) int {
	if step.Run == nil {
		return -1
	}
	at := slices.IndexFunc(step.Run.Args, func(word wire.Template) bool {
		return slices.Contains([]string{"pytest", "pytest-3", "py.test", "py.test-3", "-mpytest"}, path.Base(string(word)))
	})
	if slices.Contains(step.Run.Args[:max(at, 0)], "install") {
		return -1
	}
	return at
}

// Runs tells whether a step starts pytest.
func (Runner) Runs(step wire.Step) bool { return program(step) >= 0 }

// rewrite gives each pytest new arguments, from its present options and what follows "--".
func rewrite(steps []wire.Step, change func(options, after []wire.Template) []wire.Template) []wire.Step {
	steps = slices.Clone(steps)
	for i, step := range steps {
		if at := program(step); at >= 0 {
			args := step.Run.Args
			end := len(args)
			if dashes := slices.Index(args[at:], "--"); dashes >= 0 {
				end = at + dashes
			}
			steps[i] = step.WithArgs(slices.Concat(args[:at+1], change(args[at+1:end], args[end:])))
		}
	}
	return steps
}

// List asks for the verbosity at which pytest prints one node id a line, whatever -q and -v are given.
func (Runner) List(steps []wire.Step) []wire.Step {
	return rewrite(steps, func(options, after []wire.Template) []wire.Template {
		return slices.Concat(options, []wire.Template{"--collect-only", "--verbosity=-1", "--disable-warnings", "--color=no"}, after)
	})
}

// Listed gives the node ids.
func (Runner) Listed(_ []wire.Step, listing wire.Listing) []string {
	return slices.DeleteFunc(strings.Split(listing.Output, "\n"), func(line string) bool { return !IsNodeID(line) })
}

// Select puts the tests in place of the command's files and directories.
func (Runner) Select(steps []wire.Step, tests []string) ([]wire.Step, error) {
	return rewrite(steps, func(options, _ []wire.Template) []wire.Template {
		var args []wire.Template
		previous := ""
		for _, word := range options {
			if !isTarget(previous, string(word), tests) {
				args = append(args, word)
			}
			previous = string(word)
		}
		for _, test := range tests {
			args = append(args, wire.Literal(test))
		}
		return args
	}), nil
}

var (
	takesNoValue = regexp.MustCompile(`^(-[xqvsl]+|-[xqvsl]*[^-xqvsl].+|--.*=.*|--(quiet|verbose|exitfirst|showlocals|lf|ff|nf|strict.*|no-.*|disable-.*|doctest-modules|full-trace|runxfail|cache-clear))$`)
	takesPath    = regexp.MustCompile(`^(-[xqvsl]*[ckmop]|--(deselect|ignore|ignore-glob|rootdir|confcutdir|basetemp|config-file|cov|cov-config))$`)
)

// isTarget tells a file or directory to test from an option's value. Plugins add options, so after an
// unknown one it goes by the word's looks.
func isTarget(previous, word string, tests []string) bool {
	switch {
	case strings.HasPrefix(word, "-"), takesPath.MatchString(previous):
		return false
	case !strings.HasPrefix(previous, "-"), takesNoValue.MatchString(previous):
		return true
	}
	dir := path.Clean(word)
	return dir == "." || strings.HasSuffix(word, ".py") || IsNodeID(word) ||
		slices.ContainsFunc(tests, func(test string) bool { return strings.HasPrefix(test, dir+"/") })
}

// Narrowed is a pytest command that runs only some tests, in that order. It writes no results for racelab.
func Narrowed(args, tests []string) (narrowed []string) {
	var words []wire.Template
	for _, arg := range args {
		if !strings.HasPrefix(arg, "--junitxml=/tmp/racelab") {
			words = append(words, wire.Literal(arg))
		}
	}
	steps, _ := Runner{}.Select([]wire.Step{{Run: &wire.Run{Args: words}}}, tests) // it has no error
	for _, word := range steps[0].Run.Args {
		narrowed = append(narrowed, strings.ReplaceAll(string(word), "$$", "$"))
	}
	return narrowed
}

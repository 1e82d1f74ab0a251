package gotest

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/racelab/racelab/lab/internal/agent/pin"
	"github.com/racelab/racelab/lab/internal/agent/testresult"
	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/fault"
)

// Runner lists and selects among the runs that Compile gave. A test's name is that of its results.
type Runner struct{}

// Runs tells whether a step starts a compiled test binary.
func (Runner) Runs(step wire.Step) bool {
	if step.Run == nil || len(step.Run.Args) == 0 {
		return false
	}
	compiled, _ := path.Match(wire.BinDir+"/*/*.test", string(step.Run.Args[0])) // the pattern is well formed
	return compiled
}

// testFlag gives what Compile passed for one of the binary's flags.
func testFlag(step wire.Step, name string) string {
	for _, arg := range step.Run.Args {
		if value, ok := strings.CutPrefix(string(arg), "-test."+name+"="); ok {
			return strings.ReplaceAll(value, "$$", "$")
		}
	}
	return ""
}

// SetsProcessors tells whether a binary is run with -cpu, which overrides GOMAXPROCS.
func SetsProcessors(step wire.Step) bool { return testFlag(step, "cpu") != "" }

// withFlag sets a flag ahead of the user's own arguments, which may end the flags.
func withFlag(step wire.Step, name, value string) wire.Step {
	prefix := "-test." + name + "="
	args := slices.DeleteFunc(slices.Clone(step.Run.Args), func(arg wire.Template) bool { return strings.HasPrefix(string(arg), prefix) })
	return step.WithArgs(slices.Insert(args, 1, wire.Literal(prefix+value)))
}

// List has each binary print its tests.
func (r Runner) List(steps []wire.Step) []wire.Step {
	steps = slices.Clone(steps)
	for i, step := range steps {
		if r.Runs(step) {
			steps[i] = withFlag(step, "list", ".")
		}
	}
	return steps
}

var listedTest = regexp.MustCompile(`^(Test|Example|Fuzz)[\pL\pN_]*$`)

// Listed gives the top-level tests that the command's -run and -skip leave, in the order in which they run.
func (r Runner) Listed(steps []wire.Step, listing wire.Listing) []string {
	var commands []*goTest
	for _, step := range steps {
		if r.Runs(step) {
			commands = append(commands, &goTest{test: map[string]string{"run": testFlag(step, "run"), "skip": testFlag(step, "skip")}})
		}
	}
	var tests []string
	prefix := ""
	for line := range strings.SplitSeq(listing.Output, "\n") {
		if pkg, ok := strings.CutPrefix(line, testresult.PackageLine("")); ok {
			prefix = pkg + "."
		} else if listedTest.MatchString(line) && slices.ContainsFunc(commands, func(g *goTest) bool { return g.selects(line) }) {
			tests = append(tests, prefix+line)
		}
	}
	return tests
}

// A name may begin with an import path, and a subtest's may have dots of its own.
var qualified = regexp.MustCompile(`^(?:(.*?)\.)??((?:Test|Example|Fuzz)[\pL\pN_]*(?:/.*)?)$`)

// Select does not start a package that has none of the tests.
func (r Runner) Select(steps []wire.Step, tests []string) ([]wire.Step, error) {
	var selected []wire.Step
	pkg := ""
	for _, step := range steps {
		if line, ok := step.Announcement(); ok {
			pkg = strings.TrimPrefix(line, testresult.PackageLine(""))
		}
		if !r.Runs(step) {
			selected = append(selected, step)
			continue
		}
		var patterns []string
		for _, test := range tests {
			if m := qualified.FindStringSubmatch(test); m != nil && cmp.Or(m[1], pkg) == cmp.Or(pkg, m[1]) {
				patterns = append(patterns, patternsOf(m[2], testFlag(step, "run"))...)
			}
		}
		if len(patterns) > 0 {
			selected = append(selected, withFlag(step, "run", strings.Join(patterns, "|")))
		} else if pkg != "" {
			selected = selected[:len(selected)-1]
		}
		pkg = ""
	}
	if !slices.ContainsFunc(selected, r.Runs) {
		return nil, fault.Inputf("go test: the command has %w named %s", ErrNoTest, strings.Join(tests, " or "))
	}
	return selected, nil
}

// patternsOf selects one test, and of its subtests those that the command's own -run does.
func patternsOf(name, run string) []string {
	var exact []string
	for level := range strings.SplitSeq(name, "/") {
		exact = append(exact, "^"+regexp.QuoteMeta(level)+"$")
	}
	top, _, _ := strings.Cut(name, "/")
	own, _ := parseFilter(run) // Compile has checked it
	var patterns []string
	for _, levels := range own {
		if levels[0].MatchString(top) {
			pattern := slices.Clone(exact)
			for _, deeper := range levels[min(len(exact), len(levels)):] {
				pattern = append(pattern, deeper.String())
			}
			patterns = append(patterns, strings.Join(pattern, "/"))
		}
	}
	if len(patterns) == 0 {
		return []string{strings.Join(exact, "/")}
	}
	return slices.Compact(patterns)
}

// WithPins gives each binary the flags that some pins stand for.
func WithPins(steps []wire.Step, pins []wire.Pin) []wire.Step {
	steps = slices.Clone(steps)
	for _, p := range pins {
		for i, step := range steps {
			if (p.Kind == pin.Count || p.Kind == pin.Shuffle) && (Runner{}).Runs(step) {
				steps[i] = withFlag(step, string(p.Kind), p.Value)
			}
		}
	}
	return steps
}

// Narrowed is a go test command with further flags. It runs only some tests, or with none those that it did.
func Narrowed(args, tests, flags []string) []string {
	command, err := parseGoTest(args, "")
	if err != nil {
		return args
	}
	var patterns []string
	for _, test := range tests {
		if m := qualified.FindStringSubmatch(test); m != nil {
			patterns = append(patterns, patternsOf(m[2], command.test["run"])...)
		}
	}
	if len(patterns) > 0 {
		flags = append([]string{"-run=" + strings.Join(patterns, "|")}, flags...)
	}
	end := slices.IndexFunc(append(slices.Clone(args), "-args"), func(word string) bool { return word == "-args" || word == "--args" })
	var kept []string
	for i := 0; i < end; i++ {
		name, _, hasValue := splitFlag(args[i])
		if name == "" || !slices.ContainsFunc(flags, func(flag string) bool { return strings.HasPrefix(flag, "-"+name+"=") }) {
			kept = append(kept, args[i])
		} else if !hasValue {
			i++
		}
	}
	if len(patterns) > 0 { // as two words, so that only the pattern needs quotes
		flags = slices.Replace(flags, 0, 1, strings.SplitN(flags[0], "=", 2)...)
	}
	return slices.Concat(kept, flags, args[end:])
}

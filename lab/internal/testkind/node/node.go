// Package node is Node's own test runner. A test's name is that of its result, after "FILE > " where its file is known.
package node

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/racelab/racelab/lab/internal/agent/lines"
	"github.com/racelab/racelab/lab/internal/agent/wire"
)

// Runner lists the tests by running them, since Node cannot do so otherwise.
type Runner struct{}

const inFile = " > "

// Split gives a listed test's file, which may be "", and the name of its result.
func Split(test string) (file, result string) {
	if file, result, found := strings.Cut(test, inFile); found && lines.InNode(file) {
		return file, result
	}
	return "", test
}

// Runs tells whether a step starts node --test.
func (Runner) Runs(step wire.Step) bool {
	return step.Run != nil && slices.Contains(step.Run.Args, "--test") && slices.Contains([]string{"node", "nodejs"}, path.Base(string(step.Run.Args[0])))
}

// List leaves the steps as they are.
func (Runner) List(steps []wire.Step) []wire.Step { return steps }

var (
	// testFile is one that Node runs by itself.
	testFile = regexp.MustCompile(`(^|/)test/|(^|/)test(-[^/]*)?\.\w+$|[._-]test\.\w+$`)
	repeated = regexp.MustCompile(` \(\d+\)$`)
)

// Listed gives the tests without their subtests, or none if a whole file stands for its tests.
func (Runner) Listed(_ []wire.Step, listing wire.Listing) (tests []string) {
	declaredIn := map[string][]string{}
	for _, s := range lo.FromPtr(listing.Table).Statements {
		if s.Func != "" && s.Kind.Has(wire.KindTest) && !slices.Contains(declaredIn[s.Func], s.File) {
			declaredIn[s.Func] = append(declaredIn[s.Func], s.File)
		}
	}
	// A slash may be a part of a name.
	own := func(result string) string {
		return lo.FindOrElse(endings(result), path.Base(result), func(name string) bool { return declaredIn[name] != nil })
	}
	for _, result := range listing.Results {
		if lines.InNode(result) && !strings.Contains(result, " ") {
			return nil
		}
		for {
			parent, nested := strings.CutSuffix(result, "/"+own(result))
			if !nested || !slices.Contains(listing.Results, parent) && declaredIn[own(parent)] == nil {
				break // it has no parent, or that is a suite
			}
			result = parent
		}
		// Node may be given what TypeScript is compiled to.
		if files := declaredIn[own(result)]; len(files) == 1 && strings.HasSuffix(files[0], "js") && testFile.MatchString(files[0]) {
			result = files[0] + inFile + result
		}
		tests = append(tests, result)
	}
	return lo.Uniq(tests)
}

// endings are a result's name, and what follows each of its slashes.
func endings(result string) (names []string) {
	for more := true; more; _, result, more = strings.Cut(result, "/") {
		names = append(names, result)
	}
	return names
}

var takesValue = regexp.MustCompile(`^(-[rC]|--(require|import|loader|experimental-loader|conditions|env-file|test-(reporter.*|concurrency|timeout|shard|.*-pattern)))$`)

// Select gives a pattern for each test. Where all their files are known, only those run.
func (r Runner) Select(steps []wire.Step, tests []string) ([]wire.Step, error) {
	const pattern = "--test-name-pattern"
	var patterns, files []wire.Template
	for _, test := range tests {
		file, result := Split(test)
		files = append(files, wire.Literal(file))
		// The number may be racelab's, for the second test of a name.
		for _, name := range append(endings(result), endings(repeated.ReplaceAllString(result, ""))...) {
			patterns = append(patterns, wire.Literal(pattern+"=^"+regexp.QuoteMeta(name)+"$"))
		}
	}
	steps = slices.Clone(steps)
	for i, step := range steps {
		if !r.Runs(step) {
			continue
		}
		options, targets := slices.Clone(step.Run.Args[:1]), []wire.Template{}
		for at, arg := range step.Run.Args[1:] {
			switch previous := string(step.Run.Args[at]); {
			case strings.HasPrefix(string(arg), pattern), previous == pattern:
			case strings.HasPrefix(string(arg), "-"), takesValue.MatchString(previous):
				options = append(options, arg)
			default:
				targets = append(targets, arg)
			}
		}
		if !slices.Contains(files, "") {
			targets = lo.Uniq(files)
		}
		steps[i] = step.WithArgs(slices.Concat(options, lo.Uniq(patterns), targets))
	}
	return steps, nil
}

// Package jvm has the JVM's test runners: JUnit's console launcher, and Maven's Surefire. A test's name is that of
// its result, without the number of a parameterised run.
package jvm

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/racelab/racelab/lab/internal/agent/wire"
)

// Runner lists the tests by running them, since neither tool can do so otherwise in all its versions.
type Runner struct{}

func program(step wire.Step) string {
	if step.Run == nil || len(step.Run.Args) == 0 {
		return ""
	}
	return path.Base(string(step.Run.Args[0]))
}

func has(step wire.Step, word *regexp.Regexp) bool {
	return slices.ContainsFunc(step.Run.Args, func(arg wire.Template) bool { return word.MatchString(string(arg)) })
}

var (
	launcher  = regexp.MustCompile(`^org\.junit\.platform\.console\.ConsoleLauncher$|^[^:]*junit-platform-console-standalone[^:/]*\.jar$`)
	testsGoal = regexp.MustCompile(`^(test|surefire:test|package|verify|install)$`)
)

func isLauncher(step wire.Step) bool { return program(step) == "java" && has(step, launcher) }

func isMaven(step wire.Step) bool {
	return (program(step) == "mvn" || program(step) == "mvnw") && has(step, testsGoal)
}

// Runs tells whether a step starts either tool.
func (Runner) Runs(step wire.Step) bool { return isLauncher(step) || isMaven(step) }

// List leaves the steps as they are.
func (Runner) List(steps []wire.Step) []wire.Step { return steps }

// methodName is CLASS.METHOD, and then its parameters' types if the report has them.
var methodName = regexp.MustCompile(`^([\pL\pN_$.]+)\.([\pL\pN_$]+)([({][^)}]*[)}])?`)

// Listed gives none if some result is not named after its method, as with a display name.
func (Runner) Listed(_ []wire.Step, listing wire.Listing) (tests []string) {
	for _, result := range listing.Results {
		name := methodName.FindString(result)
		if name == "" || name != result && result[len(name)] != '[' {
			return nil
		}
		tests = append(tests, name)
	}
	return lo.Uniq(tests)
}

// Select puts the tests in place of the command's own choice.
func (Runner) Select(steps []wire.Step, tests []string) ([]wire.Step, error) {
	steps = slices.Clone(steps)
	for i, step := range steps {
		if isLauncher(step) {
			steps[i] = step.WithArgs(selectInLauncher(step.Run.Args, tests))
		} else if isMaven(step) {
			steps[i] = step.WithArgs(selectInMaven(step.Run.Args, tests))
		}
	}
	return steps, nil
}

var selector = regexp.MustCompile(`^(-[cmpdfruo]|--?select-[a-z]+|--scan-(class-?path|modules))(=.*)?$`)

func selectInLauncher(args []wire.Template, tests []string) []wire.Template {
	at := slices.IndexFunc(args, func(arg wire.Template) bool { return launcher.MatchString(string(arg)) })
	for i := at; i < len(args); i++ { // the jar may be on the class path
		if strings.HasSuffix(string(args[i]), ".ConsoleLauncher") {
			at = i
		}
	}
	kept, inSelector := slices.Clone(args[:at+1]), false
	for _, arg := range args[at+1:] {
		if strings.HasPrefix(string(arg), "-") {
			inSelector = selector.MatchString(string(arg))
		}
		if !inSelector {
			kept = append(kept, arg)
		}
	}
	for _, test := range tests {
		// The launcher wants the parameters' full types, and a report has only their last words.
		if m := methodName.FindStringSubmatch(test); m == nil {
			kept = append(kept, wire.Literal("--select-class="+test))
		} else if len(m[3]) > len("()") {
			kept = append(kept, wire.Literal("--select-class="+m[1]))
		} else {
			kept = append(kept, wire.Literal("--select-method="+m[1]+"#"+m[2]))
		}
	}
	return kept
}

func selectInMaven(args []wire.Template, tests []string) []wire.Template {
	methods := lo.Map(tests, func(test string, _ int) string { return methodName.ReplaceAllString(test, "$1#$2") })
	args = lo.Reject(args, func(arg wire.Template, _ int) bool { return strings.HasPrefix(string(arg), "-Dtest=") })
	// The other modules of a project have none of them.
	return append(args, wire.Literal("-Dtest="+strings.Join(methods, ",")), "-DfailIfNoTests=false", "-Dsurefire.failIfNoSpecifiedTests=false")
}

var (
	jvmTool    = regexp.MustCompile(`^(java|mvnw?|gradlew?|ant)$|jdk|jre|maven|gradle|junit|temurin`)
	reportsDir = regexp.MustCompile(`^--reports-dir(=|$)`)
)

// Reports gives a pattern for the JUnit files of Maven, Gradle, Ant and the console launcher, which it asks to write
// them. The pattern is "" unless a step, or a package or image among the tools, suggests a JVM.
func Reports(steps []wire.Step, tools []string) ([]wire.Step, wire.Template) {
	if !slices.ContainsFunc(append(lo.Map(steps, func(step wire.Step, _ int) string { return program(step) }), tools...), jvmTool.MatchString) {
		return steps, ""
	}
	steps = slices.Clone(steps)
	for i, step := range steps {
		if isLauncher(step) && !has(step, reportsDir) {
			steps[i] = step.WithArgs(append(slices.Clone(step.Run.Args), "--reports-dir="+wire.WorkDir+"/.racelab-reports"))
		}
	}
	return steps, "**/TEST-*.xml"
}

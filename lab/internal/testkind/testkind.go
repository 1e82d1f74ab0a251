// Package testkind is what racelab knows of test runners, on the host: how to list a command's tests
// and run only some. Each runner is a package below, with what it must build. Results are read inside
// the container, by package agent/testresult.
package testkind

import (
	"slices"
	"strings"

	"github.com/racelab/racelab/lab/internal/agent/testresult"
	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/fault"
	"github.com/racelab/racelab/lab/internal/testkind/gotest"
	"github.com/racelab/racelab/lab/internal/testkind/jvm"
	"github.com/racelab/racelab/lab/internal/testkind/node"
	"github.com/racelab/racelab/lab/internal/testkind/pytest"
)

// Runner rewrites the steps of an arm, as they run. It leaves the steps that it is given as they are.
type Runner interface {
	// Runs tells whether a step starts this runner.
	Runs(step wire.Step) bool
	// List gives steps that show the tests, and Listed reads a trial of them.
	List(steps []wire.Step) []wire.Step
	Listed(steps []wire.Step, listing wire.Listing) []string
	// Select gives steps that run only the tests named.
	Select(steps []wire.Step, tests []string) ([]wire.Step, error)
}

var runners = []Runner{gotest.Runner{}, pytest.Runner{}, jvm.Runner{}, node.Runner{}}

// Runners names them for the user.
const Runners = "go test, pytest, node --test, mvn or JUnit's console launcher"

// Of finds the runner that the steps start.
func Of(steps []wire.Step) (Runner, error) {
	for _, runner := range runners {
		if slices.ContainsFunc(steps, runner.Runs) {
			return runner, nil
		}
	}
	return nil, fault.Inputf("single tests can be chosen only where the command itself is %s; use its own filter", Runners)
}

// ResultName is the name that a listed test has in a trial's results.
func ResultName(test string) string {
	if file, result := node.Split(test); file != "" {
		return result
	} else if pytest.IsNodeID(test) {
		return testresult.JUnitName(test)
	}
	return test
}

// IsResultOf tells whether a result's name is that of a listed test, of a part of it, or of the test that it is a part of.
func IsResultOf(result, test string) bool {
	name := ResultName(test)
	return IsPartOf(result, name) || strings.HasPrefix(name, result+"/")
}

// IsPartOf tells whether a result is a test's own, a subtest's, or that of a run with some of its parameters.
func IsPartOf(result, name string) bool {
	rest, found := strings.CutPrefix(result, name)
	return found && (rest == "" || rest[0] == '/' || rest[0] == '[')
}

// Package scenario reads, checks and writes scenario files, and compiles their steps for the agent.
package scenario

import (
	"time"

	"github.com/racelab/racelab/lab/internal/condition"
)

// Scenario says what to do and what counts as failing. A zero number or duration was not given.
type Scenario struct {
	Name  string
	About string
	// Dir is the directory of the file that was read. It is not part of the file.
	Dir string

	Matrix  []condition.Matrix
	Trials  int
	Timeout time.Duration

	// Files is the directory to copy: a path from Dir, "none", or a path under $PWD or $BUILTIN.
	Files     string
	MaxCopy   int64
	FreshCopy bool
	Programs  map[string]string // name on PATH -> directory of a Go main package, under Files
	Packages  []string
	Setup     string
	Env       map[string]string
	// PrivateEnv holds KEY=VALUE, or KEY for the host's value. Bundles and baselines keep only the keys.
	PrivateEnv []string
	Beside     string
	Network    bool
	Memory     int64
	Processes  int64
	TempSize   int64

	Match           string
	ReadJUnit       string
	FailOnLeftovers bool

	BeforeAll  []Step
	BeforeEach []Step
	AfterEach  []Step
	Arms       []Arm
}

// Arm is one variant of a scenario.
type Arm struct {
	Name   string
	About  string
	Expect []Expectation // the first that applies counts; none means passes
	Steps  []Step
}

// Expectation is what an arm should do under the conditions that When selects.
type Expectation struct {
	When condition.Matrix
	Then condition.Expect
}

// Step is a step as written.
type Step struct {
	Args      []string // run in list form: exact, with no variables
	Dir       string
	KeepGoing bool
}

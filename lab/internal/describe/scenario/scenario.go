// Package scenario reads, checks and writes scenario files, and compiles their steps for the agent.
package scenario

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/racelab/racelab/lab/internal/describe/condition"
	"github.com/racelab/racelab/lab/internal/fault"
)

// Scenario says what to do and what counts as failing. A zero number or duration was not given.
// Encode writes the fields in this order.
type Scenario struct {
	Name  string
	About string
	// Dir is the directory of the file that was read. It is not part of the file.
	Dir string `yaml:"-"`
	// RecipeTest is the LeadingTest of the recipe that it was put under. It is not part of the file either.
	RecipeTest string `yaml:"-"`

	Matrix  []condition.Matrix
	Trials  int
	Timeout time.Duration

	// Files is the directory to copy: a path from Dir, "none", or a path under $PWD or $BUILTIN.
	Files     string
	MaxCopy   int64             `yaml:"max_copy"`
	FreshCopy bool              `yaml:"fresh_copy"`
	Programs  map[string]string // name on PATH -> directory of a Go main package, under Files
	Packages  []string          `yaml:"package"`
	HoldIn    []string          `yaml:"hold_in"` // Go dependencies whose statements can be held
	Setup     string
	Env       map[string]string
	// PrivateEnv has KEY=VALUE, or KEY for the host's value. Bundles and baselines keep only the keys.
	PrivateEnv []string `yaml:"private_env"`
	Beside     string
	Network    bool
	Root       bool
	Memory     int64
	Processes  int64
	TempSize   int64  `yaml:"temp_size"`
	Varied     Varied `yaml:"-"`

	Match           string
	ReadJUnit       string `yaml:"read_junit"`
	FailOnLeftovers bool   `yaml:"fail_on_leftovers"`
	TrustExitCode   bool   `yaml:"trust_exit_code"`

	BeforeAll  []Step `yaml:"before_all"`
	BeforeEach []Step `yaml:"before_each"`
	AfterEach  []Step `yaml:"after_each"`
	Arms       []Arm  `yaml:"-"`
}

// Arm is one variant of a scenario.
type Arm struct {
	Name   string `yaml:"-"`
	About  string
	Expect []Expectation // the first that applies counts; none means passes
	// Its hooks run inside the scenario's: after them before a trial, and before them after it.
	BeforeAll  []Step `yaml:"before_all"`
	BeforeEach []Step `yaml:"before_each"`
	AfterEach  []Step `yaml:"after_each"`
	Steps      []Step
}

// Expectation is what an arm should do under the conditions that When selects.
type Expectation struct {
	When condition.Matrix
	Then condition.Expect
}

// commandName names a bare command's scenario, and the arm that `command` and `steps` stand for.
const commandName = "command"

// ForCommand is the scenario of a bare command, run in a copy of the current directory.
func ForCommand(args []string) *Scenario {
	return &Scenario{
		Name:  commandName,
		Files: fromCurrent,
		Arms:  []Arm{{Name: commandName, Steps: []Step{{Args: slices.Clone(args)}}}},
	}
}

// Arm finds an arm by its name.
func (s *Scenario) Arm(name string) (*Arm, error) {
	var names []string
	for i, arm := range s.Arms {
		if arm.Name == name {
			return &s.Arms[i], nil
		}
		names = append(names, arm.Name)
	}
	return nil, fault.Inputf("%s has no arm `%s`%s", s.Name, name, hint(name, names))
}

// Public copies s without the values of its private variables.
func (s *Scenario) Public() *Scenario {
	public := s.Clone()
	for i, variable := range public.PrivateEnv {
		public.PrivateEnv[i], _, _ = strings.Cut(variable, "=")
	}
	return public
}

// Clone copies s, sharing nothing with it.
func (s *Scenario) Clone() *Scenario {
	c := *s
	c.Matrix = cloneEach(s.Matrix, condition.Matrix.Clone)
	c.Programs, c.Env, c.Varied = maps.Clone(s.Programs), maps.Clone(s.Env), maps.Clone(s.Varied)
	c.HoldIn = slices.Clone(s.HoldIn)
	c.Packages, c.PrivateEnv = slices.Clone(s.Packages), slices.Clone(s.PrivateEnv)
	c.BeforeAll, c.BeforeEach, c.AfterEach = cloneSteps(s.BeforeAll), cloneSteps(s.BeforeEach), cloneSteps(s.AfterEach)
	c.Arms = cloneEach(s.Arms, func(arm Arm) Arm {
		arm.Expect = cloneEach(arm.Expect, func(e Expectation) Expectation { return Expectation{e.When.Clone(), e.Then} })
		arm.BeforeAll, arm.BeforeEach, arm.AfterEach = cloneSteps(arm.BeforeAll), cloneSteps(arm.BeforeEach), cloneSteps(arm.AfterEach)
		arm.Steps = cloneSteps(arm.Steps)
		return arm
	})
	return &c
}

func cloneSteps(steps []Step) []Step { return cloneEach(steps, Step.clone) }

func (s Step) clone() Step {
	s.Args, s.Outcomes, s.Together = slices.Clone(s.Args), maps.Clone(s.Outcomes), cloneEach(s.Together, cloneSteps)
	if s.Until != nil {
		s.Until = new(s.Until.clone())
	}
	s.Want, s.Varied = clonePointer(s.Want), maps.Clone(s.Varied)
	if s.Stderr = clonePointer(s.Stderr); s.Stderr != nil {
		s.Stderr.Want, s.Stderr.Outcomes = clonePointer(s.Stderr.Want), maps.Clone(s.Stderr.Outcomes)
	}
	return s
}

func clonePointer[T any](value *T) *T {
	if value == nil {
		return nil
	}
	return new(*value)
}

func cloneEach[T any](values []T, clone func(T) T) []T {
	copied := slices.Clone(values)
	for i, value := range copied {
		copied[i] = clone(value)
	}
	return copied
}

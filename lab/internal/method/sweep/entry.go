package sweep

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"mvdan.cc/sh/v3/shell"

	"github.com/racelab/racelab/lab/internal/describe/condition"
	"github.com/racelab/racelab/lab/internal/describe/scenario"
	"github.com/racelab/racelab/lab/internal/fault"
)

// entry is one item of `scenarios`: a scenario or a command, with what the sweep changes in it.
type entry struct {
	Scenario string
	Command  command
	Name     name

	Arms    []string
	Matrix  []condition.Matrix
	Plain   bool
	Trials  count
	Timeout time.Duration
	Expect  []scenario.Expectation

	Packages  []string `yaml:"package"`
	Setup     string
	Env       map[string]string
	Network   bool
	Match     string
	ReadJUnit string `yaml:"read_junit"`
}

// UnmarshalText lets a lone word stand for `scenario: WORD`.
func (e *entry) UnmarshalText(text []byte) error {
	e.Scenario = string(text)
	return nil
}

func (e *entry) Check() error {
	if (e.Scenario == "") == (len(e.Command) == 0) {
		return errors.New("an entry needs either `scenario` or `command`")
	}
	if _, err := regexp.Compile(e.Match); err != nil {
		return fmt.Errorf("match: %w", err)
	}
	return nil
}

func (e *entry) load(w *written, dir, cacheDir string) (*scenario.Scenario, error) {
	s, err := e.open(dir, cacheDir)
	if err != nil {
		return nil, err
	}
	s.Name = cmp.Or(string(e.Name), s.Name)
	s.Trials = cmp.Or(int(e.Trials), int(w.Trials), s.Trials, DefaultTrials)
	s.Timeout = cmp.Or(e.Timeout, w.Timeout, s.Timeout)
	s.Packages = append(s.Packages, e.Packages...)
	s.Setup, s.Match, s.ReadJUnit = cmp.Or(e.Setup, s.Setup), cmp.Or(e.Match, s.Match), cmp.Or(e.ReadJUnit, s.ReadJUnit)
	s.Network = s.Network || e.Network
	if s.Env == nil {
		s.Env = e.Env
	}
	maps.Copy(s.Env, e.Env)
	if err := e.selectArms(s); err != nil {
		return nil, err
	}
	if s.Matrix, err = e.matrices(s.Matrix, w.Matrix, dir); err != nil {
		return nil, err
	}
	// Reading it back holds the overrides to a scenario's own rules before anything runs.
	_, err = scenario.Parse(s.Name, []byte(s.Encode()))
	return s, err
}

func (e *entry) open(dir, cacheDir string) (*scenario.Scenario, error) {
	if len(e.Command) > 0 {
		return scenario.ForCommand(e.Command), nil
	}
	if strings.ContainsAny(e.Scenario, "./") {
		return scenario.Load(beside(dir, e.Scenario), cacheDir)
	}
	// A file comes before the built-in of its name: git can give its files back to a baseline, and racelab cannot.
	own := beside(dir, e.Scenario+".yaml")
	if text, err := os.ReadFile(own); err == nil && dir != shippedDir && !listsScenarios.Match(text) {
		return scenario.Load(own, cacheDir)
	}
	return scenario.Load(e.Scenario, cacheDir)
}

func (e *entry) selectArms(s *scenario.Scenario) error {
	for _, arm := range e.Arms {
		if _, err := s.Arm(arm); err != nil {
			return fault.Inputf("%w", err)
		}
	}
	if len(e.Arms) > 0 {
		s.Arms = slices.DeleteFunc(s.Arms, func(arm scenario.Arm) bool { return !slices.Contains(e.Arms, arm.Name) })
	}
	for i := range s.Arms {
		s.Arms[i].Expect = slices.Concat(e.Expect, s.Arms[i].Expect)
	}
	return nil
}

// matrices replaces the scenario's axes as flags would: first with the sweep's, then with each of the entry's.
func (e *entry) matrices(own []condition.Matrix, shared condition.Matrix, dir string) ([]condition.Matrix, error) {
	overrides := e.Matrix
	if len(overrides) == 0 {
		overrides = []condition.Matrix{{}}
	}
	var all []condition.Matrix
	for _, override := range overrides {
		axes := condition.Matrix{}
		maps.Copy(axes, shared.Clone())
		maps.Copy(axes, override.Clone())
		if err := locate(axes, dir); err != nil {
			return nil, err
		}
		all = append(all, condition.Override(own, axes, e.Plain)...)
	}
	return all, nil
}

// locate restates the paths on a matrix's axes, which are from the sweep file, from the current directory.
func locate(m condition.Matrix, dir string) (err error) {
	for axis, values := range m {
		for i, value := range values {
			if condition.IsPath(axis, value) && !filepath.IsAbs(value) && !strings.HasPrefix(value, "$") {
				path := filepath.Join(dir, value)
				if !filepath.IsAbs(path) {
					path = "./" + path
				}
				if values[i], err = condition.Parse(axis, path); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// command is a list of exact words, or one line of them.
type command []string

func (c *command) UnmarshalText(text []byte) (err error) {
	if *c, err = shell.Fields(string(text), func(string) string { return "" }); err != nil || strings.ContainsAny(string(text), "$`~") {
		return errors.New("no shell runs a `command`; write it as a list of exact words, such as [sh, -c, 'a | b']")
	}
	return nil
}

type name string

var goodName = regexp.MustCompile(`^\w[\w.-]*$`)

func (n *name) Check() error {
	if !goodName.MatchString(string(*n)) {
		return fmt.Errorf("`%s` cannot be a name; use letters, digits, dots, dashes and underscores", *n)
	}
	return nil
}

type count int

func (c *count) Check() error {
	if *c < 1 {
		return fmt.Errorf("want 1 or more, and not %d", *c)
	}
	return nil
}

type band struct {
	Rate   *share
	Median *float64
}

func (b *band) Check() error {
	if b.Median != nil && *b.Median <= 1 {
		return errors.New("the band's `median` is a factor above 1, such as 1.5")
	}
	return nil
}

// share is a fraction or a percentage.
type share float64

func (s *share) UnmarshalText(text []byte) error {
	digits, percent := strings.CutSuffix(string(text), "%")
	value, err := strconv.ParseFloat(strings.TrimSpace(digits), 64)
	if percent {
		value /= 100
	}
	if err != nil || !(value >= 0 && value <= 1) {
		return fmt.Errorf("`%s` is not a rate; write one such as 0.2 or 20%%", text)
	}
	*s = share(value)
	return nil
}

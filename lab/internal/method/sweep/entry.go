package sweep

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"strings"

	"mvdan.cc/sh/v3/shell"

	"github.com/racelab/racelab/lab/internal/describe/condition"
	"github.com/racelab/racelab/lab/internal/describe/scenario"
)

// entry is one item of `scenarios`: a scenario or a command, with what the sweep changes in it.
type entry struct {
	Scenario string
	Command  command
	Name     scenario.Name
	scenario.Override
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
	return nil
}

func (e *entry) load(w *written, dir, cacheDir string) (*scenario.Scenario, error) {
	s, err := e.open(dir, cacheDir)
	if err != nil {
		return nil, err
	}
	s.Name = cmp.Or(string(e.Name), s.Name)
	e.Dir = dir
	e.Trials, e.Timeout = cmp.Or(e.Trials, int(w.Trials), s.Trials, DefaultTrials), cmp.Or(e.Timeout, w.Timeout)
	axes := condition.Matrix{}
	maps.Copy(axes, w.Matrix)
	maps.Copy(axes, e.Axes)
	e.Axes = axes
	if _, err := e.Apply(cacheDir, s); err != nil {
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

// command is a scenario's, but that a bare glob in one line is plain text.
type command []string

func (c *command) UnmarshalText(text []byte) (err error) {
	if *c, err = shell.Fields(string(text), func(string) string { return "" }); err != nil || strings.ContainsAny(string(text), "$`~") {
		return (*scenario.Command)(c).UnmarshalText(text)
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
	rate, ok := condition.ParseRate(string(text))
	if !ok {
		return fmt.Errorf("`%s` is not a rate; write one such as 0.2 or 20%%", text)
	}
	*s = share(rate)
	return nil
}

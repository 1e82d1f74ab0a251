package sweep

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/samber/lo"
	"mvdan.cc/sh/v3/shell"

	"github.com/racelab/racelab/lab/internal/bounded"
	"github.com/racelab/racelab/lab/internal/describe/condition"
	"github.com/racelab/racelab/lab/internal/describe/scenario"
)

// entry is one item of `scenarios`: a scenario, a command or a folder of recipes, with what the sweep changes in it.
type entry struct {
	Scenario string
	Command  command
	Recipes  string
	Name     scenario.Name
	Without  []setting
	scenario.Override
}

// UnmarshalText lets a lone word stand for `scenario: WORD`.
func (e *entry) UnmarshalText(text []byte) error {
	e.Scenario = string(text)
	return nil
}

func (e *entry) Check() error {
	if lo.Count([]bool{e.Scenario != "", len(e.Command) > 0, e.Recipes != ""}, true) != 1 {
		return errors.New("an entry needs one of `scenario`, `command` and `recipes`")
	}
	// These once left the scenario's own value, so taking them at their word would change a sweep in silence.
	switch {
	case isZero(e.Setup):
		return errUseWithout("setup", "''")
	case isZero(e.Network):
		return errUseWithout("network", "false")
	case isZero(e.Match):
		return errUseWithout("match", "''")
	case isZero(e.ReadJUnit):
		return errUseWithout("read_junit", "''")
	}
	return nil
}

func isZero[T comparable](given *T) bool { return given != nil && lo.IsEmpty(*given) }

func errUseWithout(key, value string) error {
	return fmt.Errorf("an entry cannot have `%[1]s: %[2]s`; write `without: %[1]s` to turn the scenario's off, or leave the key out", key, value)
}

// setting is a key that `without` can take from a scenario.
type setting string

func (s setting) Check() error {
	if !slices.Contains([]setting{"setup", "network", "match", "read_junit"}, s) {
		return fmt.Errorf("`without` takes setup, network, match and read_junit, and not `%s`", s)
	}
	return nil
}

// turnOff applies `without`.
func (e *entry) turnOff() {
	for _, key := range e.Without {
		switch key {
		case "setup":
			e.Setup = new("")
		case "network":
			e.Network = new(false)
		case "match":
			e.Match = new("")
		case "read_junit":
			e.ReadJUnit = new("")
		}
	}
}

func (e *entry) open(cacheDir string) (s *scenario.Scenario, nameOrPath string, err error) {
	if len(e.Command) > 0 {
		return scenario.ForCommand(e.Command), "", nil
	}
	nameOrPath = e.nameOrPath()
	s, err = scenario.Load(nameOrPath, cacheDir)
	return s, nameOrPath, err
}

func (e *entry) nameOrPath() string {
	if strings.ContainsAny(e.Scenario, "./") {
		return beside(e.Dir, e.Scenario)
	}
	// A file comes before the built-in of its name: git can give its files back to a baseline, and racelab cannot.
	own := beside(e.Dir, e.Scenario+".yaml")
	if text, err := bounded.ReadFile(own, bounded.Settings); err == nil && e.Dir != shippedDir && !listsScenarios.Match(text) {
		return own
	}
	return e.Scenario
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

package scenario

import (
	"errors"
	"slices"
	"strings"

	"github.com/racelab/racelab/lab/internal/agent/wire"
)

// Compile restates for the agent the steps of a scenario that Under gave.
func Compile(steps []Step) []wire.Step {
	var compiled []wire.Step
	for _, s := range steps {
		compiled = append(compiled, s.compile())
	}
	return compiled
}

// JUnitPath restates ReadJUnit for the agent.
func (s *Scenario) JUnitPath() wire.Template { return template(s.ReadJUnit) }

func (s Step) compile() wire.Step {
	step := wire.Step{
		Pause:     s.Pause,
		Otherwise: s.Otherwise, KeepGoing: s.KeepGoing, Message: template(s.Message), PassesAs: s.PassesAs,
		Mark: s.Mark, Measure: s.Measure, From: s.From, OnlyFailed: s.OnlyFailed,
	}
	switch {
	case s.Connect != "":
		step.Connect = &wire.Connect{Address: template(s.Connect), Refused: s.wants(wantRefused)}
	case s.File != "":
		step.File = &wire.File{
			Path: template(s.File), Missing: s.wants(wantMissing), NonEmpty: s.wants(wantNonEmpty),
			Matches: s.Matches, Keep: s.Keep,
		}
	case s.Until != nil:
		step.Until = &wire.Until{Probe: s.Until.compile(), Within: s.Within, Every: s.Every}
	case s.Together != nil:
		for _, actor := range s.Together {
			step.Together = append(step.Together, Compile(actor))
		}
	case s.Args != nil, s.Run != "", s.Shell != "":
		step.Run = &wire.Run{
			Args: s.words(), Dir: template(s.Dir), Keep: s.Keep,
			Exit: max(0, int(s.Exit)), AnyExit: s.Exit == AnyExit, Matches: s.Matches, Outcomes: s.Outcomes,
		}
		step.Run.Want = optionalTemplate(s.Want)
		if check := s.Stderr; check != nil {
			step.Run.Stderr = &wire.Stderr{Keep: check.Keep, Want: optionalTemplate(check.Want), Matches: check.Matches, Outcomes: check.Outcomes}
		}
	}
	return step
}

func optionalTemplate(text *string) *wire.Template {
	if text == nil {
		return nil
	}
	return new(template(*text))
}

func (s Step) wants(state string) bool { return s.Want != nil && *s.Want == state }

func (s Step) words() []wire.Template {
	if s.Run != "" {
		words, _ := splitWords(s.Run) // Parse has refused what cannot be split
		return words
	}
	args := s.Args
	if s.Shell != "" {
		args = []string{"/bin/sh", "-c", s.Shell}
	}
	words := make([]wire.Template, len(args))
	for i, arg := range args {
		words[i] = wire.Literal(arg)
	}
	return words
}

// Command is a program's exact words. A file gives them as a list, or as one line that has no variables.
type Command []string

// UnmarshalText splits a line as a step's `run` does.
func (c *Command) UnmarshalText(text []byte) error {
	_, err := splitWords(string(text))
	if err == nil {
		if *c = (Step{Run: string(text)}).CommandArgs(); *c != nil {
			return nil
		}
	}
	if err != nil && !errors.Is(err, errNeedsShell) {
		return err
	}
	return errors.New("no shell runs a `command`; write it as a list of exact words, such as [sh, -c, 'a | b']")
}

// CommandArgs gives a run step's words when it has no variables, and otherwise nil.
func (s Step) CommandArgs() []string {
	if s.Run == "" {
		return slices.Clone(s.Args)
	}
	var args []string
	for _, word := range s.words() {
		arg := strings.ReplaceAll(string(word), "$$", "$")
		if wire.Literal(arg) != word {
			return nil
		}
		args = append(args, arg)
	}
	return args
}

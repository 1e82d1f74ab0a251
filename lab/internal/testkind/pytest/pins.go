package pytest

import (
	_ "embed"
	"path"
	"slices"
	"strings"

	"github.com/racelab/racelab/lab/internal/agent/pin"
	"github.com/racelab/racelab/lab/internal/agent/wire"
)

// PinsModule is Python's side of package pin. Python loads it as sitecustomize.
//
//go:embed pins.py
var PinsModule string

// NeedsModule reports whether a pin reaches Python through PinsModule.
func NeedsModule(p wire.Pin) bool {
	return slices.Contains([]pin.Kind{pin.Random, pin.Port, pin.Watch, pin.Repeat}, p.Kind)
}

// RunsPython tells whether a step starts pytest, or any other Python program by its interpreter.
func RunsPython(steps []wire.Step) bool {
	return slices.ContainsFunc(steps, func(step wire.Step) bool {
		return program(step) >= 0 || step.Run != nil && len(step.Run.Args) > 0 && strings.HasPrefix(path.Base(string(step.Run.Args[0])), "python")
	})
}

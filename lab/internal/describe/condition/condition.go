// Package condition names the axes along which trials vary, and spells their values one way.
package condition

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/samber/lo"

	"github.com/racelab/racelab/lab/internal/agent/pin"
	"github.com/racelab/racelab/lab/internal/agent/wire"
)

// Axis is a flag's name and a scenario's key. A varied environment variable is the axis env.KEY.
type Axis string

// The fixed axes, in the order in which ids list them. Variables follow, sorted.
const (
	Image      Axis = "image"
	Tmux       Axis = "tmux"
	CPUs       Axis = "cpus"
	Cores      Axis = "cores"
	GOMAXPROCS Axis = "gomaxprocs"
	Load       Axis = "load"
	Shim       Axis = "shim"
	Hold       Axis = "hold"
	Pin        Axis = "pin"
	Test       Axis = "test"
)

const variablePrefix = "env."

// Axes lists the fixed axes in order.
func Axes() []Axis { return []Axis{Image, Tmux, CPUs, Cores, GOMAXPROCS, Load, Shim, Hold, Pin, Test} }

// IsJoined tells an axis whose one value lists several things that apply together, and has commas of its own.
func (a Axis) IsJoined() bool { return a == Hold || a == Pin }

// Variable is the axis that varies the environment variable key.
func Variable(key string) Axis { return Axis(variablePrefix + key) }

// Key gives the environment variable that the axis varies, if it varies one.
func (a Axis) Key() (string, bool) { return strings.CutPrefix(string(a), variablePrefix) }

// Plain is the value at which an axis disturbs nothing. A variable has none: it is left unset.
func Plain(axis Axis) string {
	switch axis {
	case Tmux:
		return "3.7c"
	case Image, GOMAXPROCS:
		return "default"
	case CPUs, Shim, Hold, Pin:
		return none
	case Cores, Test:
		return "all"
	case Load:
		return "0"
	}
	return ""
}

func inOrder[V any](byAxis map[Axis]V) []Axis {
	variables := lo.Without(slices.Sorted(maps.Keys(byAxis)), Axes()...)
	return append(lo.Filter(Axes(), func(axis Axis, _ int) bool { return lo.HasKey(byAxis, axis) }), variables...)
}

// Condition is one canonical value on each axis that was named. Other axes are at their plain value.
type Condition map[Axis]string

// Axes lists the axes that c names, in order.
func (c Condition) Axes() []Axis { return inOrder(c) }

// String spells c as ids do. Different conditions never read the same.
func (c Condition) String() string {
	if len(c) == 0 {
		return "plain"
	}
	parts := make([]string, 0, len(c))
	for _, axis := range c.Axes() {
		value := c[axis]
		quoted := strconv.Quote(value)
		if !axis.IsJoined() && (strings.Contains(value, ",") || strings.Contains(quoted, `\`)) {
			value = quoted
		}
		parts = append(parts, string(axis)+"="+value)
	}
	return strings.Join(parts, ",")
}

// With copies c and sets one axis to a canonical value.
func (c Condition) With(axis Axis, value string) Condition {
	changed := c.Without()
	changed[axis] = value
	return changed
}

// Without copies c, leaving axes out.
func (c Condition) Without(axes ...Axis) Condition {
	return lo.OmitByKeys(c, axes)
}

// CPUs is the quota, or 0 for none.
func (c Condition) CPUs() float64 {
	quota, _ := strconv.ParseFloat(c[CPUs], 64) // the plain value is a word, and reads as 0
	return quota
}

// Cores is the size of the cpuset, or 0 for all.
func (c Condition) Cores() int { return c.count(Cores) }

// GOMAXPROCS is Go's processor count, or 0 for its default.
func (c Condition) GOMAXPROCS() int { return c.count(GOMAXPROCS) }

// perCore ends a load that counts for each core, and so contends on a machine of any size.
const perCore = "x"

// Load is the number of busy processes: in all, or for each core if LoadPerCore.
func (c Condition) Load() int {
	n, _ := strconv.Atoi(strings.TrimSuffix(c[Load], perCore)) // an axis that is not named reads as 0
	return n
}

// LoadPerCore says whether Load counts for each of the container's cores.
func (c Condition) LoadPerCore() bool { return strings.HasSuffix(c[Load], perCore) }

// Busy is the number of busy processes in a container with so many cores.
func (c Condition) Busy(cores int) int {
	if c.LoadPerCore() {
		return c.Load() * cores
	}
	return c.Load()
}

func (c Condition) count(axis Axis) int {
	n, _ := strconv.Atoi(c[axis]) // the plain value is a word, and reads as 0
	return n
}

// Image is the user's image, or "" for the lab's.
func (c Condition) Image() string { return c.unless(Image, Plain(Image)) }

// Tmux is the tmux to put first on PATH, or "" where none is needed.
func (c Condition) Tmux() string { return c.unless(Tmux, none) }

// Shim is a shim's name or path, or "" for none.
func (c Condition) Shim() string { return c.unless(Shim, none) }

func (c Condition) unless(axis Axis, absent string) string {
	if c[axis] == absent {
		return ""
	}
	return c[axis]
}

// Holds lists the holds, which all apply together.
func (c Condition) Holds() []wire.Hold {
	if c.unless(Hold, none) == "" {
		return nil
	}
	holds, _ := wire.ParseHolds(c[Hold]) // a canonical value has been parsed before
	return holds
}

// Env lists what c adds to the environment, as KEY=VALUE: GOMAXPROCS, the varied variables, and RaceVariable.
func (c Condition) Env() []string {
	var env []string
	for _, axis := range c.Axes() {
		if key, ok := axis.Key(); ok {
			env = append(env, key+"="+c[axis])
		} else if axis == GOMAXPROCS && c.GOMAXPROCS() > 0 {
			env = append(env, "GOMAXPROCS="+c[axis])
		} else if axis == Pin && c.Pinned(pin.DataRace) {
			env = append(env, RaceVariable+"=1")
		}
	}
	return env
}

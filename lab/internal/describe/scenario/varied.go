package scenario

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/describe/condition"
)

// Varied has, by key, the text of each duration or number that is written with a variable. Under fills them in.
type Varied map[string]string

// varying lets the keys have a variable, in which case their text goes into varied.
func (k keys) varying(varied *Varied, names ...string) keys {
	for _, name := range names {
		read := k[name]
		k[name] = func(n *node) {
			if !strings.Contains(n.text, "$") {
				read(n)
				return
			}
			if *varied == nil {
				*varied = Varied{}
			}
			(*varied)[name] = readTemplate(n)
		}
	}
	return k
}

// Under gives what one cell does: a copy of s with only that arm, whose hooks have joined the scenario's,
// and with every duration and number filled in from the condition's variables, or else from `env`.
func (s *Scenario) Under(arm string, c condition.Condition) (_ *Scenario, err error) {
	cell := s.Clone()
	own, err := cell.Arm(arm)
	if err != nil {
		return nil, err
	}
	cell.BeforeAll = append(cell.BeforeAll, own.BeforeAll...)
	cell.BeforeEach = append(cell.BeforeEach, own.BeforeEach...)
	cell.AfterEach = append(own.AfterEach, cell.AfterEach...)
	own.BeforeAll, own.BeforeEach, own.AfterEach = nil, nil, nil
	cell.Arms = []Arm{*own}

	defer catchMistake(&err)
	f := filler{s, c}
	for _, steps := range [][]Step{cell.BeforeAll, cell.BeforeEach, own.Steps, cell.AfterEach} {
		f.steps(steps)
	}
	var settings Override
	f.fill(cell.Varied, settings.keys())
	settings.applySettings(cell)
	return cell, nil
}

// ShimUnder fills in a shim's delay, as Under does a step's.
func (s *Scenario) ShimUnder(shim wire.Shim, c condition.Condition) (_ wire.Shim, err error) {
	defer catchMistake(&err)
	filler{s, c}.fill(Varied{"slow": shim.SlowText, "late": shim.LateText}, keysOf(&shim))
	shim.SlowText, shim.LateText = "", ""
	return shim, nil
}

type filler struct {
	scenario  *Scenario
	condition condition.Condition
}

func (f filler) steps(steps []Step) {
	for i := range steps {
		f.step(&steps[i])
	}
}

func (f filler) step(s *Step) {
	f.fill(s.Varied, s.keys())
	s.Varied = nil
	if s.Until != nil {
		f.step(s.Until)
	}
	for _, actor := range s.Together {
		f.steps(actor)
	}
}

// delays may be zero, which is where a sweep of them starts.
var delays = []string{"pause", "slow", "late"}

func (f filler) fill(varied Varied, k keys) {
	for _, key := range slices.Sorted(maps.Keys(varied)) {
		if varied[key] == "" {
			continue
		}
		n := &node{kind: scalar, name: key, position: position{file: fmt.Sprintf("%s: `%s: %s`", f.scenario.Name, key, varied[key])}}
		n.text = strings.TrimSpace(os.Expand(varied[key], func(name string) string {
			value, err := f.value(name)
			n.check(err)
			return value
		}))
		n.require(!strings.Contains(n.text, "$"), "a value with no further variable")
		if delay, err := time.ParseDuration(strings.ReplaceAll(n.text, " ", "")); err != nil || delay != 0 || !slices.Contains(delays, key) {
			k[key](n)
		}
	}
}

// value refuses a private variable: evidence and baselines leave its value out, and could not repeat the cell.
func (f filler) value(name string) (string, error) {
	if value, varied := f.condition[condition.Variable(name)]; varied {
		return value, nil
	}
	if slices.Contains(f.scenario.Public().PrivateEnv, name) {
		return "", fmt.Errorf("%s comes from --env or `private_env`, whose values are left out of evidence; give --vary %[1]s=VALUE", name)
	}
	if value, set := f.scenario.Env[name]; set {
		return value, nil
	}
	return "", fmt.Errorf("%s has no value here; a duration or number takes it from `vary` or `env`, or from --vary %[1]s=a,b", name)
}

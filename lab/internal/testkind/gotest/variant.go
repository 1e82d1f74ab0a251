package gotest

import (
	"crypto/sha256"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/describe/condition"
	"github.com/racelab/racelab/lab/internal/fault"
)

var buildVariables = strings.Fields("CC CXX GO111MODULE GO386 GOAMD64 GOARCH GOARM GOARM64 GOEXPERIMENT GOFIPS140 GOFLAGS GOTOOLCHAIN GOWORK PKG_CONFIG PKG_CONFIG_PATH " + condition.RaceVariable)

// CompilerEnv keeps the entries that change what go builds. Others, such as PATH, HOME or TMPDIR, are meant for the container alone.
func CompilerEnv(env []string) []string {
	return slices.DeleteFunc(slices.Clone(env), func(entry string) bool {
		key, _, _ := strings.Cut(entry, "=")
		return !strings.HasPrefix(key, "CGO_") && !slices.Contains(buildVariables, key)
	})
}

// Variant ends the name of each directory of programs that were built for a condition's variables. It is "" where none changes the build.
func Variant(varied []string) string {
	env := CompilerEnv(varied)
	if len(env) == 0 {
		return ""
	}
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", env))
	return fmt.Sprintf("@%x", sum[:6])
}

// ProgramsDir is where, under wire.BinDir, a scenario's own programs lie for a variant.
func ProgramsDir(variant string) string {
	if variant == "" {
		return ""
	}
	return "programs" + variant
}

// OnlyVariant drops the runs of the other builds. An arm as it is stored has those of all, one build after another.
func OnlyVariant(steps []wire.Step, varied []string) ([]wire.Step, error) {
	variant, runs := Variant(varied), Runner{}.Runs
	own := slices.DeleteFunc(slices.Clone(steps), func(step wire.Step) bool {
		if _, announces := step.Announcement(); !announces && !runs(step) {
			return false
		}
		dir := path.Dir(string(step.Run.Args[0]))
		return !strings.HasSuffix(dir, variant) || variant == "" && strings.Contains(dir, "@")
	})
	if slices.ContainsFunc(steps, runs) && !slices.ContainsFunc(own, runs) {
		return nil, fault.Inputf("the stored tests were not built with %s; run the scenario again from its source", strings.Join(CompilerEnv(varied), " "))
	}
	return own, nil
}

// lastValue gives the value that wins in an environment.
func lastValue(env []string, key string) string {
	for _, entry := range slices.Backward(env) {
		if value, ok := strings.CutPrefix(entry, key+"="); ok {
			return value
		}
	}
	return ""
}

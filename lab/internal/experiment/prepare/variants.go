package prepare

import (
	"fmt"
	"strings"

	"github.com/samber/lo"

	"github.com/racelab/racelab/lab/internal/describe/condition"
	"github.com/racelab/racelab/lab/internal/describe/scenario"
	"github.com/racelab/racelab/lab/internal/fault"
	"github.com/racelab/racelab/lab/internal/testkind/gotest"
)

// variants gives, for each build that the matrix needs, the varied variables that tell it from the others.
func (m *Maker) variants(s *scenario.Scenario) ([][]string, error) {
	conditions, err := condition.Expand(s.Matrix)
	if err != nil {
		return nil, err
	}
	// Each of these would put one build under several labels.
	for _, key := range []string{"GOROOT", "GOOS"} {
		if usesGoTest(s) && len(valuesOf(conditions, condition.Variable(key))) > 1 {
			return nil, fault.Inputf("go test is compiled for Linux by this machine's Go, so varying %s would change nothing; for versions of Go, vary GOTOOLCHAIN", key)
		}
	}
	isGoImage := func(image string) bool { return strings.Contains(image, "golang:") }
	if usesGoTest(s) && lo.CountBy(valuesOf(conditions, condition.Image), isGoImage) > 1 && m.Note != nil {
		m.Note("go test is compiled by this machine's Go, and not by each image's; for versions of Go, vary GOTOOLCHAIN")
	}
	builds := lo.Map(conditions, func(c condition.Condition, _ int) []string { return gotest.CompilerEnv(c.Env()) })
	return lo.UniqBy(builds, gotest.Variant), nil
}

func valuesOf(conditions []condition.Condition, axis condition.Axis) []string {
	return lo.Uniq(lo.Map(conditions, func(c condition.Condition, _ int) string { return c[axis] }))
}

// under says which build an error is of, where there are several.
func under(varied []string, err error) error {
	if err == nil || len(varied) == 0 {
		return err
	}
	return fmt.Errorf("with %s: %w", strings.Join(varied, " "), err)
}

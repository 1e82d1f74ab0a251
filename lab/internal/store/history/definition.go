package history

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/racelab/racelab/lab/internal/describe/scenario"
)

// Definition is a hash of what an arm's trials do, and so tells whether a cell of two runs is the same
// experiment. It leaves out what does not bear on their results: descriptions, expectations, other
// arms, and how many trials run under which conditions.
func Definition(s *scenario.Scenario, arm string) string {
	bare := s.Public()
	bare.About, bare.Dir, bare.Matrix, bare.Trials, bare.MaxCopy = "", "", nil, 0, 0
	bare.Arms = slices.DeleteFunc(bare.Arms, func(a scenario.Arm) bool { return a.Name != arm })
	for i := range bare.Arms {
		bare.Arms[i].About, bare.Arms[i].Expect = "", nil
	}
	sum := sha256.Sum256([]byte(strings.Join(canonical(bare.Tree(), ""), "\n") + "\n"))
	return fmt.Sprintf("%x", sum[:8])
}

// bareCommand gives the command of a scenario that has no name of its own. All such share their cells' ids.
func bareCommand(s *scenario.Scenario) []string {
	if s.Name != scenario.ForCommand(nil).Name || len(s.Arms) != 1 || len(s.Arms[0].Steps) != 1 {
		return nil
	}
	return s.Arms[0].Steps[0].CommandArgs()
}

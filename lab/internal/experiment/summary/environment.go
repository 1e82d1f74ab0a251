package summary

import (
	"fmt"

	"github.com/samber/lo"
)

// shellCannotRun tells a shell's "not executable" and "not found". A test runner that starts no test
// never gets here: the agent ends the run.
func shellCannotRun(outcome string) bool { return outcome == "exit 126" || outcome == "exit 127" }

const addTheProgram = "A shell exits 126 or 127 when a program is missing or not executable. Add it with --package, --setup or --image."

// NeverStarted reports whether no trial got as far as a test, for no reason but its environment. Under a
// hold or a shim that can be the race itself, such as a program that is run while it is being written.
func (c Cell) NeverStarted() bool {
	return c.Trials > 0 && c.Unstarted == c.Trials && c.Condition.Shim() == "" && len(c.Condition.Holds()) == 0
}

// BrokenEnvironment is the commonest error of cells in which no trial got as far as a test, or else "".
func BrokenEnvironment(cells []Cell) string {
	if !lo.SomeBy(cells, Cell.NeverStarted) || lo.SomeBy(cells, func(c Cell) bool { return c.Unstarted < c.Trials }) {
		return ""
	}
	causes := lo.FlatMap(cells, func(c Cell, _ int) []Signature { return c.UnstartedCauses })
	return lo.MaxBy(causes, func(a, b Signature) bool { return a.Count > b.Count }).Text
}

func brokenDoubt(cause string) Doubt {
	return Doubt{Seen: "The environment is broken, so no test could start: " + cause, Advice: addTheProgram}
}

// unstartedDoubt is for a cell whose every failure came before any test.
func (c Cell) unstartedDoubt() Doubt {
	cause := c.UnstartedCauses[0].Text
	if c.NeverStarted() {
		return brokenDoubt(cause)
	}
	return Doubt{
		Seen:   "In every trial that failed, no test could start: " + cause,
		Detail: fmt.Sprintf("%d of %d trials", c.Unstarted, c.Trials),
		Advice: "That can be the race itself, but seldom is. " + addTheProgram,
	}
}

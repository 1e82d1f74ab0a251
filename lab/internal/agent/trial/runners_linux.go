package trial

import (
	"strings"

	"github.com/racelab/racelab/lab/internal/agent/testresult"
)

// Only go test takes these. Without the count, a script's go test would answer from its cache.
const goTestOptions = "-test.v=true -test.count=1"

// namingTests has the test runners that a command may start name every test. The user's own options
// come later, and so win.
func (e environment) namingTests() environment {
	for _, variable := range [][2]string{{"GOFLAGS", goTestOptions}, {"PYTEST_ADDOPTS", testresult.PytestOptions}} {
		own, _ := e.get(variable[0])
		e = e.with(variable[0] + "=" + strings.TrimSpace(variable[1]+" "+own))
	}
	return e
}

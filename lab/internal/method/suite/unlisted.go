package suite

import (
	"fmt"
	"strings"

	"github.com/racelab/racelab/lab/internal/experiment"
	"github.com/racelab/racelab/lab/internal/report/page"
)

// unlisted is the error of a command that fails before any test, as in a package's init or in an import.
type unlisted struct{ trial experiment.Result }

func (u unlisted) Error() string {
	const mostLines, widest = 25, 300
	lines := strings.Split(strings.TrimSpace(page.Printable(string(u.trial.Text))), "\n")
	lines = lines[max(len(lines)-mostLines, 0):]
	for i, line := range lines {
		lines[i] = fmt.Sprintf("\n  %.*s", widest, line)
	}
	return strings.TrimSpace("the command fails before it has listed its tests: " + page.OneLine(u.trial.Signature) + strings.Join(lines, ""))
}

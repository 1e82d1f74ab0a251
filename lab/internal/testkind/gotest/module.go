package gotest

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/racelab/racelab/lab/internal/fault"
)

var notInImportPath = regexp.MustCompile(`[^a-z0-9]+`)

// checkModule speaks before go does, whose words for a missing go.mod differ with the pattern. Files given by name need no module.
func (c *compiler) checkModule() error {
	if c.env.GOMOD != os.DevNull || filepath.IsAbs(c.env.GOWORK) || slices.ContainsFunc(c.packages, func(p string) bool { return strings.HasSuffix(p, ".go") }) {
		return nil
	}
	const cause = "go test needs a Go module, and there is no go.mod in %s or above it.\n"
	if below, _ := filepath.Glob(filepath.Join(c.dir, "*", "go.mod")); len(below) > 0 { // a bad pattern finds none
		return fault.Buildf(cause+"There is one in %s: run racelab from there", c.dir, filepath.Dir(below[0]))
	}
	name := strings.Trim("local/"+strings.Trim(notInImportPath.ReplaceAllString(strings.ToLower(filepath.Base(c.dir)), "-"), "-"), "/")
	return fault.Buildf(cause+"Make one there, with the project's own import path if its packages import each other:\n  go mod init %s && go mod tidy\n"+
		"A revision has only what is committed, so compare and bisect need it in each commit", c.dir, name)
}

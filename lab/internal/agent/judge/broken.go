package judge

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/racelab/racelab/lab/internal/agent/ansi"
	"github.com/racelab/racelab/lab/internal/agent/lazy"
	"github.com/racelab/racelab/lab/internal/agent/testresult"
	"github.com/racelab/racelab/lab/internal/agent/wire"
)

const (
	forPython = "Add a library with --package python3-NAME, or with --package python3-pip --setup 'pip install --break-system-packages -e .'\n" +
		"For the project's own package, --env PYTHONPATH=src or --env PYTHONPATH=. may be enough\n" +
		"If it is a file of the project that was removed or renamed, mend the import"
	forAnything = "--package adds what the image lacks, --setup runs an install with network, and --env sets a variable"
)

// breakages are errors that stop a command before its first test, each with what usually mends it. The first group is what to show.
var breakages = []struct {
	pattern func() *regexp.Regexp
	cure    string
}{
	{lazy.Regexp(`(?m)^(?:E +)?((?:ModuleNotFound|[\w.]*PackageNotFound)Error: .*|\S*python\S*: No module named .*)`), forPython},
	{lazy.Regexp(`(?m)^(?:E +)?(ImportError: .*)`), forPython},
	{lazy.Regexp(`(?m)^(?:E +|\S+: )(fixture '.*' not found|error: unrecognized arguments: .*)`),
		"A pytest plugin is probably missing. Add it with --package python3-pytest-NAME or --setup, or drop the project's options with pytest's -o addopts="},
	{lazy.Regexp(`(?m)^(?:E +)?(Unicode\w+Error: 'ascii' codec .*|locale\.Error: .*)`), "Try --env LANG=C.UTF-8"},
	{lazy.Regexp(`(?m)^[# ]*(Error(?: \[ERR_MODULE_NOT_FOUND\])?: Cannot find (?:module|package) .*)`),
		"The copy leaves out node_modules where git ignores it. Try --package npm --setup 'npm ci'"},
	{lazy.Regexp(`(?m)^(error: (?:failed to (?:get|download|load source)|no matching package) .*)`), "Trials have no network. Try --setup 'cargo test --no-run'"},
	{lazy.Regexp(`(?m)^(\S+: .*(?:proxy|GOPROXY).*(?:dial tcp|=off).*)`), "Trials have no network. Try --setup 'go mod download'"},
	{lazy.Regexp(`(?m)^(error(?:\[E\d+\])?: .*)[\s\S]*^error: could not compile `), "It does not compile in this image; --image gives another toolchain"},
	{lazy.Regexp(`(?m)^(.*cannot load such file -- .*|Can't locate \S+\.pm in @INC|Error: Could not find or load main class .*)`), forAnything},
	{lazy.Regexp(`(?m)^E +(\w.*)[\s\S]*Interrupted: \d+ errors? during collection`), forAnything},
	{lazy.Regexp(`(?m)^ImportError while loading conftest[\s\S]*^E +(\w.*)`), forAnything},
}

// brokenEnvironment says why no test could start, or gives "". A failure that the scenario names, or that --match asks for, is the user's to count.
func (h *Hearing) brokenEnvironment(report testresult.Report, trial *wire.Trial) string {
	if report.Ran || trial.Message != "" || !strings.HasPrefix(trial.Outcome, "exit ") {
		return ""
	}
	said, cure := breakageIn(trial.Output)
	if said == "" || h.match != nil && h.match.MatchString(said) {
		return ""
	}
	return fmt.Sprintf("the environment is broken: no test could start\n  %.300s\n%s", said, cure)
}

// breakageIn gives the error that stopped a runner before its first test, or "".
func breakageIn(whole []byte) (said, cure string) {
	const searched = 32 << 10
	output := ansi.Strip(string(whole[max(0, len(whole)-searched):]))
	for _, breakage := range breakages {
		if m := breakage.pattern().FindStringSubmatch(output); m != nil {
			return strings.TrimSpace(m[1]), breakage.cure
		}
	}
	return "", ""
}

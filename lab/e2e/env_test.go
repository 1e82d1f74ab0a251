package e2e_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/racelab/racelab/lab/e2e/user"
)

func TestABundleGetsAVariableWithTheNetworkOnlyIfTheReaderNamesIt(t *testing.T) {
	t.Setenv("TOKEN", "tok-abcdefghij")
	w := user.DockerWorkspace(t)
	w.Racelab("run", "-n", "1", "--network", "--env", "TOKEN", "--", "sh", "-c", `[ -z "$TOKEN" ]`).Exits(1)
	w.Racelab("evidence", "latest", "--to", "bundle").Exits(0)

	assert.Contains(t, w.Racelab("run", "--dry-run", "bundle").Exits(0).Stdout, "taking TOKEN from your environment\ngiving its trials the network")
	assert.Contains(t, w.Racelab("run", "bundle").Exits(2).Stderr, "add --env TOKEN")
	assert.Contains(t, w.Racelab("run", "latest").Exits(1).Stderr, "taking TOKEN", "a run of one's own repeats as it is")
	w.Racelab("run", "bundle", "--env", "TOKEN").Exits(1)
}

func TestEnvFromGivesAnotherRunTheValuesWithoutShowingThem(t *testing.T) {
	w := user.DockerWorkspace(t)
	check := []string{"--", "sh", "-c", `[ "${#PYTHONPATH}" = 8 ]`}
	w.Racelab(append([]string{"run", "-n", "1", "--env", "PYTHONPATH=src/mine"}, check...)...).Exits(0)
	again := w.Racelab(append([]string{"run", "-n", "1", "--env-from", "latest", "--format", "markdown"}, check...)...).Exits(0)
	assert.NotContains(t, again.Stdout, "src/mine")
}

func TestNoValueIsInARunOrAnyReportOfIt(t *testing.T) {
	w := user.Project(t, map[string]string{"test.sh": `#!/bin/bash
echo 1..2
echo "not ok 1 - connects to $DSN"
printf '# %0170d %s %q %s\n' 0 "$LONG" "$QUOTED" "$PASSED"
echo "ok 2 - reads /home/alice/x"
exit 1
`, "nightly.yaml": "trials: 2\nscenarios: [{name: unit, command: ./test.sh, expect: any, match: 'u:made.p-word'}]\n"})
	w.Env = append(w.Env, "PASSED=madeup-passed-1700000000")
	swept := w.Racelab("sweep", "nightly.yaml", "--json", "--env", "DSN=postgres://u:madeup-word@db/x", "--env", "PASSED",
		"--env", `QUOTED=madeup"quoted\value`, "--env", "LONG=madeup"+strings.Repeat("LONG", 20)).Exits(3)
	assert.Equal(t, 2, swept.Cell().Failures, "match sees the real text")
	assert.Contains(t, swept.Stdout, "connects to $DSN")
	w.Racelab("accept", "latest").Exits(0)
	w.Racelab("evidence", "latest", "--to", "bundle").Exits(0)

	for _, format := range []string{"text", "json", "markdown", "html", "csv", "junit"} {
		assert.NotContains(t, w.Racelab("report", "--format", format).Exits(0).Stdout, "madeup", format)
	}
	for _, format := range []string{"text", "json", "markdown", "html"} {
		past := w.Racelab("history", "--test", "o", "--test", "reads", "--format", format).Exits(0).Stdout
		assert.NotContains(t, past, "madeup", format)
		assert.Equal(t, format == "text" || format == "json", strings.Contains(past, "/home/alice"), format)
	}
	found := w.Run("grep", "-ral", "madeup", "results", "bundle", "nightly.baseline.json")
	assert.Equal(t, 1, found.Exit, found.Stdout)
}

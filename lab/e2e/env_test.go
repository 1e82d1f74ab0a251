package e2e_test

import (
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

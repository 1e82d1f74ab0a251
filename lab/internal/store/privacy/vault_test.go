package privacy_test

import (
	"encoding/json"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/racelab/racelab/lab/internal/store"
	"github.com/racelab/racelab/lab/internal/store/privacy"
)

func TestOnlyItsMakerOpensASealAndOnlyInItsOwnScenario(t *testing.T) {
	const text = "format: 1\nname: a\ncommand: [x]\nprivate_env: [TOKEN=made-up-value, PASSED]\n"
	command := []string{"run", "--env", "TOKEN=made-up-value", "--env", "PASSED"}
	vault := privacy.Vault{CacheDir: t.TempDir()}
	sealed, err := vault.Seal(store.Subject{Name: "a", Written: text, AsRun: text})
	require.NoError(t, err)
	revealed := func(by privacy.Vault, subject store.Subject) store.Manifest {
		manifest := store.Manifest{Command: privacy.StoredCommand(command), Subjects: []store.Subject{subject}}
		by.Reveal(&manifest)
		return manifest
	}

	own := revealed(vault, sealed)
	assert.Equal(t, text, own.Subjects[0].AsRun)
	assert.True(t, slices.Equal(command, own.Command), own.Command)
	assert.Empty(t, privacy.StillWithheld(own))

	greedy := sealed
	greedy.AsRun += "network: true\n"
	for _, manifest := range []store.Manifest{revealed(privacy.Vault{CacheDir: t.TempDir()}, sealed), revealed(vault, greedy)} {
		stored, err := json.Marshal(manifest)
		require.NoError(t, err)
		assert.NotContains(t, string(stored), "made-up")
		assert.Equal(t, []string{"TOKEN"}, privacy.StillWithheld(manifest))
	}
}

func TestANameKeepsWhatItsTestIsSelectedBy(t *testing.T) {
	values := privacy.NewValues([]string{"DB=postgres", "PYTHONPATH=src/pkg", "TOKEN=made up/1"})
	for name, want := range map[string]string{
		"TestOpen/postgres":                       "TestOpen/postgres",
		"src/pkg.TestOpen/made_up/1":              "src/pkg.TestOpen/$TOKEN",
		"src/pkg/test_a.py::T::test_b[made up/1]": "src/pkg/test_a.py::T::test_b[$TOKEN]",
		"connects to postgres with made up/1":     "connects to $DB with $TOKEN",
	} {
		assert.Equal(t, want, values.HideInName(name))
	}
}

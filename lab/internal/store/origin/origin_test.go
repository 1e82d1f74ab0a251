package origin

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/racelab/racelab/lab/internal/describe/scenario"
	"github.com/racelab/racelab/lab/internal/fault"
	"github.com/racelab/racelab/lab/internal/store"
	"github.com/racelab/racelab/lab/internal/store/privacy"
)

func takes(t *testing.T, cache, host, text string, env ...string) (Takes, *store.Run) {
	t.Helper()
	s, err := scenario.Parse("race.yaml", []byte("{command: x, "+text+"}"))
	require.NoError(t, err)
	s.SetPrivateEnv(env)
	run := &store.Run{Dir: "theirs", Manifest: store.Manifest{Hosts: []store.Host{{Name: host}}, Subjects: []store.Subject{{AsRun: s.Encode()}}}}
	return Of(cache, run, []*scenario.Scenario{s}, env), run
}

func TestOnlyAStrangersVariableWithTheNetworkNeedsTheUsersWord(t *testing.T) {
	here, err := os.Hostname()
	require.NoError(t, err)
	const both = "private_env: [TOKEN], network: true"
	for _, c := range []struct {
		host, text string
		env        []string
		refused    bool
	}{
		{"", both, nil, true},
		{"not-" + here, "private_env: [TOKEN], setup: make", nil, true},
		{"", both, []string{"OTHER"}, true},
		{"", both, []string{"TOKEN"}, false},
		{"", both, []string{"TOKEN=dummy"}, false},
		{"", "private_env: [TOKEN]", nil, false},
		{"", "private_env: [A=1], network: true", nil, false},
		{here, both, nil, true},
	} {
		taken, _ := takes(t, t.TempDir(), c.host, c.text, c.env...)
		assert.Equal(t, c.refused, fault.IsInput(taken.Refusal()), c)
		assert.NotEmpty(t, taken.Lines(), c)
	}
}

func TestAnOwnRunIsKnownByItsMark(t *testing.T) {
	cache := t.TempDir()
	taken, run := takes(t, cache, "docker-desktop", "private_env: [TOKEN, A=1], network: true")
	require.ErrorContains(t, taken.Refusal(), "add --env TOKEN;")
	assert.Equal(t, []string{"taking TOKEN from your environment", "giving its trials the network"}, taken.Lines())
	require.NoError(t, Remember(cache, run))
	taken, _ = takes(t, cache, "docker-desktop", "private_env: [TOKEN, A=1], network: true")
	require.NoError(t, taken.Refusal())

	replaced, _ := takes(t, cache, "docker-desktop", "private_env: [TOKEN, A=1], setup: send-it")
	require.Error(t, replaced.Refusal(), "another run in its place")

	given, err := GivenEnv(run)
	require.NoError(t, err)
	assert.Equal(t, []string{"A=1"}, given)
}

func TestARecipeGetsItsValuesOnlyInARunThatWasMadeHere(t *testing.T) {
	cache := t.TempDir()
	hunted, err := scenario.Parse("race.yaml", []byte("{command: x, private_env: [TOKEN=made-up-value, N=1]}"))
	require.NoError(t, err)
	sealed, err := privacy.Vault{CacheDir: cache}.Seal(store.Subject{Written: hunted.Encode(), AsRun: hunted.Encode()})
	require.NoError(t, err)
	stored := func(dir string) *store.Run {
		return &store.Run{Dir: dir, Manifest: store.Manifest{Subjects: []store.Subject{sealed}}}
	}
	require.NoError(t, Remember(cache, stored("ours")))
	for dir, want := range map[string][]string{"ours": {"TOKEN=made-up-value", "N=1"}, "theirs": {"TOKEN", "N=1"}} {
		recipe := &scenario.Scenario{PrivateEnv: privacy.ForRecipe(hunted.PrivateEnv)}
		Complete(cache, stored(dir), recipe, nil)
		assert.Equal(t, want, recipe.PrivateEnv, dir)
	}
	_, err = GivenEnv(stored("theirs"))
	require.ErrorContains(t, err, "the values of N, TOKEN in theirs are sealed")
}

package cli

import (
	"os"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/racelab/racelab/lab/internal/describe/scenario"
)

const overridden = `
matrix: {cpus: [1, 2], image: mine}
beside: make
fresh_copy: true
arms: {a: {steps: {run: a}}, b: {steps: {run: b}}}
`

func TestAnEntryCanSayWhateverAFlagCan(t *testing.T) {
	t.Chdir(t.TempDir())
	t.Setenv("RACELAB_CACHE", t.TempDir())
	require.NoError(t, os.WriteFile("recipe.yaml", []byte("{load: 3, command: x}"), 0o600))
	values := map[string]string{
		"image": "a,b", "tmux": "system", "cpus": "0.5,none", "cores": "1", "gomaxprocs": "1,2", "load": "4", "shim": "late-kill",
		"test": "TestA TestB,TestC", "vary": "A=1,2", "hold": "call=write,for=5ms", "plain": "true", "under": "recipe.yaml", "arm": "b",
		"trials": "7", "timeout": "3s", "env": "A=1", "package": "procps", "setup": "make", "beside": "", "network": "true", "root": "true",
		"fresh-copy": "false", "match": "a+", "read-junit": "out.xml", "fail-on-leftovers": "true", "trust-exit-code": "true",
		"max-copy": "2g", "memory": "1g", "temp-size": "5m", "processes": "500", "hold-in": "example.com/dep", "pin": "random=7,at=a.go:3",
	}
	written := func() *scenario.Scenario {
		s, err := scenario.Parse("race.yaml", []byte(overridden))
		require.NoError(t, err)
		return s
	}
	all := &cobra.Command{}
	new(trialFlags).registerScenario(all)
	all.Flags().VisitAll(func(flag *pflag.Flag) {
		value, tried := values[flag.Name]
		require.True(t, tried, "give --%s a key, and a value in this test", flag.Name)

		var f trialFlags
		f.registerScenario(&cobra.Command{})
		require.NoError(t, f.set.Set(flag.Name, value))
		byFlag, err := f.applyAll([]*scenario.Scenario{written()})
		require.NoError(t, err)

		key := flag.Name
		if key == "env" { // a flag's values stay out of evidence
			key = "private_env"
		}
		var entry struct{ scenario.Override }
		require.NoError(t, scenario.Decode("sweep.yaml", []byte(key+": '"+value+"'"), &entry))
		byKey, err := entry.Apply(t.TempDir(), written())
		require.NoError(t, err)

		assert.Equal(t, byFlag, byKey, flag.Name)
		assert.NotEqual(t, written(), byFlag[0], flag.Name)
	})
}

package scenario

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/racelab/racelab/lab/internal/describe/condition"
)

func TestTheBuiltinsLoadAndSurviveEncoding(t *testing.T) {
	require.Equal(t, []string{"kill-server-window", "respawn-race", "single-processor-supervisor"}, Builtins())
	for _, name := range Builtins() {
		s, err := Load(name, t.TempDir())
		require.NoError(t, err)
		assert.Equal(t, name, s.Name)
		s.Dir = ""
		assert.Equal(t, s, mustParse(t, s.Encode()))
	}
}

func TestPlainLeavesEachBuiltinOneUndisturbedCondition(t *testing.T) {
	for _, name := range Builtins() {
		s, err := Load(name, t.TempDir())
		require.NoError(t, err)
		conditions, err := condition.Expand(condition.Override(s.Matrix, nil, true))
		require.NoError(t, err)
		require.Len(t, conditions, 1)
		for axis, value := range conditions[0] {
			assert.Equal(t, condition.Plain(axis), value)
		}
	}
}

func TestSeveralRacelabsCanUnpackTheBuiltinsAtOnce(t *testing.T) {
	cache := t.TempDir()
	var group errgroup.Group
	for range 8 {
		group.Go(func() error {
			_, err := Load("single-processor-supervisor", cache)
			return err
		})
	}
	require.NoError(t, group.Wait())
	left, err := os.ReadDir(filepath.Join(cache, "scenarios"))
	require.NoError(t, err)
	assert.Len(t, left, 1)
}

func TestAMistypedBuiltinGetsTheLikelyName(t *testing.T) {
	_, err := Load("respawn-rcae", t.TempDir())
	assert.ErrorContains(t, err, "did you mean `respawn-race`?")
}

func mustParse(t require.TestingT, text string) *Scenario {
	s, err := Parse("race.yaml", []byte(text))
	require.NoError(t, err, text)
	return s
}

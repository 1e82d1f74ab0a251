package scenario

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestUnderTakesWhatAHeldStatementNeeds(t *testing.T) {
	under := func(hold string, timeout time.Duration) *Scenario {
		recipe := filepath.Join(t.TempDir(), "recipe.yaml")
		require.NoError(t, os.WriteFile(recipe, []byte("format: 1\ntimeout: 3s\nhold_in: [example.com/dep]\ncommand: [a]\nmatrix:\n  hold: "+hold), 0o644))
		kept, err := Override{Under: recipe, Timeout: timeout}.Apply("", ForCommand([]string{"b"}))
		require.NoError(t, err)
		return kept[0]
	}
	taken := under("at=q.go:4,for=1ms", 0)
	assert.Equal(t, []string{"example.com/dep"}, taken.HoldIn)
	assert.Equal(t, 3*time.Second, taken.Timeout)
	assert.Equal(t, time.Minute, under("at=q.go:4,for=1ms", time.Minute).Timeout)
	assert.Zero(t, under("call=write,for=1ms", 0).Timeout)
}

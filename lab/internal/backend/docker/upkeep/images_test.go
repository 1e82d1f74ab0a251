package upkeep

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/racelab/racelab/lab/internal/backend/docker/engine"
	"github.com/racelab/racelab/lab/internal/backend/docker/image"
	"github.com/racelab/racelab/lab/internal/describe/condition"
	"github.com/racelab/racelab/lab/internal/fault"
)

func TestImagesAreListedWithTheirSizes(t *testing.T) {
	var out strings.Builder
	require.NoError(t, ListImages(&out, []engine.Image{{Name: "racelab:base-1", Size: 74_800_000, Created: time.Date(2026, 1, 2, 0, 0, 0, 0, time.UTC)}}))
	assert.Contains(t, out.String(), "racelab:base-1  74.8MB  2026-01-02")
	require.NoError(t, ListImages(&out, nil))
	assert.Contains(t, out.String(), "No images yet")
}

func TestAllStandsForEveryPinAndACheckoutIsPacked(t *testing.T) {
	checkout := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(checkout, "tmux.c"), nil, 0o600))
	specs, err := withTmux(image.Spec{}, []string{"all", checkout}, t.TempDir())
	require.NoError(t, err)
	require.Len(t, specs, len(condition.TmuxVersions())+1)
	assert.Equal(t, condition.TmuxVersions()[0], specs[0].Tmux)
	assert.FileExists(t, specs[len(specs)-1].TmuxSource)
}

func TestABadPathIsRefusedBeforeTheEngineIsAsked(t *testing.T) {
	dir := t.TempDir()
	for _, path := range []string{dir, filepath.Join(dir, "no", "such")} {
		_, err := SaveImages(t.Context(), nil, path, nil)
		assert.True(t, fault.IsInput(err), err)
		_, err = LoadImages(t.Context(), nil, path)
		assert.True(t, fault.IsInput(err), err)
	}
}

package upkeep

import (
	"context"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/racelab/racelab/lab/internal/backend/docker/engine"
	"github.com/racelab/racelab/lab/internal/backend/docker/image"
)

// removals stands for the engine, whose real containers and images other tests are using.
type removals struct {
	found   []engine.Found
	removed []string
}

func (r *removals) Containers(context.Context) ([]engine.Found, error) { return r.found, nil }

func (r *removals) Remove(_ context.Context, c engine.Found) error {
	r.removed = append(r.removed, c.ID)
	return nil
}

func (r *removals) List(context.Context) ([]engine.Image, error) {
	return []engine.Image{{Name: "base"}}, nil
}

func (r *removals) RemoveAll(context.Context) ([]string, error) {
	r.removed = append(r.removed, "base")
	return []string{"base"}, nil
}

func TestCleanRemovesOnlyWhatNoLiveRunNeeds(t *testing.T) {
	dead, live := engine.Found{ID: "dead", Abandoned: true}, engine.Found{ID: "live"}
	for _, c := range []struct {
		cleaner Cleaner
		found   []engine.Found
		removed []string
		says    string
		err     error
	}{
		{Cleaner{}, []engine.Found{dead, live}, []string{"dead"}, "left alone: 1", nil},
		{Cleaner{Images: true}, []engine.Found{dead}, []string{"dead", "base"}, "removed image base", nil},
		{Cleaner{Images: true}, []engine.Found{live}, nil, "no abandoned containers", image.ErrInUse},
		{Cleaner{Images: true, DryRun: true}, []engine.Found{dead}, nil, "would remove container dead\nwould remove image base", nil},
	} {
		var out strings.Builder
		c.cleaner.Out = &out
		r := &removals{found: c.found}
		require.ErrorIs(t, c.cleaner.Clean(t.Context(), r, r), c.err)
		assert.Equal(t, c.removed, r.removed)
		assert.Contains(t, out.String(), c.says)
	}
}

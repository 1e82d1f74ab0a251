//go:build unix

package bounded_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/racelab/racelab/lab/internal/bounded"
	"github.com/racelab/racelab/lab/internal/fault"
)

func TestAFileIsReadUpToItsLimitAndNoFurther(t *testing.T) {
	path := filepath.Join(t.TempDir(), "file")
	_, err := bounded.ReadFile(path, bounded.Settings)
	require.ErrorIs(t, err, fs.ErrNotExist)

	require.NoError(t, os.WriteFile(path, make([]byte, bounded.Settings), 0o644))
	text, err := bounded.ReadFile(path, bounded.Settings)
	require.NoError(t, err)
	assert.Len(t, text, 1<<20)

	require.NoError(t, os.Truncate(path, 1<<20+1))
	for _, over := range []string{path, "/dev/zero"} {
		_, err = bounded.ReadFile(over, bounded.Settings)
		require.EqualError(t, err, over+" is over the limit of 1 MiB")
		assert.True(t, fault.IsInput(err))
	}
}

func TestAPipeWithoutAWriterIsRefused(t *testing.T) {
	idle := filepath.Join(t.TempDir(), "idle")
	require.NoError(t, syscall.Mkfifo(idle, 0o644))
	_, err := bounded.ReadFile(idle, bounded.Settings)
	require.ErrorContains(t, err, "nothing writes to")
}

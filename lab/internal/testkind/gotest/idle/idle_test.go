package idle

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAnotherReleaseIsLeftAsItIs(t *testing.T) {
	_, err := Runtime(t.TempDir(), "go1.27.1 X:nodwarf5")
	require.EqualError(t, err, "racelab can skip idle time only in go1.26, and this is go1.27.1")
}

func TestARuntimeThatLacksAPlaceIsLeftAsItIs(t *testing.T) {
	root := t.TempDir()
	require.NoError(t, os.MkdirAll(filepath.Join(root, "src/runtime"), 0o755))
	require.NoError(t, os.WriteFile(filepath.Join(root, "src/runtime/proc.go"), []byte("package runtime\n\n// runqget\nfunc findRunnable() {}\n"), 0o644))
	_, err := Runtime(root, "go1.26.3")
	require.ErrorContains(t, err, "findRunnable in runtime/proc.go has changed")
}

// Package labtest holds what tests in several packages need.
package labtest

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"sync"
	"testing"

	"github.com/gofrs/flock"
	"github.com/stretchr/testify/require"
)

// NeedDocker leaves a test out of a -short run. In any other run it fails without an engine.
func NeedDocker(t testing.TB) {
	t.Helper()
	if testing.Short() {
		t.Skip("needs Docker")
	}
}

// Root is the repository's top directory.
func Root() string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(file), "..", "..", "..")
}

// CacheDir is racelab's usual cache, which tests share so that each image and agent is built once.
func CacheDir(t testing.TB) string {
	t.Helper()
	dir, err := os.UserCacheDir()
	require.NoError(t, err)
	return filepath.Join(dir, "racelab")
}

var buildRacelab = sync.OnceValues(func() ([]byte, error) {
	// Test packages run side by side. The second to come finds the program current, and leaves it alone.
	if err := os.MkdirAll(filepath.Dir(program()), 0o755); err != nil {
		return nil, err
	}
	lock := flock.New(program() + ".lock")
	if err := lock.Lock(); err != nil {
		return nil, err
	}
	defer lock.Close()
	build := exec.Command("go", "build", "-o", program(), "./lab/cmd/racelab")
	build.Dir = Root()
	return build.CombinedOutput()
})

func program() string { return filepath.Join(Root(), "dist", "test", "racelab") }

// Racelab builds the program from this checkout, and returns its path.
func Racelab(t testing.TB) string {
	t.Helper()
	output, err := buildRacelab()
	require.NoError(t, err, "%s", output)
	return program()
}

// Package labtest has what tests in several packages need.
package labtest

import (
	"os"
	"os/exec"
	"path/filepath"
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

// root is found before any test can change the directory. A source file's own path would not do under -trimpath.
var root = func() string {
	dir, _ := os.Getwd() // without one, the first use of Root fails
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			break
		}
	}
	return dir
}()

// Root is the repository's top directory.
func Root() string { return root }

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
	build := exec.Command("go", "build", "-ldflags=-w", "-o", program(), "./lab/cmd/racelab")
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

//go:build soak

package e2e_test

import (
	"fmt"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/racelab/racelab/lab/internal/labtest"
)

// assertRunsTheRaces runs a program from an empty directory, with an empty cache.
func assertRunsTheRaces(t *testing.T, program string, env ...string) {
	t.Helper()
	user := newWorkspace(t)
	user.env = append(user.env, "RACELAB_CACHE="+t.TempDir())
	user.env = append(user.env, env...)
	scenarios := map[string]bool{}
	for _, cell := range user.run(program, "run", "--json", "--plain", "-n", "3").exits(0).summary().Cells {
		scenarios[cell.Scenario] = true
		assert.Equal(t, 3, cell.Trials, cell.ID)
	}
	assert.Len(t, scenarios, 3)
}

func TestInstallWithGo(t *testing.T) {
	w := dockerWorkspace(t)
	w.env = []string{"GOBIN=" + w.dir}
	w.run("go", "-C", labtest.Root(), "install", "./lab/cmd/racelab").exits(0)
	assertRunsTheRaces(t, w.path("racelab"))
}

func TestInstallFromAnArchiveNeedsNoGo(t *testing.T) {
	w := dockerWorkspace(t)
	w.run("go", "-C", labtest.Root(), "run", "./lab/cmd/release", "-version", "v9.9.9", "-to", w.dir, "-platforms", runtime.GOOS+"/"+runtime.GOARCH).exits(0)
	name := fmt.Sprintf("racelab_v9.9.9_%s_%s", runtime.GOOS, runtime.GOARCH)
	w.run("sh", "-c", "sha256sum --check SHA256SUMS && tar -xzf "+name+".tar.gz && ln -s "+name+"/racelab racelab").exits(0)
	assert.Contains(t, w.run("./racelab", "--version").exits(0).stdout, "v9.9.9")
	assert.Contains(t, w.read(name+"/completions/racelab.bash"), "complete ")
	assertRunsTheRaces(t, w.path("racelab"), "PATH="+t.TempDir())
}

//go:build soak

package e2e_test

import (
	"fmt"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/racelab/racelab/lab/e2e/user"
	"github.com/racelab/racelab/lab/internal/labtest"
)

// assertRunsTheRaces runs a program from an empty directory, with an empty cache.
func assertRunsTheRaces(t *testing.T, program string, env ...string) {
	t.Helper()
	person := user.NewWorkspace(t)
	person.Env = append(person.Env, "RACELAB_CACHE="+t.TempDir())
	person.Env = append(person.Env, env...)
	scenarios := map[string]bool{}
	for _, cell := range person.Run(program, "run", "--json", "--plain", "-n", "3").Exits(0).Summary().Cells {
		scenarios[cell.Scenario] = true
		assert.Equal(t, 3, cell.Trials, cell.ID)
	}
	assert.Len(t, scenarios, 3)
}

func TestInstallWithGo(t *testing.T) {
	w := user.DockerWorkspace(t)
	w.Env = []string{"GOBIN=" + w.Dir}
	w.Run("go", "-C", labtest.Root(), "install", "./lab/cmd/racelab").Exits(0)
	assertRunsTheRaces(t, w.Path("racelab"))
}

func TestInstallFromAnArchiveNeedsNoGo(t *testing.T) {
	w := user.DockerWorkspace(t)
	w.Run("go", "-C", labtest.Root(), "run", "./lab/cmd/release", "-version", "v9.9.9", "-to", w.Dir, "-platforms", runtime.GOOS+"/"+runtime.GOARCH).Exits(0)
	name := fmt.Sprintf("racelab_v9.9.9_%s_%s", runtime.GOOS, runtime.GOARCH)
	w.Run("sh", "-c", "sha256sum --check SHA256SUMS && tar -xzf "+name+".tar.gz && ln -s "+name+"/racelab racelab").Exits(0)
	assert.Contains(t, w.Run("./racelab", "--version").Exits(0).Stdout, "v9.9.9")
	assert.Contains(t, w.Read(name+"/completions/racelab.bash"), "complete ")
	assertRunsTheRaces(t, w.Path("racelab"), "PATH="+t.TempDir())
}

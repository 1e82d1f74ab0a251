//go:build soak

package e2e_test

import (
	"fmt"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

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

// assertHuntsTheExample hunts a copy of the README's example, outside the checkout and with an empty cache.
func assertHuntsTheExample(t *testing.T, program string) {
	t.Helper()
	person := user.NewWorkspace(t)
	person.Env = append(person.Env, "RACELAB_CACHE="+t.TempDir())
	require.NoError(t, os.CopyFS(person.Dir, os.DirFS(filepath.Join(labtest.Root(), "docs", "examples", "go"))))
	printed := person.Run(program, "hunt", "--", "go", "test", "-run", "TestCloseKeepsEveryEntry", "./...").Exits(1).Stdout
	assert.Regexp(t, `late +audit\.go:\d+`, printed)
	assert.Regexp(t, `too short +audit_test\.go:26`, printed)
}

// Git takes the checkout for the module's repository, so this installs its last commit.
func TestInstallFromAGitURL(t *testing.T) {
	const module = "github.com/racelab/racelab"
	w := user.DockerWorkspace(t)
	commit := strings.TrimSpace(w.Run("git", "-C", labtest.Root(), "rev-parse", "HEAD").Exits(0).Stdout)
	w.Env = []string{
		"GOBIN=" + w.Dir, "GOPRIVATE=" + path.Dir(module),
		"GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=url.file://" + labtest.Root() + ".insteadOf", "GIT_CONFIG_VALUE_0=https://" + module,
	}
	w.Run("go", "install", module+"/lab/cmd/racelab@"+commit).Exits(0)
	assertRunsTheRaces(t, w.Path("racelab"))
	assertHuntsTheExample(t, w.Path("racelab"))
}

func TestInstallFromAnArchiveNeedsNoGo(t *testing.T) {
	w := user.DockerWorkspace(t)
	w.Run("go", "-C", labtest.Root(), "run", "./lab/cmd/release", "-version", "v9.9.9", "-to", w.Dir, "-platforms", runtime.GOOS+"/"+runtime.GOARCH).Exits(0)
	name := fmt.Sprintf("racelab_v9.9.9_%s_%s", runtime.GOOS, runtime.GOARCH)
	w.Run("sh", "-c", "sha256sum --check SHA256SUMS && tar -xzf "+name+".tar.gz && ln -s "+name+"/racelab racelab").Exits(0)
	assert.Contains(t, w.Run("./racelab", "--version").Exits(0).Stdout, "v9.9.9")
	assert.Contains(t, w.Read(name+"/completions/racelab.bash"), "complete ")
	assertRunsTheRaces(t, w.Path("racelab"), "PATH="+t.TempDir())
	assertHuntsTheExample(t, w.Path("racelab"))
}

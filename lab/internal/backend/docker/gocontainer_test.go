//go:build soak

package docker

import (
	"context"
	"debug/elf"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/racelab/racelab/lab/internal/agent/signature"
	"github.com/racelab/racelab/lab/internal/agent/testresult"
	"github.com/racelab/racelab/lab/internal/backend/docker/engine"
	"github.com/racelab/racelab/lab/internal/fault"
	"github.com/racelab/racelab/lab/internal/labtest"
	"github.com/racelab/racelab/lab/internal/testkind/gotest"
)

// cgoModule has C with a header in a directory of its own, a replaced module, a module from the
// cache (one that racelab itself requires), and a data race that is always reported.
func cgoModule(t *testing.T) string {
	t.Helper()
	root := t.TempDir()
	cached, err := exec.CommandContext(t.Context(), "go", "list", "-m", "golang.org/x/sync").Output()
	require.NoError(t, err)
	sums, err := os.ReadFile(filepath.Join(labtest.Root(), "go.sum"))
	require.NoError(t, err)
	for name, text := range map[string]string{
		"near/go.mod":     "module near\n\ngo 1.24\n",
		"near/near.go":    "package near\n\nconst Two = 2\n",
		"m/go.mod":        "module m\n\ngo 1.26.0\n\nreplace near => ../near\n\nrequire near v0.0.0\n\nrequire " + string(cached),
		"m/go.sum":        string(sums),
		"m/include/two.h": "static int two(void) { return 2; }\n",
		"m/m.go":          "package m\n\n// #include \"include/two.h\"\nimport \"C\"\n\nfunc two() int { return int(C.two()) }\n",
		"m/m_test.go": `package m
import ("near"; "testing"; "golang.org/x/sync/errgroup")
func TestC(t *testing.T) { if two() != near.Two { t.Fail() } }
func TestRace(t *testing.T) {
	var group errgroup.Group
	n := 0
	group.Go(func() error { n++; return nil })
	n++
	group.Wait()
}`,
	} {
		require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(root, name)), 0o755))
		require.NoError(t, os.WriteFile(filepath.Join(root, name), []byte(text), 0o644))
	}
	return filepath.Join(root, "m")
}

func TestRaceAndCgoBuildWithAndWithoutAHostCompiler(t *testing.T) {
	labtest.NeedDocker(t)
	e, err := engine.Connect(t.Context())
	require.NoError(t, err)
	defer e.Close()
	if runtime.GOOS != "linux" || runtime.GOARCH != e.Host().Arch {
		t.Skip("runs the binaries on the host")
	}
	target := gotest.Target{Arch: runtime.GOARCH, CacheDir: t.TempDir()}
	b := on(e, t.TempDir(), labtest.CacheDir(t), nil)
	target.InContainer = func(ctx context.Context, job gotest.BuildJob) error { return b.compileC(ctx, nil, job) }
	dir, command := cgoModule(t), []string{"go", "test", "-race"}

	for _, c := range []struct{ name, cc string }{{"host", "gcc"}, {"container", "/nonexistent"}, {"container again", "/nonexistent"}} {
		t.Run(c.name, func(t *testing.T) {
			t.Setenv("CC", c.cc)
			out := t.TempDir()
			runs, err := gotest.Compile(t.Context(), dir, command, target, out)
			require.NoError(t, err)
			binary := filepath.Join(out, "m.test")
			file, err := elf.Open(binary)
			require.NoError(t, err)
			defer file.Close()
			assert.Nil(t, file.Section(".interp"), "it needs no C library")

			output, _ := exec.CommandContext(t.Context(), binary, runs[0].Args[1:]...).CombinedOutput()
			tests := testresult.Read(string(output)).Tests
			require.Len(t, tests, 2, "%s", output)
			assert.False(t, tests[0].Failed)
			assert.Equal(t, "data race: m.TestRace and m.TestRace.func1", signature.Of(tests[1].Text))
		})
	}

	t.Setenv("CC", "/nonexistent")
	require.NoError(t, os.WriteFile(filepath.Join(dir, "include/two.h"), []byte("#error no two today\n"), 0o644))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "new.go"), []byte("package m\n"), 0o644))
	_, err = gotest.Compile(t.Context(), dir, command, target, t.TempDir())
	assert.True(t, fault.IsBuild(err), "%v", err)
	assert.ErrorContains(t, err, "no two today")
}

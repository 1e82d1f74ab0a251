package gotest

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func packageWith(t *testing.T, dir, text string) goPackage {
	t.Helper()
	require.NoError(t, os.MkdirAll(dir, 0o755))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "p.go"), []byte(text), 0o644))
	return goPackage{Dir: dir, GoFiles: []string{"p.go"}, Deps: []string{"os/exec"}}
}

func TestOnlyAsMuchAsTheTestsReachIsCopiedFromAbove(t *testing.T) {
	top := t.TempDir()
	for text, want := range map[string]int{
		`"testdata/a", "wait...", "./..."`: 0,
		`"../testdata"`:                    0,
		`"../../testdata"`:                 1,
		`Join(dir, "..", "..", "..")`:      2,
		`dir + "/../../x"`:                 1,
		`"../../../../../../etc/passwd"`:   3,
		`Stat(Join(dir, "go.mod"))`:        2,
		`exec.Command("go", "list")`:       2,
	} {
		p := packageWith(t, filepath.Join(top, "m/a/b/c"), text)
		p.Module = &goModule{Dir: filepath.Join(top, "m")}
		c := &compiler{root: filepath.Join(top, "m/a/b"), target: Target{Place: "m/a/b"}, deps: []goPackage{p}, env: goEnv{GOMODCACHE: "/cache"}}
		assert.Equal(t, want, c.levelsUp(), text)
	}
}

func TestALibraryThatReadsItsCallersSourceGetsRealPaths(t *testing.T) {
	c := &compiler{root: t.TempDir()}
	assert.True(t, c.locatesOwnSource(packageWith(t, t.TempDir(), "runtime.Caller(1); parser.ParseFile(set, file, nil, 0)")))
	assert.False(t, c.locatesOwnSource(packageWith(t, t.TempDir(), "runtime.Caller(1); log.Print(file)")))
}

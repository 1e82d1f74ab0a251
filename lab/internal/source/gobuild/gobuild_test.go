package gobuild_test

import (
	"debug/buildinfo"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"sync"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/racelab/racelab/lab/internal/fault"
	"github.com/racelab/racelab/lab/internal/source/gobuild"
)

func program(body string) fstest.MapFS {
	return fstest.MapFS{"cmd/main.go": {Data: []byte("package main\n\nfunc main() {" + body + "}\n")}}
}

func TestNameFollowsSourceAndArchitecture(t *testing.T) {
	name := func(body, pkg, arch string) string {
		name, err := gobuild.Name(program(body), pkg, arch)
		require.NoError(t, err)
		return name
	}
	assert.Equal(t, name("", "cmd", "amd64"), name("", "./cmd", "amd64"))
	assert.NotEqual(t, name("", "cmd", "amd64"), name(" ", "cmd", "amd64"))
	assert.NotEqual(t, name("", "cmd", "amd64"), name("", ".", "amd64"))
	assert.NotEqual(t, name("", "cmd", "amd64"), name("", "cmd", "arm64"))
}

func TestBuildsAtOnceShareOneProgramWhateverTheUsersSettings(t *testing.T) {
	t.Setenv("GOFLAGS", "-race -mod=vendor")
	t.Setenv("GOWORK", "/nowhere/go.work")
	t.Setenv("GOOS", "windows")
	t.Setenv("GOEXPERIMENT", "nosuch")
	cache := t.TempDir()
	paths := make([]string, 3)
	var builds sync.WaitGroup
	for i := range paths {
		builds.Go(func() {
			var err error
			paths[i], err = gobuild.Binary(t.Context(), program(""), "cmd", runtime.GOARCH, cache)
			assert.NoError(t, err)
		})
	}
	builds.Wait()
	assert.Equal(t, []string{paths[0], paths[0], paths[0]}, paths)
	info, err := buildinfo.ReadFile(paths[0])
	require.NoError(t, err)
	assert.Subset(t, info.Settings, []debug.BuildSetting{{Key: "GOOS", Value: "linux"}, {Key: "CGO_ENABLED", Value: "0"}, {Key: "-trimpath", Value: "true"}})

	t.Setenv("PATH", "")
	cached, err := gobuild.Binary(t.Context(), program(""), "cmd", runtime.GOARCH, cache)
	require.NoError(t, err)
	assert.Equal(t, paths[0], cached)
}

func TestWithoutGoOnlyAPrebuiltProgramServes(t *testing.T) {
	t.Setenv("PATH", "")
	_, err := gobuild.Binary(t.Context(), program(""), "cmd", "arm64", t.TempDir())
	require.ErrorContains(t, err, "no go on PATH")
	assert.False(t, fault.IsBuild(err))

	self, err := os.Executable()
	require.NoError(t, err)
	name, err := gobuild.Name(program(""), "cmd", "arm64")
	require.NoError(t, err)
	dir := filepath.Join(filepath.Dir(self), gobuild.PrebuiltDir)
	require.NoError(t, os.Mkdir(dir, 0o755))
	t.Cleanup(func() { assert.NoError(t, os.RemoveAll(dir)) })
	require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte("released"), 0o755))
	path, err := gobuild.Binary(t.Context(), program(""), "cmd", "arm64", t.TempDir())
	require.NoError(t, err)
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	assert.Equal(t, "released", string(text))
}

func TestSourceThatIsNoProgramIsABuildFault(t *testing.T) {
	for cause, src := range map[string]fstest.MapFS{
		"undefined: missing": program("missing()"),
		"main package":       {"cmd/lib.go": {Data: []byte("package lib\n")}},
	} {
		_, err := gobuild.Binary(t.Context(), src, "cmd", runtime.GOARCH, t.TempDir())
		require.ErrorContains(t, err, cause)
		assert.True(t, fault.IsBuild(err))
	}
}

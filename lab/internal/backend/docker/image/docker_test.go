package image

import (
	"archive/tar"
	"bytes"
	"context"
	"crypto/rand"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/racelab/racelab/lab/internal/backend/docker/engine"
	"github.com/racelab/racelab/lab/internal/fault"
	"github.com/racelab/racelab/lab/internal/labtest"
)

type lab struct {
	*Builder
	t      *testing.T
	engine *engine.Engine
}

func realLab(t *testing.T) lab {
	t.Helper()
	labtest.NeedDocker(t)
	e, err := engine.Connect(t.Context())
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, e.Close()) })
	return lab{NewBuilder(e, labtest.CacheDir(t), nil), t, e}
}

// temporary is only for images whose name this test made unique.
func (l lab) temporary(name string) string {
	l.t.Cleanup(func() { assert.NoError(l.t, l.engine.Untag(context.Background(), name)) })
	return name
}

func buildOf(name, dockerfile string) engine.Build {
	return engine.Build{Name: name, Files: map[string][]byte{"Dockerfile": []byte(dockerfile)}}
}

func (l lab) usersImage(dockerfile string) string {
	l.t.Helper()
	name := "racelab-test:" + strings.ToLower(rand.Text())
	dockerfile += "\nLABEL test=" + name
	require.NoError(l.t, l.engine.Build(l.t.Context(), buildOf(name, dockerfile)))
	return l.temporary(name)
}

func (l lab) output(image string, args ...string) string {
	l.t.Helper()
	var stdout strings.Builder
	require.NoError(l.t, l.engine.Once(l.t.Context(), engine.Job{Image: image, Args: args, Stdout: &stdout}))
	return stdout.String()
}

func projectTar(t *testing.T) []byte {
	t.Helper()
	var packed bytes.Buffer
	archive := tar.NewWriter(&packed)
	require.NoError(t, archive.AddFS(fstest.MapFS{"src/given": {Data: []byte("given\n"), Mode: 0o600}}))
	require.NoError(t, archive.Close())
	return packed.Bytes()
}

func TestThePinnedImageHasItsTmuxAndTheUsualTools(t *testing.T) {
	l := realLab(t)
	built := ensure(t, l.Builder, Spec{Tmux: "3.7c"})
	assert.Regexp(t, `^configure --enable-static; source sha256 [0-9a-f]{64}$`, built.ToolBuild)
	assert.Contains(t, string(pinsOf("3.7c")), built.ToolBuild[len(built.ToolBuild)-64:])
	assert.Equal(t, "tmux 3.7c\n", l.output(built.Name, "bash", "-lc", "dash -c 'tmux -V' | grep tmux | cat"))
}

func TestPinnedTmuxAttachesInAnImageWithNoShellNoLocaleAndNoTerminfo(t *testing.T) {
	l := realLab(t)
	built := ensure(t, l.Builder, Spec{Base: l.usersImage("FROM scratch\nWORKDIR /tmp"), Tmux: "3.7c"})
	l.temporary(built.Name)
	assert.Contains(t, built.ToolBuild, "--enable-static")

	// A client that attaches from another server's pane has a terminal, and so needs its description.
	const tmux = "/opt/racelab/bin/tmux"
	var args []string
	for _, command := range [][]string{
		{tmux, "-S", "/tmp/outer", "set", "-g", "remain-on-exit", "on"},
		{"set-hook", "-g", "pane-died", "wait-for -S over"},
		{"set", "-g", "default-terminal", "screen"},
		{"new-session", "-d", tmux, "-S", "/tmp/inner", "new-session", tmux, "-S", "/tmp/outer", "set", "-g", "@attached", "yes"},
		{"wait-for", "over"},
		{"show", "-gqv", "@attached"},
	} {
		args = append(append(args, command...), ";")
	}
	assert.Equal(t, "yes\n", l.output(built.Name, args...))
}

func TestSetupRunsOnTheCopyAsTheImagesUserAndKeepsNoSecret(t *testing.T) {
	l := realLab(t)
	own := l.usersImage("FROM " + ensure(t, l.Builder, Spec{}).Name + "\nUSER nobody")
	spec := Spec{
		Base: own, Files: fileWith(t, string(projectTar(t))), Env: []string{"TOKEN=hunter2"},
		Setup: `echo "$(id -un) $PWD ${#TOKEN}" >>src/given`,
	}
	built := ensure(t, l.Builder, spec)
	l.temporary(built.Name)

	assert.Equal(t, "given\nnobody /work 7\n", l.output(built.Name, "cat", "/work/src/given"))
	for _, command := range [][]string{{"inspect"}, {"history", "--no-trunc"}} {
		said, err := exec.Command("docker", append(command, built.Name)...).Output()
		require.NoError(t, err)
		assert.NotContains(t, string(said), "hunter2")
	}
	assert.Equal(t, built, ensure(t, l.Builder, spec))

	spec.Setup = "echo no rule >&2; exit 2"
	_, err := l.Ensure(t.Context(), spec)
	require.ErrorContains(t, err, "exit 2\nno rule")
	assert.True(t, fault.IsBuild(err))
}

func TestTheStandaloneScriptBuildsWithDockerAndAShell(t *testing.T) {
	l := realLab(t)
	marker := rand.Text()
	files, script, err := Standalone(Spec{
		Files: "my files.tar", Env: []string{"TOKEN=hunter2"}, Setup: `echo "it's $TOKEN $(id -un)" >>src/given # ` + marker,
	})
	require.NoError(t, err)
	assert.NotContains(t, script, "hunter2")
	files["my files.tar"] = projectTar(t)
	dir := t.TempDir()
	for name, text := range files {
		require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o755))
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), text, 0o644))
	}

	var stderr strings.Builder
	shell := exec.Command("sh", "-euc", script+`build_image -e TOKEN=asked; echo "$image"`)
	shell.Dir, shell.Stderr = dir, &stderr
	shell.Env = append(os.Environ(), "BASE_IMAGE="+ensure(t, l.Builder, Spec{}).Name)
	name, err := shell.Output()
	require.NoError(t, err, stderr.String())

	built := l.temporary(strings.TrimSpace(string(name)))
	assert.Equal(t, "given\nit's asked root\n", l.output(built, "cat", "/work/src/given"))
}

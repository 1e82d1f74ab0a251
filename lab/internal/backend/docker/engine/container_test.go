package engine

import (
	"archive/tar"
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"testing"
	"testing/fstest"

	"github.com/containerd/errdefs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/fault"
)

func TestTheAgentIsProcessOneOfALimitedContainerThatLeavesNothing(t *testing.T) {
	e := connect(t)
	layer := filepath.Join(t.TempDir(), "layer")
	require.NoError(t, os.WriteFile(layer, []byte("packed"), 0o600))
	c := start(t, e, Spec{
		Layers: map[string]string{"files.tar": layer}, CPUs: 0.5, CPUSet: []int{0}, Processes: 64, Memory: 64 << 20, TempSize: 1 << 20,
	})

	assert.Equal(t, "pid 1 uid 1234", c.ask("who"))
	assert.Equal(t, `"packed" <nil>`, c.ask("read "+wire.LayerDir+"/files.tar"))
	for _, dir := range []string{wire.LabDir, wire.LayerDir, wire.BinDir, wire.WorkDir, wire.TrialRoot, "/tmp"} {
		assert.Equal(t, "<nil>", c.ask("write "+dir+"/file"), dir)
	}
	assert.Contains(t, c.ask("fill "+wire.TrialRoot+"/big"), "no space left")
	status := c.ask("read /proc/self/status")
	assert.Contains(t, status, `NoNewPrivs:\t1`)
	assert.Contains(t, status, `CapBnd:\t00000000000004eb`)
	assert.Contains(t, status, `Cpus_allowed_list:\t0\n`)
	assert.NotContains(t, c.ask("read /proc/net/dev"), "eth0")
	assert.NotRegexp(t, wire.TrialRoot+` tmpfs \S*noexec`, c.ask("read /proc/mounts"))

	state, err := e.docker.ContainerInspect(t.Context(), c.ID())
	require.NoError(t, err)
	assert.Equal(t, int64(500_000_000), state.HostConfig.NanoCPUs)
	assert.EqualValues(t, 64, *state.HostConfig.PidsLimit)
	assert.Nil(t, state.State.Health)
	require.Len(t, state.Mounts, 1)

	require.NoError(t, c.Close())
	require.NoError(t, c.Close())
	assert.Zero(t, owned(t, e, e.owner))
	_, err = e.docker.VolumeInspect(t.Context(), state.Mounts[0].Name)
	assert.True(t, errdefs.IsNotFound(err), "the anonymous volume is still there: %v", err)
}

func TestANetworkPublishesNoPort(t *testing.T) {
	e := connect(t)
	c := start(t, e, Spec{Network: true})
	assert.Contains(t, c.ask("read /proc/net/dev"), "eth0")
	state, err := e.docker.ContainerInspect(t.Context(), c.ID())
	require.NoError(t, err)
	assert.Empty(t, state.NetworkSettings.Ports["80/tcp"])
}

func TestWhyTellsHowAContainerEnded(t *testing.T) {
	e := connect(t)

	c := start(t, e, Spec{})
	fmt.Fprintln(c, "fail last words")
	assert.Equal(t, "the agent exited with code 3: last words", c.awaitEnd())

	c = start(t, e, Spec{})
	require.NoError(t, e.docker.ContainerKill(t.Context(), c.ID(), "KILL"))
	assert.Equal(t, "the container was killed", c.awaitEnd())

	c = start(t, e, Spec{Memory: 32 << 20})
	fmt.Fprintln(c, "grow")
	assert.Regexp(t, `out of memory.*32MiB`, c.awaitEnd())
}

func TestARefusedLimitGivesTheRemedyAndLeavesNothing(t *testing.T) {
	e := connect(t)
	for flag, s := range map[string]Spec{"--cpus": {CPUs: float64(e.Host().CPUs + 1)}, "--cores": {CPUSet: []int{4000}}} {
		s.Image, s.Agent = fixtureImage, standin()
		_, err := e.Start(t.Context(), s)
		require.ErrorContains(t, err, flag)
	}
	_, err := e.Start(t.Context(), Spec{Image: fixtureImage, Agent: filepath.Join(t.TempDir(), "missing")})
	require.ErrorIs(t, err, os.ErrNotExist)
	assert.Zero(t, owned(t, e, e.owner))
}

func TestCloseRemovesItsOwnContainersAndNoOthers(t *testing.T) {
	mine, other := connect(t), connect(t)
	start(t, mine, Spec{}).ask("hang")
	kept := start(t, other, Spec{})

	require.NoError(t, mine.Close())

	assert.Zero(t, owned(t, other, mine.owner))
	assert.Equal(t, "pid 1 uid 1234", kept.ask("who"))
}

func TestOnceCarriesFilesInAndOut(t *testing.T) {
	e := connect(t)
	var in, out, stdout bytes.Buffer
	archive := tar.NewWriter(&in)
	require.NoError(t, archive.AddFS(fstest.MapFS{"dir/given": {Data: []byte("input")}}))
	require.NoError(t, archive.Close())
	inPath := filepath.Join(t.TempDir(), "in.tar")
	require.NoError(t, os.WriteFile(inPath, in.Bytes(), 0o600))

	require.NoError(t, e.Once(t.Context(), Job{
		Image: fixtureImage, Args: []string{"/standin", "read dir/given", "write /out/made"}, Dir: "/src/deep",
		In: map[string]string{"/src/deep": inPath}, Out: "/out", To: &out, Stdout: &stdout,
	}))

	assert.Equal(t, "\"input\" <nil>\n<nil>\n", stdout.String())
	result := tar.NewReader(&out)
	header, err := result.Next()
	require.NoError(t, err)
	text, _ := io.ReadAll(result)
	assert.Equal(t, "made: written", header.Name+": "+string(text))

	err = e.Once(t.Context(), Job{Image: fixtureImage, Args: []string{"/standin", "fail no compiler"}})
	var failed *ExitError
	require.ErrorAs(t, err, &failed)
	assert.Equal(t, ExitError{Code: 3, Output: "no compiler"}, *failed)
	assert.Zero(t, owned(t, e, e.owner))
}

type onWrite func()

func (f onWrite) Write(p []byte) (int, error) { f(); return len(p), nil }

func TestAnInterruptEndsAJob(t *testing.T) {
	e := connect(t)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	err := e.Once(ctx, Job{Image: fixtureImage, Args: []string{"/standin", "hang"}, Stdout: onWrite(cancel)})
	require.ErrorIs(t, err, context.Canceled)
	assert.Zero(t, owned(t, e, e.owner))
}

func TestAFailedBuildShowsTheEndOfItsLog(t *testing.T) {
	e := connect(t)
	dockerfile := "FROM " + fixtureImage + "\nRUN [\"/standin\", \"fail it broke\"]\n"
	err := e.Build(t.Context(), Build{Name: fixtureImage + "-broken", Files: map[string][]byte{"Dockerfile": []byte(dockerfile)}})
	assert.EqualError(t, err, "exit 3\nit broke")
}

func TestLoadReadsWhatSaveWroteAndRefusesTheRest(t *testing.T) {
	e := connect(t)
	name := fixtureImage + "-saved"
	require.NoError(t, e.Tag(t.Context(), fixtureImage, name))
	var saved bytes.Buffer
	require.NoError(t, e.Save(t.Context(), []string{name}, &saved))
	require.NoError(t, e.Untag(t.Context(), name))

	for _, bad := range [][]byte{nil, []byte("not an archive"), saved.Bytes()[:saved.Len()/2]} {
		_, err := e.Load(t.Context(), bytes.NewReader(bad))
		assert.True(t, fault.IsInput(err), "%d bytes gave %v", len(bad), err)
	}
	names, err := e.Load(t.Context(), &saved)
	require.NoError(t, err)
	assert.Equal(t, []string{name}, names)
	assert.NoError(t, e.Untag(t.Context(), name))
}

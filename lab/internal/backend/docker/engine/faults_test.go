package engine

import (
	"bufio"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/docker/docker/api/types/container"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestADeadDockerHostIsAnErrorEvenBesideALiveEngine(t *testing.T) {
	dead := "unix://" + filepath.Join(t.TempDir(), "s")
	t.Setenv("DOCKER_HOST", dead)
	_, err := Connect(t.Context())
	require.ErrorContains(t, err, "no Docker engine answers at "+dead+"; start Docker")
}

func TestTheCurrentContextChoosesTheEngine(t *testing.T) {
	dir := t.TempDir()
	meta := filepath.Join(dir, "contexts", "meta", fmt.Sprintf("%x", sha256.Sum256([]byte("far"))))
	require.NoError(t, os.MkdirAll(meta, 0o755))
	require.NoError(t, os.WriteFile(filepath.Join(meta, "meta.json"), []byte(`{"Endpoints":{"docker":{"Host":"tcp://127.0.0.1:1"}}}`), 0o600))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "config.json"), []byte(`{"currentContext":"far"}`), 0o600))
	t.Setenv("DOCKER_CONFIG", dir)
	t.Setenv("DOCKER_HOST", "")
	t.Setenv("DOCKER_CONTEXT", "")

	far, err := dial()
	require.NoError(t, err)
	assert.Equal(t, "tcp://127.0.0.1:1", far.docker.DaemonHost())
	assert.Empty(t, os.Getenv("DOCKER_HOST"), "the choice stays out of the environment")

	t.Setenv("DOCKER_CONTEXT", "gone")
	_, err = dial()
	require.ErrorContains(t, err, `docker context "gone"`)
}

// proxy makes the engine a remote one on loopback. cut breaks the connections made so far.
func proxy(t *testing.T, e *Engine) (address string, cut func()) {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { listener.Close() })
	open := make(chan net.Conn, 1024)
	go func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			far, err := e.docker.Dialer()(context.Background())
			if err != nil {
				near.Close()
				continue
			}
			open <- near
			go func() { _, _ = io.Copy(near, far); near.Close() }()
			go func() { _, _ = io.Copy(far, near); far.Close() }()
		}
	}()
	return "tcp://" + listener.Addr().String(), func() {
		for len(open) > 0 {
			(<-open).Close()
		}
	}
}

// eventually allows for a busy machine; it makes no claim about speed.
func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !holds(); time.Sleep(50 * time.Millisecond) {
		require.True(t, time.Now().Before(deadline), "gave up waiting until %s", what)
	}
}

func TestACutConnectionEndsReadsAndTheContainerAndTheEngineGoesOn(t *testing.T) {
	direct := connect(t)
	address, cut := proxy(t, direct)
	t.Setenv("DOCKER_HOST", address)
	t.Setenv("DOCKER_CERT_PATH", "")
	remote := connect(t)
	c := start(t, remote, Spec{})
	c.ask("who")

	cut()

	assert.Equal(t, errCut.Error(), c.awaitEnd())
	eventually(t, "the container has left by itself", func() bool { return owned(t, direct, remote.owner) == 0 })
	assert.Equal(t, "pid 1 uid 1234", start(t, remote, Spec{}).ask("who"))
}

// victim is a racelab with one container in each state that would outlive it, and a build under way.
func victim(image, agent string) error {
	ctx := context.Background()
	e, err := Connect(ctx)
	if err != nil {
		return err
	}
	if err := e.Watchdog(); err != nil {
		return err
	}
	if _, err := e.create(ctx, boxSpec{image: image, args: []string{"/standin"}}); err != nil {
		return err
	}
	deaf, err := e.Start(ctx, Spec{Image: image, Agent: agent})
	if err != nil {
		return err
	}
	fmt.Fprintln(deaf, "hang")
	fmt.Println(e.owner)
	go func() { _ = e.Once(ctx, Job{Image: image, Args: []string{"/standin", "hang"}}) }()
	dockerfile := fmt.Sprintf("FROM %s\nRUN [\"/standin\", \"hang %s\"]\n", image, e.owner)
	return e.Build(ctx, Build{Name: image + "-never", Files: map[string][]byte{"Dockerfile": []byte(dockerfile)}})
}

func TestNothingOutlivesSIGKILL(t *testing.T) {
	e := connect(t)
	cmd := exec.CommandContext(t.Context(), os.Args[0], "victim", fixtureImage, standin())
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	stdout, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	line, err := bufio.NewReader(stdout).ReadString('\n')
	require.NoError(t, err)
	owner := strings.TrimSpace(line)
	require.Regexp(t, `^\w+$`, owner)
	building := func() bool {
		all, err := e.docker.ContainerList(t.Context(), container.ListOptions{All: true})
		require.NoError(t, err)
		return slices.ContainsFunc(all, func(c container.Summary) bool { return strings.Contains(c.Command, owner) })
	}
	eventually(t, "all are there", func() bool { return owned(t, e, owner) == 3 && building() })

	require.NoError(t, syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL))
	require.Error(t, cmd.Wait())

	eventually(t, "all are gone", func() bool { return owned(t, e, owner) == 0 && !building() })
}

func TestAContainerIsAbandonedOnlyWhenThatIsSure(t *testing.T) {
	ended := exec.Command("true")
	require.NoError(t, ended.Run())
	dead := process{thisProcess().space, ended.Process.Pid}.String()
	elsewhere := process{"another-machine", ended.Process.Pid}.String()
	now := time.Now()
	for _, c := range []struct {
		name, process, state string
		age                  time.Duration
		want                 bool
	}{
		{"this process, long stopped", thisProcess().String(), container.StateCreated, 48 * time.Hour, false},
		{"a dead process here", dead, container.StateRunning, 0, true},
		{"running for another machine", elsewhere, container.StateRunning, 48 * time.Hour, false},
		{"just created by another machine", elsewhere, container.StateCreated, time.Minute, false},
		{"long left by another machine", elsewhere, container.StateExited, 48 * time.Hour, true},
		{"not labelled", "", container.StateExited, 48 * time.Hour, false},
	} {
		summary := container.Summary{Labels: map[string]string{processLabel: c.process}, State: c.state, Created: now.Add(-c.age).Unix()}
		assert.Equal(t, c.want, abandoned(summary, now), c.name)
	}
}

func TestALiveRunsContainerIsListedAsLive(t *testing.T) {
	c := start(t, connect(t), Spec{})
	found, err := connect(t).Containers(t.Context())
	require.NoError(t, err)
	assert.Contains(t, found, Found{ID: c.ID()})
}

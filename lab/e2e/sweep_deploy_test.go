//go:build soak

package e2e_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/racelab/racelab/lab/internal/agent"
	"github.com/racelab/racelab/lab/internal/gobuild"
	"github.com/racelab/racelab/lab/internal/labtest"
	"github.com/racelab/racelab/lab/internal/verdict"
)

func TestComposeRunsTheNightlySweepFromAFreshClone(t *testing.T) {
	labtest.NeedDocker(t)
	n := &nightly{t: t, dir: t.TempDir(), env: []string{fmt.Sprint("COMPOSE_PROJECT_NAME=racelab-test-", os.Getpid())}}
	n.tool("git", "clone", "-q", labtest.Root(), ".")
	compose := func(args ...string) *exec.Cmd {
		if _, err := exec.LookPath("docker-compose"); err == nil {
			return n.command("docker-compose", args...)
		}
		return n.command("docker", append([]string{"compose"}, args...)...)
	}
	t.Cleanup(func() { assert.NoError(t, compose("down", "--volumes", "--rmi", "local").Run()) })
	// Apart from the run, so that the build's output stays out of the JSON.
	require.NoError(t, compose("build", "sweep").Run())
	// Lending Go's caches spares the container minutes of compiling.
	modules := n.tool("go", "env", "GOMODCACHE")
	racelab := func(args ...string) *exec.Cmd {
		return compose(append([]string{
			"run", "--rm", "-T", "-v", modules + ":" + modules, "-e", "GOMODCACHE=" + modules,
			"-v", n.tool("go", "env", "GOCACHE") + ":/cache/.cache/go-build", "sweep",
		}, args...)...)
	}
	sweep := func() gated {
		return n.judged(racelab("sweep", "scenarios/nightly.yaml", "--plain", "--tmux", "3.7c", "--arm", "fixed", "-n", "5", "--json"))
	}

	first := sweep()
	assert.Equal(t, verdict.ExitInconclusive, first.Exit)
	assert.Empty(t, first.Faults)
	assert.Len(t, n.open(first.Run).Manifest.Subjects, 3)
	require.NoError(t, racelab("accept", "latest").Run())
	assert.Equal(t, verdict.ExitHeld, sweep().Exit)
}

// diesOnce stands in for racelab, and kills shard 2 once it has stored some trials.
const diesOnce = `#!/bin/sh
if [ "$SLOT" != 1 ] || [ -e /results/died ]; then exec /opt/racelab "$@"; fi
touch /results/died
/opt/racelab "$@" &
until [ "$(cat /results/2/*/trials.jsonl 2>/dev/null | wc -l)" -ge 3 ]; do kill -0 $! || exit 9; sleep 0.05; done
kill -9 $!
wait $!
`

// loopbackSwarm makes this engine a Swarm of one node until the test ends, unless it already is one.
func (n *nightly) loopbackSwarm() {
	if n.tool("docker", "info", "--format", "{{.Swarm.LocalNodeState}}") != "inactive" {
		require.Equal(n.t, "127.0.0.1 1", n.tool("docker", "info", "--format", "{{.Swarm.NodeAddr}} {{.Swarm.Nodes}}"), "this engine is in a real Swarm")
		return
	}
	hadBridge := n.command("docker", "network", "inspect", "docker_gwbridge").Run() == nil
	n.tool("docker", "swarm", "init", "--advertise-addr", "127.0.0.1", "--listen-addr", "127.0.0.1:2377", "--data-path-addr", "127.0.0.1")
	n.t.Cleanup(func() {
		n.tool("docker", "swarm", "leave", "--force")
		if !hadBridge {
			_ = n.command("docker", "network", "rm", "docker_gwbridge").Run()
		}
	})
}

// shardImage puts racelab, its agent and the project on the lab's own base, which needs no registry.
func (n *nightly) shardImage() string {
	t := n.t
	run := n.open(n.gate("run", "-n", "1", "--", "true").Run)
	arch := run.Manifest.Hosts[0].Arch
	context := &nightly{t: t, dir: t.TempDir()}
	builder := &nightly{t: t, dir: labtest.Root(), env: []string{"CGO_ENABLED=0", "GOOS=linux", "GOARCH=" + arch}}
	builder.tool("go", "build", "-o", filepath.Join(context.dir, "racelab"), "./lab/cmd/racelab")
	built, err := agent.Binary(t.Context(), arch, labtest.CacheDir(t))
	require.NoError(t, err)
	context.tool("cp", built, filepath.Join(n.dir, "nightly.yaml"), ".")
	require.NoError(t, os.WriteFile(filepath.Join(context.dir, "dies-once"), []byte(diesOnce), 0o755))
	require.NoError(t, os.WriteFile(filepath.Join(context.dir, "Dockerfile"), fmt.Appendf(nil,
		"FROM %s\nCOPY racelab /opt/\nCOPY %s /opt/%s/\nCOPY dies-once /usr/local/bin/racelab\nCOPY nightly.yaml /project/\nWORKDIR /project\n",
		run.Containers[0].Image, filepath.Base(built), gobuild.PrebuiltDir), 0o644))
	name := fmt.Sprint("racelab-test-shard:", os.Getpid())
	context.tool("docker", "build", "--quiet", "--tag", name, ".")
	t.Cleanup(func() { n.tool("docker", "rmi", "--force", name) })
	return name
}

func TestSwarmRunsTheShardsAndOneDiesOnce(t *testing.T) {
	n := newNightly(t, "trials: 60\nscenarios: [{command: sleep 0.05, matrix: {vary: {PART: [a, b, c]}}}]\n")
	image := n.shardImage()
	n.loopbackSwarm()
	job := fmt.Sprint("racelab-test-", os.Getpid())
	n.env = []string{"WAIT_SECONDS=600", "JOB=" + job}
	said, err := n.command(filepath.Join(labtest.Root(), "docs", "examples", "swarm", "run-shards.sh"), image, "3", "shards", "nightly.yaml").CombinedOutput()
	require.NoError(t, err, "%s", said)
	logs := n.tool("sh", "-c", "grep -hv '^run: ' shards/*.log")
	require.Equal(t, 3, strings.Count(string(said), ": Complete"), "%s%s", said, logs)
	assert.Equal(t, 1, strings.Count(string(said), ": Failed"), "%s", said)
	assert.Equal(t, 1, strings.Count(logs, "resuming /results/2/"), logs)
	assert.NotContains(t, strings.Fields(n.tool("docker", "volume", "ls", "--quiet")), job)

	merged := n.gate("merge", "shards")
	require.Len(t, merged.Cells, 3)
	require.Len(t, merged.Sweep.Notices, 1)
	assert.Equal(t, verdict.FirstNight, merged.Sweep.Notices[0].Kind)
	requireEachTrialOnce(t, n.open(merged.Run), 60)
}

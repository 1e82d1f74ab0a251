//go:build soak

package sweep_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/racelab/racelab/lab/e2e/user"
	"github.com/racelab/racelab/lab/internal/agent"
	"github.com/racelab/racelab/lab/internal/labtest"
	"github.com/racelab/racelab/lab/internal/method/sweep"
	"github.com/racelab/racelab/lab/internal/method/verdict"
	"github.com/racelab/racelab/lab/internal/source/gobuild"
)

// tidyUp runs a program when the test ends, by which time a workspace starts none.
func (n nightly) tidyUp(program string, args ...string) {
	n.T.Cleanup(func() {
		cmd := exec.Command(program, args...)
		cmd.Dir, cmd.Env = n.Dir, append(os.Environ(), n.Env...)
		said, err := cmd.CombinedOutput()
		assert.NoError(n.T, err, "%s", said)
	})
}

func TestTheExampleWorkflowPassesActionlint(t *testing.T) {
	w := &user.Workspace{T: t, Dir: labtest.Root()}
	w.Run("go", "tool", "-modfile=.ci/actionlint/go.mod", "actionlint", "docs/examples/github-actions.yml").Exits(0)
}

func TestComposeSweepsAProjectThatItWasCopiedInto(t *testing.T) {
	n := nightly{user.DockerWorkspace(t)}
	n.Env = []string{"COMPOSE_PROJECT_NAME=racelab-test"}
	n.Run("cp", filepath.Join(labtest.Root(), "docker-compose.yml"), ".").Exits(0)
	n.Write("go.mod", "module own\n\ngo 1.26\n")
	n.Write("own_test.go", "package own\n\nimport \"testing\"\n\nfunc TestOwn(*testing.T) {}\n")
	n.Write(".gitignore", "results/\n")
	n.Run("sh", "-c", "git init -q && git add . && git -c user.name=t -c user.email=t@example.invalid commit -qm own").Exits(0)
	program, plugin := "docker-compose", []string(nil)
	if _, err := exec.LookPath(program); err != nil {
		program, plugin = "docker", []string{"compose"}
	}
	compose := func(args ...string) user.Ending { return n.Run(program, slices.Concat(plugin, args)...) }
	t.Log(strings.TrimSpace(compose("version", "--short").Exits(0).Stdout))
	n.tidyUp(program, append(plugin, "down", "--volumes")...)
	n.Racelab("images", "self").Exits(0)
	service := []string{"run", "--rm", "-T", "sweep"}
	assert.Contains(t, compose(service...).Exits(verdict.ExitBadInput).Stderr, "has no nightly.yaml")
	n.Write("nightly.yaml", "format: 1\ncommand: go test .\n")
	runSweep := func() gated {
		return gateOf(compose(append(service, "-n", "5", "--json")...))
	}

	first := runSweep()
	assert.Equal(t, verdict.ExitInconclusive, first.Exit)
	assert.Empty(t, first.Faults)
	assert.Equal(t, n.output("git", "rev-parse", "HEAD"), n.open(first.Run).Manifest.Subjects[0].Revision.Commit)
	compose(append(service, "accept", "latest")...).Exits(0)
	assert.Equal(t, "?? nightly.baseline.json\n?? nightly.yaml", n.output("git", "status", "--porcelain"))
	assert.Equal(t, verdict.ExitOK, runSweep().Exit)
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
func (n nightly) loopbackSwarm() {
	if n.output("docker", "info", "--format", "{{.Swarm.LocalNodeState}}") != "inactive" {
		require.Equal(n.T, "127.0.0.1 1", n.output("docker", "info", "--format", "{{.Swarm.NodeAddr}} {{.Swarm.Nodes}}"), "this engine is in a real Swarm")
		return
	}
	hadBridge := n.Run("docker", "network", "inspect", "docker_gwbridge").Exit == 0
	n.output("docker", "swarm", "init", "--advertise-addr", "127.0.0.1", "--listen-addr", "127.0.0.1:2377", "--data-path-addr", "127.0.0.1")
	if !hadBridge {
		n.tidyUp("sh", "-c", "docker network rm docker_gwbridge || true")
	}
	n.tidyUp("docker", "swarm", "leave", "--force")
}

// shardImage puts racelab, its agent and the project on the lab's own base, which needs no registry.
// It is named like the lab's images, so `racelab clean --images` removes it.
func (n nightly) shardImage() string {
	t := n.T
	run := n.open(n.gate("run", "-n", "1", "--", "true").Run)
	arch := run.Manifest.Hosts[0].Arch
	context := user.NewWorkspace(t)
	builder := &user.Workspace{T: t, Dir: labtest.Root(), Env: []string{"CGO_ENABLED=0", "GOOS=linux", "GOARCH=" + arch}}
	builder.Run("go", "build", "-o", context.Path("racelab"), "./lab/cmd/racelab").Exits(0)
	built, err := agent.Binary(t.Context(), arch, labtest.CacheDir(t))
	require.NoError(t, err)
	context.Run("cp", built, n.Path("nightly.yaml"), ".").Exits(0)
	context.Write("dies-once", diesOnce)
	context.Write("Dockerfile", fmt.Sprintf(
		"FROM %s\nCOPY racelab /opt/\nCOPY %s /opt/%s/\nCOPY dies-once /usr/local/bin/racelab\nCOPY nightly.yaml /project/\nWORKDIR /project\n",
		run.Containers[0].Image, filepath.Base(built), gobuild.PrebuiltDir))
	const name = "racelab:test-shard"
	context.Run("docker", "build", "--quiet", "--tag", name, ".").Exits(0)
	return name
}

func TestSwarmRunsTheShardsAndOneDiesOnce(t *testing.T) {
	n := newNightly(t, "trials: 60\nscenarios: [{command: sleep 0.05, matrix: {vary: {PART: [a, b, c]}}}]\n")
	image := n.shardImage()
	n.loopbackSwarm()
	job := fmt.Sprint("racelab-test-", os.Getpid())
	n.Env = []string{"WAIT_SECONDS=300", "JOB=" + job}
	said := n.Run(filepath.Join(labtest.Root(), "docs", "examples", "swarm", "run-shards.sh"), image, "3", "shards", "nightly.yaml").Exits(0).Stderr
	logs := n.output("sh", "-c", "grep -hv '^run: ' shards/*.log")
	require.Equal(t, 3, strings.Count(said, ": Complete"), "%s%s", said, logs)
	assert.Equal(t, 1, strings.Count(said, ": Failed"), "%s", said)
	assert.Equal(t, 1, strings.Count(logs, "resuming /results/2/"), logs)
	assert.NotContains(t, strings.Fields(n.output("docker", "volume", "ls", "--quiet")), job)

	merged := n.gate("merge", "shards")
	require.Len(t, merged.Cells, 3)
	require.Len(t, merged.Sweep.Notices, 1)
	assert.Equal(t, sweep.FirstNight, merged.Sweep.Notices[0].Kind)
	requireEachTrialOnce(t, n.open(merged.Run), 60)
}

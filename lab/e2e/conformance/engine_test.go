//go:build conformance

// Package conformance_test checks what racelab needs of an engine, on the one that DOCKER_HOST names.
// That engine may be emulated, and so very slow: every outcome here is certain at any speed.
package conformance_test

import (
	"flag"
	"fmt"
	"log"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/racelab/racelab/lab/e2e/user"
)

var images = flag.String("images", "", "what racelab images save wrote, for an engine with no network")

// TestMain takes a cache of its own, so that racelabs on other engines do not keep `clean --images` from its work.
func TestMain(m *testing.M) {
	cache, err := os.MkdirTemp("", "racelab-conformance-")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(cache)
	os.Setenv("RACELAB_CACHE", cache)
	m.Run()
}

var loaded bool

// workspace gives an empty directory, once the engine has the images.
func workspace(t *testing.T) *user.Workspace {
	t.Helper()
	w := user.DockerWorkspace(t)
	if *images != "" && !loaded {
		w.Racelab("images", "load", *images).Exits(0)
		loaded = true
	}
	return w
}

// ask puts a question to the engine without racelab.
func ask(w *user.Workspace, args ...string) string {
	w.T.Helper()
	return strings.TrimSpace(w.Run("docker", args...).Exits(0).Stdout)
}

func TestDoctorTellsTheTruth(t *testing.T) {
	w := user.DockerWorkspace(t)
	printed := w.Racelab("doctor").Exits(0).Stdout
	t.Log("\n" + printed)
	for _, subject := range []string{"engine", "cgroup", "base image", "agent", "processes", "memory", "quota", "cpuset", "holds"} {
		assert.Regexp(t, `(?m)^ok +`+subject+` `, printed)
	}
	product := "Docker"
	if strings.Contains(ask(w, "version", "--format", "{{.Server.Components}}"), "Podman") {
		product = "Podman"
		assert.NotContains(t, printed, "no registry gives it", "Podman cannot ask one")
	}
	assert.Contains(t, printed, product+" "+ask(w, "version", "--format", "{{.Server.Version}}")+" at ")
	assert.Contains(t, printed, "; "+ask(w, "version", "--format", "{{.Server.Arch}}")+", "+ask(w, "info", "--format", "{{.NCPU}}")+" CPUs")
	assert.Contains(t, printed, "version "+ask(w, "info", "--format", "{{.CgroupVersion}}"))
}

func TestASetupMakesAnImageThatIsUsedAgain(t *testing.T) {
	w := workspace(t)
	w.Write("input", w.Dir)
	args := []string{"run", "-n", "1", "--timeout", "5m", "--setup", "cp input made", "--", "cmp", "input", "made"}
	const note = "running the setup command"
	assert.Contains(t, w.Racelab(args...).Exits(0).Stderr, note)
	assert.NotContains(t, w.Racelab(args...).Exits(0).Stderr, note)
	assert.Contains(t, w.Racelab("run", "--setup", "echo no wheel $((6*7)); false", "--", "true").Exits(4).Stderr, "no wheel 42")
}

func TestABuildRunsItsCommandsAndSaysWhyItFailed(t *testing.T) {
	w := workspace(t)
	w.Write("apt-get", "#!/bin/sh\necho \"$*\" >>/asked\ncase $* in *missing) echo no such package as $((6*7)); exit 1; esac\n")
	base := strings.TrimSpace(w.Racelab("images", "build").Exits(0).Stdout)
	// The stand-in for apt needs no network.
	const image = "racelab-conformance:apt"
	w.Write("Dockerfile", "FROM "+base+"\nCOPY apt-get /usr/local/bin/\n")
	w.Env = append(w.Env, "DOCKER_BUILDKIT=0") // Podman has only the classic builder
	ask(w, "build", "--tag", image, ".")
	defer w.Run("docker", "rmi", image)

	w.Racelab("run", "-n", "1", "--timeout", "5m", "--image", image, "--package", "present", "--", "grep", "present", "/asked").Exits(0)
	assert.Contains(t, w.Racelab("run", "--image", image, "--package", "missing", "--", "true").Exits(4).Stderr, "no such package as 42")
}

func TestNoContainerOutlivesAKilledRacelab(t *testing.T) {
	run := user.StartStuckRun(workspace(t))
	run.AwaitStuckTrial()
	require.Len(t, run.Containers(), 1)
	assert.Contains(t, run.Racelab("clean", "--dry-run").Exits(0).Stdout, "containers of live runs")
	require.NoError(t, run.Process.Kill())
	run.Wait()
	run.AwaitNoContainer()
	assert.Equal(t, 2, run.Racelab("report", "latest", "--json").Exits(0).Cell().Trials)
}

func TestAKilledContainerCostsOneTrial(t *testing.T) {
	run := user.StartStuckRun(workspace(t))
	run.AwaitStuckTrial()
	ask(run.Workspace, "kill", run.Containers()[0])
	cell := run.Wait().Exits(0).Cell()
	assert.Equal(t, map[string]int{"pass": 5}, cell.Outcomes)
	assert.Contains(t, fmt.Sprint(cell.ErrorCauses), "the container was killed")
	assert.Empty(t, run.Containers())
}

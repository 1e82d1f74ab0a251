package e2e_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/racelab/racelab/lab/internal/labtest"
)

// labCommand returns a command's stdout and stderr as one text, and its exit code.
func labCommand(t *testing.T, env []string, args ...string) (string, int) {
	t.Helper()
	cmd := exec.Command(labtest.Racelab(t), args...)
	cmd.Dir, cmd.Env = t.TempDir(), append(os.Environ(), env...)
	output, err := cmd.CombinedOutput()
	require.NotNil(t, cmd.ProcessState, err)
	return string(output), cmd.ProcessState.ExitCode()
}

func TestDoctorReadsLimitsBackFromARealContainer(t *testing.T) {
	labtest.NeedDocker(t)
	output, code := labCommand(t, nil, "doctor")
	assert.Zero(t, code, output)
	for _, subject := range []string{"go", "git", "engine", "cgroup", "base image", "agent", "quota", "cpuset", "holds"} {
		assert.Regexp(t, `(?m)^ok +`+subject+` `, output)
	}
}

func TestWithNoEngineTheLabsCommandsExit4WithTheRemedy(t *testing.T) {
	dead := []string{"DOCKER_HOST=unix://" + filepath.Join(t.TempDir(), "s")}
	for _, args := range [][]string{{"doctor"}, {"images"}, {"clean", "--dry-run"}} {
		output, code := labCommand(t, dead, args...)
		assert.Equal(t, 4, code, output)
		assert.Contains(t, output, "start Docker")
	}
	for _, args := range [][]string{{"build", "--tmux", "3.10"}, {"load", "missing.tar"}, {"save", "missing/images.tar"}, {"bild"}} {
		output, code := labCommand(t, dead, append([]string{"images"}, args...)...)
		assert.Equal(t, 2, code, output)
	}
}

func TestImagesAreBuiltListedSavedAndLoaded(t *testing.T) {
	labtest.NeedDocker(t)
	output, code := labCommand(t, nil, "images", "build", "--tmux", "3.7c")
	require.Zero(t, code, output)
	words := strings.Fields(output)
	name := words[len(words)-1]
	require.Regexp(t, `^racelab:tmux-3\.7c-[0-9a-f]+$`, name)

	output, _ = labCommand(t, nil, "images")
	assert.Contains(t, output, name)

	file := filepath.Join(t.TempDir(), "images.tgz")
	for _, args := range [][]string{{"images", "save", file, name}, {"images", "load", file}} {
		output, code = labCommand(t, nil, args...)
		assert.Zero(t, code)
		assert.Equal(t, name+"\n", output)
	}
}

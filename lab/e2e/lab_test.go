package e2e_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/racelab/racelab/lab/e2e/user"
)

func TestDoctorReadsLimitsBackFromARealContainer(t *testing.T) {
	printed := user.DockerWorkspace(t).Racelab("doctor").Exits(0).Stdout
	for _, subject := range []string{"go", "git", "engine", "cgroup", "base image", "agent", "quota", "cpuset", "holds"} {
		assert.Regexp(t, `(?m)^ok +`+subject+` `, printed)
	}
}

func TestWithNoEngineTheLabsCommandsExit4WithTheRemedy(t *testing.T) {
	w := user.NewWorkspace(t)
	w.Env = []string{"DOCKER_HOST=unix://" + w.Path("s")}
	for _, args := range [][]string{{"doctor"}, {"images"}, {"clean", "--dry-run"}} {
		ended := w.Racelab(args...).Exits(4)
		assert.Contains(t, ended.Stdout+ended.Stderr, "start Docker")
	}
	for _, args := range [][]string{
		{"build", "--tmux", "3.10"}, {"build", "--tmux", "missing.tar.gz"}, {"load", "missing.tar"}, {"save", "missing/images.tar"}, {"bild"},
	} {
		w.Racelab(append([]string{"images"}, args...)...).Exits(2)
	}
}

func TestImagesAreBuiltListedSavedAndLoaded(t *testing.T) {
	w := user.DockerWorkspace(t)
	name := strings.TrimSpace(w.Racelab("images", "build", "--tmux", "3.7c").Exits(0).Stdout)
	require.Regexp(t, `^racelab:with-tmux-3\.7c-[0-9a-f]+$`, name)
	assert.Contains(t, w.Racelab("images").Exits(0).Stdout, name)
	assert.Equal(t, name+"\n", w.Racelab("images", "save", "images.tgz", name).Exits(0).Stdout)
	assert.Equal(t, name+"\n", w.Racelab("images", "load", "images.tgz").Exits(0).Stdout)
}

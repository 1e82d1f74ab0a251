package e2e_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestDoctorReadsLimitsBackFromARealContainer(t *testing.T) {
	printed := dockerWorkspace(t).racelab("doctor").exits(0).stdout
	for _, subject := range []string{"go", "git", "engine", "cgroup", "base image", "agent", "quota", "cpuset", "holds"} {
		assert.Regexp(t, `(?m)^ok +`+subject+` `, printed)
	}
}

func TestWithNoEngineTheLabsCommandsExit4WithTheRemedy(t *testing.T) {
	w := newWorkspace(t)
	w.env = []string{"DOCKER_HOST=unix://" + w.path("s")}
	for _, args := range [][]string{{"doctor"}, {"images"}, {"clean", "--dry-run"}} {
		ended := w.racelab(args...).exits(4)
		assert.Contains(t, ended.stdout+ended.stderr, "start Docker")
	}
	for _, args := range [][]string{
		{"build", "--tmux", "3.10"}, {"build", "--tmux", "missing.tar.gz"}, {"load", "missing.tar"}, {"save", "missing/images.tar"}, {"bild"},
	} {
		w.racelab(append([]string{"images"}, args...)...).exits(2)
	}
}

func TestImagesAreBuiltListedSavedAndLoaded(t *testing.T) {
	w := dockerWorkspace(t)
	name := strings.TrimSpace(w.racelab("images", "build", "--tmux", "3.7c").exits(0).stdout)
	require.Regexp(t, `^racelab:tmux-3\.7c-[0-9a-f]+$`, name)
	assert.Contains(t, w.racelab("images").exits(0).stdout, name)
	assert.Equal(t, name+"\n", w.racelab("images", "save", "images.tgz", name).exits(0).stdout)
	assert.Equal(t, name+"\n", w.racelab("images", "load", "images.tgz").exits(0).stdout)
}

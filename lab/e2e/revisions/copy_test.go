package revisions_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/racelab/racelab/lab/e2e/user"
)

func TestAProjectsOwnResultsAreTestedAndNoRunIsStaged(t *testing.T) {
	repo := newHistoryRepo(user.Project(t, nil))
	repo.Write(".gitignore", "")
	repo.Write("results/b_test.sh", failingScript)
	repo.Write("test.sh", "#!/bin/sh\n[ ! -e results/b_test.sh ] || sh results/b_test.sh\n")
	repo.commit("Add a test")

	repo.Racelab("run", "-n", "2", "--", "./test.sh").Exits(1)
	repo.Write("results/notes", "")
	repo.git("add", "-A")
	assert.Equal(t, "A  results/notes", repo.git("status", "--short"))
}

package scenario

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/racelab/racelab/lab/internal/describe/condition"
)

type job struct {
	Name   string             `yaml:"name"`
	Matrix []condition.Matrix `yaml:"matrix"`
}

func (j job) Check() error {
	if j.Name == "" {
		return errors.New("a job needs a name")
	}
	return nil
}

type jobs struct {
	Budget time.Duration `yaml:"time_budget"`
	Jobs   []job         `yaml:"jobs"`
}

func TestOtherFilesAreReadByTheSameRules(t *testing.T) {
	var got jobs
	require.NoError(t, Decode("jobs.yaml", []byte("format: 1\ntime-budget: 2m\njobs: {name: 3.10, matrix: {cpus: .5}}"), &got))
	assert.Equal(t, jobs{2 * time.Minute, []job{{"3.10", []condition.Matrix{{"cpus": {"0.5"}}}}}}, got)

	require.EqualError(t, Decode("jobs.yaml", []byte("jobs:\n- nane: a"), &got), "jobs.yaml:2:3: unknown key `nane`; did you mean `name`?")
	require.EqualError(t, Decode("jobs.yaml", []byte("jobs:\n- matrix: {}"), &got), "jobs.yaml:2:3: a job needs a name")
}

func TestACommandIsSplitAsAStepsIs(t *testing.T) {
	var got struct{ Command Command }
	require.NoError(t, Decode("jobs.yaml", []byte(`command: go test -run 'TestOK$' "a b" .`), &got))
	assert.Equal(t, Command{"go", "test", "-run", "TestOK$", "a b", "."}, got.Command)
	for _, line := range []string{"a | b", "echo $HOME", "ls ~"} {
		require.ErrorContains(t, Decode("jobs.yaml", []byte("command: "+line), &got), "no shell runs a `command`")
	}
}

package scenario

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestASlipIsFoundBeforeAnyContainerStarts(t *testing.T) {
	for text, want := range map[string]string{
		"steps:\n- shell: echo 'a #b'":   "2:10: the script ends too early",
		"command: x\nprocesses: 3":       "2:12: `processes` must be 32 or more",
		"command: cat $TRAIL_DIR/x":      "1:10: unknown variable `$TRAIL_DIR`; did you mean `$TRIAL_DIR`?",
		"steps: [shell: 'cd $TRIALDIR']": "1:16: unknown variable `$TRIALDIR`; did you mean `$TRIAL_DIR`?",
		"before_all: {run: a, keep: SOCKET}\narms: {a: {steps: [until: {connect: $SOKET}]}}": "2:37: unknown variable `$SOKET`; did you mean `$SOCKET`?",
	} {
		_, err := reader{dir: t.TempDir()}.parse("race.yaml", []byte(text))
		require.ErrorContains(t, err, want)
	}
}

func TestWhatMayBeMeantIsLeftToTheAgent(t *testing.T) {
	for _, step := range []string{
		"run: echo $JAVA_HOME $HOST $HOME $PORT2", "run: echo ${TRAIL_DIR}", "run: echo '$TRAIL_DIR'", "run: [echo, $TRAIL_DIR]",
		"shell: read port; echo $port", "shell: TRIAL_DIRS=a; echo $TRIAL_DIRS", "file: $$TRAIL_DIR", "shell: a=(1 2)",
	} {
		_, err := reader{dir: t.TempDir()}.parse("race.yaml", []byte("env: {PORT: 1, HOMES: a}\nsteps:\n- "+step))
		assert.NoError(t, err, step)
	}
}

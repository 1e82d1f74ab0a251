package agent_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/backend/docker/engine"
	"github.com/racelab/racelab/lab/internal/backend/docker/image"
)

func TestLeftovers(t *testing.T) {
	t.Parallel()
	// On request the daemon floods the stdout that it inherited, and leaves an orphan outside its session.
	daemon := `mkfifo /tmp/ask; while read dir; do head -c 300000 /dev/zero && subject orphan sleep 4000 && touch $dir/done; done <>/tmp/ask &`
	c := start(t, options{setup: wire.Setup{BeforeAll: steps(sh(daemon))}})

	t.Run("they are reported and killed", func(t *testing.T) {
		for _, trial := range c.trials(t, wire.Block{Count: 6, Steps: steps(sh(countProcesses("4001") + "; subject orphan sleep 4001"))}) {
			assert.Equal(t, []any{wire.Pass, "0\n", []string{"sleep 4001"}}, []any{trial.Status, string(trial.Output), trial.Leftovers})
		}
	})
	t.Run("they can fail a trial", func(t *testing.T) {
		got := c.trials(t, wire.Block{FailOnLeftovers: true, Steps: steps(run("subject", "orphan", "sleep", "4002"))})[0]
		assert.Equal(t, []any{wire.Fail, wire.OutcomeLeftovers, "left running: sleep 4002"}, []any{got.Status, got.Outcome, got.Message})
	})
	t.Run("a process that is exiting is none", func(t *testing.T) {
		for _, trial := range c.trials(t, wire.Block{Count: 5, Steps: steps(sh("sleep 0.01 &"))}) {
			assert.Empty(t, trial.Leftovers)
		}
	})
	t.Run("what before_all started is none, and can write", func(t *testing.T) {
		for _, trial := range c.trials(t, wire.Block{Count: 2, Steps: steps(sh("echo $TRIAL_DIR >/tmp/ask"), until(exists("${TRIAL_DIR}/done")))}) {
			assert.Equal(t, wire.Pass, trial.Status)
			assert.Empty(t, trial.Leftovers)
			assert.Empty(t, trial.Output)
		}
		assert.Equal(t, "2", c.prints(t, countProcesses("4000")))
	})
	t.Run("an orphan is reaped while the trial runs", func(t *testing.T) {
		c.prints(t, "pid=$(sleep 0.01 >/dev/null & echo $!); while kill -0 $pid 2>/dev/null; do sleep 0.01; done")
	})
	t.Run("the container ends with the daemon", func(t *testing.T) {
		c.order(t, wire.Block{Count: 2, Steps: steps(sh("kill -9 -1; while [ $(" + countProcesses("4000") + ") != 0 ]; do :; done; sleep 0.2; false"))})
		assert.Equal(t, wire.Error, c.next(t).Trial.Status)
		assert.True(t, c.next(t).Spent)
		require.Error(t, c.events.Decode(new(wire.Event)))
		assert.Contains(t, c.Why(t.Context()), "before_all started was killed")
	})
}

func TestTrialsReachTheTmuxServerOfBeforeAll(t *testing.T) {
	t.Parallel()
	c := start(t, options{image: image.Spec{Tmux: "3.7c"}, setup: wire.Setup{AskTmux: true, BeforeAll: steps(run("tmux", "new-session", "-d"))}})
	assert.Equal(t, "tmux 3.7c", c.observed.Tmux)
	got := c.trial(t, run("tmux", "new-window", "sleep 4003"))
	assert.Equal(t, wire.Pass, got.Status)
	assert.Empty(t, got.Leftovers)
}

func TestLoad(t *testing.T) {
	t.Parallel()
	c := start(t, options{spec: engine.Spec{CPUs: 0.5, CPUSet: []int{0}, Memory: 256 << 20, Processes: 100}})
	assert.Equal(t, wire.Observed{
		CPUs: new(0.5), CPUSet: []int{0}, Processes: new(int64(100)), MemoryBytes: new(int64(256 << 20)), CPUModel: c.observed.CPUModel,
		Versions: c.observed.Versions,
	}, c.observed)

	t.Run("it runs during its block alone", func(t *testing.T) {
		trials, last := c.block(t, wire.Block{Load: 3, Steps: steps(sh(countProcesses("busy")), wire.Step{Pause: 300 * time.Millisecond})})
		assert.Equal(t, "3\n", string(trials[0].Output))
		assert.Empty(t, trials[0].Leftovers)
		assert.Positive(t, *last.Done.Periods)
		assert.NotNil(t, last.Done.Throttled)
		assert.NotNil(t, last.Done.OtherWork)
		assert.Equal(t, "0", c.prints(t, countProcesses("busy")))
	})
	t.Run("signals to the trial's group and to the agent do no harm", func(t *testing.T) {
		script := "for s in HUP INT QUIT TERM SEGV ABRT PIPE TSTP STOP KILL; do kill -$s 1; done; " + countProcesses("busy") + "; kill -9 0"
		for _, trial := range c.trials(t, wire.Block{Count: 2, Load: 2, Steps: steps(sh(script))}) {
			assert.Equal(t, []any{wire.Fail, "signal SIGKILL", "2\n"}, []any{trial.Status, trial.Outcome, string(trial.Output)})
		}
	})
	t.Run("killed load is an error, and comes back", func(t *testing.T) {
		for _, signal := range []string{"KILL", "STOP"} {
			got := c.trials(t, wire.Block{Count: 2, Load: 2, Steps: steps(sh("[ $TRIAL = 2 ] || kill -" + signal + " -1; " + countProcesses("busy")))})
			assert.Equal(t, wire.Error, got[0].Status, signal)
			assert.Equal(t, []any{wire.Pass, "2\n"}, []any{got[1].Status, string(got[1].Output)}, signal)
		}
	})
	t.Run("a command beside is restarted, and is no leftover", func(t *testing.T) {
		got := c.trials(t, wire.Block{
			Beside: "subject orphan sleep 4004; echo >>/tmp/turns; sleep 0.1",
			Steps:  steps(until(sh("[ $(wc -l </tmp/turns) -ge 2 ]"))),
		})[0]
		assert.Equal(t, wire.Pass, got.Status)
		assert.Empty(t, got.Leftovers)
		assert.Equal(t, "0", c.prints(t, countProcesses("4004")))
	})
	t.Run("a killed command beside is an error", func(t *testing.T) {
		got := c.trials(t, wire.Block{Count: 2, Beside: "exec sleep 4005", Steps: steps(
			until(wants(countProcesses("4005"), "1")), sh("[ $TRIAL = 2 ] || kill -9 -1"),
		)})
		assert.Equal(t, []wire.Status{wire.Error, wire.Pass}, []wire.Status{got[0].Status, got[1].Status})
	})
	t.Run("a command beside that cannot start is a fault", func(t *testing.T) {
		fault := c.fault(t, wire.Block{Count: 6000, Beside: "nosuch", Steps: steps(wire.Step{Pause: 10 * time.Millisecond})})
		assert.Equal(t, wire.CannotStart, fault.Kind)
		assert.Contains(t, fault.Message, "nosuch: not found")
	})
}

func TestShims(t *testing.T) {
	t.Parallel()
	t.Run("slow", func(t *testing.T) {
		const delay = 100 * time.Millisecond
		c := start(t, options{setup: wire.Setup{Shim: &wire.Shim{Program: "expr", Subcommand: "+", Slow: delay}}})
		got := c.trial(t, sh("expr 1 + 1; expr 5 - 1; env -i $(command -v expr) 0 + 0"))
		assert.Equal(t, []any{"exit 1", "2\n4\n0\n", 2}, []any{got.Outcome, string(got.Output), got.ShimFired})
		assert.GreaterOrEqual(t, got.Duration, 2*delay)
		assert.Zero(t, c.trial(t, run("expr", "1")).ShimFired)
	})
	t.Run("late", func(t *testing.T) {
		c := start(t, options{setup: wire.Setup{Shim: &wire.Shim{Program: "touch", Late: 50 * time.Millisecond}}})
		got := c.trial(t, with(run("touch", "x"), func(s *wire.Step) { s.Mark = "m" }), until(exists("x")))
		assert.Equal(t, []any{wire.Pass, 1}, []any{got.Status, got.ShimFired})
		assert.GreaterOrEqual(t, got.Duration, 50*time.Millisecond)
	})
	t.Run("a helper that is still waiting is killed in silence", func(t *testing.T) {
		c := start(t, options{setup: wire.Setup{Shim: &wire.Shim{Program: "touch", Late: time.Hour}}})
		got := c.trial(t, sh("x=$(touch x 2>&1)"), exists("x"))
		assert.Equal(t, wire.OutcomeMissing, got.Outcome)
		assert.Empty(t, got.Leftovers)
		assert.Equal(t, "0", c.prints(t, countProcesses("shim-late")))
	})
}

// Running out of memory is tested end to end, since the kernel may kill the agent along with the trial.
func TestTheNextTrialIsUnaffected(t *testing.T) {
	t.Parallel()
	c := start(t, options{
		spec:  engine.Spec{Memory: 256 << 20, TempSize: 4 << 20, Processes: 120, CPUs: 1},
		setup: wire.Setup{BeforeAll: steps(sh("sleep 4006 &"))},
	})
	for name, want := range map[string]struct {
		script  string
		status  wire.Status
		message string
	}{
		"out of processes":          {"while :; do sleep 1000 & done", wire.Fail, "--processes"},
		"a fork bomb":               {"f() { f | f & }; f 2>/dev/null", "", ""},
		"a patient fork bomb":       {`bash -c 'f() { while :; do (f) & done; }; f' 2>/dev/null & exec sleep 1`, "", ""},
		"a full directory":          {"cat /dev/zero >$TRIAL_DIR/x", wire.Fail, "--temp-size"},
		"a full directory, emptied": {"cp /dev/zero $TRIAL_DIR/x; rm $TRIAL_DIR/x; false", wire.Fail, "--temp-size"},
		"a locked directory":        {"cd $TRIAL_DIR; mkdir -p a/b; touch a/b/c; chmod 0 a/b a .", wire.Pass, ""},
		"a removed directory":       {"rmdir $TRIAL_DIR", wire.Pass, ""},
		"a daemon that floods":      {"yes &", wire.Pass, ""},
	} {
		t.Run(name, func(t *testing.T) {
			got := c.trials(t, wire.Block{Steps: steps(sh(want.script))})[0]
			if want.status != "" {
				assert.Equal(t, want.status, got.Status)
				assert.Contains(t, got.Message, want.message)
			}
			// The agent, the daemon and this shell; then a failure that is not blamed on a limit.
			next := c.trial(t, sh("set -- /proc/[0-9]*; echo $#; ls /trial | wc -l; head -c 3000000 /dev/zero >$TRIAL_DIR/x; exit 7"))
			assert.Equal(t, []any{wire.Fail, "exit 7", "3\n2\n"}, []any{next.Status, next.Outcome, string(next.Output)})
		})
	}
	t.Run("more output than memory", func(t *testing.T) {
		got := c.trial(t, sh("echo first; head -c 300000000 /dev/zero; echo last"))
		assert.Equal(t, []any{wire.Pass, true, wire.OutputLimit}, []any{got.Status, got.Truncated, len(got.Output)})
		assert.True(t, strings.HasPrefix(string(got.Output), "first\n") && strings.HasSuffix(string(got.Output), "last\n"))
	})
}

func TestWhatFillsSpaceThatLastsEndsItsContainer(t *testing.T) {
	t.Parallel()
	// The sizes are finite, so that a broken guard fails by the time limit and does not fill the disk.
	const fill = "while [ $((n += 1)) -le 100 ]; do head -c 8M /dev/zero; sleep 0.02; done"
	for name, want := range map[string]struct{ script, message string }{
		"the working directory": {"trap '' TERM; " + fill + " >big; sleep 1000", "outgrew their limit"},
		"a removed file":        {"exec >/var/tmp/big; rm /var/tmp/big; " + fill + "; sleep 1000", "outgrew their limit"},
		"the tmpfs itself":      {"cat /dev/zero >/trial/big", "filled its temporary directory"},
		"shared memory":         {"cat /dev/zero >/dev/shm/big", "filled /dev/shm"},
	} {
		t.Run(name, func(t *testing.T) {
			c := start(t, options{})
			trials, last := c.block(t, wire.Block{Count: 2, Steps: steps(sh(want.script))})
			require.Len(t, trials, 1)
			assert.Equal(t, []any{wire.Fail, wire.OutcomeOutOfSpace}, []any{trials[0].Status, trials[0].Outcome})
			assert.Contains(t, trials[0].Message, want.message)
			assert.True(t, last.Spent)
		})
	}
}

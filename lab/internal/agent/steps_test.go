package agent_test

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/racelab/racelab/lab/internal/agent/wire"
)

func wants(script string, want wire.Template) wire.Step {
	return with(sh(script), func(s *wire.Step) { s.Run.Want = &want })
}

func otherwise(step wire.Step, outcome string) wire.Step {
	return with(step, func(s *wire.Step) { s.Otherwise = outcome })
}

func keeps(script, name string) wire.Step {
	return with(sh(script), func(s *wire.Step) { s.Run.Keep = name })
}

func checksStderr(script string, exit int, check wire.Stderr) wire.Step {
	return with(sh(script), func(s *wire.Step) { s.Run.Exit, s.Run.Stderr = exit, &check })
}

func TestSteps(t *testing.T) {
	t.Parallel()
	c := start(t, options{
		files: []file{{name: "sub/text", text: "hello\n", mode: 0o640}, {name: "empty"}, {name: "link", link: "sub/text"}},
		setup: wire.Setup{Env: []string{"GREETING=a b"}, BeforeAll: steps(keeps("echo once", "EARLY"))},
	})
	fileStep := func(f wire.File) []wire.Step { return steps(wire.Step{File: &f}) }
	named := map[string]string{"server": "other", "server exited": "crashed"}
	for name, want := range map[string]struct {
		steps                    []wire.Step
		status                   wire.Status
		outcome, message, output string
	}{
		"output keeps its order":       {steps(sh("echo 1; echo 2 >&2; echo 3")), wire.Pass, "pass", "", "1\n2\n3\n"},
		"a failure ends the trial":     {steps(sh("exit 3"), sh("echo on")), wire.Fail, "exit 3", "", ""},
		"a shell's 127 is a failure":   {steps(sh("exit 127")), wire.Fail, "exit 127", "", ""},
		"a signal is named":            {steps(sh("kill -TERM $$")), wire.Fail, "signal SIGTERM", "", ""},
		"the first failure names it":   {steps(otherwise(sh("false"), "first"), sh("echo on; false")), wire.Fail, "first", "", "on\n"},
		"keep going keeps the outcome": {steps(with(sh("exit 2"), func(s *wire.Step) { s.KeepGoing = true }), sh("echo on")), wire.Fail, "exit 2", "", "on\n"},
		"a pass can be named":          {steps(with(sh("exit 2"), func(s *wire.Step) { s.Run.Exit, s.PassesAs = 2, "two" })), wire.Pass, "two", "", ""},
		"wrong output":                 {steps(wants("echo ' a '", "b")), wire.Fail, "wrong-output", `printed "a", want "b"`, " a \n"},
		"stderr is not checked":        {steps(wants("echo noise >&2", "")), wire.Pass, "pass", "", "noise\n"},
		"wrong output shows stderr":    {steps(wants("printf 'a\\nb\\n' >&2", "c")), wire.Fail, "wrong-output", `printed "", want "c"; it said "b"`, "a\nb\n"},
		"stderr matches":               {steps(checksStderr("echo no server >&2; exit 1", 1, wire.Stderr{Matches: "^no", Outcomes: named})), wire.Pass, "pass", "", "no server\n"},
		"stdout is not stderr":         {steps(checksStderr("echo a", 0, wire.Stderr{Want: new(wire.Template("a"))})), wire.Fail, "wrong-output", `printed "" on stderr, want "a"`, "a\n"},
		"the longest part of stderr names the failure": {
			steps(checksStderr("echo a server exited >&2; exit 1", 1, wire.Stderr{Matches: "^no", Outcomes: named})),
			wire.Fail, "crashed", `printed "a server exited" on stderr, which does not match ^no`, "a server exited\n",
		},
		"stderr names a wrong exit": {
			steps(checksStderr("echo server >&2; exit 2", 1, wire.Stderr{Outcomes: named})), wire.Fail, "other", `sh exited with 2, want 1; it said "server"`, "server\n",
		},
		"a named part of stderr is unwanted": {
			steps(checksStderr("true", 0, wire.Stderr{Outcomes: named}), checksStderr("echo server >&2", 0, wire.Stderr{Outcomes: named})),
			wire.Fail, "other", `printed "server" on stderr`, "server\n",
		},
		"stderr is kept": {steps(checksStderr("echo x >&2", 0, wire.Stderr{Keep: "E"}), wants("echo x", "${E}")), wire.Pass, "pass", "", "x\nx\n"},
		"an output's own outcome": {steps(with(wants("echo a", "b"), func(s *wire.Step) {
			s.Run.Outcomes, s.Otherwise, s.Message = map[string]string{"a": "was-a"}, "other", "read ${OUTPUT}"
		})), wire.Fail, "was-a", "read a", "a\n"},
		"arguments arrive as given": {steps(run("printf", "[%s]", "${GREETING}", "$${X} $(y) *", "")), wire.Pass, "pass", "", "[a b][${X} $(y) *][]"},
		"kept values go on":         {steps(keeps("echo x", "K"), wants("echo $K $EARLY", "${K} ${EARLY}")), wire.Pass, "pass", "", "x\nx once\n"},
		"a directory":               {steps(with(run("pwd"), func(s *wire.Step) { s.Run.Dir = "sub" })), wire.Pass, "pass", "", "/work/sub\n"},
		"a file matches":            {fileStep(wire.File{Path: "link", Matches: "^hello$", NonEmpty: true}), wire.Pass, "pass", "", ""},
		"a file does not match":     {fileStep(wire.File{Path: "link", Matches: "x"}), wire.Fail, "wrong-content", `link contains "hello", which does not match x`, ""},
		"a file is missing":         {fileStep(wire.File{Path: "none"}), wire.Fail, "missing", "none does not exist", ""},
		"a file is there":           {fileStep(wire.File{Path: "empty", Missing: true}), wire.Fail, "exists", "empty exists", ""},
		"a file is empty":           {fileStep(wire.File{Path: "empty", NonEmpty: true}), wire.Fail, "empty", "empty is empty", ""},
		"nothing listens":           {steps(refused("./none"), refused("localhost:9"), connect("127.0.0.1:9")), wire.Fail, "refused", "127.0.0.1:9 did not answer", ""},
		"a poll shows its last look": {
			steps(until(sh("echo . >>$TRIAL_DIR/n; wc -l <$TRIAL_DIR/n; [ $(wc -l <$TRIAL_DIR/n) = 3 ]"))), wire.Pass, "pass", "", "3\n",
		},
		"actors run at once": {steps(wire.Step{Together: [][]wire.Step{
			{sh("touch $TRIAL_DIR/a"), until(exists("${TRIAL_DIR}/b"))},
			{sh("touch $TRIAL_DIR/b"), until(exists("${TRIAL_DIR}/a"))},
		}}, sh("echo after")), wire.Pass, "pass", "", "after\n"},
		"an actor's failure ends the trial": {steps(wire.Step{Together: [][]wire.Step{{sh("exit 5")}, {sh("true")}}}, sh("echo after")), wire.Fail, "exit 5", "", ""},
	} {
		t.Run(name, func(t *testing.T) {
			got := c.trial(t, want.steps...)
			assert.Equal(t, []any{want.status, want.outcome, want.message, want.output}, []any{got.Status, got.Outcome, got.Message, string(got.Output)})
		})
	}

	t.Run("layers keep modes, links and times", func(t *testing.T) {
		assert.Equal(t, fmt.Sprintf("640 %d\n777 %[1]d\nsub/text", fileTime.Unix()), c.prints(t, "stat -c '%a %Y' sub/text link; readlink link"))
	})
	t.Run("each trial has its number and an empty directory", func(t *testing.T) {
		script := `[ $TMPDIR = $TRIAL_DIR ] && [ $TMUX_TMPDIR = $TRIAL_DIR ] && ls -A $TRIAL_DIR && touch $TRIAL_DIR/x $HOME/x && echo $TRIAL`
		for i, trial := range c.trials(t, wire.Block{First: 7, Count: 2, Steps: steps(sh(script))}) {
			assert.Equal(t, 7+i, trial.Number)
			assert.Equal(t, fmt.Sprintln(7+i), string(trial.Output))
		}
	})
	t.Run("a program starts plain", func(t *testing.T) {
		assert.Equal(t, "/dev/null\n0 1 2 3", c.prints(t, `readlink /proc/$$/fd/0; echo $(ls /proc/self/fd); [ $(cut -d' ' -f6 /proc/$$/stat) = $$ ]`))
		masks := c.trial(t, run("grep", "-E", "^Sig(Blk|Ign)", "/proc/self/status"))
		assert.Equal(t, "SigBlk:\t0000000000000000\nSigIgn:\t0000000000000000\n", string(masks.Output))
	})
	t.Run("an undefined variable is a fault", func(t *testing.T) {
		fault := c.fault(t, wire.Block{Steps: steps(run("echo", "${NOWHERE}"))})
		assert.Equal(t, wire.BadSetup, fault.Kind)
		assert.Contains(t, fault.Message, "${NOWHERE}")
	})
	t.Run("a failure before a value is kept stays a failure", func(t *testing.T) {
		got := c.trials(t, wire.Block{Steps: steps(sh("exit 1"), keeps("echo 1", "PID")), AfterEach: steps(run("echo", "${PID}"))})[0]
		assert.Equal(t, "exit 1", got.Outcome)
	})
	t.Run("a failed hook is an error", func(t *testing.T) {
		got := c.trials(t, wire.Block{BeforeEach: steps(sh("exit 2")), Steps: steps(sh("echo steps")), AfterEach: steps(sh("echo after"))})[0]
		assert.Equal(t, []any{wire.Error, "before_each failed: exit 2", "after\n"}, []any{got.Status, got.Message, string(got.Output)})
		got = c.trials(t, wire.Block{Steps: steps(sh("true")), AfterEach: steps(sh("false"))})[0]
		assert.Equal(t, []any{wire.Error, "after_each failed: exit 1"}, []any{got.Status, got.Message})
	})
	t.Run("a hung trial times out and after_each runs", func(t *testing.T) {
		got := c.trials(t, wire.Block{
			Timeout: 200 * time.Millisecond, Steps: steps(otherwise(sh("trap '' TERM; sleep 1000; true"), "other")),
			AfterEach: fileStep(wire.File{Path: "none"}),
		})[0]
		assert.Contains(t, got.Message, "after_each failed")
		got = c.trials(t, wire.Block{Timeout: 200 * time.Millisecond, Steps: steps(otherwise(sh("trap '' TERM; sleep 1000; true"), "other"))})[0]
		assert.Equal(t, []any{wire.Fail, wire.OutcomeTimeout, true}, []any{got.Status, got.Outcome, got.TimedOut})
		assert.Empty(t, got.Leftovers)
	})
	t.Run("latencies", func(t *testing.T) {
		const span = 20 * time.Millisecond
		got := c.trial(t,
			with(sh("true"), func(s *wire.Step) { s.Mark, s.Measure = "m", "twice" }),
			wire.Step{Pause: span, Measure: "unwanted", OnlyFailed: true},
			with(exists("empty"), func(s *wire.Step) { s.Measure, s.From = "twice", "m" }),
			with(until(exists("none")), func(s *wire.Step) { s.Until.Within, s.Measure = span, "wait" }),
		)
		assert.Equal(t, wire.OutcomeTimeout, got.Outcome)
		require.Len(t, got.Latencies, 2)
		for i, name := range []string{"twice", "wait"} {
			assert.Equal(t, name, got.Latencies[i].Name)
			assert.GreaterOrEqual(t, got.Latencies[i].Duration, span)
			assert.Equal(t, name == "wait", got.Latencies[i].TimedOut)
		}
		assert.Positive(t, got.Latencies[1].Resolution)
		assert.False(t, got.Latencies[0].Failed || got.Latencies[1].Failed)
		got = c.trial(t, with(sh("false"), func(s *wire.Step) { s.Measure = "failed" }))
		require.Len(t, got.Latencies, 1)
		assert.True(t, got.Latencies[0].Failed)
	})
	t.Run("a full backlog is a listener", func(t *testing.T) {
		for listener, address := range map[string]wire.Template{"deaf-unix": "${TRIAL_DIR}/s", "deaf-tcp": "localhost:7001"} {
			dial := connect(address)
			got := c.trial(t, sh("subject "+listener+" $TRIAL_DIR/s &"), until(dial), dial, dial, dial, refused(address))
			assert.Equal(t, wire.OutcomeConnected, got.Outcome, got.Message)
		}
	})
	t.Run("JUnit files are never an earlier trial's", func(t *testing.T) {
		got := c.trials(t, wire.Block{Count: 2, JUnit: "sub/*.xml", Steps: steps(sh("[ $TRIAL = 2 ] || echo '<testsuite><testcase name=\"one\"/></testsuite>' >sub/a.xml"))})
		assert.Equal(t, []wire.Test{{Name: "one"}}, got[0].Tests)
		assert.Empty(t, got[1].Tests)
	})
	t.Run("a stop abandons the running trial and no later block", func(t *testing.T) {
		c.order(t, wire.Block{Count: 3, Load: 1, Timeout: time.Hour, Steps: steps(sh("[ $TRIAL = 1 ] || sleep 3001"))})
		require.NotNil(t, c.next(t).Trial)
		c.send(t, wire.Request{Stop: true})
		require.NotNil(t, c.next(t).Done)
		c.send(t, wire.Request{Stop: true})
		assert.Equal(t, "0\n0", c.prints(t, countProcesses("3001")+"; "+countProcesses("busy")))
	})
}

func TestAProgramThatCannotStartIsAFaultWithItsCause(t *testing.T) {
	t.Parallel()
	foreign := "\x7fELF\x02\x01\x01" + strings.Repeat("\x00", 9) + "\x02\x00\x16\x00" + strings.Repeat("\x00", 100)
	c := start(t, options{files: []file{
		{name: "plain", text: "#!/bin/sh\n", mode: 0o644}, {name: "foreign", text: foreign}, {name: "bare", text: "echo\n"},
		{name: "lost", text: "#!/bin/nosuch\n"}, {name: "env", text: "#!/usr/bin/env nosuch\n"}, {name: "dangling", link: "gone"},
		{name: "crlf", text: "#!/bin/sh\r\ntrue\r\n"}, {name: "env-crlf", text: "#!/usr/bin/env sh\r\ntrue\r\n"},
		{name: "option-crlf", text: "#!/bin/sh -e\r\ntrue\r\n"}, {name: "bom", text: "\xef\xbb\xbf#!/bin/sh\n"},
	}})
	c.prints(t, `sed 's/ld-linux/ld-nolux/' /bin/true >loader; sed 's/libc\.so/libq.so/' /bin/true >library; chmod +x loader library`)
	for program, cause := range map[wire.Template]string{
		"nosuch": "not found on PATH", "./nosuch": "/work/nosuch is not found", "bare": "write ./bare", "/work": "is a directory",
		"./plain": "not executable", "./foreign": "built for s390x", "./bare": "nor a script with a #! line", "./dangling": "link to gone",
		"./lost": "/bin/nosuch is not found", "./env": "nosuch, cannot start: not found", "./bom": "byte order mark",
		"./crlf": "CRLF", "./env-crlf": "CRLF", "./option-crlf": "CRLF", "./loader": "needs the loader", "./library": "libq.so",
		"cd": "use `shell:`", "redis-cli": "`package: redis-tools`", "A=1": "--env", "go test": "each word", "env|A=1|nosuch": "its command cannot start", "timeout|5|./plain": "Permission denied",
	} {
		var words []wire.Template
		for word := range strings.SplitSeq(string(program), "|") {
			words = append(words, wire.Template(word))
		}
		fault := c.fault(t, wire.Block{Steps: steps(run(words...))})
		assert.Equal(t, wire.CannotStart, fault.Kind, program)
		assert.Contains(t, fault.Message, cause, program)
	}
}

func TestAFailedBeforeAllIsAFaultWithItsOutput(t *testing.T) {
	t.Parallel()
	_, answer := boot(t, options{setup: wire.Setup{BeforeAll: steps(sh("echo no database; exit 9"))}})
	assert.Equal(t, &wire.Fault{Kind: wire.BadSetup, Message: "before_all failed: exit 9\nno database"}, answer.Fault)
}

func TestAnImageNeedsNoShell(t *testing.T) {
	t.Parallel()
	c := start(t, options{empty: true, setup: wire.Setup{Shim: &wire.Shim{Program: "subject", Slow: time.Millisecond}}})
	got := c.trials(t, wire.Block{Load: 1, Steps: steps(run("subject", "nothing"))})[0]
	assert.Equal(t, []any{wire.Pass, 1}, []any{got.Status, got.ShimFired})
	assert.Contains(t, c.fault(t, wire.Block{Beside: "true"}).Message, "needs sh")
}

func TestAFreshCopyUndoesEveryChange(t *testing.T) {
	t.Parallel()
	c := start(t, options{
		files: []file{{name: "a/b/same-size", text: "1"}, {name: "mode"}, {name: "gone/x"}, {name: "becomes-dir"}, {name: "link", link: "mode"}},
		setup: wire.Setup{FreshCopy: true, BeforeAll: steps(sh("echo made >made"))},
	})
	script := `find . -mindepth 1 -printf '%p %y %m %l %T@\n' | sort; cat a/b/same-size made
		cp -p a/b/same-size new; printf 2 >a/b/same-size; touch -r new a/b/same-size; chmod 0 mode a/b
		rm -r gone made becomes-dir; mkdir becomes-dir; ln -sfn new link`
	got := c.trials(t, wire.Block{Count: 3, Steps: steps(sh(script))})
	for _, trial := range got {
		assert.Equal(t, wire.Pass, trial.Status)
		assert.Equal(t, string(got[0].Output), string(trial.Output))
		assert.True(t, strings.HasSuffix(string(trial.Output), "1made\n"))
	}
}

func TestHoldsApplyToStepsAndNotToHooks(t *testing.T) {
	t.Parallel()
	c := start(t, options{setup: wire.Setup{Filtered: true}})
	holds, err := wire.ParseHolds("call=mkdir,program=mkdir,for=50ms")
	require.NoError(t, err)
	got := c.trials(t, wire.Block{
		Holds: holds, Watch: true,
		BeforeEach: steps(run("mkdir", "${TRIAL_DIR}/a")), Steps: steps(run("mkdir", "${TRIAL_DIR}/b")),
	})[0]
	assert.Equal(t, []any{wire.Pass, []int{1}}, []any{got.Status, got.Held})
	assert.GreaterOrEqual(t, got.Duration, 50*time.Millisecond)
	assert.NotEmpty(t, got.Calls)
	assert.Empty(t, got.Leftovers)
}

func TestAJobCountsAndKillsOnlyItsOwn(t *testing.T) {
	t.Parallel()
	job, err := os.ReadFile("testdata/job.json")
	require.NoError(t, err)
	match := `{"setup": {}} {"block": {"first": 1, "count": 1, "match": "wanted", "steps": [{"run": {"args":
		["sh", "-c", "case $TRIAL in 1) echo wanted; false;; 2) false;; 3) echo wanted; echo 1 passed, 1 rerun in 0.1s;; 4) echo wanted;; esac"]}}]}}`
	c := start(t, options{files: []file{
		{name: "job.json", text: string(job)}, {name: "match.json", text: match}, {name: "bad.json", text: `{"setup": {}} {"blok": {}}`},
	}})
	script := "sleep 3002 & " + wire.AgentPath + " job job.json 2>&1; " + countProcesses("3003") + "; kill $!"
	assert.Equal(t, "2/5\n0/2\nerrors, not counted: 1; the first: before_each failed: exit 1\n0", c.prints(t, script))
	assert.Equal(t, "first failure, in trial 1:\n    wanted\n2/4\nother failures, which do not match wanted: 1", c.prints(t, wire.AgentPath+" job match.json 4 2>&1"))
	bad := c.trial(t, run(wire.AgentPath, "job", "bad.json"))
	assert.Equal(t, "exit 4", bad.Outcome)
	assert.Contains(t, string(bad.Output), `request 2: json: unknown field "blok"`)
}

func TestTheUsersVariablesMayNameTheTrialsOwn(t *testing.T) {
	t.Parallel()
	c := start(t, options{setup: wire.Setup{Env: []string{
		"STATE=$TRIAL_DIR/state-${TRIAL}", "TMPDIR=${TRIAL_DIR}/tmp", "LOG=$TMPDIR/log", "PATH=/opt/bin:$PATH", "RC=$HOME/.rc",
		"PLAIN=$$TRIAL_DIR $TRIALS $ORIGIN $$",
	}}})
	const script = `set -ex
[ "$STATE" = "$TRIAL_DIR/state-$TRIAL" ]
[ "$LOG" = "$TRIAL_DIR/tmp/log" ]
[ "$RC" = "$HOME/.rc" ]
[ "$PLAIN" = '$TRIAL_DIR $TRIALS $ORIGIN $$' ]
echo "$PATH" | grep :/opt/bin:/`
	for range 2 {
		trial := c.trial(t, sh(script))
		assert.Equal(t, wire.Pass, trial.Status, "%s", trial.Output)
	}
}

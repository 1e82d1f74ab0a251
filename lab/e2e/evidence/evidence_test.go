package evidence_test

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/racelab/racelab/lab/e2e/user"
	"github.com/racelab/racelab/lab/internal/labtest"
)

// bundled packs the latest run, and moves the folder to a machine that has neither racelab nor Go.
func bundled(w *user.Workspace) *user.Workspace {
	w.T.Helper()
	w.Racelab("evidence", "latest", "--to", "bundle").Exits(0)
	reader := user.NewWorkspace(w.T)
	require.NoError(w.T, os.Rename(w.Path("bundle"), reader.Path("bundle")))
	require.NoError(w.T, os.Mkdir(reader.Path("bin"), 0o755))
	for _, tool := range []string{"docker", "sh", "dirname", "printenv"} {
		path, err := exec.LookPath(tool)
		require.NoError(w.T, err)
		require.NoError(w.T, os.Symlink(path, filepath.Join(reader.Path("bin"), tool)))
	}
	reader.Env = []string{"PATH=" + reader.Path("bin")}
	reader.Run("sh", "-c", `cd bundle && PATH="$0" sha256sum --check --quiet SHA256SUMS`, os.Getenv("PATH")).Exits(0)
	return reader
}

var reproLine = regexp.MustCompile(`(?m)^(failing|control) (.*): (\d+)/(\d+)$`)

type reproCount struct {
	cell             string
	failures, trials int
}

func repro(reader *user.Workspace) (failing, control reproCount) {
	reader.T.Helper()
	ended := reader.Run("sh", "bundle/repro.sh").Exits(0)
	lines := reproLine.FindAllStringSubmatch(ended.Stdout, -1)
	require.Len(reader.T, lines, 2, "%s%s", ended.Stdout, ended.Stderr)
	var counts [2]reproCount
	for i, line := range lines {
		counts[i].cell = line[2]
		counts[i].failures, _ = strconv.Atoi(line[3])
		counts[i].trials, _ = strconv.Atoi(line[4])
	}
	return counts[0], counts[1]
}

func TestReproShowsEachRaceWithDockerAndAShell(t *testing.T) {
	// The pane's shell starts slowly, so that no machine is too fast to read it stale.
	const slowPane = `BASH_ENV=$(if [ -n "$TMUX" ]; then sleep 0.3; fi)`
	for _, race := range []struct {
		args   []string
		trials int
		says   string
	}{
		{[]string{"respawn-race", "--env", slowPane}, 3, ". The median window is .*returns once tmux has forked"},
		{[]string{"kill-server-window", "--shim", "late-kill"}, 3, ". The median window is .*still answers on its socket.*takes effect 300 ms late"},
		// A busy host can preempt the supervisor out of its fault, but not this often.
		{[]string{"single-processor-supervisor", "--gomaxprocs", "1"}, 100, ".*with GOMAXPROCS=1"},
	} {
		t.Run(race.args[0], func(t *testing.T) {
			w := user.DockerWorkspace(t)
			w.Racelab(append([]string{"run", "--plain", "-n", strconv.Itoa(race.trials), "--arm", "naive,fixed"}, race.args...)...)
			reader := bundled(w)
			reader.Env = append(reader.Env, "VALUE_OF_"+slowPane)
			failing, control := repro(reader)
			assert.Contains(t, failing.cell, "/naive/")
			assert.Positive(t, failing.failures)
			assert.Contains(t, control.cell, "/fixed/")
			assert.Equal(t, [2]int{0, race.trials}, [2]int{control.failures, control.trials})

			opening := strings.Join(strings.SplitAfterN(reader.Read("bundle/report.md"), "\n", 31)[:30], "")
			assert.Regexp(t, `^## `+race.args[0]+` fails: `, opening)
			assert.Regexp(t, `(?s)\d+ of \d+ trials for "naive", against 0 of \d+ trials for "fixed"`+race.says+`.*sh repro.sh`, opening)

			plots, _ := filepath.Glob(reader.Path("bundle/plots/*.png"))
			assert.NotEmpty(t, plots)
		})
	}
}

func TestReproShowsAHuntsHold(t *testing.T) {
	w := user.DockerWorkspace(t)
	w.Write("test.sh", `#!/bin/bash
dash -c 'echo ready >$TRIAL_DIR/state' &
until [ -e $TRIAL_DIR/state ]; do sleep 0.02; done
sleep 0.05
state=$(<$TRIAL_DIR/state)
wait
[ "$state" = ready ]
`)
	w.Racelab("hunt", "--budget", "5m", "-n", "8", "--", "./test.sh").Exits(1)
	reader := bundled(w)
	reader.Env = append(reader.Env, "TRIALS=5")
	failing, control := repro(reader)
	assert.Contains(t, failing.cell, "hold=")
	assert.Equal(t, 5, failing.trials)
	assert.Greater(t, failing.failures, control.failures)
	assert.Contains(t, reader.Read("bundle/report.md"), "held")
}

func TestReproCountsAsRacelabDoes(t *testing.T) {
	w := user.DockerWorkspace(t)
	w.Write("note", "first\n")
	w.Write("steps.yaml", `format: 1
name: steps
trials: 7
fresh_copy: true
before_all:
  - shell: echo "$TRIAL_DIR"; sleep 1000 &
    keep: SETUP
before_each:
  - shell: '[ $TRIAL != 2 ] && [ -d "$SETUP" ]'
after_each:
  - run: test -n $LATE
steps:
  - {file: note, matches: '^first$'}
  - shell: echo second >note
  - shell: exec 9>/trial/lock; flock -n 9 && setsid -f sleep 1000
  - run: test $TRIAL != 3
  - {run: echo late, keep: LATE}
  - {shell: 'echo "  $TRIAL"; exit 127', exit: 127, matches: '^[^4]$', otherwise: fourth}
  - {run: echo $LATE, want: "late\n"}
  - until: {shell: '[ $TRIAL != 5 ]'}
    within: 200ms
`)
	ran := w.Racelab("run", "--json", "steps.yaml").Exits(1)
	assert.Regexp(t, `(?m)^Warning: `, ran.Stderr)
	stored := ran.Cell()
	require.Equal(t, [3]int{3, 6, 1}, [3]int{stored.Failures, stored.Trials, stored.Errors})
	reader := bundled(w)
	reader.Env = append(reader.Env, "TRIALS=7")
	ended := reader.Run("sh", "bundle/repro.sh").Exits(0)
	assert.Equal(t, "failing steps/command/plain: 3/6\n", ended.Stdout)
	assert.Contains(t, ended.Stderr, "errors, not counted: 1")
}

func TestReproOfAPlainCommandCountsAsRacelabDoes(t *testing.T) {
	w := user.DockerWorkspace(t)
	w.Write("test.sh", `#!/bin/sh
exec 9>/trial/lock; flock -w 5 9 && setsid -f sleep 1000 || exit 1
mkdir "$TMPDIR/new" && [ "$1$MODE" = '$a b' ] || exit 1
case $TRIAL in 2) echo stale; exit 1 ;; 3) sleep 1000 ;; 4) kill -9 $$ ;; esac
`)
	stored := w.Racelab("run", "--json", "-n", "5", "--timeout", "2s", "--vary", "MODE=b", "--", "./test.sh", "$a ").Exits(1).Cell()
	require.Equal(t, 3, stored.Failures)
	reader := bundled(w)
	ended := reader.Run("sh", "bundle/repro.sh").Exits(0)
	assert.Equal(t, "failing command/command/env.MODE=b: 3/5\n", ended.Stdout)
	assert.Contains(t, ended.Stderr, "first failure, in trial 2:\n    stale\n")
}

func TestReproGivesNoCountWhereAProgramIsMissing(t *testing.T) {
	w := user.DockerWorkspace(t)
	w.Racelab("run", "-n", "2", "--env", "TOOL=false", "--", "sh", "-c", "$TOOL").Exits(1)
	reader := bundled(w)
	reader.Env = append(reader.Env, "VALUE_OF_TOOL=no-such-tool")
	ended := reader.Run("sh", "bundle/repro.sh")
	assert.NotZero(t, ended.Exit)
	assert.Empty(t, ended.Stdout)
	assert.Contains(t, ended.Stderr, "no-such-tool: not found")
}

func TestABundleKeepsTextAsTextAndContainsNothingPrivate(t *testing.T) {
	w := user.DockerWorkspace(t)
	home := t.TempDir()
	host, err := os.Hostname()
	require.NoError(t, err)
	w.Env = []string{"RACELAB_CACHE=" + labtest.CacheDir(t), "HOME=" + home, "PASSED=passed-from-the-host", "UNRELATED=unrelated-host-value"}
	const awkward = "it's \"$(touch pwned)\" `touch pwned` | <script>\nEND\nEс\u202e\x1b[31m $HOME"
	w.Write("want", awkward)
	w.Write("test.sh", `#!/bin/bash
[ "$1" = "$(<want)" ] && [ ${#TOKEN} = 14 ] && [ ${#PASSED} = 20 ] || exit 0
echo "refused $TOKEN and $PASSED in $WHERE"; [ $MODE = good ]
`)
	w.Racelab("run", "-n", "5", "--vary", "MODE=bad,good", "--env", "TOKEN=tok-abcdefghij", "--env", "PASSED", "--env", "WHERE="+home+"/x on "+host,
		"--out", filepath.Join(w.Dir, "results"), "--", "./test.sh", awkward).Exits(1)
	listed := w.Racelab("evidence", "latest", "--to", filepath.Join(t.TempDir(), "listed")).Exits(0).Stdout
	assert.Contains(t, listed, "  test.sh\n  want\n")
	reader := bundled(w)

	files := os.DirFS(reader.Path("bundle"))
	require.NoError(t, fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || strings.HasSuffix(name, ".png") {
			return err
		}
		text, err := fs.ReadFile(files, name)
		for _, private := range []string{"tok-abcdefghij", "passed-from-the-host", "unrelated-host-value", home, `"` + host + `"`, " on " + host} {
			assert.NotContains(t, string(text), private, name)
		}
		return err
	}))

	values := []string{"TOKEN=tok-0123456789", "PASSED=01234567890123456789", "WHERE=/some/other/place"}
	reader.Env = append(reader.Env, values...)
	assert.Contains(t, reader.Run("sh", "bundle/repro.sh").Exits(2).Stderr, "Value of TOKEN")
	for _, value := range values {
		reader.Env = append(reader.Env, "VALUE_OF_"+value)
	}
	failing, control := repro(reader)
	assert.Equal(t, reproCount{"command/command/env.MODE=bad", 5, 5}, failing)
	assert.Equal(t, reproCount{"command/command/env.MODE=good", 0, 5}, control)
	assert.NoFileExists(t, reader.Path("bundle/pwned"))

	var repeated struct {
		Repeat struct{ Agrees bool }
	}
	for _, again := range []string{"bundle", "bundle/scenario.yaml"} {
		assert.Contains(t, reader.Racelab("run", again).Exits(2).Stderr, "values of TOKEN, WHERE that it does not contain")
	}
	reader.Racelab("run", "--json", "--env", "TOKEN", "--env", "WHERE", "bundle").Exits(1).Decode(&repeated)
	assert.True(t, repeated.Repeat.Agrees)
	// A token of another length makes every trial pass.
	assert.Contains(t, reader.Racelab("run", "-n", "20", "--env", "TOKEN=x", "--env", "WHERE", "bundle").Exits(0).Stdout, "differ from the stored ones in 1 of 2 cells")
}

func TestReproOfAComparisonRunsBothRevisions(t *testing.T) {
	w := user.DockerWorkspace(t)
	commit := func(text string) {
		w.Write("test.sh", "#!/bin/sh\n"+text+"\n")
		w.Run("sh", "-c", "git init -q && git add . && git -c user.name=t -c user.email=t@example.invalid commit -qm change").Exits(0)
	}
	commit(`case $TRIAL in 1) echo other; exit 1;; *) echo stale; exit 1;; esac`)
	commit("true")
	w.Racelab("compare", "HEAD~1", "HEAD", "-n", "3", "--match", "^stale$", "--", "./test.sh")
	failing, control := repro(bundled(w))
	assert.Equal(t, reproCount{"command/base/plain", 2, 3}, failing)
	assert.Equal(t, reproCount{"command/head/plain", 0, 3}, control)
}

func TestOneBundleRerunsALatencyAndARate(t *testing.T) {
	w := user.DockerWorkspace(t)
	w.Write("s.yaml", "format: 1\nsteps:\n  - {shell: sleep $(cat delay), measure: start}\n")
	w.Write("delay", "0\n")
	w.Run("sh", "-c", "git init -q && git add . && git -c user.name=t -c user.email=t@example.invalid commit -qm quick").Exits(0)
	w.Write("delay", "0.7\n")
	w.Racelab("compare", "HEAD", ".", "--measure", "start", "-n", "6", "s.yaml").Exits(1)
	w.Racelab("run", "-n", "2", "--", "false").Exits(1)
	runs, err := filepath.Glob(w.Path("results/2*"))
	require.NoError(t, err)
	w.Racelab("evidence", "--to", "bundle", runs[0], runs[1]).Exits(0)
	assert.Regexp(t, `^## s is slow: start takes .*\n(?s:.*)the base \(commit [0-9a-f]{12}\)(?s:.*)Image .*bash 5\.`, w.Read("bundle/report.md"))
	w.Env = append(w.Env, "TRIALS=1")
	assert.Regexp(t, `^slower s/head/plain: 0/1, median start \d{3,}\.\d+ ms
control s/base/plain: 0/1, median start [\d.]+ ms
failing command/command/plain: 1/1
$`, w.Run("sh", "bundle/repro.sh").Exits(0).Stdout)
}

func TestEachValueOfASetupsVariableHasItsOwnBuildInARunAndInRepro(t *testing.T) {
	w := user.Project(t, map[string]string{"test.sh": "#!/bin/sh\n[ $(cat built) = -O0 ]\n"})
	ran := w.Racelab("run", "--json", "-n", "5", "--vary", "CFLAGS=-O2,-O0", "--setup", `echo "$CFLAGS" >built`, "--", "./test.sh").Exits(1)
	assert.Equal(t, [2]int{5, 0}, [2]int{ran.Cell("-O2").Failures, ran.Cell("-O0").Failures})
	reader := bundled(w)
	failing, control := repro(reader)
	assert.Equal(t, reproCount{"command/command/env.CFLAGS=-O2", 5, 5}, failing)
	assert.Equal(t, reproCount{"command/command/env.CFLAGS=-O0", 0, 5}, control)
}

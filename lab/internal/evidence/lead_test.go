package evidence

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/racelab/racelab/lab/internal/agent/failure"
	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/describe/condition"
	"github.com/racelab/racelab/lab/internal/describe/plan"
	"github.com/racelab/racelab/lab/internal/experiment/summary/testdata/summarytest"
	"github.com/racelab/racelab/lab/internal/method/hunt"
	"github.com/racelab/racelab/lab/internal/store"
)

func packAll(t *testing.T, runs ...madeUp) map[string]string {
	t.Helper()
	var stored []*store.Run
	for _, run := range runs {
		stored = append(stored, run.End(store.Finished))
	}
	dir := filepath.Join(t.TempDir(), "bundle")
	_, err := Write(t.Context(), stored, dir, Options{Agent: func(context.Context, string) (string, error) { return os.DevNull, nil }})
	require.NoError(t, err)
	return filesIn(t, dir)
}

func TestOneReportTellsOfARateAndItsHunt(t *testing.T) {
	const command, traceback = "command: [pytest, -q]\n", "Traceback:\n  File q.py, line 7\nAssertionError: queue is empty"
	rates := newRun(t, store.Manifest{Command: []string{"run", "--load", "0,4"}}, command, nil)
	output, err := rates.Output([]byte(traceback))
	require.NoError(t, err)
	failed := store.Trial{Status: store.Fail, Signature: "test_q: queue is empty", Output: output, Failure: &failure.Failure{Test: "test_q", Message: "queue is empty"}}
	rates.add("", condition.Condition{condition.Load: "4"}, failed, store.Trial{Status: store.Pass}).
		add("", condition.Condition{condition.Load: "0"}, summarytest.Trials(0, 2)...)
	held := condition.Condition{condition.Hold: "call=write,program=dash,for=200ms"}
	hunted := newRun(t, store.Manifest{Kind: store.KindHunt, Command: []string{"hunt"}}, command, nil).
		add("", held, failed, failed, failed).add("", nil, summarytest.Trials(0, 3)...)
	require.NoError(t, os.WriteFile(filepath.Join(hunted.Dir(), "recipe.yaml"), []byte("format: 1\n"+command), 0o644))
	require.NoError(t, store.WriteFile(filepath.Join(hunted.Dir(), hunt.File), hunt.Hunt{Format: store.Format, Findings: []hunt.Finding{{
		Test: new("test_q"), Recipe: "recipe.yaml", Confirmed: true, Cause: "fails when the writer is late",
		Cell: "race/command/" + held.String(), ControlCell: "race/command/plain",
	}}}))

	files := packAll(t, rates, hunted)
	report := files["report.md"]
	assert.True(t, strings.HasPrefix(report, "## test\\_q fails: queue is empty\n"), report)
	for _, want := range []string{
		"It failed 1 of 2 trials beside 4 busy processes, against 0 of 2 trials for the control.",
		"Cause: test\\_q fails when the writer is late.",
		"| 2 (hunt) | dash is held 200 ms before write | 3/3 ",
		"### The first failure\n\n```text\n" + traceback,
		"racelab run runs/2/recipe.yaml",
		"racelab run --load 0,4\nracelab hunt\n",
	} {
		assert.Contains(t, report, want)
	}
	assert.Equal(t, 1, strings.Count(report, "### Versions"))
	assert.Contains(t, files[reproFile], "sh runs/2/repro.sh")
	assert.Contains(t, files[checksumsFile], "  runs/2/repro.sh\n")
}

func TestAValueThatIsPrivateInOneRunIsHiddenInAll(t *testing.T) {
	other := newRun(t, store.Manifest{}, "command: [a]\n", nil).add("", nil, store.Trial{Status: store.Fail, Signature: "saw " + token})
	files := packAll(t, other, runWithAToken(t, nil))
	for name, text := range files {
		assert.NotContains(t, text, token, name)
	}
	assert.Contains(t, files["report.md"], `racelab run --env "TOKEN=${VALUE_OF_TOKEN?}"`)
}

func TestARunWithoutFailuresShowsItsSlowestCell(t *testing.T) {
	run := newRun(t, store.Manifest{}, "steps: [{run: a, measure: start}]\n", nil)
	for load, ms := range map[string]float64{"0": 50, "4": 500} {
		trials := summarytest.Trials(0, 8)
		for i := range trials {
			trials[i].Latencies = []store.Latency{{Name: "start", MS: ms}}
		}
		run.add("", condition.Condition{condition.Load: load}, trials...)
	}
	files := packAll(t, run)
	assert.Contains(t, files["report.md"], "## race is slow: start takes 500 ms, against 50 ms\n")
	assert.Regexp(t, `(?s)count slower race/command/load=4.*" start\n.*count control race/command/load=0.*" start\n`, files[reproFile])
}

func TestDelaysAreToldInWords(t *testing.T) {
	assert.Equal(t, "git push waits 1.5 s before it runs", shimWords(wire.Shim{Program: "git", Subcommand: "push", Slow: 1500 * time.Millisecond}))
	assert.Equal(t, "the time zone is Asia/Kolkata", pinWords(wire.Pin{Kind: "zone", Value: "Asia/Kolkata"}))
	assert.Equal(t, "any program is held 20 ms before open on /x, the 2nd such call",
		holdWords(wire.Hold{Call: "open", On: "/x", First: 2, Last: 2, For: 20 * time.Millisecond}))
}

func TestATrialAsShellCommandsDoesWhatItsStepsDo(t *testing.T) {
	const written = `format: 1
env: {ODD: 'it''s $(id) "x"', STATE: $TRIAL_DIR/f $$HOME $USER}
before_each:
  - {run: echo one two, keep: WORDS}
steps:
  - {shell: 'cd /; exit 3 # leaves', exit: 3, otherwise: code}
  - together: [[{shell: sleep 0.05; echo 7 >$TRIAL_DIR/f}], [{until: {file: $TRIAL_DIR/f, want: non_empty}}]]
  - {file: $TRIAL_DIR/f, matches: '^7$', otherwise: content, mark: read}
  - {file: $TRIAL_DIR/none, want: missing, otherwise: there}
  - {run: echo one two, want: $WORDS, otherwise: words, measure: all, from: read}
  - {run: [printenv, ODD], want: 'it''s $$(id) "x"', otherwise: odd}
  - {run: printenv STATE, want: $TRIAL_DIR/f $$HOME $$USER, otherwise: state}
  - {run: echo a, want: b, otherwise: wanted}
`
	j := job{cell: &plan.Cell{Subject: &plan.Subject{Stored: store.Subject{Written: written}}}}
	j.Scenario, j.Stored.StepsFrom = "s", "command"
	lines, err := trialScript(j)
	require.NoError(t, err)
	script := strings.Join(lines, "\n")
	shell := exec.CommandContext(t.Context(), "sh", "-c", script)
	shell.Env = append(os.Environ(), "TMPDIR="+t.TempDir())
	said, err := shell.CombinedOutput()
	require.NoError(t, err)
	assert.Equal(t, "FAILED: wanted\n", string(said), script)
	assert.Regexp(t, "(?s)# all starts when this returns.*# all ends", script)
}

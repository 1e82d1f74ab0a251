package judge

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/racelab/racelab/lab/internal/agent/cause"
	"github.com/racelab/racelab/lab/internal/agent/wire"
)

func sample(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile("../testresult/testdata/" + name + ".txt")
	require.NoError(t, err)
	return string(text)
}

// signatures gives "" for a test that passed.
func signatures(trial wire.Trial) map[string]string {
	byName := map[string]string{}
	for _, test := range trial.Tests {
		if byName[test.Name] = test.Signature; test.Failed && test.Signature == "" {
			byName[test.Name] = "failed"
		}
	}
	return byName
}

func commanded(words ...string) wire.Block {
	run := new(wire.Run)
	for _, word := range words {
		run.Args = append(run.Args, wire.Literal(word))
	}
	return wire.Block{Steps: []wire.Step{{Run: run}}}
}

func TestRustsTestsAreRead(t *testing.T) {
	const unequal, returned = "src/lib.rs: assertion `left == right` failed left: 2 right: ", `Error: "stale pane"`
	for name, want := range map[string]map[string]string{
		"all": {
			"tests::errs": returned, "tests::fails": unequal + "1", "tests::panics": "", "tests::passes": "",
			"outside": "", "src/lib.rs - two (line 1)": unequal + "3",
		},
		"nocapture": {"tests::errs": returned, "tests::fails": unequal + "1", "tests::panics": "", "tests::passes": ""},
		"quiet":     {"tests::errs": returned, "tests::fails": unequal + "1"},
	} {
		trial := judged(t, "", "exit 101", sample(t, "rust/"+name))
		assert.Equal(t, want, signatures(trial), name)
		assert.Equal(t, name == "quiet", trial.Tests[0].Quiet, name)
	}
	assert.Equal(t, wire.Other, judged(t, "tests::passes", "exit 101", sample(t, "rust/all")).Status)
}

func TestRustsTargetsRerunsAndCrashes(t *testing.T) {
	run := func(target, result, counts string) string {
		return "     Running tests/" + target + ".rs (target/debug/deps/" + target + "-0123456789abcdef)\n\nrunning 1 test\ntest works ... " + result + "\n" + counts
	}
	const passed, failed = "test result: ok. 1 passed; 0 failed; 0 ignored; 0 measured\n", "test result: FAILED. 0 passed; 1 failed; 0 ignored; 0 measured\n"
	assert.Equal(t, map[string]string{"works": "", "b: works": "failed"}, signatures(judged(t, "", "exit 101", run("a", "ok", passed)+run("b", "FAILED", failed))))
	assert.True(t, judged(t, "", "pass", run("a", "FAILED", failed)+run("a", "ok", passed)).Masked)
	assert.Equal(t, map[string]string{"works": "failed"}, signatures(judged(t, "", "timeout", run("a", "", ""))))
}

func TestNodesTestsAreRead(t *testing.T) {
	for name, prefixes := range map[string][2]string{"tap": {}, "spec": {"AssertionError [ERR_ASSERTION]: ", "Error: "}} {
		got := signatures(judged(t, "", "exit 1", sample(t, "node/"+name)))
		assert.Equal(t, map[string]string{
			"passes": "", "fails #1": prefixes[0] + "Expected values to be strictly equal: 1 !== 2",
			"pool/opens": "", "pool/when full/waits": prefixes[1] + "stale connection",
			"parent/child": "", "parent": prefixes[1] + "own failure",
		}, got, name)
		assert.Equal(t, wire.Other, judged(t, "opens", "exit 1", sample(t, "node/"+name)).Status, name)
	}
}

func TestPlainTAPIsRead(t *testing.T) {
	const output = "1..4\nok 1 starts\nnot ok 2 stops\n# (in test file a.bats, line 7)\n#   `stop' failed\nok 3 # skip no tmux\nok 4\n"
	assert.Equal(t, map[string]string{"starts": "", "stops": "`stop' failed", "test 4": ""}, signatures(judged(t, "", "exit 1", output)))
	assert.True(t, judged(t, "", "pass", output+"1..1\nok 1 stops\n").Masked)
	const dashes = "1..3\nok 1 a\n---\nnot ok 2 b\n  ---\n  error: |-\n    differs\n    ...\n    late\n  ...\nok 3 c\n"
	assert.Equal(t, map[string]string{"a": "", "b": "differs ... late", "c": ""}, signatures(judged(t, "", "exit 1", dashes)))
	assert.Empty(t, judged(t, "", "exit 1", "ok 1 file copied\n✔ done\nnot ok\n").Tests)
}

func TestThousandsOfSubtestsAreAllCounted(t *testing.T) {
	var output strings.Builder
	output.WriteString("=== RUN   TestBig\n")
	for i := range 5000 {
		name, result := fmt.Sprintf("TestBig/%s%d", strings.Repeat("long_", 40), i), "PASS"
		fmt.Fprintf(&output, "=== RUN   %s\n", name)
		if i == 2500 {
			result = "FAIL"
			output.WriteString("    a_test.go:9: stale\n")
		}
		fmt.Fprintf(&output, "--- %s: %s (0.00s)\n", result, name)
	}
	trial := judged(t, "stale", "exit 1", output.String()+"--- FAIL: TestBig (0.01s)\nFAIL\n")
	assert.Equal(t, wire.Fail, trial.Status)
	assert.Len(t, trial.Tests, 5000)
	assert.True(t, strings.HasSuffix(trial.Signature, "long_2500: a_test.go: stale"), trial.Signature)
}

func TestAFilterThatSelectsNothingIsRefusedForEveryRunner(t *testing.T) {
	const goIdle = "ok  \tm\t0.01s [no tests to run]\n"
	for _, c := range []struct {
		command, outcome, output string
		refused                  bool
	}{
		{"cargo test nosuch", "pass", sample(t, "rust/none"), true},
		{"node --test", "pass", sample(t, "node/none-tap"), true},
		{"node --test", "pass", sample(t, "node/none-spec"), true},
		{"node --test", "pass", "TAP version 13\n1..0\n# tests 0\n# duration_ms 10.2\n", true},
		{"node --test --test-name-pattern=x", "pass", "TAP version 13\nok 1 - a.test.js\n1..1\n", true},
		{"node --test", "pass", "TAP version 13\nok 1 - a.test.js\n1..1\n", false},
		{"python3 -m unittest -k x", "pass", "\n-----\nRan 0 tests in 0.000s\n\nOK\n", true},
		{"python3 -m unittest -k x", "exit 5", "\n-----\nRan 0 tests in 0.000s\n\nNO TESTS RAN\n", true},
		{"python3 -m unittest", "pass", "Ran 0 tests in 0.000s\n\nOK\nRan 1 test in 0.000s\n\nOK\n", false},
		{"pytest -qq -k x", "exit 5", "\n", true},
		{"pytest -qq a.py::x", "exit 4", "ERROR: not found: /work/a.py::x\n", true},
		{"./check", "exit 5", "", false},
		{"go test -run Nope ./...", "pass", goIdle, true},
		{"go test -run '^$' ./...; cargo test nosuch", "pass", goIdle + sample(t, "rust/none"), true},
		{"./typo-then-work", "pass", goIdle + "served 3 requests\n", true},
		{"./build-then-test", "pass", goIdle + "ok  \tm\t0.01s\n", false},
	} {
		_, err := hear(t, commanded("sh", "-c", c.command), c.outcome, c.output)
		assert.Equal(t, c.refused, err != nil, "%s: %q", c.command, c.output)
	}
}

func TestAScriptMayRunNoTestWhereItsExitCodeIsTrusted(t *testing.T) {
	trial, err := hear(t, wire.Block{TrustExitCode: true}, "pass", "ok  \tm\t0.01s [no tests to run]\n")
	require.NoError(t, err)
	assert.Equal(t, wire.Pass, trial.Status)
}

func TestABrokenEnvironmentIsToldFromAFailure(t *testing.T) {
	broken := func(match, output string) string {
		j, err := New(&wire.Block{Match: match}, cause.NewSource(nil, nil))
		require.NoError(t, err)
		h := j.Open()
		h.Write([]byte(output))
		require.NoError(t, h.Decide(&wire.Trial{Status: wire.Fail, Outcome: "exit 1", Output: []byte(output)}))
		return h.Broken
	}
	for output, want := range map[string]string{
		sample(t, "pytest/import"):                                      "ModuleNotFoundError: No module named 'nosuch'\n.*\n.*--env PYTHONPATH=src",
		sample(t, "pytest/unittest-import"):                             "ModuleNotFoundError: No module named 'nosuch'\n.*--package",
		sample(t, "node/broken"):                                        "Cannot find module 'nosuch'\n.*npm ci",
		"/usr/bin/python3: No module named pytest\n":                    "No module named pytest\n.*--package",
		"E       fixture 'mocker' not found\n3 errors in 0.1s\n":        "'mocker' not found\n.*plugin",
		"error[E0425]: no `x` here\nerror: could not compile `a` due\n": "no `x` here\n.*--image",
	} {
		assert.Regexp(t, want, broken("", output))
	}
	assert.Empty(t, broken("nosuch", sample(t, "pytest/import")))
	assert.Empty(t, broken("", "E   ImportError: in a test\n1 failed in 0.1s\n"))
	assert.Empty(t, broken("", "E   OSError: a fixture lost a race\n1 error in 0.1s\n"))
}

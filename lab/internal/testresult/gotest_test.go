package testresult

import (
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// verdicts spells each test as "pass NAME", "fail NAME" or "masked NAME".
func verdicts(tests []Test) []string {
	var lines []string
	for _, test := range tests {
		switch {
		case test.Masked && test.Failed:
			lines = append(lines, "masked "+test.Name)
		case test.Failed:
			lines = append(lines, "fail "+test.Name)
		default:
			lines = append(lines, "pass "+test.Name)
		}
	}
	return lines
}

func textOf(tests []Test, name string) string {
	if i := slices.IndexFunc(tests, func(t Test) bool { return t.Name == name }); i >= 0 {
		return tests[i].Text
	}
	return ""
}

// sample runs a program in the sample module, whose tests are meant to fail.
func sample(t *testing.T, program string, args ...string) []byte {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Dir = "testdata/sample"
	output, _ := cmd.CombinedOutput()
	return output
}

func TestOutputOfARealTestBinary(t *testing.T) {
	binary := filepath.Join(t.TempDir(), "sample.test")
	require.Empty(t, string(sample(t, "go", "test", "-c", "-vet=off", "-o", binary)))

	for _, c := range []struct {
		flags string
		want  []string
		text  string // of the one that fails
	}{
		{"-test.run=Passes|Fails|Skips", []string{"pass TestPasses", "fail TestFails"}, "got 1, want 2"},
		{"-test.run=Table", []string{"pass TestTable/good", "fail TestTable/deep/bad_one"}, "deep failure"},
		{"-test.run=SideBySide", []string{"fail TestSideBySide/a", "pass TestSideBySide/b"}, "from a"},
		{"-test.run=NoNewline", []string{"fail TestNoNewline"}, "dots..."},
		{"-test.run=Quotes", []string{"pass TestQuotes"}, ""},
		{"-test.run=FirstOnly -test.count=3", []string{"fail TestFirstOnly"}, "first call"},
		{"-test.run=WaitsItsTurn|Panics", []string{"pass TestPanics/before", "fail TestPanics/inside"}, "panic: boom"},
		{"-test.run=Bystander|Culprit", []string{"fail TestCulprit"}, "panic: beside another"},
		{"-test.run=Passes|Exits", []string{"pass TestPasses", "fail TestExits"}, "giving up"},
		{"-test.run=Example", []string{"fail Example"}, "want:\nno"},
	} {
		for _, form := range []string{"-test.v=true", "-test.v=test2json"} {
			t.Run(c.flags+" "+form, func(t *testing.T) {
				output := sample(t, binary, append(strings.Fields(c.flags), form, "-test.parallel=4")...)
				tests := FromGo(output)
				require.ElementsMatch(t, c.want, verdicts(tests), "%s", output)
				for _, test := range tests {
					assert.False(t, test.Quiet)
					if test.Failed {
						assert.Contains(t, test.Text, c.text)
						assert.NotContains(t, test.Text, "from b")
					}
				}
				assert.False(t, NoTestsRan(output))
			})
		}
	}

	t.Run("a panic in the background is the running subtest's", func(t *testing.T) {
		tests := FromGo(sample(t, binary, "-test.v", "-test.run=WaitsItsTurn|Goroutine"))
		assert.Equal(t, []string{"fail TestGoroutine/inside"}, verdicts(tests))
	})
	t.Run("without -v only failures are named", func(t *testing.T) {
		tests := FromGo(sample(t, binary, "-test.run=Passes|Fails|Table|Panics"))
		require.Equal(t, []string{"fail TestFails", "fail TestTable/deep/bad_one", "fail TestPanics/inside"}, verdicts(tests))
		assert.True(t, tests[0].Quiet)
		assert.Contains(t, tests[1].Text, "deep failure")
		assert.Contains(t, tests[2].Text, "panic: boom")
	})
	t.Run("a pass in a second run of the binary masks the failure", func(t *testing.T) {
		first := sample(t, binary, "-test.v", "-test.run=FirstOnly|Fails|Passes")
		t.Setenv("RERUN", "1")
		tests := FromGo(append(first, sample(t, binary, "-test.v", "-test.run=FirstOnly|Fails")...))
		assert.Equal(t, []string{"pass TestPasses", "fail TestFails", "masked TestFirstOnly"}, verdicts(tests))
		assert.Contains(t, textOf(tests, "TestFirstOnly"), "first call")
	})
	t.Run("announced packages stay apart after a crash", func(t *testing.T) {
		output := slices.Concat(
			[]byte(PackageLine("m/a")+"\n"), sample(t, binary, "-test.v", "-test.run=Exits"),
			[]byte(PackageLine("m/b")+"\n"), sample(t, binary, "-test.v", "-test.run=Passes"))
		assert.Equal(t, []string{"fail m/a.TestExits", "pass m/b.TestPasses"}, verdicts(FromGo(output)))
	})
	t.Run("a pattern that matches no subtest", func(t *testing.T) {
		none := sample(t, binary, "-test.v", "-test.run=Table/nothing")
		some := sample(t, binary, "-test.v", "-test.run=Table/good")
		assert.True(t, NoTestsRan(none))
		assert.True(t, NoTestsRan(slices.Concat(none, none)))
		assert.False(t, NoTestsRan(slices.Concat(none, some)))
		assert.False(t, NoTestsRan(slices.Concat(some, none)))
	})
}

func TestOutputOfGoTestTellsPackagesApart(t *testing.T) {
	for _, form := range []string{"-v", "-json"} {
		output := sample(t, "go", "test", "-vet=off", form, "-run=Fails|Passes", "./...")
		assert.ElementsMatch(t, []string{"pass sample.TestPasses", "fail sample.TestFails", "pass sample/other.TestFails"}, verdicts(FromGo(output)), "%s", output)
	}
}

func TestARetryOfAQuietGoTestMasksTheFailure(t *testing.T) {
	const failing = "--- FAIL: TestA (0.00s)\nFAIL\nFAIL\tm/a\t0.01s\nFAIL\n"
	assert.Equal(t, []string{"masked TestA"}, verdicts(FromGo([]byte(failing+"ok  \tm/a\t0.01s\n"))))
	assert.Equal(t, []string{"fail m/a.TestA"}, verdicts(FromGo([]byte(failing+"ok  \tm/b\t0.01s\n"))))
}

func TestRunsThatShowNothing(t *testing.T) {
	for output, want := range map[string][2]bool{ // no test ran, all were skipped
		"=== RUN   TestA\n    a_test.go:5: no tmux\n--- SKIP: TestA (0.00s)\nPASS\n": {false, true},
		"--- SKIP: TestA (0.00s)\n--- PASS: TestB (0.00s)\nPASS\n":                   {false, false},
		"====== 2 skipped, 1 deselected in 0.01s ======\n":                           {false, true},
		"1 passed, 2 skipped in 0.01s\n":                                             {false, false},
		"\x1b[33m===== \x1b[1m2 deselected\x1b[0m in 0.01s =====\n":                  {true, false},
		"no tests ran in 0.00s\n":                                                    {true, false},
		"no tests ran in 0.00s\n1 failed in 0.20s\n":                                 {false, false},
		"1 deselected, 1 error in 0.10s\n":                                           {false, false},
		"":                                                                           {false, false},
	} {
		assert.Equal(t, want, [2]bool{PytestRanNothing([]byte(output)), AllSkipped([]byte(output))}, output)
	}
}

const timedOut = `panic: test timed out after 1s
	running tests:
		TestHangs (1s)
		TestHangs/inside (1s)

goroutine 17 [running]:
testing.(*M).startAlarm.func1()
`

const raced = `=== RUN   TestCount
==================
WARNING: DATA RACE
Read at 0x00c000012345 by goroutine 8:
  m.add()
      m/a.go:5 +0x2e
==================
    testing.go:1617: race detected during execution of test
--- FAIL: TestCount (0.00s)
=== RUN   TestNext
--- PASS: TestNext (0.00s)
FAIL
`

func TestEndsThatNeedAClockOrACompilerForC(t *testing.T) {
	started := "=== RUN   TestIdle\n=== PAUSE TestIdle\n=== RUN   TestHangs\n=== RUN   TestHangs/inside\n"
	for name, output := range map[string]string{"verbose": started + timedOut, "quiet": timedOut, "killed": started} {
		assert.Equal(t, []string{"fail TestHangs/inside"}, verdicts(FromGo([]byte(output))), name)
	}
	tests := FromGo([]byte(strings.ReplaceAll(raced, "\n", "\r\n")))
	assert.Equal(t, []string{"fail TestCount", "pass TestNext"}, verdicts(tests))
	assert.Contains(t, tests[0].Text, "DATA RACE")
}

func TestAPanicThatATestOnlyPrintsFailsNothing(t *testing.T) {
	output := "=== RUN   TestChild\npanic: expected\n\ngoroutine 1 [running]:\n--- PASS: TestChild (0.01s)\nPASS\n"
	assert.Equal(t, []string{"pass TestChild"}, verdicts(FromGo([]byte(output))))
}

func TestOtherOutputHasNoTestsAndCostsNoMemory(t *testing.T) {
	output := []byte(strings.Repeat("--- a/file\nPASS\n=== header ===\n", 1000))
	assert.Zero(t, testing.AllocsPerRun(1, func() {
		if FromGo(output) != nil || Reran(output) || NoTestsRan(output) {
			t.Error("found tests")
		}
	}))
}

func FuzzFromGo(f *testing.F) {
	for _, seed := range []string{timedOut, raced, PackageLine("a") + "\n" + raced, `{"Action":"output","Package":"p","Output":"--- FAIL: TestA/b (0.00s)\n"}`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, output []byte) {
		tests := FromGo(output)
		MarkReruns(tests, output)
		NoTestsRan(output)
		requireConsistent(t, tests)
	})
}

func requireConsistent(t *testing.T, tests []Test) {
	t.Helper()
	seen := map[string]bool{}
	for _, test := range tests {
		require.False(t, seen[test.Name], "%q twice", test.Name)
		require.True(t, test.Failed || !test.Masked && test.Text == "", "%+v", test)
		seen[test.Name] = true
	}
}

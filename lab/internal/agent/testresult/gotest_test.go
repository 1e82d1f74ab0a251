package testresult

import (
	"os"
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

func fromGo(output []byte) []Test { return Read(string(output)).Tests }

func noTestsRan(output []byte) bool {
	report := Read(string(output))
	return report.Idle && !report.Ran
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
	require.Empty(t, string(sample(t, "go", "test", "-c", "-trimpath", "-vet=off", "-o", binary)))

	for _, c := range []struct {
		flags string
		want  []string
		text  string // of the one that fails
	}{
		{"-test.run=Passes|Fails|Skips", []string{"pass TestPasses", "fail TestFails"}, "got 1, want 2"},
		{"-test.run=Table", []string{"pass TestTable/good", "fail TestTable/deep/bad_one"}, "deep failure"},
		{"-test.run=Siblings", []string{"fail TestSiblings/a", "fail TestSiblings/a/b", "fail TestSiblings/p", "fail TestSiblings/p/q", "fail TestSiblings/x/y"}, "own"},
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
				tests := fromGo(output)
				require.ElementsMatch(t, c.want, verdicts(tests), "%s", output)
				for _, test := range tests {
					assert.False(t, test.Quiet)
					if test.Failed {
						assert.Contains(t, test.Text+test.Crash, c.text)
						assert.NotContains(t, test.Text, "from b")
					}
				}
				assert.False(t, noTestsRan(output))
			})
		}
	}

	t.Run("a panic in the background is the running subtest's", func(t *testing.T) {
		tests := fromGo(sample(t, binary, "-test.v", "-test.run=WaitsItsTurn|Goroutine"))
		assert.Equal(t, []string{"fail TestGoroutine/inside"}, verdicts(tests))
	})
	t.Run("without -v only failures are named", func(t *testing.T) {
		tests := fromGo(sample(t, binary, "-test.run=Passes|Fails|Table|Panics"))
		require.Equal(t, []string{"fail TestFails", "fail TestTable/deep/bad_one", "fail TestPanics/inside"}, verdicts(tests))
		assert.True(t, tests[0].Quiet)
		assert.Contains(t, tests[1].Text, "deep failure")
		assert.Contains(t, tests[2].Crash, "panic: boom")
	})
	t.Run("without -v a sibling is no parent", func(t *testing.T) {
		assert.Len(t, fromGo(sample(t, binary, "-test.run=Siblings")), 5)
	})
	t.Run("a pass in a second run of the binary masks the failure", func(t *testing.T) {
		first := sample(t, binary, "-test.v", "-test.run=FirstOnly|Fails|Passes")
		t.Setenv("RERUN", "1")
		tests := fromGo(append(first, sample(t, binary, "-test.v", "-test.run=FirstOnly|Fails")...))
		assert.Equal(t, []string{"pass TestPasses", "fail TestFails", "masked TestFirstOnly"}, verdicts(tests))
		assert.Contains(t, textOf(tests, "TestFirstOnly"), "first call")
	})
	t.Run("announced packages stay apart after a crash", func(t *testing.T) {
		output := slices.Concat(
			[]byte(PackageLine("m/a")+"\n"), sample(t, binary, "-test.v", "-test.run=Exits"),
			[]byte(PackageLine("m/b")+"\n"), sample(t, binary, "-test.v", "-test.run=Passes"))
		assert.Equal(t, []string{"fail m/a.TestExits", "pass m/b.TestPasses"}, verdicts(fromGo(output)))
	})
	t.Run("a pattern that matches no subtest", func(t *testing.T) {
		none := sample(t, binary, "-test.v", "-test.run=Table/nothing")
		some := sample(t, binary, "-test.v", "-test.run=Table/good")
		assert.True(t, noTestsRan(none))
		assert.True(t, noTestsRan(slices.Concat(none, none)))
		assert.False(t, noTestsRan(slices.Concat(none, some)))
		assert.False(t, noTestsRan(slices.Concat(some, none)))
	})
}

func TestOutputOfGoTestTellsPackagesApart(t *testing.T) {
	for _, form := range []string{"-v", "-json"} {
		output := sample(t, "go", "test", "-trimpath", "-vet=off", form, "-run=Fails|Passes", "./...")
		assert.ElementsMatch(t, []string{"pass sample.TestPasses", "fail sample.TestFails", "pass sample/other.TestFails"}, verdicts(fromGo(output)), "%s", output)
	}
}

func TestARetryOfAQuietGoTestMasksTheFailure(t *testing.T) {
	const failing = "--- FAIL: TestA (0.00s)\nFAIL\nFAIL\tm/a\t0.01s\nFAIL\n"
	assert.Equal(t, []string{"masked TestA"}, verdicts(fromGo([]byte(failing+"ok  \tm/a\t0.01s\n"))))
	assert.Equal(t, []string{"fail m/a.TestA"}, verdicts(fromGo([]byte(failing+"ok  \tm/b\t0.01s\n"))))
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
		assert.Equal(t, []string{"fail TestHangs/inside"}, verdicts(fromGo([]byte(output))), name)
	}
	tests := fromGo([]byte(strings.ReplaceAll(raced, "\n", "\r\n")))
	assert.Equal(t, []string{"fail TestCount", "pass TestNext"}, verdicts(tests))
	assert.Contains(t, tests[0].Text, "DATA RACE")
}

func TestAPanicThatATestOnlyPrintsFailsNothing(t *testing.T) {
	output := "=== RUN   TestChild\npanic: expected\n\ngoroutine 1 [running]:\n--- PASS: TestChild (0.01s)\nPASS\n"
	assert.Equal(t, []string{"pass TestChild"}, verdicts(fromGo([]byte(output))))
}

func TestOtherOutputHasNoTests(t *testing.T) {
	assert.Zero(t, Read(strings.Repeat("--- a/file\nPASS\n=== header ===\n", 1000)))
}

func FuzzFromGo(f *testing.F) {
	for _, seed := range []string{timedOut, raced, PackageLine("a") + "\n" + raced, `{"Action":"output","Package":"p","Output":"--- FAIL: TestA/b (0.00s)\n"}`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, output []byte) {
		tests := fromGo(output)
		Read(string(output)).MarkReruns(tests)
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

func FuzzEveryRunner(f *testing.F) {
	samples, err := filepath.Glob("testdata/*/*.txt")
	require.NoError(f, err)
	for _, name := range samples {
		text, err := os.ReadFile(name)
		require.NoError(f, err)
		f.Add(string(text))
	}
	f.Fuzz(func(t *testing.T, output string) {
		for _, test := range Read(output).Tests {
			require.True(t, test.Failed || !test.Masked && test.Text == "", "%+v", test)
		}
	})
}

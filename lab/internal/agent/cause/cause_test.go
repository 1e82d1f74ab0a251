package cause

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/racelab/racelab/lab/internal/agent/failure"
	"github.com/racelab/racelab/lab/internal/agent/secret"
	"github.com/racelab/racelab/lab/internal/agent/testresult"
	"github.com/racelab/racelab/lab/internal/agent/wire"
)

func failureIn(t *testing.T, source *Source, output string) failure.Failure {
	t.Helper()
	tests := testresult.Read(output).Tests
	failed := slices.IndexFunc(tests, func(test testresult.Test) bool { return test.Failed })
	require.GreaterOrEqual(t, failed, 0, output)
	return source.Of(tests[failed], false)
}

// moved is the failing package after an edit that puts three lines before its tests.
func moved(t *testing.T) fs.FS {
	files := fstest.MapFS{}
	for _, name := range []string{"failing_test.go", "helpers/helpers.go"} {
		text, err := os.ReadFile("testdata/failing/" + name)
		require.NoError(t, err)
		files[name] = &fstest.MapFile{Data: []byte(strings.Replace(string(text), "var first", "\n\n\nvar first", 1))}
	}
	return files
}

func TestTheTwoWaysOfAGoTestAreTwoFailures(t *testing.T) {
	binary := filepath.Join(t.TempDir(), "failing.test")
	build := exec.CommandContext(t.Context(), "go", "test", "-c", "-vet=off", "-o", binary, "./testdata/failing")
	build.Env = append(build.Environ(), "CGO_ENABLED=0") // with cgo, Go does not notice that every goroutine is asleep
	built, err := build.CombinedOutput()
	require.NoError(t, err, string(built))
	run := func(test, way string, flags ...string) string {
		cmd := exec.CommandContext(t.Context(), binary, append(flags, "-test.run=^"+test+"$")...)
		cmd.Env = append(cmd.Environ(), "WAY="+way)
		output, _ := cmd.CombinedOutput() // it is meant to fail
		return string(output)
	}
	source, edited := NewSource(os.DirFS("testdata/failing"), nil), NewSource(moved(t), nil)

	for test, c := range map[string]struct {
		entry    string // of the first way
		wordless bool   // a log of another revision has too little to go by
	}{
		"TestCleanup":     {entry: `assertion in TestCleanup: if first { t.Fatalf("job %s did not start", id()) }`},
		"TestSameWords":   {entry: `assertion in TestSameWords: if first { t.Fatal("timed out") }`, wordless: true},
		"TestBareErrors":  {entry: `assertion in TestBareErrors: err := failsIf(first); if err != nil { t.Fatal(err) }`, wordless: true},
		"TestTestify":     {entry: `assertion in TestTestify: require.True(t, !first, "worker %s did not start", id())`},
		"TestTestifyBare": {entry: `assertion in TestTestifyBare: require.True(t, !first)`, wordless: true},
		"TestTestifyHelper": {
			entry: `assertion in mustHold: require.True(t, holds) < TestTestifyHelper: mustHold(t, !first)`, wordless: true,
		},
		"TestMarkedHelper": {
			entry: `assertion in Check: if !open { t.Error("it is closed") } < TestMarkedHelper: helpers.Check(t, !first, first)`,
		},
		"TestUnmarkedHelper":   {entry: `assertion in waitFor: if !came { t.Fatalf("%s: waited for %s", id(), what) } ["the start"]`},
		"TestErrorsOfAHelper":  {entry: `assertion in must: if err != nil { t.Fatal(err) } [no job]`, wordless: true},
		"TestTable":            {entry: `assertion in TestTable: if c.fails { t.Errorf("%s: got %s", c.name, id()) } ["empty input"]`},
		"TestLogThenFail":      {entry: `assertion in TestLogThenFail: if first { t.Log("too early") }`},
		"TestErrorThenPanic":   {entry: `assertion in TestErrorThenPanic: if first { t.Error("no server") }`},
		"TestPanicInGoroutine": {entry: `panic in TestPanicInGoroutine: go func() { *jobs[0]++ }() [invalid memory address or nil pointer dereference]`},
		"TestHangs":            {entry: `hang in TestHangs: lock.Lock() #2`, wordless: true},
	} {
		t.Run(test, func(t *testing.T) {
			one, again := failureIn(t, source, run(test, "1", wire.GoTestFlag)), failureIn(t, source, run(test, "1", wire.GoTestFlag))
			other := failureIn(t, source, run(test, "2", wire.GoTestFlag))
			assert.Equal(t, c.entry, one.Entry())
			assert.Equal(t, one.Key(), again.Key())
			assert.NotEqual(t, one.Key(), other.Key())
			assert.True(t, failure.Same(one, again))
			assert.False(t, failure.Same(one, other))
			assert.True(t, failure.Same(failure.FromEntry(test, one.Entry()), again))
			assert.False(t, failure.Same(failure.FromEntry(test, one.Entry()), other))
			assert.False(t, failure.Same(failure.FromEntry(test, one.Signature), other), "an old entry")

			if c.wordless {
				return
			}
			for _, revision := range []*Source{source, edited} {
				log := testresult.Read(run(test, "1"))
				failed := slices.Concat(log.Tests, log.Crashes)
				require.Len(t, failed, 1)
				logged := revision.Logged(failed[0])
				assert.True(t, failure.Same(logged, one), "%+v", logged)
				assert.False(t, failure.Same(logged, other), "%+v", logged)
			}
		})
	}
}

func sourceOf(files ...string) *Source {
	tree := fstest.MapFS{}
	for pair := range slices.Chunk(files, 2) {
		tree[pair[0]] = &fstest.MapFile{Data: []byte(pair[1])}
	}
	return NewSource(tree, nil)
}

func TestAnEditThatMovesAnAssertionChangesNothing(t *testing.T) {
	const body = "func TestA(t *testing.T) {\n%sif !ok {\nt.Fatal(\"lost\")\n}\n}"
	before := sourceOf("a_test.go", "package m\n"+strings.Replace(body, "%s", "", 1)).
		Of(testresult.Test{Name: "TestA", Text: "    a_test.go:4: lost"}, false)
	after := sourceOf("m/b_test.go", "package m\n\n"+strings.Replace(body, "%s", "if late {\nt.Fatal(\"lost\")\n}\n", 1))
	assert.True(t, failure.Same(before, after.Of(testresult.Test{Name: "TestA", Text: "    b_test.go:8: lost"}, false)))
	assert.False(t, failure.Same(before, after.Of(testresult.Test{Name: "TestA", Text: "    b_test.go:5: lost"}, false)))
}

func TestAFileIsLookedForInItsTestsPackage(t *testing.T) {
	source := sourceOf(
		"a/x_test.go", "package a\nfunc TestX(t *testing.T) {\nt.Fatal(a)\n}",
		"b/x_test.go", "package b\nfunc TestX(t *testing.T) {\nt.Fatal(b)\n}",
		"c/x_test.go", "package c\nfunc TestY(t *testing.T) {\nt.Fatal(c)\n}",
	)
	for test, file := range map[string]string{"m/a.TestX": "a/x_test.go", "m/b.TestX/sub": "b/x_test.go", "TestY": "c/x_test.go"} {
		assert.Equal(t, file, source.Of(testresult.Test{Name: test, Text: "    x_test.go:3: no"}, false).Frames[0].File)
	}
}

func TestOtherRunnersFailuresHaveTheUsersFrames(t *testing.T) {
	source := sourceOf(
		"src/test/java/a/T.java", "class T {\n  @Test void t() {\n    open();\n    assertEquals(1, n);\n  }\n}",
		"tests/test_a.py", "def check(n):\n    assert n == 1\n\ndef test_a():\n    check(2)\n    {}[1]\n",
		"a.test.js", "test('works', () => {\n  assert.ok(done);\n});",
		"src/lib.rs", "fn works() {\n    assert!(done, \"late\");\n}",
		"a.bats", "@test 'stops' {\n  stop\n}",
		"m_test.go", "package m\nvar _ = It(\"is racy\", func() {\n\tExpect(n).To(Equal(1))\n})",
	)
	const launcher = "\tat org.junit.platform.console.ConsoleLauncher.main(ConsoleLauncher.java:38)\n"
	for _, c := range []struct{ text, signature, entry string }{
		{
			"java.lang.IllegalStateException: the pool is closed\n\tat a.T.t(T.java:3)\n" +
				"\tat java.base/java.util.ArrayList.forEach(ArrayList.java:1511)\n" + launcher,
			"java.lang.IllegalStateException: the pool is closed", "panic in t: open(); [IllegalStateException]",
		},
		{
			"org.opentest4j.AssertionFailedError: expected: <1>\nbut was: <0>\n" +
				"\tat org.junit.jupiter.api.Assertions.assertEquals(Assertions.java:5)\n\tat a.T.t(T.java:4)\n" + launcher,
			"org.opentest4j.AssertionFailedError: expected: <1> but was: <0>", "assertion in t: assertEquals(1, n);",
		},
		{
			">       check(2)\ntests/test_a.py:5: \n_ _ _\n>       assert n == 1\nE       assert 2 == 1\n" +
				"tests/test_a.py:2: AssertionError\n--- Captured stdout call ---\ntests/test_a.py:6: in x\n",
			"assert 2 == 1", "assertion in check: assert n == 1 < test_a: check(2)",
		},
		{
			"Traceback (most recent call last):\n  File \"/usr/lib/python3.11/unittest/case.py\", line 5, in run\n" +
				"  File \"/work/tests/test_a.py\", line 6, in test_a\n    {}[1]\nKeyError: 1\n",
			"KeyError: 1", "panic in test_a: {}[1] [KeyError]",
		},
		{
			"  location: '/work/a.test.js:1:1'\n  error: 'not done'\n  name: 'AssertionError'\n  stack: |-\n" +
				"    TestContext.<anonymous> (file:///work/a.test.js:2:10)\n    Test.run (node:internal/test_runner/test:796:25)\n",
			"not done", "assertion in works: assert.ok(done);",
		},
		{"thread 'works' panicked at src/lib.rs:2:5:\nlate\n", "src/lib.rs: late", `assertion in works: assert!(done, "late");`},
		{" (in test file a.bats, line 2)\n   `stop' failed\n", "`stop' failed", "assertion in stops: stop"},
		{
			"\x1b[38;5;9m• [FAILED] [0.021 seconds]\x1b[0m\nworker [It] is racy\nm/m_test.go:2\n\n  [FAILED] Expected\n" +
				"      <int>: 0\n  In [It] at: m/m_test.go:3 @ 01/02/27\n------------------------------\n" +
				"FAIL! -- 1 Passed | 1 Failed | 0 Pending | 0 Skipped\n",
			"worker is racy: Expected <int>: 0", "assertion in m_test.go: Expect(n).To(Equal(1)) [worker is racy]",
		},
	} {
		found := source.Of(testresult.Test{Name: "t", Text: c.text}, false)
		assert.Equal(t, c.signature, found.Signature)
		assert.Equal(t, c.entry, found.Entry())
	}
}

func TestAPrivateValueIsHiddenBeforeItsNumbersAreBlanked(t *testing.T) {
	source := NewSource(nil, secret.New([]string{"DSN=postgres://me:hunter22@127.0.0.1:5432/db"}))
	found := source.Of(testresult.Test{Text: "cannot open postgres://me:hunter22@127.0.0.1:5432/db"}, false)
	assert.Equal(t, failure.Failure{Message: "cannot open $DSN", Signature: "cannot open $DSN"}, found)
}

func TestPytestsSkipsGetTheNamesOfTheirTests(t *testing.T) {
	source := sourceOf("tests/test_a.py", "class TestA:\n    @skipif(\n        x)\n    def test_a(self):\n        pass\n\ndef test_b():\n    skip()\n")
	for place, name := range map[string]string{
		"tests/test_a.py:2": "tests.test_a.TestA.test_a", "tests/test_a.py:8": "tests.test_a.test_b",
		"tests/test_a.py": "tests.test_a", "gone.py:3": "gone.py:3", "TestGo": "TestGo",
	} {
		assert.Equal(t, name, source.TestAt(place))
	}
}

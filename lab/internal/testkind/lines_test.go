package testkind_test

import (
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/racelab/racelab/lab/internal/agent/lines"
	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/testkind"
	"github.com/racelab/racelab/lab/internal/testkind/gotest/rewrite"
)

const launcher = "java -cp out org.junit.platform.console.ConsoleLauncher"

func TestTheJVMsAndNodesRunnersRunOnlyTheTestsNamed(t *testing.T) {
	for _, c := range []struct{ command, test, want string }{
		{launcher + " -cp lib --scan-classpath out -c a.B --details none", "a.B.c()", launcher + " -cp lib --details none --select-method=a.B#c"},
		{launcher + " --select-package=a", "a.B.c(Path)", launcher + " --select-class=a.B"},
		{"mvn -o -Dtest=Old test", "a.B.c", "mvn -o test -Dtest=a.B#c -DfailIfNoTests=false -Dsurefire.failIfNoSpecifiedTests=false"},
		{"node -r setup.js --test --test-name-pattern old test", "test/a.js > b.c", `node -r setup.js --test --test-name-pattern=^b\.c$$ test/a.js`},
		{"node --test dir", "a/b (2)", `node --test --test-name-pattern=^a/b~\(2\)$$ --test-name-pattern=^b~\(2\)$$ --test-name-pattern=^a/b$$ --test-name-pattern=^b$$ dir`},
	} {
		runner, err := testkind.Of(stepsOf(c.command))
		require.NoError(t, err)
		selected, err := runner.Select(stepsOf(c.command), []string{c.test})
		require.NoError(t, err)
		assert.Equal(t, stepsOf(strings.ReplaceAll(c.want, "$$", "$")), selected, c.command)
	}
}

func TestTheirTestsAreListedFromTheResultsOfARun(t *testing.T) {
	table, _ := lines.Read(fstest.MapFS{"a.test.js": {Data: []byte("test('adds', () => {});\nit('GET /a', f);\nit('GET /a/b', f);")}})
	for _, c := range []struct {
		command       string
		results, want []string
	}{
		{launcher, []string{"a.B.c()", "a.B.d(int)[1]", "a.B.d(int)[2]"}, []string{"a.B.c()", "a.B.d(int)"}},
		{"mvn test", []string{"a.B.c", "a.B.has a display name"}, nil},
		{"node --test", []string{"sums/adds/a failed subtest", "other/part", "other"}, []string{"a.test.js > sums/adds", "other"}},
		{"node --test", []string{"GET /a", "GET /a/b"}, []string{"a.test.js > GET /a", "a.test.js > GET /a/b"}},
		{"node --test", []string{"other", "plain.test.js"}, nil},
	} {
		runner, err := testkind.Of(stepsOf(c.command))
		require.NoError(t, err)
		assert.Equal(t, c.want, runner.Listed(nil, wire.Listing{Results: c.results, Table: table}), c.command)
	}
	assert.True(t, testkind.IsResultOf("a.B.d(int)[2]", "a.B.d(int)"))
	assert.True(t, testkind.IsResultOf("sums/adds", "a.test.js > sums/adds"))
	assert.True(t, testkind.SameName("B.c", "a.B.c()"))
}

func TestAPatchEditsTheHeldLine(t *testing.T) {
	for _, c := range []struct{ file, line, part, want string }{
		{"A.java", "  done = true;", "", "+  LateA1.here();\n"},
		{"A.java", "  run(() -> add(1, 2), 3);", "lambda in ", "+  run(() -> { LateA1.here(); add(1, 2); }, 3);\n"},
		{"a.js", "if (x) await once(fs.rm(f));", "start of ", "+if (x) await once(late1((...args) => fs.rm(...args))(f));\n"},
	} {
		table, sources := lines.Read(fstest.MapFS{c.file: {Data: []byte(c.line + "\n")}})
		hold := wire.Hold{At: wire.Site{File: c.file, Text: c.part + strings.TrimSpace(c.line)}, For: time.Millisecond}
		patch, err := testkind.Patch(table, sources, []wire.Hold{hold}, rewrite.Seen{})
		require.NoError(t, err)
		assert.Contains(t, patch, c.want)
	}
}

package cilog_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/racelab/racelab/lab/internal/agent/cause"
	"github.com/racelab/racelab/lab/internal/agent/failure"
	"github.com/racelab/racelab/lab/internal/method/suite/cilog"
)

func TestNodesTwoReportersGiveOneFailure(t *testing.T) {
	logged := failure.Failure{Rough: true, Signature: "AssertionError [ERR_ASSERTION]: not equal"}
	assert.True(t, failure.Same(logged, failure.Failure{Signature: "not equal"}))
	assert.False(t, failure.Same(logged, failure.Failure{Signature: "not there"}))
}

func TestTheLogsOfTheJVMsAndNodesRunnersAreRead(t *testing.T) {
	const (
		said  = "org.opentest4j.AssertionFailedError: expected: <1> but was: <0>\n"
		stack = said + "\tat org.junit.jupiter.api.Assertions.assertEquals(Assertions.java:145)\n\tat shop.TillTest.pays(TillTest.java:2)\n\n[INFO] Results:\n"
		class = "[ERROR] Tests run: 2, Failures: 1, Errors: 0, Skipped: 0, Time elapsed: 0.1 s <<< FAILURE! - in shop.TillTest\n"
	)
	source := fstest.MapFS{
		"src/shop/TillTest.java": {Data: []byte("void pays() {\n  assertEquals(1, paid);\n}")},
		"till.test.js":           {Data: []byte("test('pays', () => {\n  assert(paid);\n});")},
	}
	for log, test := range map[string]string{
		class + "[ERROR] pays  Time elapsed: 0.02 s  <<< FAILURE!\n" + stack:                "shop.TillTest.pays",
		class + "[ERROR] pays(shop.TillTest)  Time elapsed: 0.02 s  <<< FAILURE!\n" + stack: "shop.TillTest.pays",
		class + "[ERROR] shop.TillTest.pays -- Time elapsed: 0.02 s <<< FAILURE!\n" + stack: "shop.TillTest.pays",
		"Failures (1):\n  JUnit Jupiter:TillTest:pays()\n    MethodSource [className = 'shop.TillTest', methodName = 'pays', methodParameterTypes = '']\n    => " +
			said + "       org.junit.jupiter.api.Assertions.assertEquals(Assertions.java:145)\n       shop.TillTest.pays(TillTest.java:2)\n       [...]\n": "shop.TillTest.pays",
		"TAP version 13\nnot ok 1 - pays\n  ---\n  error: 'unpaid'\n  stack: |-\n    TestContext.<anonymous> (/ci/till.test.js:2:3)\n  ...\n1..1\n": "pays",
	} {
		for _, stamp := range []string{"", "2030-01-02T03:04:05.678Z "} {
			path := filepath.Join(t.TempDir(), "log")
			require.NoError(t, os.WriteFile(path, []byte(stamp+strings.ReplaceAll(log, "\n", "\n"+stamp)), 0o600))
			failures, _, err := cilog.Read(path, cause.NewSource(source, nil))
			require.NoError(t, err, log)
			require.Len(t, failures, 1, log)
			assert.Equal(t, test, failures[0].Test, log)
			require.Len(t, failures[0].Frames, 1, log)
			assert.Equal(t, 2, failures[0].Frames[0].Line, log)
		}
	}
}

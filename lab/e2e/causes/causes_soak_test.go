//go:build soak

package causes_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/racelab/racelab/lab/e2e/user"
)

const pytest = "--package python3-pytest -- python3 -m pytest "

func TestOneTestGetsItsTrueCauseAndARecipeThatRepeats(t *testing.T) {
	for _, c := range []struct{ command, test, kind, says string }{
		{"./maporder", "TestList", "map-order", "profiles.go:13"},
		{"./leadzero", "TestRecode", "random", "draws 0x00"},
		{"./second", "TestRecent", "clock", "a second ends"},
		{"./shuffle", "TestTable", "test-order", "after TestOneColumn"},
		{"./chdir", "TestLibrary", "test-order", "beside TestService"},
		{"./finalizer", "TestExport", "collector", "after TestWrap"},
		{"./more", "TestLargeMap", "map-order", "slices.Collect"},
		{"./more", "Example_sizes", "map-order", "range map"},
		{"./more", "TestTwoDice", "random", "draws 11"},
		{"./more", "TestSeededByTime", "random", "the seed"},
		{"./more", "TestLastMonth", "clock", "a month ends|a year ends|31st"},
		{"./more", "TestTomorrow", "clock", "daylight time"},
		{"./more", "TestEpoch", "clock", "in the zone"},
		{"./more", "TestThirdReading", "clock", "midnight"},
		{"./more", "TestPool", "collector", "the collector runs before"},
		{"./more", "TestServe", "port", "found free, before"},
		{"./more", "TestCount", "data-race", "race detector"},
		{"python/test_links.py", "test_anchor", "map-order", "PYTHONHASHSEED"},
		{"python/test_more.py", "test_byte", "random", "draws 77"},
		{"python/test_more.py", "test_mode", "test-order", "test_verbose"},
		{"python/test_more.py", "test_port", "port", "found free"},
	} {
		t.Run(c.test, func(t *testing.T) {
			w, command := cases(t), "-- go test -run "+c.test+"$ "+c.command
			if strings.HasSuffix(c.command, ".py") {
				command = pytest + c.command + "::" + c.test
			}
			f := findingOf(t, hunted(w, 1, command), c.test)
			assert.EqualValues(t, c.kind, f.Kind)
			assert.Regexp(t, c.says, f.Cause)
			assert.GreaterOrEqual(t, w.Racelab("run", "--json", f.Recipe).Cell().Failures, 19)
		})
	}
}

func TestSoundTestsAreNotAccused(t *testing.T) {
	assert.Empty(t, hunted(cases(t), 0, "-- go test ./sound ./finalizer/fixed").Findings)
	assert.Empty(t, hunted(cases(t), 0, "-- go test -run Fixed ./...").Findings)
}

func TestASeedThatOnlyMissesIsNoFix(t *testing.T) {
	w := cases(t)
	w.Env = append(w.Env, user.OwnGit...)
	w.Run("sh", "-c", "echo results > .gitignore && git init -q && git add -A && git commit -qm base").Exits(0)
	const command = "-- go test -run TestRecode$ ./leadzero"
	recipe := findingOf(t, hunted(w, 1, command), "TestRecode").Recipe
	verdict := func(file, old, edited string) string {
		require.Contains(t, w.Read(file), old)
		w.Write(file, strings.Replace(w.Read(file), old, edited, 1))
		var printed struct{ Compare struct{ Verdict string } }
		w.Racelab(strings.Fields("compare HEAD . --json --under " + recipe + " " + command)...).Decode(&printed)
		return printed.Compare.Verdict
	}
	assert.Equal(t, "unchanged", verdict("leadzero/scalar_test.go", "\treturn scalar", "\trand.Read(scalar)\n\treturn scalar"))
	assert.Equal(t, "fixed", verdict("leadzero/scalar.go", ".Bytes()", ".FillBytes(make([]byte, len(scalar)))"))
}

package scenario

import (
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/racelab/racelab/lab/internal/describe/condition"
)

func TestEveryKeySurvivesEncoding(t *testing.T) {
	s := mustParse(t, everyKey(t))
	assert.Equal(t, s, mustParse(t, s.Encode()))
}

func TestAnyTextSurvivesEncoding(t *testing.T) {
	pieces := strings.Split("a|b|0|3.10|null|~|true|<<|---|...|-|?|:|#|{|}|[|]|,|&|*|!|>|'|\"|%|@|`|\\|$|.|/|=|.inf|é|\u0085|\u2028|\ufeff|😀|\t|\r|\n|\n| | ", "|")
	awkward := rapid.Map(rapid.SliceOfN(rapid.SampledFrom(append(pieces, "|")), 0, 8), func(p []string) string { return strings.Join(p, "") })
	bytes := rapid.Map(rapid.SliceOf(rapid.Byte()), func(b []byte) string { return string(b) })
	text := rapid.OneOf(awkward, awkward, awkward, rapid.String(), bytes)
	rapid.Check(t, func(t *rapid.T) {
		s := ForCommand(append([]string{"program"}, rapid.SliceOf(text).Draw(t, "args")...))
		s.About, s.Setup = text.Draw(t, "about"), text.Draw(t, "setup")
		s.Env = map[string]string{"A": text.Draw(t, "value")}
		s.BeforeEach = []Step{{Shell: "x" + text.Draw(t, "script"), Outcomes: map[string]string{text.Draw(t, "output"): "odd"}}}
		s.Matrix = []condition.Matrix{{condition.Variable("B"): {strings.ReplaceAll(text.Draw(t, "varied"), "\x00", "")}}}
		require.Equal(t, s, mustParse(t, s.Encode()))
		require.Equal(t, s, mustParse(t, s.Starter()))
	})
}

func TestARecipeIsWrittenAsAPersonWould(t *testing.T) {
	s := ForCommand([]string{"go", "test", "-run", "TestA|TestB", "./..."})
	s.Matrix = []condition.Matrix{{"cpus": {"0.5"}, "load": {"0", "4"}, "hold": {"call=write,for=200ms"}}}
	s.Setup, s.Memory = "make\nmake install\n", 1<<30
	assert.Equal(t, `format: 1
name: command
matrix:
  cpus: 0.5
  load: [0, 4]
  hold: call=write,for=200ms
files: $PWD
setup: |
  make
  make install
memory: 1GiB
command: [go, test, -run, 'TestA|TestB', ./...]
`, s.Encode())
}

func TestACloneSharesNothing(t *testing.T) {
	s := mustParse(t, everyKey(t))
	c := s.Clone()
	require.Equal(t, s, c)
	naive := c.Arms[0]
	c.Matrix[0]["cpus"][0], c.Env["MODE"], c.Packages[0], c.BeforeEach[0].Args[0] = "x", "x", "x", "x"
	naive.Expect[0].When["load"][0], naive.Steps[0].Together[0][0].Run = "x", "x"
	*naive.Steps[1].Want, naive.Steps[1].Outcomes[""], *naive.Steps[2].Until.Want = "x", "x", "x"
	assert.Equal(t, []string{"TOKEN", "USER"}, s.Public().PrivateEnv)
	assert.Equal(t, mustParse(t, everyKey(t)), s)
}

func TestAStarterSaysWhatEncodeSays(t *testing.T) {
	s := mustParse(t, everyKey(t))
	assert.Equal(t, s, mustParse(t, s.Starter()))
}

func TestAStartersExamplesCanBeUncommented(t *testing.T) {
	text := regexp.MustCompile(`(?m)^#(\w)`).ReplaceAllString(ForCommand([]string{"true"}).Starter(), "$1")
	assert.Len(t, mustParse(t, text).node().entries, len(guide))
}

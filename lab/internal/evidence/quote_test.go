package evidence

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/racelab/racelab/lab/internal/agent/wire"
)

var awkwardWords = []string{
	"", "a b", "it's", `"$(id)" $HOME ${HOME} \ \n`, "`id`", "*", "~", "#", "a=b", "{a,b}", "if", "!", "$$", "-n",
	"two\nEND\nlines\n", "\x1b[31m\tfa\\'", "\u202e\u200bс ё 😀",
}

func readBack(t *testing.T, shell string, write func(string) string) []string {
	t.Helper()
	script := `printf '%s\0'`
	for _, text := range awkwardWords {
		script += " " + write(text)
	}
	cmd := exec.CommandContext(t.Context(), shell, "-c", script)
	cmd.Env = []string{"LC_ALL=C", "KEPT=a  * b"}
	printed, err := cmd.Output()
	require.NoError(t, err)
	return strings.Split(strings.TrimSuffix(string(printed), "\x00"), "\x00")
}

func TestAShellReadsBackEveryWord(t *testing.T) {
	assert.Equal(t, awkwardWords, readBack(t, "sh", quote))
	for i, got := range readBack(t, "bash", func(text string) string { return word(wire.Literal(text) + "${KEPT}x") }) {
		assert.Equal(t, awkwardWords[i]+"a  * bx", got)
	}
}

func TestAWordForBashHidesNothingFromItsReader(t *testing.T) {
	for _, text := range awkwardWords {
		assert.NotRegexp(t, unprintable, bashWord(text))
	}
}

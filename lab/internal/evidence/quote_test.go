package evidence

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAShellReadsBackEveryWord(t *testing.T) {
	words := []string{
		"", "a b", "it's", `"$(id)" $HOME ${HOME} \ \n`, "`id`", "*", "~", "#", "a=b", "{a,b}", "if", "!", "$$", "-n",
		"two\nEND\nlines\n", "\x1b[31m\tfa\\'", "\u202e\u200bс ё 😀",
	}
	cmd := exec.CommandContext(t.Context(), "sh", "-c", `printf '%s\0' `+quote(words...))
	cmd.Env = []string{"LC_ALL=C"}
	printed, err := cmd.Output()
	require.NoError(t, err)
	assert.Equal(t, words, strings.Split(strings.TrimSuffix(string(printed), "\x00"), "\x00"))
}

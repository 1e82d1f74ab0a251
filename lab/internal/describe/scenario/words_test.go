package scenario

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/racelab/racelab/lab/internal/agent/wire"
)

func TestACommandIsSplitLikeAShellsWords(t *testing.T) {
	for text, want := range map[string][]wire.Template{
		`a  'b c' "d e" f\ g ''`:     {"a", "b c", "d e", "f g", ""},
		`a $B ${C}d "$E f" '$G' \$H`: {"a", "${B}", "${C}d", "${E} f", "$$G", "$$H"},
		`a "\"\$\\\n" \; \* '*' x$`:  {"a", `"$$\\n`, ";", "*", "*", "x$$"},
		"a \\\n  b\n":                {"a", "b"},
		`[ -f a#b ]`:                 {"[", "-f", "a#b", "]"},
		`go test -run=^A$ ./...`:     {"go", "test", "-run=^A$$", "./..."},
	} {
		got, err := splitWords(text)
		require.NoError(t, err, text)
		assert.Equal(t, want, got)
	}
}

func TestWhatNeedsAShellPointsToOne(t *testing.T) {
	for _, text := range []string{
		"a | b", "a >b", "a 2>&1", "a && b", "a; b", "a\nb", "a &", "! a", "(a)", "A=b c",
		"a *.go", "a b?", "a [bc]", "a ~/b", "a $(b)", "a `b`", "a ${B:-c}", "a $1", "a $$", `a "$((1))"`,
	} {
		_, err := splitWords(text)
		assert.ErrorContains(t, err, "`shell:`", text)
	}
}

func TestCommandArgsAreKnownOnlyWithoutVariables(t *testing.T) {
	assert.Equal(t, []string{"go", "test", "${A}"}, Step{Run: "go test '${A}'"}.CommandArgs())
	assert.Equal(t, []string{"$A"}, Step{Args: []string{"$A"}}.CommandArgs())
	assert.Nil(t, Step{Run: "go test $A"}.CommandArgs())
	assert.Nil(t, Step{Shell: "go test"}.CommandArgs())
}

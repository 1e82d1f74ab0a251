package files

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTwoStarsGoAnyNumberOfLevelsDown(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.MkdirAll(dir+"/a/b/reports", 0o755))
	require.NoError(t, os.Symlink("..", dir+"/a/loop"))
	for name := range strings.FieldsSeq("top.xml [1].xml a/one.xml a/b/two.xml a/b/two.txt a/b/reports/three.xml") {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), nil, 0o644))
	}
	for pattern, want := range map[string]string{
		"**/*.xml": "top [1] one two three", "**.xml": "top [1] one two three", "./a/**/t*.xml": "two three", "a/b/**": "two two.txt three",
		"**/b/**/*.xml": "two three", "**/reports/*.xml": "three", "a/*.xml": "one", "[1].xml": "[1]", "none/**/*.xml": "",
	} {
		found, err := Glob(dir + "/" + pattern)
		require.NoError(t, err)
		var names []string
		for name := range found {
			names = append(names, strings.TrimSuffix(filepath.Base(name), ".xml"))
		}
		assert.ElementsMatch(t, strings.Fields(want), names, pattern)
	}
	_, err := Glob(dir + "/**/[")
	assert.Error(t, err)
}

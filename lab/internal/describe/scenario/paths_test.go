package scenario

import (
	"os"
	"path/filepath"
	"testing"
	"testing/fstest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/describe/condition"
)

func inDirWith(t *testing.T, files map[string]string) string {
	tree := fstest.MapFS{}
	for name, text := range files {
		tree[name] = &fstest.MapFile{Data: []byte(text)}
	}
	dir := t.TempDir()
	require.NoError(t, os.CopyFS(dir, tree))
	t.Chdir(dir)
	return dir
}

func TestPathsAreFromTheFileAndStayRightWhereverItIsSaved(t *testing.T) {
	dir := inDirWith(t, map[string]string{
		"races/a.yaml":    "command: x\nshim: [none, slow.yaml]\ntmux: ../../up\nexpect: {when: {shim: slow.yaml}, then: fails}",
		"races/slow.yaml": "program: git\nslow: 1s",
	})
	require.NoError(t, os.Mkdir("../up", 0o755))
	s, err := Load("races/a.yaml", t.TempDir())
	require.NoError(t, err)
	assert.Equal(t, []condition.Matrix{{"shim": {"none", "races/slow.yaml"}, "tmux": {"../up"}}}, s.Matrix)

	portable, err := s.Portable(t.TempDir())
	require.NoError(t, err)
	assert.NotContains(t, portable.Encode(), dir)
	saved := filepath.Join(t.TempDir(), "recipe.yaml")
	require.NoError(t, os.WriteFile(saved, []byte(portable.Encode()), 0o644))
	moved, err := Load(saved, t.TempDir())
	require.NoError(t, err)
	assert.Equal(t, s.Matrix, moved.Matrix)
	assert.Equal(t, s.Arms, moved.Arms)
	for _, each := range []*Scenario{s, moved} {
		files, err := each.FilesDir(t.TempDir())
		require.NoError(t, err)
		assert.Equal(t, filepath.Join(dir, "races"), files)
	}
}

func TestABuiltinsFilesAreFoundFromAnotherCache(t *testing.T) {
	cache := t.TempDir()
	s, err := Load("single-processor-supervisor", cache)
	require.NoError(t, err)
	portable, err := s.Portable(cache)
	require.NoError(t, err)
	assert.Equal(t, "$BUILTIN/supervisor", portable.Files)
	dir, err := mustParse(t, portable.Encode()).FilesDir(t.TempDir())
	require.NoError(t, err)
	assert.FileExists(t, filepath.Join(dir, "main.go"))
}

func TestAMissingPathIsAMistakeInTheFile(t *testing.T) {
	for line, want := range map[string]string{
		"files: gone":         "a.yaml:2:8: `files` names ",
		"programs: {x: gone}": "a.yaml:2:15: ",
		"shim: gone.yaml":     "a.yaml:2:7: open gone.yaml",
		"tmux: distro":        "a.yaml:2:7: `distro` is not a pinned version, `system`",
	} {
		inDirWith(t, map[string]string{"a.yaml": "command: x\n" + line})
		_, err := Load("a.yaml", t.TempDir())
		assert.ErrorContains(t, err, want)
	}
}

func TestShimsAreShippedOrFiles(t *testing.T) {
	shim, err := LoadShim("late-kill")
	require.NoError(t, err)
	assert.Equal(t, wire.Shim{Program: "tmux", Subcommand: "kill-server", Late: 300 * time.Millisecond}, shim)

	inDirWith(t, map[string]string{"both.yaml": "program: git\nslow: 1s\nlate: 1s", "anonymous.yaml": "slow: 1s"})
	_, err = LoadShim("both.yaml")
	require.ErrorContains(t, err, "one of `slow` and `late`")
	_, err = LoadShim("anonymous.yaml")
	require.ErrorContains(t, err, "needs the `program`")
}

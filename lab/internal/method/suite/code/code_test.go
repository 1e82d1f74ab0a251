package code

import (
	"archive/tar"
	"bytes"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var project = map[string]string{
	"go.mod":              "module example.com/m // v1",
	"README.md":           "read me",
	"q/testdata/jobs.txt": "three jobs",
	"q/fast.s":            "RET",
	"q/table.csv":         "a,b",
	"limits/limits.go":    "package limits\n\nconst Patience = 7\n\nconst Unused = 8\n",
	"q/q.go": `package q

const (
	idle = iota
	busy
)

var wait = 2 * tick

const tick = 5

func (w *Worker[T]) Start() {
	sleep(wait, busy, limits.Patience) // not long
}

func sleep(...int) { nap() }
`,
}

func index(t *testing.T, edit *strings.Replacer) *Index {
	t.Helper()
	files := fstest.MapFS{}
	for name, text := range project {
		files[name] = &fstest.MapFile{Data: []byte(edit.Replace(text))}
	}
	var archive bytes.Buffer
	w := tar.NewWriter(&archive)
	require.NoError(t, w.AddFS(files))
	require.NoError(t, w.Close())
	x, err := Read(&archive, "")
	require.NoError(t, err)
	return x
}

func TestADigestChangesWithWhatTheFunctionsDependOn(t *testing.T) {
	before := index(t, strings.NewReplacer())
	keys := []string{before.At("q/q.go", 13)}
	require.Equal(t, []string{"q:Worker.Start"}, keys)
	keys = append(keys, "q/testdata/jobs.txt")
	assert.Empty(t, before.At("elsewhere.go", 13))

	for _, edit := range []struct {
		old, new string
		changes  bool
	}{
		{"sleep(wait", "go sleep(wait", true},
		{"tick = 5", "tick = 6", true},
		{"\tbusy\n", "\tgone\n\tbusy\n", true},
		{"Patience = 7", "Patience = 9", true},
		{"three jobs", "four jobs", true},
		{"package q\n", "package q\nfunc init() {}\n", true},
		{"RET", "NOP", true},
		{"package q\n", "package q\n//go:embed table.csv\n", true},
		{"v1", "v2", true},
		{"not long", "briefly", false},
		{"package q\n", "package q\n\nconst added = 1\n\nfunc Added() {}\n", false},
		{"nap()", "doze()", false},
		{"Unused = 8", "Unused = 9", false},
		{"read me", "read this", false},
		{"a,b", "a,c", false},
	} {
		after := index(t, strings.NewReplacer(edit.old, edit.new))
		assert.Equal(t, edit.changes, before.Digest(keys) != after.Digest(keys), "%q to %q", edit.old, edit.new)
		assert.NotEqual(t, before.Digest([]string{Everything}), after.Digest([]string{Everything}))
	}
}

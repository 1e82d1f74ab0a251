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
	"q/worker_linux.go": `//go:build !slow

package q

import "example.com/go-yaml"

type Worker[T any] struct{ yaml.Base }

func (w *Worker[T]) Stop() {}
`,
	"q/q.go": `package q
import (limits "example.com/m/limits"; "os")
const (
	idle = iota
	busy
)

var wait = 2 * tick

const tick = 5

func (w *Worker[T]) Start() {
	sleep(wait, busy, limits.Patience) // not long
}

func sleep(...int) { nap(os.Args) }
`,
}

func index(t *testing.T, edit *strings.Replacer) *Index {
	t.Helper()
	files := fstest.MapFS{}
	for name, text := range project {
		files[edit.Replace(name)] = &fstest.MapFile{Data: []byte(edit.Replace(text))}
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
		{"func sleep", "func init() {}\nfunc sleep", true},
		{"RET", "NOP", true},
		{"package q\n", "package q\n//go:embed table.csv\n", true},
		{"v1", "v2", true},
		{"m/limits", "m/fast/limits", true},
		{"go-yaml", "fork-yaml", true},
		{`"os")`, `"os"; _ "example.com/driver")`, true},
		{"func (w *Worker[T]) Stop() {}", "", true},
		{"func sleep", "func (Worker[T]) Close() {}\nfunc sleep", true},
		{"!slow", "slow", true},
		{"_linux.go", "_windows.go", true},
		{"func sleep", "var _ = pool.Start()\nfunc sleep", true},
		{"func sleep", "var started = start()\nfunc sleep", true},
		{"func sleep", "var old = limits.Set(1)\nfunc sleep", true},
		{"testdata/jobs.txt", "testdata/work.txt", true},
		{"not long", "briefly", false},
		{"func sleep", "const added = 1\n\nfunc Added() {}\nfunc sleep", false},
		{"nap(", "doze(", false},
		{`"os"`, `os "example.com/os"`, false},
		{"func sleep", "var _ I = (*T)(nil)\nvar errLate = errors.New(`late`)\nvar jobs = make(chan int)\nfunc sleep", false},
		{"func sleep", "func (Other) Stop() {}\nfunc sleep", false},
		{"Unused = 8", "Unused = 9", false},
		{"read me", "read this", false},
		{"a,b", "a,c", false},
	} {
		after := index(t, strings.NewReplacer(edit.old, edit.new))
		assert.Equal(t, edit.changes, before.Digest(keys) != after.Digest(keys), "%q to %q", edit.old, edit.new)
		assert.NotEqual(t, before.Digest([]string{Everything}), after.Digest([]string{Everything}))
	}
}

func TestWhatAFunctionMayRunIsFoundByName(t *testing.T) {
	want := []string{"q:Worker.Start", "q:Worker.Stop", "q:sleep", "limits:Patience"}
	keys := index(t, strings.NewReplacer("func sleep", "func other() {}\nfunc sleep")).MayRun(want[:1])
	assert.Subset(t, keys, want)
	assert.NotContains(t, keys, "q:other")
	assert.NotContains(t, keys, "limits:Unused")
}

func TestWhatOnlyAnotherScheduleCallsCounts(t *testing.T) {
	source := func(late string) *Index {
		return index(t, strings.NewReplacer("nap(os.Args) }", "w.late() }\nfunc (w *Worker[T]) late() { "+late+" }\n"+
			"func init() { setUp() }\nfunc setUp() {}"))
	}
	before, after := source("wait()"), source("")
	ran := []string{"q:Worker.Start"}
	keys := after.Calls(ran)
	assert.Subset(t, keys, []string{"q:sleep", "q:Worker.late", "q:setUp"})
	assert.NotContains(t, keys, "q:Worker.Stop")
	assert.NotEqual(t, before.Digest(keys), after.Digest(keys))
}

func TestLinksListingsAndAnExamplesOutputCount(t *testing.T) {
	read := func(target, other, output string) *Index {
		var archive bytes.Buffer
		w := tar.NewWriter(&archive)
		require.NoError(t, w.AddFS(fstest.MapFS{
			"data/a": {Data: []byte("a")}, "data/b": {Data: []byte("b")}, "list/" + other: {},
			"e_test.go": {Data: []byte("package m\nfunc Example() {\n// Output: " + output + "\n}")},
		}))
		require.NoError(t, w.WriteHeader(&tar.Header{Typeflag: tar.TypeSymlink, Name: "data/now", Linkname: target}))
		require.NoError(t, w.Close())
		x, err := Read(&archive, "")
		require.NoError(t, err)
		return x
	}
	before := read("a", "x", "1")
	for key, after := range map[string]*Index{"data/now": read("b", "x", "1"), "list": read("a", "y", "1"), ".:Example": read("a", "x", "2")} {
		assert.NotEqual(t, before.Digest([]string{key}), after.Digest([]string{key}), key)
		assert.Equal(t, before.Digest([]string{"data/a"}), after.Digest([]string{"data/a"}), key)
	}
}

func TestEmbeddingAnotherFileIsAChange(t *testing.T) {
	embedding := func(name string) string {
		return index(t, strings.NewReplacer("var wait", "//go:embed "+name+"\nvar wait")).Digest([]string{"q:Worker.Start"})
	}
	assert.NotEqual(t, embedding("table.csv"), embedding("testdata/jobs.txt"))
}

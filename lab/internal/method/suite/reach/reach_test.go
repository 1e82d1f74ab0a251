package reach

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/describe/plan"
	"github.com/racelab/racelab/lab/internal/describe/scenario"
	"github.com/racelab/racelab/lab/internal/experiment/prepare"
	"github.com/racelab/racelab/lab/internal/store"
)

// The hunt runs in app. A text that starts with an arrow is a link.
var project = map[string]string{
	"lib/go.mod":   "module example.com/lib\n\ngo 1.25\n",
	"lib/lib.go":   "package lib\n\nfunc Grace() int { return 100 }\n\nfunc Spare() int { return 101 }\n",
	"app/go.mod":   "module example.com/m\n\ngo 1.26\n\nrequire example.com/lib v0.0.0\n\nreplace example.com/lib => ../lib\n",
	"app/NOTES.md": "notes 102", "app/golden.md": "golden 103", "app/settings.yaml": "level: 104",
	"app/conf/conf.go": `package conf

var Grace int

func Set(d int) int { Grace = d; return 105 }

func Unused() int { return 106 }
`,
	"app/q/q.go": `package q

import (
	_ "embed"

	"example.com/lib"
	"example.com/m/conf"
)

const (
	idle = iota
	busy
)

var old = conf.Set(107)

var table = []int{108}

//go:embed long.txt
var text string

type limiter interface{ max() int }

type box[T any] struct{}

func (*box[T]) max() int { return 109 }

var current limiter = new(box[int])

func init() { setUp(110) }

func setUp(int) {}

// fetch is slow at times.
func fetch(late bool) int {
	if late {
		return whenSlow(1, 2)
	}
	return lib.Grace() + current.max() + busy + len(text)
}

func whenSlow(...int) int { return 111 }

func childOnly() int { return 112 }
`,
	"app/q/q_test.go": `package q

import (
	"os"
	"testing"
)

func TestFetch(t *testing.T) { fetch(false) }

func TestTable(t *testing.T) { _ = table }

func TestGolden(t *testing.T) { os.ReadFile("../golden.md") }

func TestChild(t *testing.T) { _ = os.Args[0] }

func Example() {
	// Output: 113
}
`,
	"app/q/long.txt": "114", "app/q/short.txt": "1",
	"app/q/testdata/a.txt": "115", "app/q/testdata/b.txt": "116", "app/q/testdata/now": "->a.txt",
	"app/r/r_test.go":      "package r_test\n\nimport \"testing\"\n\nfunc TestFar(t *testing.T) { _ = 117 }\n",
	"app/r/testdata/c.txt": "118",
}

func treeOf(t *testing.T, files map[string]string, edit *strings.Replacer, command ...string) *Tree {
	t.Helper()
	root, results := t.TempDir(), t.TempDir()
	for name, text := range files {
		name, text = filepath.Join(root, edit.Replace(name)), edit.Replace(text)
		require.NoError(t, os.MkdirAll(filepath.Dir(name), 0o755))
		if target, isLink := strings.CutPrefix(text, "->"); isLink {
			require.NoError(t, os.Symlink(target, name))
		} else if text != "" {
			require.NoError(t, os.WriteFile(name, []byte(text), 0o644))
		}
	}
	written := scenario.ForCommand(command)
	written.Files, written.Dir = "app", root
	maker := prepare.Maker{Arch: "amd64", ResultsDir: results, CacheDir: t.TempDir()}
	subject, err := maker.Make(t.Context(), written, plan.Source{Unbuilt: true})
	require.NoError(t, err)
	tree, err := Read(subject, store.OpenArchives(results))
	require.NoError(t, err)
	return tree
}

func goTree(t *testing.T, edit ...string) *Tree {
	t.Helper()
	return treeOf(t, project, strings.NewReplacer(edit...), "go", "test", "./...")
}

func TestAChangeReachesTheTestsThatCouldMeetItInAnySchedule(t *testing.T) {
	const inQ = "TestFetch TestTable TestGolden TestChild Example"
	base := goTree(t)
	for name, c := range map[string]struct {
		edit    []string
		reaches string
	}{
		"a path that is taken only when late": {[]string{"111", "0"}, "TestFetch TestChild"},
		"another module":                      {[]string{"100", "0"}, "TestFetch TestChild"},
		"a method behind an interface":        {[]string{"109", "0"}, "TestFetch TestChild"},
		"a constant's place":                  {[]string{"\tbusy\n", "\tgone\n\tbusy\n"}, "TestFetch TestChild"},
		"a plain variable":                    {[]string{"108", "0"}, "TestTable TestChild"},
		"what no test names":                  {[]string{"101", "0", "106", "0", "112", "0"}, "TestChild"},
		"an initialiser":                      {[]string{"107", "0"}, inQ},
		"what an initialiser calls":           {[]string{"105", "0"}, inQ},
		"init":                                {[]string{"110", "0"}, inQ},
		"an embedded file":                    {[]string{"114", "0"}, inQ + " TestFar"},
		"which file is embedded":              {[]string{"embed long", "embed short"}, inQ},
		"the language's version":              {[]string{"go 1.25", "go 1.21"}, inQ},
		"an example's output":                 {[]string{"113", "0"}, "TestChild Example"},
		"test data":                           {[]string{"115", "0"}, inQ + " TestFar"},
		"deleted test data":                   {[]string{"116", ""}, inQ},
		"a link":                              {[]string{"->a.txt", "->c.txt"}, inQ + " TestFar"},
		"another package's test data":         {[]string{"118", "0"}, "TestGolden TestChild TestFar"},
		"any other file":                      {[]string{"104", "0"}, inQ + " TestFar"},
		"a document that a test names":        {[]string{"103", "0"}, "TestGolden TestChild"},
		"another package's test":              {[]string{"117", "0"}, "TestFar"},
		"a document, a comment and layout": {[]string{
			"102", "0", "is slow at times", "may be slow", "(1, 2)", "(\n1,\n2, // two\n)", "{ return 111 }", "{\n\treturn 111\n}", "q/q.go", "q/queue.go",
		}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			head := goTree(t, c.edit...)
			reached := lo.Filter(strings.Fields(inQ+" TestFar"), func(test string, _ int) bool {
				test = "example.com/m/" + lo.Ternary(test == "TestFar", "r.", "q.") + test
				return head.Digest(test) != base.Digest(test)
			})
			assert.Equal(t, c.reaches, strings.Join(reached, " "))
			assert.NotEqual(t, base.Digest(Any), head.Digest(Any))
		})
	}
}

func TestVendoredCodeAndAWorkspaceCount(t *testing.T) {
	for name, more := range map[string]map[string]string{
		"vendor": {
			"app/vendor/modules.txt":            "# example.com/lib v0.0.0 => ../lib\n## explicit; go 1.25\nexample.com/lib\n# example.com/lib => ../lib\n",
			"app/vendor/example.com/lib/lib.go": "package lib\n\nfunc Grace() int { return 200 }\n",
		},
		"workspace": {
			"go.work": "go 1.26\n\nuse ./app\nuse ./lib\n", "app/go.mod": "module example.com/m\n\ngo 1.26\n",
			"lib/lib.go": "package lib\n\nfunc Grace() int { return 200 }\n",
		},
	} {
		digests := func(edit ...string) []string {
			tree := treeOf(t, lo.Assign(project, more), strings.NewReplacer(edit...), "go", "test", "./...")
			return []string{tree.Digest("TestFetch"), tree.Digest("TestFar")}
		}
		base, head := digests(), digests("200", "0")
		assert.NotEqual(t, base[0], head[0], name)
		assert.Equal(t, base[1], head[1], name)
	}
}

func TestWhatATestLearnsOfItsSurroundingsCounts(t *testing.T) {
	files := map[string]string{
		"app/go.mod": "module example.com/m\n\ngo 1.26\n", "app/docs/guide.md": "200",
		"app/lib/lib.go": "package lib\n", "app/lib/testdata/a.golden": "201",
		"app/lib/sub/sub_test.go": `package sub

import (
	"net/http"
	"path/filepath"
	"runtime"
	"testing"
)

// 202
func TestLine(t *testing.T) { _, _, line, _ := runtime.Caller(0); t.Log(line) }

func TestAbove(t *testing.T) { _, file, _, _ := runtime.Caller(0); t.Log(filepath.Dir(filepath.Dir(file))) }

func TestServe(t *testing.T) { _ = http.Dir("/src/docs") }
`,
	}
	tree := func(edit ...string) *Tree {
		return treeOf(t, files, strings.NewReplacer(edit...), "go", "test", "./...")
	}
	base := tree()
	for edited, reaches := range map[string]string{"200": "TestServe", "201": "TestAbove", "202": "TestLine"} {
		head := tree(edited, "0\n//")
		reached := lo.Filter([]string{"TestLine", "TestAbove", "TestServe"}, func(test string, _ int) bool {
			return head.Digest(test) != base.Digest(test)
		})
		assert.Equal(t, []string{reaches}, reached, edited)
	}
}

func TestTheNearestEditComesFirst(t *testing.T) {
	base, head := goTree(t), goTree(t, "111", "0", "100", "0", "104", "0", "\tif late {\n", "\tif !late {\n")
	positions := lo.Map(head.Edits("TestFetch", base), func(s wire.Site, _ int) string { return s.Position() })
	assert.Equal(t, []string{"q/q.go:36", "q/q.go:42", "../lib/lib.go:3", "settings.yaml:1"}, positions)
	assert.Less(t, head.Distance("TestFetch", base), head.Distance("TestTable", base))
}

func TestOnlyDocumentsAndOtherTestsAreOutOfAPythonTestsReach(t *testing.T) {
	files := map[string]string{
		"app/jobs.py": "WAIT = 1", "app/README.md": "2", "app/tests/test_a.py": "def test_a(): 3", "app/tests/test_b.py": "def test_b(): 4",
		"app/tests/test_c.py": "from tests.test_shared import x", "app/tests/test_shared.py": "x = 5",
		"app/tests/slow/test_d.py": "from tests.test_d import y", "app/tests/test_d.py": "y = 6",
	}
	digest := func(edit ...string) string {
		return treeOf(t, files, strings.NewReplacer(edit...), "pytest").Digest("tests/test_a.py::test_a")
	}
	for edited, reaches := range map[string]bool{"1": true, "2": false, "3": true, "4": false, "5": true, "6": true} {
		assert.Equal(t, reaches, digest() != digest(edited, "0"), edited)
	}
}

func TestARemovedPythonTestFileIsNoticed(t *testing.T) {
	files := map[string]string{"app/test_a.py": "def test_a(): 1", "app/test_b.py": "def test_b(): 2", "app/README.md": "3"}
	tree := func(edit ...string) *Tree { return treeOf(t, files, strings.NewReplacer(edit...), "pytest") }
	assert.Equal(t, []string{"test_a.py"}, tree("def test_a(): 1", "").ChangedPythonTests(tree()))
	assert.Empty(t, tree("3", "").ChangedPythonTests(tree()))
}

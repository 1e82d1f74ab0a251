//go:build soak

package statements_test

import (
	"go/build"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/racelab/racelab/lab/e2e/user"
)

var largePackages = strings.Fields(`archive/tar archive/zip bufio compress/flate database/sql encoding/gob encoding/json
	encoding/xml html/template net/url regexp slices text/template`)

// The real ones are tied to the runtime.
var standIns = map[string]string{
	"internal/race": "package race\n\nconst Enabled = false\n",
	"internal/godebug": `package godebug

type Setting struct{}

func New(string) *Setting       { return nil }
func (*Setting) Value() string  { return "" }
func (*Setting) IncNonDefault() {}
`,
}

func TestTheStandardLibraryPassesItsTestsRewritten(t *testing.T) {
	w := user.DockerWorkspace(t)
	goRoot := strings.TrimSpace(w.Run("go", "env", "GOROOT").Exits(0).Stdout)
	w.Write("go.mod", "module copied\n\ngo 1.26\n")
	for name, text := range standIns {
		w.Write(name+"/stand_in.go", text)
	}
	for _, name := range largePackages {
		copyPackage(w, goRoot, name)
	}
	require.NoError(t, os.CopyFS(w.Path("compress/testdata"), os.DirFS(filepath.Join(goRoot, "src/compress/testdata"))))

	passing := func(flags ...string) (names []string) {
		ended := w.Racelab(slices.Concat([]string{"run", "--json", "-n", "1", "--timeout", "20m"}, flags, []string{"--", "go", "test", "-short", "./..."})...)
		require.Contains(t, []int{0, 1}, ended.Exit, ended.Stderr)
		assert.NotContains(t, ended.Stderr, "can be held", "a file was left as it is")
		for _, test := range ended.Cell().Tests {
			if test.Failures == 0 {
				names = append(names, test.Name)
			}
		}
		return names
	}
	plain, rewritten := passing(), passing("--hold", "at=*,kind=any,nth=1,for=1us")
	t.Logf("%d tests and subtests pass plain, and %d rewritten", len(plain), len(rewritten))
	for _, name := range largePackages {
		assert.True(t, slices.ContainsFunc(plain, func(test string) bool { return strings.HasPrefix(test, "copied/"+name+".") }), name)
	}
	assert.Empty(t, slices.DeleteFunc(plain, func(test string) bool { return slices.Contains(rewritten, test) }))
}

var importLine = regexp.MustCompile(`(?m)^(\t|import )([\w.]+ )?"[\w/]+"$`)

// copyPackage also copies the internal packages that it imports, without their tests.
func copyPackage(w *user.Workspace, goRoot, name string) {
	if _, err := os.Stat(w.Path(name + "/.copied")); err == nil || standIns[name] != "" {
		return
	}
	w.Write(name+"/.copied", "")
	dir := filepath.Join(goRoot, "src", name)
	context := build.Default
	context.GOOS = "linux"
	p, err := context.ImportDir(dir, 0)
	require.NoError(w.T, err)
	files, imports := p.GoFiles, p.Imports
	if slices.Contains(largePackages, name) {
		files, imports = slices.Concat(files, p.TestGoFiles, p.XTestGoFiles), slices.Concat(imports, p.TestImports, p.XTestImports)
		if _, err := os.Stat(filepath.Join(dir, "testdata")); err == nil {
			require.NoError(w.T, os.CopyFS(w.Path(name+"/testdata"), os.DirFS(filepath.Join(dir, "testdata"))))
		}
	}
	imports = slices.DeleteFunc(imports, func(other string) bool { return other != name && !strings.Contains(other, "internal") })
	for _, other := range imports {
		copyPackage(w, goRoot, other)
	}
	for _, file := range files {
		text, err := os.ReadFile(filepath.Join(dir, file))
		require.NoError(w.T, err)
		w.Write(name+"/"+file, importLine.ReplaceAllStringFunc(string(text), func(line string) string {
			if slices.Contains(imports, strings.Split(line, `"`)[1]) {
				return strings.Replace(line, `"`, `"copied/`, 1)
			}
			return line
		}))
	}
}

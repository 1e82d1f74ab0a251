package gotest

import (
	"bytes"
	"iter"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/source"
)

// What a package's source shows that its tests will need. Each need costs time, so a project that shows none goes without.
var (
	asksForCaller = []string{"runtime.Caller(", "runtime.Callers(", "runtime.FuncForPC("}
	usesFiles     = []string{"parser.ParseFile(", "parser.ParseDir(", ".ReadFile(", "os.Open(", "path.Dir("}
	namesGo       = []string{`"go"`, `"go build`, `"go run`, `"go list`, `"go test`, `bin/go"`, `"go/build"`, `"go/importer"`}
	namesGoMod    = []string{`go.mod"`}
)

// texts gives the Go files of a package outside the standard library.
func (p goPackage) texts() iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		if p.Standard {
			return
		}
		for _, file := range slices.Concat(p.GoFiles, p.CgoFiles) {
			text, _ := os.ReadFile(filepath.Join(p.Dir, file)) // the compiler reports a file that cannot be read
			if !yield(text) {
				return
			}
		}
	}
}

// mentions takes plain words, which are found far faster than a pattern in all that a large project links.
func (p goPackage) mentions(words []string) bool {
	for text := range p.texts() {
		if slices.ContainsFunc(words, func(word string) bool { return bytes.Contains(text, []byte(word)) }) {
			return true
		}
	}
	return false
}

// locatesOwnSource tells whether a package may open a path that runtime.Caller gives. The project's own do so to
// find their files, and libraries to quote an assertion or keep a snapshot beside the test.
func (c *compiler) locatesOwnSource(p goPackage) bool {
	name, inside := source.NameUnder(c.root, p.Dir)
	own := inside && !slices.Contains(strings.Split(name, "/"), "vendor")
	return p.mentions(asksForCaller) && (own || p.mentions(usesFiles))
}

// runsGo tells whether a package may start the go command.
func runsGo(p goPackage) bool { return slices.Contains(p.Deps, "os/exec") && p.mentions(namesGo) }

// goesUp matches a run of .. in a path, or in the arguments of a Join.
var goesUp = regexp.MustCompile(`["/\x60]\.\.(?:(?:/|/?",\s*")\.\.)*["/\x60]`)

// levelsUp is how far above the copied directory the tests seem to read, within the project.
func (c *compiler) levelsUp() int {
	if c.target.Place == "" || c.target.Place == "." {
		return 0
	}
	most, needsModules := 0, slices.ContainsFunc(c.deps, runsGo)
	reach := func(dir string) {
		if name, err := filepath.Rel(c.root, dir); err == nil {
			steps := slices.DeleteFunc(strings.Split(name, "/"), func(step string) bool { return step != ".." })
			most = max(most, len(steps))
		}
	}
	for _, p := range c.deps {
		if _, cached := source.NameUnder(c.env.GOMODCACHE, p.Dir); p.Standard || cached || p.Module == nil || p.Module.Dir == "" {
			continue
		}
		if needsModules || p.mentions(namesGoMod) {
			reach(p.Module.Dir)
		}
		for text := range p.texts() {
			for _, dots := range goesUp.FindAll(text, -1) {
				reach(filepath.Join(p.Dir, strings.Repeat("../", bytes.Count(dots, []byte("..")))))
			}
		}
	}
	if needsModules && filepath.IsAbs(c.env.GOWORK) {
		reach(filepath.Dir(c.env.GOWORK))
	}
	return min(most, strings.Count(c.target.Place, "/")+1)
}

// copyDir is where the tests see the copy. Those that go up from it need its real depth.
func (c *compiler) copyDir() string {
	if c.levels > 0 {
		return path.Join(wire.ProjectDir, c.target.Place)
	}
	return wire.WorkDir
}

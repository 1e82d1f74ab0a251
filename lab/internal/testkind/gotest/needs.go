package gotest

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/racelab/racelab/lab/internal/source"
)

// What a package's source shows that its tests will need. Each need costs time, so a project that shows none goes without.
var (
	asksForCaller = regexp.MustCompile(`runtime\.(Callers?|FuncForPC)\(`)
	usesFiles     = regexp.MustCompile(`parser\.Parse(File|Dir)\(|(os|ioutil)\.(ReadFile|Open)\(|(filepath|path)\.Dir\(`)
	namesGo       = regexp.MustCompile(`"go"|"go (build|run|list|test|vet|install|generate)|bin/go"|"go/(build|importer)"`)
)

// mentions tells whether any Go file of a package outside the standard library matches.
func (p goPackage) mentions(pattern *regexp.Regexp) bool {
	return !p.Standard && slices.ContainsFunc(slices.Concat(p.GoFiles, p.CgoFiles), func(file string) bool {
		text, _ := os.ReadFile(filepath.Join(p.Dir, file)) // the compiler reports a file that cannot be read
		return pattern.Match(text)
	})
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

package gotest

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/racelab/racelab/lab/internal/fault"
	"github.com/racelab/racelab/lab/internal/source"
	"github.com/racelab/racelab/lab/internal/testkind/gotest/rewrite"
)

// Hooks asks for a build in which statements can be held. One value serves all the commands of a subject.
type Hooks struct {
	Dependencies []string // import paths, each of which may end in /..., to rewrite besides the user's packages
	// Search also rewrites where the goroutines of other dependencies meet, and changes the runtime to skip idle time.
	Search   bool
	File     string // where the tests look for the hook's memory
	Rewriter rewrite.Rewriter
	Sources  map[string][]byte // gets the text of each file of the table that is in the copied directory or its workspace
}

// linked is a package that a test binary contains, with those of its files that it does.
type linked struct {
	goPackage
	files   []rewrite.File
	foreign bool // only a search wants it
}

func (p linked) isLeft() bool {
	return !slices.ContainsFunc(p.files, func(file rewrite.File) bool { return file.Leave == "" })
}

// compileHooked builds through an overlay. Each time that fails, it leaves out the files that the compiler names.
func (c *compiler) compileHooked(ctx context.Context, chosen []goPackage) error {
	// Coverage reads the files on disk and so would drop the hooks, and nothing reads it.
	maps.DeleteFunc(c.build, func(name, _ string) bool { return strings.HasPrefix(name, "cover") })
	delete(c.test, "coverprofile")
	packages, err := c.readLinked(ctx, chosen)
	if err != nil {
		return err
	}
	for first := true; ; first = false {
		attempt := c.target.Hooks.Rewriter.Clone()
		for _, p := range packages {
			attempt.Add(rewrite.Package{ImportPath: p.ImportPath, Files: p.files, Foreign: p.foreign})
		}
		failure := c.compileOverlaid(ctx, chosen, packages, attempt)
		if failure == nil {
			c.target.Hooks.Rewriter = *attempt
			return nil
		}
		if first && !c.target.Hooks.Search { // a search has built the tests before
			if err := c.compile(ctx, chosen); err != nil {
				return err
			}
		}
		if !fault.IsBuild(failure) || !leaveBlamed(packages, failure.Error()) {
			return failure
		}
	}
}

var compilerError = regexp.MustCompile(`(?m)^# (\S+).*|([^\s/:]+\.go):\d+(?::\d+)?: (.*)`)

// leaveBlamed marks the files that a build's errors name or, if they name none, the foreign ones and then all. It reports whether it marked any.
func leaveBlamed(packages []linked, output string) (marked bool) {
	leave := func(why string, blamed func(p linked, file string) bool) {
		for _, p := range packages {
			for i := range p.files {
				if file := &p.files[i]; file.Leave == "" && blamed(p, path.Base(file.Name)) {
					file.Leave, marked = "it does not compile once rewritten: "+why, true
				}
			}
		}
	}
	importPath := ""
	for _, found := range compilerError.FindAllStringSubmatch(output, -1) {
		importPath = cmp.Or(found[1], importPath)
		leave(found[3], func(p linked, file string) bool { return p.ImportPath == importPath && file == found[2] })
	}
	lastLine := output[strings.LastIndex(strings.TrimSpace(output), "\n")+1:]
	if !marked {
		leave(lastLine, func(p linked, _ string) bool { return p.foreign })
	}
	if !marked {
		leave(lastLine, func(linked, string) bool { return true })
	}
	return marked
}

// readLinked reads the packages to rewrite: the user's own that the tests link, and the dependencies that were asked for.
func (c *compiler) readLinked(ctx context.Context, chosen []goPackage) ([]linked, error) {
	theirs, err := c.usersOverlay()
	if err != nil {
		return nil, err
	}
	packages := c.linkedBy(chosen)
	inlined, err := c.inlined(ctx, chosen, packages)
	if err != nil {
		return nil, err
	}
	for i := range packages {
		p := &packages[i]
		for _, base := range p.GoFiles {
			onDisk := filepath.Join(p.Dir, base)
			file := rewrite.File{Name: path.Join(p.ImportPath, base), Inlined: inlined[base]}
			if name, err := filepath.Rel(c.root, onDisk); err == nil && c.isOwn(p.goPackage) {
				file.Name = filepath.ToSlash(name)
			}
			// These flags replace the ones by which go gives an overlay's files their own names back.
			if name, inside := source.NameUnder(c.root, onDisk); inside && c.sourcePlaceFlags() != nil {
				file.CompileAs = path.Join(c.copyDir(), name)
			}
			if file.Text, err = os.ReadFile(cmp.Or(theirs[onDisk], onDisk)); err != nil {
				return nil, err
			}
			if name, inside := source.NameUnder(c.root, onDisk); inside && name == file.Name || c.isOwn(p.goPackage) {
				c.target.Hooks.Sources[file.Name] = file.Text
			}
			p.files = append(p.files, file)
		}
	}
	return slices.DeleteFunc(packages, func(p linked) bool { return p.foreign && !slices.ContainsFunc(p.files, startsGoroutine) }), nil
}

var goStatement = regexp.MustCompile(`\tgo [\w(]`)

func startsGoroutine(file rewrite.File) bool { return goStatement.Match(file.Text) }

// isFoundation is true of the parts of the standard library that the hook and every test stand on.
func (c *compiler) isFoundation(p goPackage) bool {
	const inEveryTest = "testing/internal/testdeps"
	return p.Standard && (strings.Contains(p.ImportPath, "internal") || strings.HasPrefix(p.ImportPath, "vendor/") || strings.HasPrefix(p.ImportPath, "runtime") ||
		strings.HasPrefix(p.ImportPath, "testing") || slices.ContainsFunc(c.deps, func(other goPackage) bool {
		return other.ImportPath == inEveryTest && slices.Contains(other.Deps, p.ImportPath)
	}))
}

// linkedBy lists a package once, though go compiles it both with and without its tests. GoFiles has all its Go files.
func (c *compiler) linkedBy(chosen []goPackage) []linked {
	isLinked := map[string]bool{}
	for _, p := range c.deps {
		if slices.ContainsFunc(chosen, func(tested goPackage) bool { return p.ImportPath == tested.ImportPath+".test" }) {
			for _, name := range p.Deps {
				isLinked[name] = true
			}
		}
	}
	byPath := map[string]linked{}
	for _, p := range c.deps {
		if !isLinked[p.ImportPath] || c.isFoundation(p) {
			continue
		}
		p.ImportPath, _, _ = strings.Cut(p.ImportPath, " ")
		names := func(pattern string) bool {
			tree, isTree := strings.CutSuffix(pattern, "/...")
			return p.ImportPath == tree || isTree && strings.HasPrefix(p.ImportPath, tree+"/")
		}
		if asked := c.isOwn(p) || slices.ContainsFunc(c.target.Hooks.Dependencies, names); asked || c.target.Hooks.Search {
			p.GoFiles = slices.Compact(slices.Sorted(slices.Values(slices.Concat(p.GoFiles, p.CgoFiles, byPath[p.ImportPath].GoFiles))))
			byPath[p.ImportPath] = linked{goPackage: p, foreign: !asked}
		}
	}
	// What changes least comes first, so that its statements keep their numbers and its build stays cached.
	order := func(p linked) string { return fmt.Sprint(!p.Standard, c.isOwn(p.goPackage), p.ImportPath) }
	return slices.SortedFunc(maps.Values(byPath), func(a, b linked) int { return cmp.Compare(order(a), order(b)) })
}

// isOwn reports whether a package is in the user's module or workspace, or among their files.
func (c *compiler) isOwn(p goPackage) bool {
	name, inside := source.NameUnder(c.root, p.Dir)
	_, cached := source.NameUnder(c.env.GOMODCACHE, p.Dir)
	return p.Module != nil && p.Module.Main || inside && !p.Standard && !cached && !slices.Contains(strings.Split(name, "/"), "vendor")
}

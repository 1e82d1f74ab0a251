package gotest

import (
	"context"
	"go/ast"
	"go/parser"
	"go/token"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
)

var canInline = regexp.MustCompile(`([^\s/:]+\.go):(\d+):\d+: can inline `)

// inlined asks the compiler which functions it can inline, by file name and line. That costs a build,
// so it gives none unless a test would notice that hooks have made them too large.
func (c *compiler) inlined(ctx context.Context, chosen []goPackage, packages []linked) (map[string]map[int]bool, error) {
	lines := map[string]map[int]bool{}
	if !slices.ContainsFunc(chosen, c.countsAllocations) {
		return lines, nil
	}
	flags := []string{"-export", "-deps", "-test", "-trimpath"}
	for _, p := range packages {
		flags = append(flags, "-gcflags="+p.ImportPath+"=-m")
	}
	// The build that follows reports whatever is wrong.
	output, _ := c.listCommand(ctx, flags...).CombinedOutput()
	for _, found := range canInline.FindAllSubmatch(output, -1) {
		file := string(found[1])
		if lines[file] == nil {
			lines[file] = map[int]bool{}
		}
		line, _ := strconv.Atoi(string(found[2]))
		lines[file][line] = true
	}
	return lines, ctx.Err()
}

// countsAllocations follows names through a package's test files, from the tests that the command runs.
func (c *compiler) countsAllocations(p goPackage) bool {
	mentions := map[string][]string{}
	var reached []string
	for _, name := range p.testFiles() {
		file, err := parser.ParseFile(token.NewFileSet(), filepath.Join(p.Dir, name), nil, parser.SkipObjectResolution)
		if err != nil {
			continue
		}
		for _, declaration := range file.Decls {
			function, ok := declaration.(*ast.FuncDecl)
			if !ok {
				continue
			}
			if testFunction.MatchString(function.Name.Name) && c.selects(function.Name.Name) {
				reached = append(reached, function.Name.Name)
			}
			for node := range ast.Preorder(function) {
				if ident, ok := node.(*ast.Ident); ok {
					mentions[function.Name.Name] = append(mentions[function.Name.Name], ident.Name)
				}
			}
		}
	}
	for i := 0; i < len(reached); i++ {
		reached = append(reached, mentions[reached[i]]...)
		delete(mentions, reached[i])
	}
	return slices.Contains(reached, "AllocsPerRun") || slices.Contains(reached, "AllocsPerOp")
}

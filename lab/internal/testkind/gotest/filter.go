package gotest

import (
	"go/ast"
	"go/parser"
	"go/token"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// filter is a -run or -skip pattern: alternatives, each with one expression for each level of subtest.
type filter [][]*regexp.Regexp

// parseFilter splits as package testing does: at slashes and bars outside brackets and parentheses.
func parseFilter(pattern string) (filter, error) {
	if pattern == "" {
		return nil, nil
	}
	f := filter{nil}
	start, brackets, parentheses := 0, 0, 0
	for i := 0; i <= len(pattern); i++ {
		switch {
		case i == len(pattern), brackets == 0 && parentheses == 0 && (pattern[i] == '/' || pattern[i] == '|'):
			level, err := regexp.Compile(pattern[start:i])
			if err != nil {
				return nil, err
			}
			f[len(f)-1] = append(f[len(f)-1], level)
			if start = i + 1; i < len(pattern) && pattern[i] == '|' {
				f = append(f, nil)
			}
		case pattern[i] == '\\' && i+1 < len(pattern):
			i++
		case pattern[i] == '[':
			brackets++
		case pattern[i] == ']':
			brackets = max(0, brackets-1)
		case pattern[i] == '(' && brackets == 0:
			parentheses++
		case pattern[i] == ')' && brackets == 0:
			parentheses--
		}
	}
	return f, nil
}

// enters tells whether a top-level test matches, or may have a subtest that does.
func (f filter) enters(name string) bool {
	return slices.ContainsFunc(f, func(levels []*regexp.Regexp) bool { return levels[0].MatchString(name) })
}

// covers tells whether a top-level test matches with all its subtests.
func (f filter) covers(name string) bool {
	return slices.ContainsFunc(f, func(levels []*regexp.Regexp) bool { return len(levels) == 1 && levels[0].MatchString(name) })
}

// selects tells whether the command would start a function of this name.
func (g *goTest) selects(name string) bool {
	run, _ := parseFilter(g.test["run"])
	skip, _ := parseFilter(g.test["skip"])
	bench, _ := parseFilter(g.test["bench"])
	switch {
	case skip.covers(name):
		return false
	case strings.HasPrefix(name, "Benchmark"):
		return bench.enters(name)
	}
	return run == nil || run.enters(name)
}

var testFunction = regexp.MustCompile(`^(Test|Example|Fuzz|Benchmark)($|\P{Ll})`)

// testNames reads a package's test functions from its source, since its binary may not run on this machine.
func testNames(p goPackage) ([]string, error) {
	var names []string
	for _, name := range p.testFiles() {
		file, err := parser.ParseFile(token.NewFileSet(), filepath.Join(p.Dir, name), nil, parser.SkipObjectResolution)
		if err != nil {
			return nil, err
		}
		for _, declaration := range file.Decls {
			if f, ok := declaration.(*ast.FuncDecl); ok && f.Recv == nil && testFunction.MatchString(f.Name.Name) {
				names = append(names, f.Name.Name)
			}
		}
	}
	return names, nil
}

package cause

import (
	"bytes"
	"go/ast"
	"go/types"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/racelab/racelab/lab/internal/agent/failure"
)

// declarations gives the functions of that name in the test files, of the directories that fit an import path best.
func (s *Source) declarations(pkg, name string) (found []goNode) {
	key := pkg + "." + name
	if known, asked := s.declared[key]; asked {
		return known
	}
	s.index()
	best := 0
	for _, dir := range slices.Sorted(maps.Keys(s.byDir)) {
		fit := sharedEnd(dir, pkg)
		if fit < best {
			continue
		}
		if fit > best {
			found, best = nil, fit
		}
		if slices.ContainsFunc(s.byDir[dir], func(file string) bool {
			return strings.HasSuffix(file, "_test.go") && bytes.Contains(s.read(file), []byte("func "+name+"("))
		}) {
			found = append(found, s.goPackage(dir).functions[name]...)
		}
	}
	s.declared[key] = found
	return found
}

// silentFail is for a Go test that called t.Fail or t.FailNow, which print nothing. What else it printed is not its failure.
func (r reading) silentFail() *failure.Failure {
	pkg, name := splitGoTest(r.test)
	if name == "" || strings.HasPrefix(name, "Example") || len(r.crash) > 0 {
		return nil
	}
	tests := r.declarations(pkg, name)
	if len(tests) != 1 {
		return nil
	}
	calls := r.silentCalls(tests[0], map[ast.Node]bool{})
	found := &failure.Failure{Kind: failure.Assertion}
	// What the statement before a call prints tells it from the others.
	for _, line := range slices.Backward(r.lines) {
		if told := slices.DeleteFunc(slices.Clone(calls), func(c goCall) bool { return !c.follows(oneLine(line)) }); len(told) == 1 {
			calls, found.Message = told, strings.TrimSpace(line)
			break
		}
	}
	switch len(calls) {
	case 0:
		return nil
	case 1:
		found.Frames = []failure.Frame{calls[0].frame()}
		found.Signature = path.Base(calls[0].file.name) + ": " + strings.TrimPrefix(found.Frames[0].String(), found.Frames[0].Func+": ")
	default:
		found.Frames = []failure.Frame{{File: tests[0].file.name, Func: name}}
		found.Signature = path.Base(tests[0].file.name) + ": Fail or FailNow, with no message"
	}
	return found
}

func (s *Source) silentCalls(function goNode, seen map[ast.Node]bool) (found []goCall) {
	const mostFunctions = 50
	if seen[function.Node] || len(seen) == mostFunctions {
		return nil
	}
	seen[function.Node] = true
	for _, call := range function.file.calls(function.Node) {
		receiver, name := call.callee()
		if receiver != nil && (name == "Fail" || name == "FailNow") && len(call.Args) == 0 && call.isTest(receiver) {
			found = append(found, call)
		} else if slices.ContainsFunc(call.Args, call.isTest) {
			for _, helper := range call.file.pkg.functions[name] {
				found = append(found, s.silentCalls(helper, seen)...)
			}
		}
	}
	return found
}

// follows tells whether the statement before the call may have printed a line.
func (c goCall) follows(line string) bool {
	before, is := c.neighbour(len(c.around)-1, -1).(*ast.ExprStmt)
	if !is {
		return false
	}
	var p printer
	if call, is := before.X.(*ast.CallExpr); is {
		for _, arg := range call.Args {
			p.words = append(p.words, wordsOf(arg)...)
		}
	}
	return p.fit(line) > 0
}

// MayEndEarly tells whether a package's TestMain can exit 0 without running its tests.
func (s *Source) MayEndEarly(pkg string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.ContainsFunc(s.declarations(pkg, "TestMain"), func(main goNode) bool {
		early, ran := false, false
		parameters := main.Node.(*ast.FuncDecl).Type.Params.List
		ast.Inspect(main.Node, func(node ast.Node) bool {
			switch node := node.(type) {
			case *ast.ReturnStmt:
				early = early || !ran
			case *ast.CallExpr:
				text := types.ExprString(node)
				early = early || !ran && text == "os.Exit(0)"
				ran = ran || len(parameters) == 0 || slices.ContainsFunc(parameters[0].Names, func(m *ast.Ident) bool {
					return text == m.Name+".Run()" || slices.ContainsFunc(node.Args, func(arg ast.Expr) bool { return types.ExprString(arg) == m.Name })
				})
			}
			_, isFunction := node.(*ast.FuncLit)
			return !isFunction
		})
		return early || !ran
	})
}

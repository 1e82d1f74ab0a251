package cause

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"path"
	"slices"
	"strings"

	"github.com/racelab/racelab/lab/internal/agent/failure"
	"github.com/racelab/racelab/lab/internal/agent/gofunc"
)

// goPackage is the Go files of one directory.
type goPackage struct {
	files     []*goFile
	functions map[string][]goNode // by name, methods too
}

type goFile struct {
	name   string
	text   []byte
	lines  *token.File
	syntax *ast.File
	pkg    *goPackage
}

// goNode is a piece of syntax, and where it is.
type goNode struct {
	ast.Node
	file *goFile
}

func (s *Source) goPackage(dir string) *goPackage {
	if s.packages[dir] != nil {
		return s.packages[dir]
	}
	pkg, positions := &goPackage{functions: map[string][]goNode{}}, token.NewFileSet()
	for _, name := range s.byDir[dir] {
		file := &goFile{name: name, text: s.read(name), pkg: pkg}
		var err error
		// An empty text is not nil, for which the parser would open the file itself.
		if file.syntax, err = parser.ParseFile(positions, name, string(file.text), parser.SkipObjectResolution); err != nil {
			continue
		}
		file.lines, pkg.files = positions.File(file.syntax.Pos()), append(pkg.files, file)
		for _, declaration := range file.syntax.Decls {
			if f, ok := declaration.(*ast.FuncDecl); ok && f.Body != nil {
				pkg.functions[f.Name.Name] = append(pkg.functions[f.Name.Name], goNode{f, file})
			}
		}
	}
	s.packages[dir] = pkg
	return pkg
}

// goFile gives nil for one that does not parse.
func (s *Source) goFile(name string) *goFile {
	for _, file := range s.goPackage(path.Dir(name)).files {
		if file.name == name {
			return file
		}
	}
	return nil
}

func (f *goFile) line(at token.Pos) int { return f.lines.PositionFor(at, false).Line }

// between gives the source on one line.
func (f *goFile) between(from, to token.Pos) string {
	return oneLine(string(f.text[f.lines.Offset(from):f.lines.Offset(to)]))
}

// declarationAt gives the whole file for a line outside any.
func (f *goFile) declarationAt(line int) ast.Node {
	for _, declaration := range f.syntax.Decls {
		if f.line(declaration.Pos()) <= line && line <= f.line(declaration.End()) {
			return declaration
		}
	}
	return f.syntax
}

func nameOf(declaration ast.Node) string {
	if function, ok := declaration.(*ast.FuncDecl); ok {
		return gofunc.Name(function)
	}
	return ""
}

func (s *Source) goFunction(at place) (name string, first, last int) {
	file := s.goFile(at.file)
	if file == nil {
		return "", at.line, at.line
	}
	declaration := file.declarationAt(at.line)
	return nameOf(declaration), file.line(declaration.Pos()), file.line(declaration.End())
}

// goCall is a call, with the syntax around it from its declaration inwards.
type goCall struct {
	*ast.CallExpr
	file   *goFile
	around []ast.Node
}

// calls lists those in a piece of syntax, outer ones first.
func (f *goFile) calls(root ast.Node) []goCall {
	var all []goCall
	ast.PreorderStack(root, nil, func(node ast.Node, around []ast.Node) bool {
		if call, ok := node.(*ast.CallExpr); ok {
			all = append(all, goCall{call, f, slices.Clone(around)})
		}
		return true
	})
	return all
}

// line is the one that Go reports for the call.
func (c goCall) line() int { return c.file.line(c.Lparen) }

// callee gives a call of x.f as x and f. The receiver is nil for a plain function.
func (c goCall) callee() (receiver ast.Expr, name string) {
	switch fun := c.Fun.(type) {
	case *ast.SelectorExpr:
		return fun.X, fun.Sel.Name
	case *ast.Ident:
		return nil, fun.Name
	}
	return nil, ""
}

// neighbour gives the statement that many places from the one at around[depth], or nil.
func (c goCall) neighbour(depth, offset int) ast.Stmt {
	var list []ast.Stmt
	switch block := c.around[max(depth-1, 0)].(type) {
	case *ast.BlockStmt:
		list = block.List
	case *ast.CaseClause:
		list = block.Body
	case *ast.CommClause:
		list = block.Body
	}
	i := slices.IndexFunc(list, func(s ast.Stmt) bool { return s == c.around[depth] })
	if i < 0 || i+offset < 0 || i+offset >= len(list) {
		return nil
	}
	return list[i+offset]
}

// guard is what tells one t.Fatal(err) from the next: the head of the if or case around it, and the
// statement that set a bare error.
func (c goCall) guard() string {
	statement, head := len(c.around)-1, ""
	if statement < 2 {
		return ""
	}
	if clause, ok := c.around[statement-1].(*ast.CommClause); ok {
		return c.file.between(clause.Pos(), clause.Colon+1)
	}
	if branch, ok := c.around[statement-2].(*ast.IfStmt); ok && branch.Body == c.around[statement-1] {
		statement, head = statement-2, c.file.between(branch.Pos(), branch.Body.Pos())
	}
	isErr := func(arg ast.Expr) bool { return types.ExprString(arg) == "err" }
	if before, ok := c.neighbour(statement, -1).(*ast.AssignStmt); ok && slices.ContainsFunc(before.Lhs, isErr) &&
		(head == "if err != nil" || head == "" && slices.ContainsFunc(c.Args, isErr)) {
		return strings.TrimSuffix(c.file.between(before.Pos(), before.End())+"; "+head, "; ")
	}
	return head
}

// frame describes the call in a way that no edit elsewhere changes.
func (c goCall) frame() failure.Frame {
	text, guard, declaration := c.file.between(c.Pos(), c.End()), c.guard(), c.file.declarationAt(c.line())
	frame := failure.Frame{
		File: c.file.name, Line: c.line(), Func: nameOf(declaration),
		Text: text, Guard: guard,
	}
	equal := 0
	for _, other := range c.file.calls(declaration) {
		if c.file.between(other.Pos(), other.End()) == text && other.guard() == guard {
			if equal++; other.CallExpr == c.CallExpr {
				frame.Ordinal = equal
			}
		}
	}
	if equal == 1 {
		frame.Ordinal = 0
	}
	return frame
}

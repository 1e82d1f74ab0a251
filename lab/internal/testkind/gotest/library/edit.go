package library

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"path/filepath"
	"slices"

	"github.com/racelab/racelab/lab/internal/agent/gofunc"
)

// An Edit changes one function of the standard library, and keeps every line's number.
type Edit struct {
	file, function string
	// find gives a range of the function and what to put there, or no text if the function is not as expected.
	find func(function *ast.FuncDecl, textOf func(ast.Node) string) (from, to token.Pos, text string)
}

// Replace changes the first node that reads as old. A method is named as Type.Name.
func Replace(file, function, old, text string) Edit {
	return Edit{file, function, func(function *ast.FuncDecl, textOf func(ast.Node) string) (token.Pos, token.Pos, string) {
		for node := range ast.Preorder(function) {
			if textOf(node) == old {
				return node.Pos(), node.End(), text
			}
		}
		return 0, 0, ""
	}}
}

// Prepend gives the function a new first statement.
func Prepend(file, function, statement string) Edit {
	return Edit{file, function, func(function *ast.FuncDecl, _ func(ast.Node) string) (token.Pos, token.Pos, string) {
		return function.Body.Lbrace + 1, function.Body.Lbrace + 1, statement + ";"
	}}
}

// WrapResult passes what the function's last statement returns through another function.
func WrapResult(file, function, wrapper string) Edit {
	return Edit{file, function, func(function *ast.FuncDecl, textOf func(ast.Node) string) (token.Pos, token.Pos, string) {
		last, returns := function.Body.List[len(function.Body.List)-1].(*ast.ReturnStmt)
		if !returns || len(last.Results) != 1 {
			return 0, 0, ""
		}
		return last.Results[0].Pos(), last.Results[0].End(), wrapper + "(" + textOf(last.Results[0]) + ")"
	}}
}

// Apply gives the edited files, by path under GOROOT/src. The edits of one file must not overlap.
func Apply(goRoot string, edits []Edit) (map[string][]byte, error) {
	files := map[string][]byte{}
	for _, e := range edits {
		if files[e.file] != nil {
			continue
		}
		text, err := os.ReadFile(filepath.Join(goRoot, "src", e.file))
		if err != nil {
			return nil, err
		}
		own := slices.DeleteFunc(slices.Clone(edits), func(other Edit) bool { return other.file != e.file })
		if files[e.file], err = apply(text, own); err != nil {
			return nil, err
		}
	}
	return files, nil
}

func apply(text []byte, edits []Edit) ([]byte, error) {
	positions := token.NewFileSet()
	tree, err := parser.ParseFile(positions, edits[0].file, text, parser.SkipObjectResolution)
	if err != nil {
		return nil, err
	}
	offset := positions.File(tree.Pos()).Offset
	functions := map[string]*ast.FuncDecl{}
	for _, declaration := range tree.Decls {
		if function, is := declaration.(*ast.FuncDecl); is && function.Body != nil {
			functions[gofunc.Name(function)] = function
		}
	}
	type splice struct {
		from, to token.Pos
		text     string
	}
	splices := make([]splice, len(edits))
	for i, e := range edits {
		s := &splices[i]
		if function := functions[e.function]; function != nil {
			s.from, s.to, s.text = e.find(function, func(node ast.Node) string { return string(text[offset(node.Pos()):offset(node.End())]) })
		}
		if s.text == "" {
			return nil, fmt.Errorf("%s in %s has changed", e.function, e.file)
		}
	}
	slices.SortFunc(splices, func(a, b splice) int { return int(b.from - a.from) })
	for _, s := range splices {
		text = slices.Concat(text[:offset(s.from)], []byte(s.text), text[offset(s.to):])
	}
	return text, nil
}

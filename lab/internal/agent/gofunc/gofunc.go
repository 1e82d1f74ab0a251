// Package gofunc names a Go function as Name or Type.Name. A hold's place and a failure's frame are matched by that name,
// whether it was read from the source or from a stack.
package gofunc

import (
	"go/ast"
	"go/types"
	"path"
	"strings"

	"github.com/racelab/racelab/lab/internal/agent/lazy"
)

// Name is that of a declared function.
func Name(function *ast.FuncDecl) string {
	if receiver := Receiver(function); receiver != "" {
		return receiver + "." + function.Name.Name
	}
	return function.Name.Name
}

// Receiver is a method's type, without a star or type parameters. It is empty for any other function.
func Receiver(function *ast.FuncDecl) string {
	if function.Recv.NumFields() == 0 {
		return ""
	}
	receiver, _, _ := strings.Cut(types.ExprString(function.Recv.List[0].Type), "[")
	return strings.Trim(receiver, "(*)")
}

// nameNoise is in a stack's name for a function, and not in its declaration: the package, marks of a receiver, closures.
var nameNoise = lazy.Regexp(`^[^.]*\.|[(*)]|\[\.\.\.\]|([.-](func|gowrap|deferwrap|range)?\d+)+$`)

// FromStack gives the Name of the declaration that has the code of a stack's function.
func FromStack(function string) string { return nameNoise().ReplaceAllString(path.Base(function), "") }

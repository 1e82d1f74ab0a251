package gofunc

import (
	"go/ast"
	"go/parser"
	"go/token"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestADeclarationAndAStackGiveOneName(t *testing.T) {
	for _, c := range []struct{ declared, inStack, want string }{
		{"func put()", "example.com/a/queue.put", "put"},
		{"func put[T any]()", "queue.put[...].func1.2", "put"},
		{"func (q Queue) Put()", "queue.Queue.Put", "Queue.Put"},
		{"func (q *Queue) Put()", "queue.(*Queue).Put.gowrap1", "Queue.Put"},
		{"func (q (*Queue)) Put()", "queue.(*Queue).Put", "Queue.Put"},
		{"func (*Queue[K, V]) Put()", "queue.(*Queue[...]).Put", "Queue.Put"},
	} {
		file, err := parser.ParseFile(token.NewFileSet(), "", "package queue; "+c.declared, 0)
		require.NoError(t, err)
		assert.Equal(t, c.want, Name(file.Decls[0].(*ast.FuncDecl)))
		assert.Equal(t, c.want, FromStack(c.inStack))
	}
}

package rewrite

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"

	"github.com/racelab/racelab/lab/internal/agent/wire"
)

// hookSelect wraps a select in a switch, which takes over its label, and ends a function where the select did.
// One that can be steered becomes this, on its own lines; hook.Choice says how it works:
//
//	switch { default:
//		choice := hook.Select(id)
//		c1 := CHANNEL; v1 := VALUE; ...
//	again:
//		g1 := c1; if choice.Shuts(1) { g1 = nil }; ...
//		select {
//		case <-choice.Retry(): choice.Missed(); goto again
//		case g1 <- v1: choice.Took(1); ...
func (e *editor) hookSelect(p *place) {
	s := p.node.(*ast.SelectStmt)
	e.insert(p.at, "switch { default: _racelabChoice := _racelab.Select(%d);", p.ID)
	if slices.ContainsFunc(p.Cases, func(c wire.Case) bool { return c.Steerable }) {
		e.hookChoice(p.ID, s)
	}
	for i, clause := range commClauses(s) {
		e.insert(clause.Colon+1, "_racelabChoice.Took(%d);", i+1)
	}
	e.insert(s.End(), "}")
}

func (e *editor) hookChoice(id int, s *ast.SelectStmt) {
	var gated []int
	for i, clause := range commClauses(s) {
		if clause.Comm == nil {
			continue
		}
		gated = append(gated, i+1)
		channel, value := operands(clause.Comm)
		e.hoist(s, channel, "_racelabChannel", "_racelabGate", i+1)
		if value != nil && !e.mayBeUntyped(value) {
			e.hoist(s, value, "_racelabValue", "_racelabValue", i+1)
		}
	}
	e.insert(s.Pos(), "_racelabAgain%d:", id)
	for _, number := range gated {
		e.insert(s.Pos(), "_racelabGate%[1]d := _racelabChannel%[1]d; if _racelabChoice.Shuts(%[1]d) { _racelabGate%[1]d = nil };", number)
	}
	e.insert(s.Body.Lbrace+1, "case <-_racelabChoice.Retry(): _racelabChoice.Missed(); goto _racelabAgain%d;", id)
}

// hoist evaluates an operand once, before the select, under its own line number.
func (e *editor) hoist(s *ast.SelectStmt, operand ast.Expr, variable, standIn string, number int) {
	resume := func(at token.Pos) {
		position := e.lines.Position(at)
		e.printf("/*line :%d:%d*/", position.Line, max(position.Column, 1))
	}
	e.edits = append(e.edits, edit{s.Pos(), s.Pos(), func() {
		e.printf("%s%d := ", variable, number)
		resume(operand.Pos())
		e.copy(operand.Pos(), operand.End())
		e.printf(";")
		resume(s.Pos())
	}}, edit{operand.Pos(), operand.End(), func() {
		e.printf(" %s%d", standIn, number)
		resume(operand.End())
	}})
}

func commClauses(s *ast.SelectStmt) []*ast.CommClause {
	clauses := make([]*ast.CommClause, len(s.Body.List))
	for i, clause := range s.Body.List {
		clauses[i] = clause.(*ast.CommClause)
	}
	return clauses
}

// operands gives the channel of a case, and the value if it sends.
func operands(comm ast.Stmt) (channel, value ast.Expr) {
	var receive ast.Expr
	switch s := comm.(type) {
	case *ast.SendStmt:
		return s.Chan, s.Value
	case *ast.AssignStmt:
		receive = s.Rhs[0]
	case *ast.ExprStmt:
		receive = s.X
	}
	if unary, ok := ast.Unparen(receive).(*ast.UnaryExpr); ok {
		return unary.X, nil
	}
	return receive, nil // the compiler will refuse it
}

// canSteer needs two channels. And a value that cannot be hoisted is evaluated at each retry, so it may have no effect.
func (s *source) canSteer(statement *ast.SelectStmt) bool {
	channels := 0
	for _, clause := range commClauses(statement) {
		if clause.Comm == nil {
			continue
		}
		channels++
		if _, value := operands(clause.Comm); value != nil && s.mayBeUntyped(value) && !s.isFixed(value) {
			return false
		}
	}
	return channels > 1
}

// mayBeUntyped reports whether a value may take its type from the channel, as 1 and nil do. A variable for it would not.
func (s *source) mayBeUntyped(value ast.Expr) bool {
	switch e := ast.Unparen(value).(type) {
	case *ast.BasicLit:
		return true
	case *ast.Ident:
		_, isVariable := s.types.Uses[e].(*types.Var)
		return !isVariable
	case *ast.SelectorExpr:
		return s.isImported(e)
	case *ast.CallExpr:
		return s.types.Types[e.Fun].IsBuiltin() && s.types.Types[e].Value != nil
	case *ast.UnaryExpr:
		return e.Op != token.AND && e.Op != token.ARROW && s.mayBeUntyped(e.X)
	case *ast.BinaryExpr:
		isComparison := e.Op.Precedence() == token.EQL.Precedence()
		return isComparison || s.mayBeUntyped(e.X) && (e.Op == token.SHL || e.Op == token.SHR || s.mayBeUntyped(e.Y))
	}
	return false
}

// isFixed reports whether a value is made of constants and imported names alone.
func (s *source) isFixed(value ast.Expr) bool {
	switch e := ast.Unparen(value).(type) {
	case *ast.UnaryExpr:
		return e.Op != token.ARROW && s.isFixed(e.X)
	case *ast.BinaryExpr:
		return s.isFixed(e.X) && s.isFixed(e.Y)
	}
	return s.mayBeUntyped(value)
}

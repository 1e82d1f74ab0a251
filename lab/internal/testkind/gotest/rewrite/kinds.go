package rewrite

import (
	"go/ast"
	"go/token"
	"go/types"
	"regexp"
	"slices"
	"strings"

	"github.com/racelab/racelab/lab/internal/agent/wire"
)

// kindsByName guesses from the name of a method or function, and so covers look-alikes such as a mock clock.
var kindsByName = []struct {
	name *regexp.Regexp
	kind wire.Kind
}{
	{regexp.MustCompile(`^(Try)?R?Lock$`), wire.KindLock},
	{regexp.MustCompile(`^R?Unlock$`), wire.KindUnlock},
	{regexp.MustCompile(`^Wait$`), wire.KindWait},
	{regexp.MustCompile(`^(Signal|Broadcast)$`), wire.KindSignal},
	{regexp.MustCompile(`^(Load|Store|Swap|CompareAndSwap|LoadOrStore|LoadAndDelete)$`), wire.KindAtomic},
	{regexp.MustCompile(`^[cC]ancel(Func|Fn|Ctx|Cause|\d+)?$|[a-z]Cancel$`), wire.KindCancel},
	{regexp.MustCompile(`^(Now|Since|Until|After|AfterFunc|Sleep|Tick|NewTimer|NewTicker|With(Timeout|Deadline)(Cause)?|Set(Read|Write)?Deadline|Eventually\w*|Never)$`), wire.KindTimer},
}

var assertion = regexp.MustCompile(`^(assert|require|is|qt)\.|^(assert|require|expect|Expect|check|must)\w*$|^(\w+\.)*(t|b|f|tb|tt|c|s|T\(\))\.(Error|Fatal|Fail|Assert|Check)\w*$`)

// describe fills in what a statement does.
func (w *walker) describe(p *place, node ast.Stmt) {
	notRead := map[ast.Expr]bool{}
	write := func(targets ...ast.Expr) {
		for _, target := range targets {
			if name := w.sharedName(target); name != "" {
				p.Kind, p.Writes = p.Kind|wire.KindWrite, with(p.Writes, name)
			}
		}
	}
	inspectHeader(node, func(n ast.Node) {
		switch n := n.(type) {
		case *ast.AssignStmt:
			write(n.Lhs...)
			for _, target := range n.Lhs {
				notRead[target] = n.Tok == token.ASSIGN || n.Tok == token.DEFINE
			}
		case *ast.IncDecStmt:
			write(n.X)
		case *ast.CallExpr:
			notRead[n.Fun] = true
			write(w.describeCall(p, n, node)...)
		case *ast.SelectorExpr:
			if notRead[n.Sel] = true; !notRead[n] && !w.isImported(n) {
				p.Reads = with(p.Reads, n.Sel.Name)
			}
		case *ast.Ident:
			if !notRead[n] && w.isShared(w.types.Uses[n]) {
				p.Reads = with(p.Reads, n.Name)
			}
		default:
			w.describeSyntax(p, n)
		}
	})
}

func (w *walker) describeSyntax(p *place, node ast.Node) {
	switch n := node.(type) {
	case *ast.GoStmt:
		w.starts(p, n.Call.Fun)
	case *ast.ReturnStmt:
		p.Kind |= wire.KindReturn
	case *ast.SelectStmt:
		p.Kind |= wire.KindSelect
	case *ast.SendStmt:
		w.actsOn(p, wire.KindSend, n.Chan)
	case *ast.UnaryExpr:
		if n.Op == token.ARROW {
			w.actsOn(p, wire.KindReceive, n.X)
		}
	case *ast.RangeStmt:
		if t := w.types.TypeOf(n.X); t != nil {
			if _, isChannel := t.Underlying().(*types.Chan); isChannel {
				w.actsOn(p, wire.KindReceive, n.X)
			}
		}
	}
}

func (w *walker) starts(p *place, function ast.Expr) {
	p.Kind |= wire.KindGo
	if literal, ok := ast.Unparen(function).(*ast.FuncLit); ok {
		w.started[literal] = true
	}
}

func (w *walker) actsOn(p *place, kind wire.Kind, operand ast.Expr) {
	if p.Kind |= kind; p.Operand == "" {
		p.Operand = strings.TrimPrefix(w.firstLine(operand.Pos(), operand.End()), "&")
	}
}

// describeCall gives what the call changes, where that is known.
func (w *walker) describeCall(p *place, call *ast.CallExpr, statement ast.Stmt) (changed []ast.Expr) {
	name, on := "", call.Fun
	switch f := ast.Unparen(call.Fun).(type) {
	case *ast.Ident:
		name = f.Name
	case *ast.SelectorExpr:
		name, on = f.Sel.Name, f.X
	}
	if function := w.types.Types[call.Fun]; function.IsType() {
		return nil
	} else if function.IsBuiltin() {
		if len(call.Args) == 0 {
			return nil
		}
		switch name {
		case "close":
			w.actsOn(p, wire.KindClose, call.Args[0])
		case "delete", "clear", "copy":
			return call.Args[:1]
		}
		return nil
	}
	if p.Kind |= wire.KindCall; name == "" {
		return nil
	}
	p.Calls = with(p.Calls, name)
	if p.Kind.Has(wire.KindTest) && assertion.MatchString(w.firstLine(call.Fun.Pos(), call.Fun.End())) {
		p.Kind |= wire.KindAssert
	}
	kind := w.kindOfCall(name, on, call, statement)
	switch {
	case name == "Go" && len(call.Args) == 1:
		w.starts(p, call.Args[0])
	case kind == wire.KindTimer, kind == 0:
		p.Kind |= kind
	case kind == wire.KindCancel:
		w.actsOn(p, kind, call.Fun)
	default:
		if isNamed(on, "atomic") && len(call.Args) > 0 {
			on = call.Args[0]
		}
		if w.actsOn(p, kind, on); kind == wire.KindAtomic && !strings.HasPrefix(name, "Load") {
			return []ast.Expr{on}
		}
	}
	return nil
}

func (w *walker) kindOfCall(name string, on ast.Expr, call *ast.CallExpr, statement ast.Stmt) wire.Kind {
	receiver := ""
	if t := w.types.TypeOf(on); t != nil {
		receiver = strings.TrimPrefix(t.String(), "*")
	}
	alone, ok := statement.(*ast.ExprStmt)
	switch {
	case isNamed(on, "atomic"), strings.HasPrefix(receiver, "sync/atomic."):
		return wire.KindAtomic
	case name == "Add" && receiver == "sync.WaitGroup", name == "Done" && ok && alone.X == call: // a context's Done has a result
		return wire.KindSignal
	}
	for _, by := range kindsByName {
		if by.name.MatchString(name) {
			return by.kind
		}
	}
	return 0
}

func isNamed(e ast.Expr, name string) bool {
	ident, ok := e.(*ast.Ident)
	return ok && ident.Name == name
}

func (s *source) isImported(selector *ast.SelectorExpr) bool {
	ident, ok := selector.X.(*ast.Ident)
	if !ok {
		return false
	}
	_, isPackage := s.types.Uses[ident].(*types.PkgName)
	return isPackage || s.types.Uses[ident] == nil // a package whose name is not the end of its path
}

// sharedName names the target of a write, unless no other goroutine can reach it.
func (w *walker) sharedName(target ast.Expr) string {
	switch e := ast.Unparen(target).(type) {
	case *ast.Ident:
		if w.isShared(w.types.Uses[e]) {
			return e.Name
		}
	case *ast.SelectorExpr:
		return e.Sel.Name
	case *ast.IndexExpr:
		return w.sharedName(e.X)
	case *ast.UnaryExpr:
		return w.sharedName(e.X)
	case *ast.StarExpr:
		if pointer, ok := e.X.(*ast.Ident); ok {
			return pointer.Name
		}
		return w.sharedName(e.X)
	}
	return ""
}

func (w *walker) isShared(object types.Object) bool {
	variable, ok := object.(*types.Var)
	return ok && (variable.Kind() == types.PackageVar || w.captured[object])
}

// capturedVariables finds those that a function literal uses and does not declare.
func (s *source) capturedVariables() map[types.Object]bool {
	captured := map[types.Object]bool{}
	for outer := range ast.Preorder(s.syntax) {
		literal, ok := outer.(*ast.FuncLit)
		if !ok {
			continue
		}
		for inner := range ast.Preorder(literal.Body) {
			if ident, ok := inner.(*ast.Ident); ok {
				if v, ok := s.types.Uses[ident].(*types.Var); ok && !v.IsField() && v.Pos() < literal.Pos() {
					captured[v] = true
				}
			}
		}
	}
	return captured
}

func with(set []string, names ...string) []string {
	for _, name := range names {
		if !slices.Contains(set, name) {
			set = append(set, name)
		}
	}
	return set
}

package rewrite

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"
	"sort"
	"strings"

	"github.com/racelab/racelab/lab/internal/agent/gofunc"
	"github.com/racelab/racelab/lab/internal/agent/wire"
)

// place is a statement of the table, and where its hook goes.
type place struct {
	wire.Statement
	node   ast.Stmt  // a function's body for KindEnd
	at     token.Pos // before a label that has to stay on its statement
	label  token.Pos // of a select, whose hook comes after it
	isElse bool
}

// walker lists the places of one file.
type walker struct {
	*source
	firstID  int
	places   []*place
	left     []wire.Left
	captured map[types.Object]bool
	started  map[*ast.FuncLit]bool // as a goroutine

	function string
	around   wire.Kind // true of every place here
	next     wire.Kind // true of the next place
}

func findPlaces(s *source, firstID int) walker {
	w := walker{source: s, firstID: firstID, captured: s.capturedVariables(), started: map[*ast.FuncLit]bool{}}
	if strings.HasSuffix(s.Name, "_test.go") {
		w.around = wire.KindTest
	}
	for _, declaration := range s.syntax.Decls {
		switch d := declaration.(type) {
		case *ast.FuncDecl:
			w.declared(d)
		case *ast.GenDecl:
			for _, spec := range d.Specs {
				if value, ok := spec.(*ast.ValueSpec); ok {
					w.function = value.Names[0].Name
					w.literalsIn(value)
				}
			}
		}
	}
	w.numberEqualTexts()
	return w
}

// keepMeetings drops the places that neither start a goroutine, nor meet another, nor follow one that lets another go on.
func (w *walker) keepMeetings() {
	var kept []*place
	ids, before := map[int]int{}, wire.Kind(0)
	for _, p := range w.places {
		if p.Kind.Has(wire.KindMeets|wire.KindStart) || before.Has(wire.KindReleases) && !p.Kind.Has(wire.KindEntry|wire.KindEnd|wire.KindDefer) {
			ids[p.ID] = w.firstID + len(kept)
			p.ID, p.Foreign, p.Calls, kept = ids[p.ID], true, nil, append(kept, p)
		}
		if before = p.Kind; before.Has(wire.KindDeferred) {
			before = 0 // it runs later
		}
	}
	for _, p := range kept {
		for i := range p.Cases {
			p.Cases[i].Body = ids[p.Cases[i].Body]
		}
	}
	w.places, w.left = kept, nil
}

// fragile marks functions that may not grow their stack, or that run between a fork and an exec.
var fragile = []string{"//go:nosplit", "//go:norace", "//go:uintptrescapes", "//go:cgo_unsafe_args"}

func (w *walker) declared(d *ast.FuncDecl) {
	if d.Body == nil {
		return
	}
	w.function = gofunc.Name(d)
	if d.Doc != nil {
		for _, comment := range d.Doc.List {
			if directive := strings.TrimSpace(comment.Text); slices.Contains(fragile, directive) {
				w.leave(d, "its function is marked "+directive)
				return
			}
		}
	}
	isTest := w.around.Has(wire.KindTest) && strings.HasPrefix(w.function, "Test")
	w.body(d, d.Type, d.Body, !isTest)
}

func (w *walker) leave(function ast.Node, why string) {
	w.left = append(w.left, wire.Left{File: w.Name, First: w.line(function.Pos()), Last: w.line(function.End()), Why: why})
}

const synchronising = wire.KindGo | wire.KindSend | wire.KindReceive | wire.KindClose | wire.KindSelect | wire.KindLock |
	wire.KindUnlock | wire.KindWait | wire.KindSignal | wire.KindCancel | wire.KindAtomic

func (w *walker) body(function ast.Node, signature *ast.FuncType, body *ast.BlockStmt, mayBeInlined bool) {
	first, around := len(w.places), w.around
	w.around &^= wire.KindLoop
	w.next |= wire.KindEntry
	w.statements(body.List)
	if signature.Results.NumFields() == 0 && !endsInReturn(body.List) {
		w.add(body, body.Rbrace, wire.EndText).Kind |= wire.KindEnd
	}
	w.around = around
	// A function that is no longer inlined may put on the heap what its caller kept on the stack.
	if mayBeInlined && w.Inlined[w.line(function.Pos())] && !slices.ContainsFunc(w.places[first:], func(p *place) bool { return p.Kind.Has(synchronising) }) {
		w.places = w.places[:first]
		w.leave(function, "a test counts allocations, which depend on this small function being inlined")
	}
}

func endsInReturn(list []ast.Stmt) bool {
	if len(list) == 0 {
		return false
	}
	_, returns := list[len(list)-1].(*ast.ReturnStmt)
	return returns
}

func (w *walker) add(node ast.Stmt, at token.Pos, text string) *place {
	p := &place{node: node, at: at, Statement: wire.Statement{
		ID: w.firstID + len(w.places), Kind: w.around | w.next, Site: wire.Site{File: w.Name, Line: w.line(at), Func: w.function, Text: text},
	}}
	w.places, w.next = append(w.places, p), 0
	return p
}

func (w *walker) statements(list []ast.Stmt) {
	for _, s := range list {
		w.statement(s, s.Pos())
	}
}

// statement gives nil for one that does nothing itself.
func (w *walker) statement(node ast.Stmt, at token.Pos) *place {
	switch s := node.(type) {
	case *ast.EmptyStmt:
		return nil
	case *ast.BlockStmt:
		w.statements(s.List)
		return nil
	case *ast.LabeledStmt:
		switch s.Stmt.(type) {
		case *ast.ForStmt, *ast.RangeStmt, *ast.SwitchStmt, *ast.TypeSwitchStmt:
			return w.statement(s.Stmt, s.Pos())
		case *ast.SelectStmt:
			p := w.statement(s.Stmt, s.Stmt.Pos())
			p.label = s.Pos()
			return p
		}
		return w.statement(s.Stmt, s.Stmt.Pos())
	case *ast.DeclStmt:
		if !initialises(s) {
			return nil
		}
	}
	p := w.add(node, at, w.firstLine(node.Pos(), node.End()))
	p.Line = w.line(node.Pos())
	if s, ok := node.(*ast.DeferStmt); ok {
		p.Kind |= wire.KindDefer
		deferred := w.add(s, s.Pos(), "deferred "+w.firstLine(s.Call.Pos(), s.End()))
		deferred.Kind |= wire.KindDeferred
		w.describe(deferred, &ast.ExprStmt{X: s.Call})
	} else {
		w.describe(p, node)
	}
	w.literalsIn(node)
	w.inside(p)
	return p
}

func initialises(s *ast.DeclStmt) bool {
	d, ok := s.Decl.(*ast.GenDecl)
	return ok && d.Tok == token.VAR && slices.ContainsFunc(d.Specs, func(spec ast.Spec) bool {
		value, ok := spec.(*ast.ValueSpec)
		return ok && len(value.Values) > 0
	})
}

// inside lists the places in the blocks of a compound statement.
func (w *walker) inside(p *place) {
	switch s := p.node.(type) {
	case *ast.IfStmt:
		first := len(w.places)
		w.statements(s.Body.List)
		if first < len(w.places) {
			p.Kind |= w.places[first].Kind & wire.KindAssert
		}
		if s.Else != nil {
			if next := w.statement(s.Else, s.Else.Pos()); next != nil {
				next.isElse = true
			}
		}
	case *ast.ForStmt:
		w.loop(s.Body)
	case *ast.RangeStmt:
		w.loop(s.Body)
	case *ast.SwitchStmt:
		w.clauses(s.Body)
	case *ast.TypeSwitchStmt:
		w.clauses(s.Body)
	case *ast.SelectStmt:
		w.cases(p, s)
	}
}

func (w *walker) loop(body *ast.BlockStmt) {
	around := w.around
	w.around |= wire.KindLoop
	w.statements(body.List)
	w.around = around
}

func (w *walker) clauses(body *ast.BlockStmt) {
	for _, s := range body.List {
		clause := s.(*ast.CaseClause)
		for _, value := range clause.List {
			w.literalsIn(value)
		}
		w.statements(clause.Body)
	}
}

func (w *walker) cases(p *place, s *ast.SelectStmt) {
	steerable := w.canSteer(s)
	for _, clause := range commClauses(s) {
		taken := w.add(clause, clause.Pos(), w.firstLine(clause.Pos(), clause.Colon+1))
		taken.Kind |= wire.KindCaseBody
		c := wire.Case{Text: "default", Body: taken.ID}
		if clause.Comm != nil {
			channel, _ := operands(clause.Comm)
			w.describe(taken, clause.Comm)
			taken.Operand = w.firstLine(channel.Pos(), channel.End())
			c.Text, c.Operand, c.Steerable = w.firstLine(clause.Comm.Pos(), clause.Comm.End()), taken.Operand, steerable
			p.Kind |= taken.Kind & wire.KindTimer
			p.Reads = with(p.Reads, taken.Reads...)
			w.literalsIn(clause.Comm)
		}
		p.Cases = append(p.Cases, c)
		w.statements(clause.Body)
	}
}

// literalsIn lists the places in the function literals of a node, but not of its blocks.
func (w *walker) literalsIn(node ast.Node) {
	inspectHeader(node, func(n ast.Node) {
		if literal, ok := n.(*ast.FuncLit); ok {
			if w.started[literal] {
				w.next = wire.KindStart
			}
			w.body(literal, literal.Type, literal.Body, !w.started[literal])
		}
	})
}

// inspectHeader visits what a statement evaluates itself, outside its blocks and its else.
func inspectHeader(node ast.Node, visit func(ast.Node)) {
	ast.Inspect(node, func(n ast.Node) bool {
		switch n.(type) {
		case nil, *ast.BlockStmt:
			return false
		case *ast.IfStmt:
			if n != node {
				return false
			}
		}
		visit(n)
		_, isLiteral := n.(*ast.FuncLit)
		return !isLiteral
	})
}

// firstLine is the source from one position to another, or to a line comment or the line's end if sooner.
func (s *source) firstLine(from, to token.Pos) string {
	const longest = 200
	groups := s.syntax.Comments
	if i := sort.Search(len(groups), func(i int) bool { return groups[i].Pos() >= from }); i < len(groups) && strings.HasPrefix(groups[i].List[0].Text, "//") {
		to = min(to, groups[i].Pos())
	}
	line, _, _ := strings.Cut(string(s.Text[s.offset(from):min(s.offset(to), s.offset(from)+longest)]), "\n")
	return strings.Join(strings.Fields(strings.ToValidUTF8(line, "")), " ")
}

func (w *walker) numberEqualTexts() {
	equal := map[[2]string][]*place{}
	for _, p := range w.places {
		key := [2]string{p.Func, p.Text}
		equal[key] = append(equal[key], p)
	}
	for _, places := range equal {
		for i, p := range places {
			if len(places) > 1 {
				p.Ordinal = i + 1
			}
		}
	}
}

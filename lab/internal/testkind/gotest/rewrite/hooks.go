package rewrite

import (
	"bytes"
	"cmp"
	"fmt"
	"go/ast"
	"go/token"
	"slices"
	"sort"

	"github.com/racelab/racelab/lab/internal/agent/wire"
)

// editor changes the text of a file. Printing a changed tree instead would move lines.
type editor struct {
	*source
	edits []edit
	out   bytes.Buffer
}

// edit replaces a range, which is empty for an insertion. Edits at one position keep their order.
type edit struct {
	from, to token.Pos
	write    func()
}

func (e *editor) printf(format string, args ...any) { fmt.Fprintf(&e.out, format, args...) }

func (e *editor) insert(at token.Pos, format string, args ...any) {
	e.edits = append(e.edits, edit{at, at, func() { e.printf(format, args...) }})
}

func (e *editor) result() []byte {
	slices.SortStableFunc(e.edits, func(a, b edit) int { return cmp.Compare(a.from, b.from) })
	e.copy(e.syntax.FileStart, e.syntax.FileEnd+1)
	return e.out.Bytes()
}

// copy writes a range of the source, with the edits that lie strictly within it.
func (e *editor) copy(from, to token.Pos) {
	for _, next := range e.edits[sort.Search(len(e.edits), func(i int) bool { return e.edits[i].from > from }):] {
		if next.from >= to {
			break
		}
		if next.from >= from { // or else it is within a range that was replaced
			e.out.Write(e.Text[e.offset(from):e.offset(next.from)])
			next.write()
			from = next.to
		}
	}
	e.out.Write(e.Text[e.offset(from):e.offset(to)])
}

const hookCall = "if _racelab.On[%[1]d] { _racelab.At(%[1]d) };"

func (s *source) withHooks(places []*place) []byte {
	e := &editor{source: s}
	if s.CompileAs != "" {
		e.insert(s.syntax.Name.End(), "/*line %s:%d:1*/", s.CompileAs, s.line(s.syntax.Name.End()))
	}
	e.insert(s.syntax.Name.End(), "; import _racelab %q", hookPath)
	for _, p := range places {
		switch {
		case p.Kind.Has(wire.KindEnd):
			e.insert(p.at, ";"+hookCall, p.ID)
		case p.Kind.Has(wire.KindDeferred):
			// Deferred next, it runs just before. The user's call stays as it is, so that it can still recover.
			e.insert(p.node.End(), "; if _racelab.On[%[1]d] { defer _racelab.At(%[1]d) }", p.ID)
		case p.Kind.Has(wire.KindCaseBody):
			e.insert(p.node.(*ast.CommClause).Colon+1, hookCall, p.ID)
		case len(p.Cases) > 0:
			e.hookSelect(p)
		case p.isElse:
			e.insert(p.at, "{"+hookCall, p.ID)
			e.insert(p.node.End(), "}")
		default:
			e.insert(p.at, hookCall, p.ID)
		}
	}
	return e.result()
}

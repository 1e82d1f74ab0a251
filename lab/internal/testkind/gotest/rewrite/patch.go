package rewrite

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"go/ast"
	"go/format"
	"go/token"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/aymanbagabas/go-udiff"

	"github.com/racelab/racelab/lab/internal/agent/wire"
)

// Seen is what trials showed of the holds.
type Seen struct {
	// How often each statement runs, by its ID: with no hold, and under the holds, which can send a loop round again.
	Usual, Held map[int]int
	// Bubbled says that a hold fired in a synctest bubble, where time.Sleep would move the test's own clock.
	Bubbled bool
}

// Patch gives a unified diff that does with time.Sleep what the holds do, with paths from the copied
// directory. The counts spare a counter where a hold covers every occurrence.
// A select that cannot be steered in a few lines is only delayed, so measure the patch.
// The error says why there can be none.
func Patch(table *wire.Table, sources map[string][]byte, holds []wire.Hold, counts Seen) (string, error) {
	patchers := map[string]*patcher{}
	for i, h := range holds {
		if h.OnCall() || h.Kind != 0 || h.Goroutine != 0 || h.Until != (wire.Site{}) {
			return "", fmt.Errorf("no sleep at one statement can stand for the hold %s", h)
		}
		aim, err := table.Aim(h)
		if err != nil {
			return "", err
		}
		s := table.Statements[aim.Statements[0]]
		if sources[s.File] == nil {
			return "", fmt.Errorf("%s is not among the files that were copied", s.File)
		}
		if patchers[s.File] == nil {
			patchers[s.File] = newPatcher(File{Name: s.File, Text: sources[s.File]})
			patchers[s.File].bubbled = counts.Bubbled
		}
		if err := patchers[s.File].add(s.Site, h, aim.Case, counts.Usual[s.ID], counts.Held[s.ID], fmt.Sprint("stallVisits", i+1)); err != nil {
			return "", err
		}
	}
	var diff strings.Builder
	for _, name := range slices.Sorted(maps.Keys(patchers)) {
		diff.WriteString(udiff.Unified("a/"+name, "b/"+name, string(sources[name]), string(patchers[name].patched())))
	}
	if diff.Len() == 0 {
		return "", errors.New("the select is too large, or its cases do too much, to be steered in a few lines")
	}
	return diff.String(), nil
}

// Excerpt gives the lines of a source that are at most around away from one, and the number of the first.
func Excerpt(source []byte, line, around int) (first int, lines []string) {
	first, number := max(1, line-around), 0
	for text := range strings.Lines(strings.TrimPrefix(string(source), "\ufeff")) {
		if number++; first <= number && number <= line+around {
			lines = append(lines, strings.TrimRight(text, "\r\n"))
		}
	}
	return first, lines
}

// patcher adds lines to one file.
type patcher struct {
	editor
	places   []*place
	bubbled  bool
	imported map[string]string // the name of each package that the patch uses
}

func newPatcher(file File) *patcher {
	s := parse(Package{Files: []File{file}})[0]
	return &patcher{editor: editor{source: s}, places: findPlaces(s, 0).places, imported: map[string]string{}}
}

// patched runs gofmt only on a file that was clean, so that the patch has nothing else in it.
func (p *patcher) patched() []byte {
	text := p.result()
	if before, _ := format.Source(p.Text); bytes.Equal(before, p.Text) {
		if after, err := format.Source(text); err == nil {
			return after
		}
	}
	return text
}

func (p *patcher) add(site wire.Site, h wire.Hold, preferred, usual, held int, counter string) error {
	i := slices.IndexFunc(p.places, func(candidate *place) bool { return candidate.Site == site })
	if i < 0 {
		return fmt.Errorf("%s has changed since it was built", site.File)
	}
	target := p.places[i]
	if h.For > 0 {
		count := max(usual, held)
		first, last := h.Occurrences(usual)
		if first < 1 {
			return fmt.Errorf("how often %s runs is not known, so nth cannot be counted from the end", site.Position())
		}
		// A trial stops holding when its allowance is spent, and a test that sleeps on and on may never end.
		if affordable := first - 1 + int(h.Allowance()/h.For); count > affordable {
			last = min(cmp.Or(last, affordable), affordable)
		}
		if count > 0 && last >= count {
			last = 0
		}
		p.stall(target, p.sleep(h.For, first, last, counter))
	}
	if preferred > 0 {
		p.steer(target.node.(*ast.SelectStmt), preferred)
	}
	return nil
}

// sleep gives lines that sleep at some occurrences. A last of zero is no bound.
func (p *patcher) sleep(length time.Duration, first, last int, counter string) []string {
	sleep := p.pause(length)
	if first == 1 && last == 0 {
		return sleep
	}
	p.insertLines(p.syntax.FileEnd, "", "", "var "+counter+" int32", "")
	visit := fmt.Sprintf("%s.AddInt32(&%s, 1)", p.use("sync/atomic"), counter)
	var condition string
	switch {
	case first == last:
		condition = fmt.Sprintf("%s == %d", visit, first)
	case first == 1:
		condition = fmt.Sprintf("%s <= %d", visit, last)
	case last == 0:
		condition = fmt.Sprintf("%s >= %d", visit, first)
	default:
		condition = fmt.Sprintf("n := %s; %d <= n && n <= %d", visit, first, last)
	}
	return slices.Concat([]string{"if " + condition + " {"}, indented(sleep), []string{"}"})
}

// pause passes real time.
func (p *patcher) pause(length time.Duration) []string {
	if p.bubbled {
		return []string{
			"// In a synctest bubble only the system's clock is real.",
			fmt.Sprintf("for stallStart, stallNow := new(%[1]s.Timeval), new(%[1]s.Timeval); stallNow.Nano()-stallStart.Nano() < %[2]d; {", p.use("syscall"), length),
			fmt.Sprintf("\tif _ = %s.Gettimeofday(stallNow); stallStart.Sec == 0 {", p.use("syscall")),
			"\t\t*stallStart = *stallNow", "\t}", "}",
		}
	}
	unit, name := time.Millisecond, "Millisecond"
	if length%unit != 0 {
		unit, name = time.Microsecond, "Microsecond"
	}
	return []string{fmt.Sprintf("%[1]s.Sleep(%[2]d * %[1]s.%[3]s)", p.use("time"), max(1, length/unit), name)}
}

func (p *patcher) stall(target *place, sleep []string) {
	const why = "// A stall here, as on a busy machine, makes the test fail."
	lines, indent := append([]string{why}, sleep...), p.indentAt(target.at)
	switch {
	case target.Kind.Has(wire.KindDeferred):
		if len(sleep) > 1 {
			sleep = slices.Concat([]string{"func() {"}, indented(sleep), []string{"}()"})
		}
		sleep[0] = "defer " + sleep[0]
		p.insertAfter(target.node.End(), indent, append([]string{"// A stall just before that deferred call, as on a busy machine, makes the test fail."}, sleep...))
	case target.Kind.Has(wire.KindCaseBody):
		p.insertAfter(target.node.(*ast.CommClause).Colon+1, indent+"\t", lines)
	case target.Kind.Has(wire.KindEnd):
		p.insertBefore(target.at, indented(lines))
	case target.isElse:
		p.insertLines(target.at, indent+"\t", slices.Concat([]string{"{"}, lines, []string{""})...)
		p.insertLines(target.node.End(), indent, "", "}")
	default:
		p.insertBefore(cmp.Or(target.label, target.at), lines)
	}
}

// steer puts the select in the default of one that has only the preferred case.
func (p *patcher) steer(s *ast.SelectStmt, preferred int) {
	const longest = 30
	clauses := commClauses(s)
	if p.line(s.End())-p.line(s.Pos()) > longest || !canRepeat(clauses, clauses[preferred-1]) {
		return
	}
	end := s.Body.Rbrace
	if preferred < len(clauses) {
		end = clauses[preferred].Pos()
	}
	p.insertBefore(s.Pos(), []string{"select { // Go may take any case that is ready. This is the unlucky one."})
	p.edits = append(p.edits, edit{s.Pos(), s.Pos(), func() { p.copy(clauses[preferred-1].Pos(), end) }})
	p.insertLines(s.Pos(), p.indentAt(s.Pos()), "default:", "")
	p.insertLines(s.End(), p.indentAt(s.Pos()), "", "}")
}

// canRepeat reports whether one clause can be written twice, and the operands evaluated twice or never.
func canRepeat(clauses []*ast.CommClause, repeated *ast.CommClause) bool {
	for node := range ast.Preorder(repeated) {
		if _, isLabel := node.(*ast.LabeledStmt); isLabel {
			return false
		}
	}
	return !slices.ContainsFunc(clauses, func(clause *ast.CommClause) bool {
		if clause.Comm == nil {
			return false
		}
		channel, value := operands(clause.Comm)
		return hasEffect(channel) || value != nil && hasEffect(value)
	})
}

func hasEffect(e ast.Expr) bool {
	for node := range ast.Preorder(e) {
		switch n := node.(type) {
		case *ast.UnaryExpr:
			if n.Op == token.ARROW {
				return true
			}
		case *ast.CallExpr:
			if f, ok := n.Fun.(*ast.SelectorExpr); !ok || !slices.Contains([]string{"Done", "Context", "After"}, f.Sel.Name) {
				return true
			}
		}
	}
	return false
}

// use gives the name by which the file can call a package of the standard library, and imports it if need be.
func (p *patcher) use(importPath string) string {
	if name, known := p.imported[importPath]; known {
		return name
	}
	name, spec := path.Base(importPath), strconv.Quote(importPath)
	taken, has := false, false
	for ident := range p.types.Defs {
		taken = taken || ident.Name == name
	}
	for _, other := range p.syntax.Imports {
		if other.Name == nil && strings.HasSuffix(other.Path.Value, name+`"`) {
			has, taken = has || other.Path.Value == spec, taken || other.Path.Value != spec
		}
	}
	if taken {
		name = "std" + name
		spec = name + " " + spec
	}
	if p.imported[importPath] = name; has && !taken {
		return name
	}
	if group, ok := p.syntax.Decls[0].(*ast.GenDecl); ok && group.Tok == token.IMPORT && group.Lparen.IsValid() {
		p.insertAfter(group.Lparen+1, "\t", []string{spec})
	} else {
		p.insertAfter(p.syntax.Name.End(), "", []string{"", "import " + spec})
	}
	return name
}

func indented(lines []string) []string {
	moved := make([]string, len(lines))
	for i, line := range lines {
		moved[i] = "\t" + line
	}
	return moved
}

// lineUpTo is the text of a position's line before it.
func (p *patcher) lineUpTo(pos token.Pos) string {
	return string(p.Text[p.offset(p.lines.LineStart(p.line(pos))):p.offset(pos)])
}

func (p *patcher) indentAt(pos token.Pos) string {
	line := p.lineUpTo(pos)
	return strings.TrimSuffix(line, strings.TrimLeft(line, " \t"))
}

// insertLines joins pieces by the file's own line ending and an indent.
func (p *patcher) insertLines(at token.Pos, indent string, pieces ...string) {
	newline := "\n"
	if bytes.Contains(p.Text, []byte("\r\n")) {
		newline = "\r\n"
	}
	p.insert(at, "%s", strings.Join(pieces, newline+indent))
}

func (p *patcher) insertBefore(at token.Pos, lines []string) {
	if strings.TrimSpace(p.lineUpTo(at)) != "" {
		lines = append([]string{""}, lines...)
	}
	p.insertLines(at, p.indentAt(at), append(lines, "")...)
}

// insertAfter leaves a comment on the line that it is about.
func (p *patcher) insertAfter(at token.Pos, indent string, lines []string) {
	rest, _, _ := strings.Cut(string(p.Text[p.offset(at):]), "\n")
	if trimmed := strings.TrimSpace(rest); trimmed == "" || strings.HasPrefix(trimmed, "//") {
		at += token.Pos(len(strings.TrimSuffix(rest, "\r")))
	} else {
		lines = append(lines, "")
	}
	p.insertLines(at, indent, append([]string{""}, lines...)...)
}

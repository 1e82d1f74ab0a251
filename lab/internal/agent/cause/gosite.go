package cause

import (
	"cmp"
	"go/ast"
	"go/token"
	"go/types"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/racelab/racelab/lab/internal/agent/failure"
	"github.com/racelab/racelab/lab/internal/agent/lazy"
)

// role is what a line of a Go test's log does to the test. Go prints t.Log and t.Error alike.
type role int

const (
	unknown role = iota
	logs
	fails
)

// goSite is a line from which a test logs: itself, or through helpers that call t.Helper.
type goSite struct {
	calls    []goCall   // on the line
	printers []*printer // that those lead to
	rows     [][]string // see variant; nil until needed
	phrases  []string
}

// printer is a call that writes to a test's log.
type printer struct {
	goCall
	from    goCall // on the site's line
	role    role
	words   []string // that it prints whatever the values are
	library bool     // an assertion of a library, whose arguments may not be printed

	frames      []failure.Frame // nil until needed
	sharedWords bool
}

func (s *Source) goSite(at place) *goSite {
	if s.sites[at] != nil {
		return s.sites[at]
	}
	site := new(goSite)
	s.sites[at] = site
	file := s.goFile(at.file)
	if file == nil {
		return site
	}
	all := file.calls(file.declarationAt(at.line))
	site.calls = slices.DeleteFunc(slices.Clone(all), func(c goCall) bool { return c.line() != at.line })
	if len(site.calls) == 0 { // a deferred call is reported where its function returns
		site.calls = slices.DeleteFunc(all, func(c goCall) bool {
			_, deferred := c.around[len(c.around)-1].(*ast.DeferStmt)
			return !deferred
		})
	}
	// Inner calls first, so that each is its own origin.
	search := printerSearch{Source: s, seen: map[ast.Node]bool{}}
	for _, call := range slices.Backward(site.calls) {
		search.from = call
		search.follow(call, 0)
	}
	site.printers = search.found
	return site
}

// printerSearch follows calls by name, without types.
type printerSearch struct {
	*Source
	from  goCall
	seen  map[ast.Node]bool
	found []*printer
}

func (s *printerSearch) follow(call goCall, depth int) {
	const deepest = 5
	if s.seen[call.CallExpr] || depth > deepest {
		return
	}
	s.seen[call.CallExpr] = true
	if p := printerOf(call); p != nil && !p.library {
		p.from, s.found = s.from, append(s.found, p)
		return
	}
	helpers := s.helpersOf(call)
	if p := printerOf(call); p != nil && len(helpers) == 0 {
		p.from, s.found = s.from, append(s.found, p)
	}
	for _, arg := range append(slices.Clip(call.Args), call.Fun) {
		if _, ok := arg.(*ast.FuncLit); ok {
			helpers = append(helpers, goNode{arg, call.file})
		}
	}
	for _, helper := range helpers {
		inside := helper.file.calls(helper.Node)
		// Without t.Helper, what it logs has its own lines.
		if !slices.ContainsFunc(inside, func(c goCall) bool { _, name := c.callee(); return name == "Helper" }) {
			continue
		}
		for _, inner := range inside {
			s.follow(inner, depth+1)
		}
	}
}

// helpersOf gives the project's functions that a call may mean.
func (s *Source) helpersOf(call goCall) []goNode {
	receiver, name := call.callee()
	if receiver == nil {
		if local, ok := valueOf(name, call).Node.(*ast.FuncLit); ok {
			return []goNode{{local, valueOf(name, call).file}}
		}
		return call.file.pkg.functions[name]
	}
	for _, spec := range call.file.syntax.Imports {
		imported := strings.Trim(spec.Path.Value, "\"`")
		local := path.Base(imported)
		if spec.Name != nil {
			local = spec.Name.Name
		}
		if local != types.ExprString(receiver) {
			continue
		}
		var found []goNode
		for _, dir := range slices.Sorted(maps.Keys(s.byDir)) {
			if path.Base(dir) == path.Base(imported) {
				found = append(found, s.goPackage(dir).functions[name]...)
			}
		}
		return found
	}
	return call.file.pkg.functions[name]
}

// valueOf gives what a variable was declared with, in the call's function or its package. The Node may be nil.
func valueOf(name string, call goCall) goNode {
	var found goNode
	search := func(root ast.Node, file *goFile) {
		ast.Inspect(root, func(node ast.Node) bool {
			switch n := node.(type) {
			case *ast.AssignStmt:
				if len(n.Lhs) == 1 && n.Pos() < call.Pos() && types.ExprString(n.Lhs[0]) == name {
					found = goNode{n.Rhs[0], file}
				}
			case *ast.ValueSpec:
				if len(n.Values) == 1 && n.Names[0].Name == name {
					found = goNode{n.Values[0], file}
				}
			}
			return true
		})
	}
	search(call.file.declarationAt(call.line()), call.file)
	for _, file := range call.file.pkg.files {
		for _, declaration := range file.syntax.Decls {
			if variables, ok := declaration.(*ast.GenDecl); ok && variables.Tok == token.VAR && found.Node == nil {
				search(variables, file)
			}
		}
	}
	return found
}

var (
	testValue = lazy.Regexp(`(?i)(^|\.)(t|tb|tt|b|f|t\(\))$`)
	asserting = lazy.Regexp(`^(assert|require|must|is|qt|test)\.|(?i:(^|\.)(assert|require|expect|fatal))|` +
		`\.(Check|To|NotTo|ToNot|Should|ShouldNot)$|\.Require\(\)`)
	verb = lazy.Regexp(`%[-+# 0-9.*\[\]]*[a-zA-Z%]`)
)

// printerOf gives nil for a call that is not known to print.
func printerOf(call goCall) *printer {
	receiver, name := call.callee()
	p := &printer{goCall: call, role: fails}
	method := strings.TrimSuffix(name, "f")
	switch ofTest := receiver != nil && call.isTest(receiver); {
	case ofTest && (method == "Error" || method == "Fatal") && len(call.Args) > 0:
	case ofTest && (method == "Log" || method == "Skip"):
		if !call.beforeFail() {
			p.role = logs
		}
	case asserting().MatchString(types.ExprString(call.Fun)):
		p.library = true
	default:
		return nil
	}
	for _, arg := range call.Args {
		p.words = append(p.words, wordsOf(arg)...)
	}
	return p
}

// isTest goes by a parameter's type, and else by the usual names.
func (c goCall) isTest(receiver ast.Expr) bool {
	name := types.ExprString(receiver)
	for _, node := range slices.Backward(c.around) {
		var function *ast.FuncType
		switch n := node.(type) {
		case *ast.FuncDecl:
			function = n.Type
		case *ast.FuncLit:
			function = n.Type
		default:
			continue
		}
		for _, field := range function.Params.List {
			if slices.ContainsFunc(field.Names, func(n *ast.Ident) bool { return n.Name == name }) &&
				strings.Contains(types.ExprString(field.Type), "testing.") {
				return true
			}
		}
	}
	return testValue().MatchString(name)
}

// beforeFail is true of a t.Log that gives the reason for a t.Fail.
func (c goCall) beforeFail() bool {
	next, ok := c.neighbour(len(c.around)-1, 1).(*ast.ExprStmt)
	if !ok {
		return false
	}
	text := types.ExprString(next.X)
	return strings.HasSuffix(text, ".Fail()") || strings.HasSuffix(text, ".FailNow()")
}

// wordsOf gives the constant parts of an argument, between a format's verbs.
func wordsOf(arg ast.Expr) []string {
	var words []string
	switch arg := arg.(type) {
	case *ast.BinaryExpr:
		if arg.Op == token.ADD {
			return append(wordsOf(arg.X), wordsOf(arg.Y)...)
		}
	case *ast.CallExpr:
		if types.ExprString(arg.Fun) == "fmt.Sprintf" && len(arg.Args) > 0 {
			return wordsOf(arg.Args[0])
		}
	case *ast.BasicLit:
		text, _ := strconv.Unquote(arg.Value) // empty for a number
		for _, part := range verb().Split(text, -1) {
			if part = oneLine(part); part != "" && arg.Kind == token.STRING {
				words = append(words, part)
			}
		}
	}
	return words
}

// fit is how much of a message the printer explains, or -1 if it cannot have printed it.
func (p *printer) fit(message string) int {
	explained := 0
	for _, word := range p.words {
		if strings.Contains(message, word) {
			explained += len(word)
		} else if !p.library {
			return -1
		}
	}
	return explained
}

// explain gives the printers that fit a message best, and how well.
func (s *goSite) explain(message string) (best []*printer, fit int) {
	for _, p := range s.printers {
		own := p.fit(message)
		if own > fit {
			best, fit = nil, own
		}
		if own == fit {
			best = append(best, p)
		}
	}
	return best, fit
}

// roleOf is unknown unless they agree.
func roleOf(printers []*printer) role {
	if len(printers) == 0 || slices.ContainsFunc(printers, func(p *printer) bool { return p.role != printers[0].role }) {
		return unknown
	}
	return printers[0].role
}

// describe gives the printer's frame and, where that is in a helper, the site's too.
func (p *printer) describe() []failure.Frame {
	if p.frames != nil {
		return p.frames
	}
	p.frames = []failure.Frame{p.frame()}
	if p.from.CallExpr != p.CallExpr {
		p.frames = append(p.frames, p.from.frame())
	}
	_, name := p.from.callee()
	own := printerOf(p.from)
	for _, call := range p.from.file.calls(p.from.file.declarationAt(p.from.line())) {
		_, otherName := call.callee()
		other := printerOf(call)
		if call.CallExpr == p.from.CallExpr || own == nil && otherName != name {
			continue
		}
		p.sharedWords = p.sharedWords || own == nil && len(literalsOf(call.Args...)) == 0 ||
			own != nil && other != nil && other.role == fails && slices.Equal(own.words, other.words) &&
				cmp.Or(own.library && otherName == name, !own.library && len(own.words) > 0)
	}
	return p.frames
}

package reach

import (
	"bytes"
	"cmp"
	"go/ast"
	"go/parser"
	"go/scanner"
	"go/token"
	"go/types"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/racelab/racelab/lab/internal/agent/gofunc"
)

// A declaration is a function, a type, a variable or a group of constants.
type declaration struct {
	part
	name  string
	names []reference // a local name that hides one of the package's counts too
	words []string    // of its strings
	text  *part       // its whole file, with comments and layout

	isTest       bool
	alwaysRuns   bool // before any test
	runsAnything bool // of its binary, as by starting that again
	lists        bool // directories
	seesLines    bool // of the source, as a logger does
}

type reference struct {
	in   *goPackage
	name string
}

// goFile has what a file adds to the meaning of its declarations.
type goFile struct {
	in         *goPackage
	name       string
	text       *part
	lines      *token.File
	directives []string
	imports    map[string]*goPackage
	scopes     []*goPackage // its own package, and those that it imports with a dot
}

var testName = regexp.MustCompile(`^(Test|Example|Fuzz)`)

func (p *goPackage) read(name string, all map[string]*goPackage) {
	positions := token.NewFileSet()
	syntax, err := parser.ParseFile(positions, name, p.Go[name], parser.SkipObjectResolution|parser.ParseComments)
	whole := &part{sum: sumOf(name, string(p.Go[name])), file: name}
	if err != nil || bytes.Contains(p.Go[name], []byte("\n//go:linkname ")) {
		p.declared = append(p.declared, &declaration{part: *whole, text: whole, alwaysRuns: true, runsAnything: true})
	}
	if err != nil {
		return
	}
	f := &goFile{
		in: p, name: name, text: whole, lines: positions.File(syntax.Pos()),
		imports: map[string]*goPackage{}, scopes: []*goPackage{p},
	}
	for _, group := range syntax.Comments {
		if group.Pos() < syntax.Package {
			f.directives = append(f.directives, directives(group)...)
		}
	}
	for _, spec := range syntax.Imports {
		path, _ := strconv.Unquote(spec.Path.Value) // it has parsed
		switch imported := all[cmp.Or(p.Imports[path], path)]; {
		case imported == nil:
		case spec.Name == nil:
			f.imports[imported.Name] = imported
		case spec.Name.Name == ".":
			f.scopes, f.directives = append(f.scopes, imported), append(f.directives, path)
		default:
			f.imports[spec.Name.Name] = imported
		}
	}
	for _, node := range syntax.Decls {
		switch node := node.(type) {
		case *ast.FuncDecl:
			f.addFunction(node)
		case *ast.GenDecl:
			f.addGroup(node)
		}
	}
}

func (f *goFile) addFunction(node *ast.FuncDecl) {
	name, inTests := node.Name.Name, strings.HasSuffix(f.name, "_test.go")
	if receiver := gofunc.Receiver(node); receiver != "" {
		f.add(node, directives(node.Doc), receiver)
		return
	}
	if name == "init" || name == "TestMain" && inTests {
		f.addSetUp(node, directives(node.Doc), name)
		return
	}
	f.add(node, directives(node.Doc), name).isTest = inTests && testName.MatchString(name)
}

func (f *goFile) addGroup(group *ast.GenDecl) {
	var constants []string
	for _, spec := range group.Specs {
		switch spec := spec.(type) {
		case *ast.TypeSpec:
			// A method may be declared on an alias, and be called by way of the type itself.
			f.add(spec, directives(group.Doc, spec.Doc), spec.Name.Name).alwaysRuns = spec.Assign.IsValid() && isOwnName(spec.Type)
		case *ast.ValueSpec:
			var names []string
			for _, name := range spec.Names {
				names = append(names, name.Name)
			}
			switch {
			case group.Tok == token.CONST: // its value may come from the lines above it
				constants = append(constants, names...)
			case slices.ContainsFunc(spec.Values, makesCall):
				f.addSetUp(spec, directives(group.Doc, spec.Doc), names...)
			default:
				f.add(spec, directives(group.Doc, spec.Doc), names...)
			}
		}
	}
	if len(constants) > 0 {
		f.add(group, nil, constants...)
	}
}

func isOwnName(node ast.Expr) bool {
	name, is := node.(*ast.Ident)
	return is && types.Universe.Lookup(name.Name) == nil
}

// makesCall is false of a value whose making can have no effect.
func makesCall(value ast.Expr) (calls bool) {
	ast.Inspect(value, func(node ast.Node) bool {
		if call, is := node.(*ast.CallExpr); is {
			switch called := types.ExprString(call.Fun); {
			case called == "make", called == "new", called == "errors.New":
			case strings.HasPrefix(called, "(*") && len(call.Args) == 1 && types.ExprString(call.Args[0]) == "nil":
			default:
				calls = true
			}
		}
		_, isFunction := node.(*ast.FuncLit)
		return !isFunction
	})
	return calls
}

// addSetUp takes in its place among the others, since they run in order.
func (f *goFile) addSetUp(node ast.Node, more []string, names ...string) {
	earlier := 0
	for _, d := range f.in.declared {
		if d.alwaysRuns {
			earlier++
		}
	}
	f.add(node, append(more, strconv.Itoa(earlier)), names...).alwaysRuns = true
}

func directives(groups ...*ast.CommentGroup) (lines []string) {
	for _, group := range groups {
		for _, comment := range cmp.Or(group, &ast.CommentGroup{}).List {
			if strings.HasPrefix(comment.Text, "//go:") && !strings.HasPrefix(comment.Text, "//go:generate") {
				lines = append(lines, comment.Text)
			}
		}
	}
	return lines
}

// add declares a node under some names. More is what else decides its meaning.
func (f *goFile) add(node ast.Node, more []string, names ...string) *declaration {
	d := &declaration{name: names[0], text: f.text}
	d.file, d.first, d.last = f.name, f.lines.PositionFor(node.Pos(), false).Line, f.lines.PositionFor(node.End(), false).Line
	imported := f.resolve(d, node)
	text := f.in.Go[f.name][f.lines.Offset(node.Pos()):f.lines.Offset(node.End())]
	// An example's comments are its expected output.
	d.sum = sumOf(slices.Concat([]string{importPath(f.in.ID)}, f.directives, more, imported, tokens(text, strings.HasPrefix(d.name, "Example")))...)
	f.in.declared = append(f.in.declared, d)
	for _, name := range names {
		if name != "_" {
			f.in.byName[name] = append(f.in.byName[name], d)
		}
	}
	return d
}

var (
	listsFiles = regexp.MustCompile(`^(Read[Dd]ir(names)?|Walk(Dir)?|Glob|DirFS|ParseDir|CopyFS)$`)
	givesLines = []string{"runtime.Caller", "runtime.Callers", "log.Lshortfile", "log.Llongfile"}
	goesUp     = []string{"path.Dir", "path.Split", "path/filepath.Dir", "path/filepath.Split"}
)

// dropsLine knows `_, file, _, _ := runtime.Caller(0)`, by which a test finds its directory.
func dropsLine(s *ast.AssignStmt) bool {
	call, is := s.Rhs[0].(*ast.CallExpr)
	return is && len(s.Lhs) == 4 && types.ExprString(call.Fun) == "runtime.Caller" &&
		types.ExprString(s.Lhs[0]) == "_" && types.ExprString(s.Lhs[2]) == "_"
}

// resolve notes what a declaration names, and gives the paths of the packages that it uses.
func (f *goFile) resolve(d *declaration, root ast.Node) (imported []string) {
	selected, named := map[*ast.Ident]bool{}, map[reference]bool{}
	asksForLines := 0
	refer := func(in *goPackage, name string) {
		if to := (reference{in, name}); len(in.Go) > 0 && !named[to] {
			d.names, named[to] = append(d.names, to), true
		}
		if d.noteUse(in, name) {
			asksForLines++
		}
	}
	for node := range ast.Preorder(root) {
		switch node := node.(type) {
		case *ast.FuncDecl:
			selected[node.Name] = true
		case *ast.AssignStmt:
			if dropsLine(node) {
				asksForLines--
			}
		case *ast.SelectorExpr:
			selected[node.Sel], d.lists = true, d.lists || strings.HasPrefix(strings.ToLower(node.Sel.Name), "readdir")
			if left, is := node.X.(*ast.Ident); is && f.imports[left.Name] != nil {
				refer(f.imports[left.Name], node.Sel.Name)
				imported = append(imported, importPath(f.imports[left.Name].ID))
			}
		case *ast.Ident:
			for _, scope := range f.scopes {
				if !selected[node] {
					refer(scope, node.Name)
				}
			}
		case *ast.BasicLit:
			if text, err := strconv.Unquote(node.Value); err == nil && node.Kind == token.STRING {
				d.words, d.runsAnything = append(d.words, wordsIn(text)...), d.runsAnything || strings.Contains(text, "/proc/self/exe")
			}
		}
	}
	d.seesLines = asksForLines > 0
	return imported
}

// noteUse notes what a name of the standard library or of a dependency lets a declaration do.
func (d *declaration) noteUse(in *goPackage, name string) (givesLine bool) {
	d.runsAnything = d.runsAnything || in.ID == "os" && (name == "Args" || name == "Executable")
	if len(in.Go) > 0 {
		return false
	}
	d.lists = d.lists || listsFiles.MatchString(name)
	if slices.Contains(goesUp, in.ID+"."+name) {
		d.words = append(d.words, "..")
	}
	return slices.Contains(givesLines, in.ID+"."+name)
}

// tokens leaves out the commas and semicolons that only a line's end needs.
func tokens(source []byte, withComments bool) (words []string) {
	var mode scanner.Mode
	if withComments {
		mode = scanner.ScanComments
	}
	var reader scanner.Scanner
	reader.Init(token.NewFileSet().AddFile("", -1, len(source)), source, nil, mode)
	previous := token.ILLEGAL
	for _, kind, text := reader.Scan(); kind != token.EOF; _, kind, text = reader.Scan() {
		closes := kind == token.RBRACE || kind == token.RPAREN || kind == token.RBRACK
		if closes && (previous == token.COMMA || previous == token.SEMICOLON) {
			words = words[:len(words)-1]
		}
		if kind == token.SEMICOLON || text == "" {
			text = kind.String()
		}
		words, previous = append(words, text), kind
	}
	return words
}

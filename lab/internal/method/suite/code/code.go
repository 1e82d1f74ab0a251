// Package code tells whether what a test runs or reads has changed. It digests Go one function at a
// time, without its comments and layout, so that an edit elsewhere leaves a test's digest alone.
package code

import (
	"archive/tar"
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"go/ast"
	"go/parser"
	"go/scanner"
	"go/token"
	"go/types"
	"io"
	"maps"
	"path"
	"slices"
	"strings"
)

// Index is the parts of a tree of files. A file's key is its path, and a Go declaration's is like queue:Worker.Start.
type Index struct {
	declared map[string]*declaration
	byName   map[string][]string // the keys of declarations. A method is under its type's name
	spans    map[string][]span   // by file
	exported map[string][]string // the keys of constants, variables and types, by name
	methods  map[string][]string // by the key of their type: a digest of each one's name
	files    map[string]string   // digests, by path
	listings map[string][]string // by directory
	built    map[string][]string // by directory: the other files that go into its Go package
	modules  []string            // the files that choose dependencies
	embeds   []string            // the directories whose packages embed files
}

// Everything is the key of all files, for a test of which it is not known what it reads.
const Everything = "*"

type declaration struct {
	dir      string
	digests  []string // several for init, and for one name under different build tags
	pkg      string   // its name
	imports  []string // the paths of those that it may use
	mentions []string
	isFunc   bool
}

type span struct {
	first, last int
	key         string
}

// Unknown is the index of files that cannot be read. Every digest changes with their identity.
func Unknown(identity string) *Index {
	return &Index{files: map[string]string{"": identity}, modules: []string{""}}
}

// Read indexes a tar archive. Elsewhere stands for all code outside it, whose key is "".
func Read(archive io.Reader, elsewhere string) (*Index, error) {
	x := &Index{
		declared: map[string]*declaration{}, byName: map[string][]string{}, spans: map[string][]span{}, exported: map[string][]string{},
		methods: map[string][]string{}, files: map[string]string{"": elsewhere}, built: map[string][]string{},
		listings: map[string][]string{},
	}
	links := map[string]string{}
	for files := tar.NewReader(archive); ; {
		header, err := files.Next()
		if errors.Is(err, io.EOF) {
			x.addEmbedded()
			x.addLinks(links)
			return x, nil
		} else if err != nil {
			return nil, err
		}
		name := path.Clean(header.Name)
		// A directory stands for the names in it, as a test that lists it sees them.
		x.listings[path.Dir(name)] = append(x.listings[path.Dir(name)], name)
		if header.Typeflag == tar.TypeSymlink {
			links[name] = path.Join(path.Dir(name), header.Linkname)
		}
		if header.Typeflag != tar.TypeReg {
			continue
		}
		text, err := io.ReadAll(files)
		if err != nil {
			return nil, err
		}
		x.add(name, text)
	}
}

func (x *Index) add(name string, text []byte) {
	x.files[name] = digest(name, string(text))
	switch dir := path.Dir(name); {
	case path.Ext(name) == ".go":
		if x.addGo(name, text); bytes.Contains(text, []byte("//go:embed ")) && !slices.Contains(x.embeds, dir) {
			x.embeds = append(x.embeds, dir)
		}
	case slices.Contains([]string{".c", ".cc", ".cpp", ".h", ".s", ".syso"}, path.Ext(name)):
		x.built[dir] = append(x.built[dir], name)
	case slices.Contains([]string{"go.mod", "go.sum", "go.work"}, path.Base(name)):
		x.modules = append(x.modules, name)
	}
}

// addLinks gives a link the digest of its target, and a link to a directory the files in it.
func (x *Index) addLinks(links map[string]string) {
	files := maps.Clone(x.files)
	for link, target := range links {
		for hops := 0; links[target] != "" && hops < len(links); hops++ {
			target = links[target]
		}
		x.files[link] = digest(link, target, files[target])
		if len(x.listings[target]) == 0 {
			continue
		}
		for name, sum := range files {
			if rest, below := strings.CutPrefix(name, target+"/"); below {
				x.files[link+"/"+rest] = sum
			}
		}
	}
}

// addEmbedded takes a package that embeds some of the files below it to embed them all.
func (x *Index) addEmbedded() {
	for name := range x.files {
		for _, dir := range x.embeds {
			if path.Ext(name) != ".go" && (dir == "." || strings.HasPrefix(name, dir+"/")) {
				x.built[dir] = append(x.built[dir], name)
			}
		}
	}
}

func (x *Index) addGo(name string, text []byte) {
	positions := token.NewFileSet()
	file, err := parser.ParseFile(positions, name, text, parser.SkipObjectResolution|parser.ParseComments)
	if err != nil {
		return // no test is built from it
	}
	lines, head := positions.File(file.Pos()), readHeader(name, file)
	declare := func(called string, node ast.Node) {
		key := path.Dir(name) + ":" + called
		if x.declared[key] == nil {
			x.declared[key] = &declaration{dir: path.Dir(name), pkg: file.Name.Name}
			first, _, _ := strings.Cut(called, ".")
			x.byName[first] = append(x.byName[first], key)
		}
		d := x.declared[key]
		d.read(text[lines.Offset(node.Pos()):lines.Offset(node.End())], head, strings.HasPrefix(called, "Example"))
		if _, d.isFunc = node.(*ast.FuncDecl); !d.isFunc && token.IsExported(called) {
			x.exported[called] = append(x.exported[called], key)
		}
		if receiver, _, isMethod := strings.Cut(called, "."); isMethod {
			of := path.Dir(name) + ":" + receiver
			x.methods[of] = append(x.methods[of], digest(append(head.of(nil), called)...))
		}
		x.spans[name] = append(x.spans[name], span{lines.PositionFor(node.Pos(), false).Line, lines.PositionFor(node.End(), false).Line, key})
	}
	for _, d := range file.Decls {
		switch d := d.(type) {
		case *ast.FuncDecl:
			declare(funcName(d), d)
		case *ast.GenDecl:
			declareEach(d, declare)
		}
	}
}

func declareEach(group *ast.GenDecl, declare func(string, ast.Node)) {
	for _, spec := range group.Specs {
		switch spec := spec.(type) {
		case *ast.ImportSpec:
			if spec.Name != nil && spec.Name.Name == "_" {
				declare("init", spec)
			}
		case *ast.TypeSpec:
			declare(spec.Name.Name, spec)
		case *ast.ValueSpec:
			declareValues(group, spec, declare)
		}
	}
}

func declareValues(group *ast.GenDecl, spec *ast.ValueSpec, declare func(string, ast.Node)) {
	for _, name := range spec.Names {
		if group.Tok == token.CONST && len(spec.Values) == 0 {
			declare(name.Name, group) // its value comes from the lines above it
		} else if name.Name != "_" {
			declare(name.Name, spec)
		}
	}
	if group.Tok == token.VAR && hasEffects(spec) {
		declare("init", spec)
	}
}

// onlyMakeValues are packages whose functions are commonly called for a variable's value.
var onlyMakeValues = []string{"errors", "fmt", "regexp", "reflect", "strings", "bytes", "time", "big", "template", "filepath", "sync"}

// hasEffects guesses whether a variable matters to tests that do not name it: it is blank and makes a
// call, or its value comes from a function that is not known to do nothing else.
func hasEffects(spec *ast.ValueSpec) bool {
	blank := slices.ContainsFunc(spec.Names, func(name *ast.Ident) bool { return name.Name == "_" })
	for node := range ast.Preorder(spec) {
		call, isCall := node.(*ast.CallExpr)
		if !isCall || !blank && !slices.Contains(spec.Values, ast.Expr(call)) {
			continue
		}
		switch called := ast.Unparen(call.Fun).(type) {
		case *ast.StarExpr: // a conversion, as in var _ I = (*T)(nil)
		case *ast.Ident:
			if types.Universe.Lookup(called.Name) == nil {
				return true
			}
		case *ast.FuncLit:
			return true
		case *ast.SelectorExpr:
			if blank || !slices.Contains(onlyMakeValues, types.ExprString(called.X)) {
				return true
			}
		default:
			if blank {
				return true
			}
		}
	}
	return false
}

func funcName(f *ast.FuncDecl) string {
	if f.Recv == nil || len(f.Recv.List) == 0 {
		return f.Name.Name
	}
	receiver, _, _ := strings.Cut(strings.TrimPrefix(types.ExprString(f.Recv.List[0].Type), "*"), "[")
	return receiver + "." + f.Name.Name
}

// read takes the comments of an example too, since they are its expected output.
func (d *declaration) read(source []byte, head header, isExample bool) {
	var mode scanner.Mode
	if isExample {
		mode = scanner.ScanComments
	}
	var tokens scanner.Scanner
	tokens.Init(token.NewFileSet().AddFile("", -1, len(source)), source, nil, mode)
	var words, mentions []string
	for _, kind, text := tokens.Scan(); kind != token.EOF; _, kind, text = tokens.Scan() {
		if kind == token.IDENT {
			mentions = append(mentions, text)
		}
		if kind != token.SEMICOLON {
			words = append(words, kind.String(), text)
		}
	}
	d.digests = append(d.digests, digest(append(words, head.of(mentions)...)...))
	d.imports = append(d.imports, head.of(mentions)...)
	d.mentions = slices.Compact(slices.Sorted(slices.Values(append(d.mentions, mentions...))))
}

// At gives the key of the declaration that has a line, and "" for a file that is not in the index.
func (x *Index) At(file string, line int) string {
	spans := x.spans[file]
	if i, _ := slices.BinarySearchFunc(spans, line, func(s span, line int) int { return s.last - line }); i < len(spans) && spans[i].first <= line {
		return spans[i].key
	}
	return ""
}

// Digest covers those files and functions. With a function come the constants, variables and types
// that it names, the names of those types' methods, its package's files in other languages, and the
// choice of dependencies.
func (x *Index) Digest(keys []string) string {
	if slices.Contains(keys, Everything) {
		return x.whole()
	}
	var parts []string
	dirs, seen := map[string]bool{}, map[string]bool{}
	var visit func(key string)
	visit = func(key string) {
		d := x.declared[key]
		if seen[key] || d == nil {
			return
		}
		seen[key], dirs[d.dir] = true, true
		parts = append(append(parts, d.digests...), x.methods[key]...)
		// These run for every test, also when they are new.
		visit(d.dir + ":init")
		visit(d.dir + ":TestMain")
		for _, name := range d.mentions {
			if own := x.declared[d.dir+":"+name]; own != nil && !own.isFunc {
				visit(d.dir + ":" + name)
			}
			for _, other := range x.exported[name] {
				visit(other)
			}
		}
	}
	for _, key := range keys {
		visit(key)
	}
	files := slices.Concat(keys, x.modules)
	for dir := range dirs {
		files = append(files, x.built[dir]...)
	}
	for _, name := range files {
		parts = append(append(parts, x.files[name]), x.listings[name]...)
	}
	slices.Sort(parts)
	return digest(parts...)
}

// whole leaves out what is elsewhere, which a revision that was not compiled does not know.
func (x *Index) whole() string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(x.files)) {
		if name != "" || len(x.files) == 1 {
			parts = append(parts, x.files[name])
		}
	}
	return digest(parts...)
}

func digest(parts ...string) string {
	return fmt.Sprintf("%x", sha256.Sum256([]byte(strings.Join(parts, "\x00"))))[:24]
}

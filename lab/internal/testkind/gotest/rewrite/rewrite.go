// Package rewrite puts a call of package hook before each statement of Go source, and lists those
// places in a wire.Table. It only inserts text within lines, so every line keeps its number. It also
// writes the patch that shows a recipe without racelab. Package gotest builds what it gives.
package rewrite

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/racelab/racelab/lab/internal/agent/hook"
	"github.com/racelab/racelab/lab/internal/agent/wire"
)

// Package is source that is compiled together.
type Package struct {
	ImportPath string
	Files      []File
	// Foreign is for a dependency that nobody asked for. It gets hooks only where goroutines meet.
	Foreign bool
}

// File is one source file.
type File struct {
	Name string // as in the table
	Text []byte
	// CompileAs is the name that stack traces are to show, where go would not see to that.
	CompileAs string
	// Leave says why not to rewrite it, if there is a reason.
	Leave string
	// Inlined has the lines at which a function starts that the compiler must still be able to inline.
	Inlined map[int]bool
}

// Generated is why a generated file is left: an edit to it, such as a patch, would not last.
const Generated = "it is generated"

// Rewriter gathers one table for all the builds of a subject. Its zero value is ready.
type Rewriter struct {
	Table wire.Table
	texts map[string][]byte // by name; nil for a file that is left
}

// Clone gives a copy that can be dropped if what it rewrites does not compile.
func (r *Rewriter) Clone() *Rewriter {
	return &Rewriter{wire.Table{Statements: slices.Clip(r.Table.Statements), Left: slices.Clip(r.Table.Left)}, maps.Clone(r.texts)}
}

// Text gives a file as it was rewritten, or nil if it is to be compiled as it is.
func (r *Rewriter) Text(name string) []byte { return r.texts[name] }

// Add rewrites those files of a package that no earlier call has.
func (r *Rewriter) Add(p Package) {
	if r.texts == nil {
		r.texts = map[string][]byte{}
	}
	for _, s := range parse(p) {
		if _, done := r.texts[s.Name]; done {
			continue
		}
		r.texts[s.Name] = nil
		var found walker
		if s.Leave == "" {
			found = findPlaces(s, len(r.Table.Statements))
		}
		if p.Foreign {
			found.keepMeetings()
		}
		if len(r.Table.Statements)+len(found.places) > hook.MaxStatements {
			s.Leave = "the tests have too many statements"
		}
		if s.Leave != "" && p.Foreign {
			continue
		} else if s.Leave != "" {
			r.Table.Left = append(r.Table.Left, wire.Left{File: s.Name, Why: s.Leave})
			continue
		}
		r.Table.Left = append(r.Table.Left, found.left...)
		for _, place := range found.places {
			place.Package = p.ImportPath
			r.Table.Statements = append(r.Table.Statements, place.Statement)
		}
		if len(found.places) > 0 {
			r.texts[s.Name] = s.withHooks(found.places)
		}
	}
}

// source is a parsed file.
type source struct {
	File
	syntax *ast.File
	lines  *token.File
	types  *types.Info
}

func (s *source) offset(pos token.Pos) int { return s.lines.Offset(pos) }

// line ignores //line comments, since a hold names the file that is on disk.
func (s *source) line(pos token.Pos) int { return s.lines.PositionFor(pos, false).Line }

// parse checks types without the package's imports, which would have to be compiled first. That still
// tells a variable from a constant, and says where each is declared.
func parse(p Package) []*source {
	files := token.NewFileSet()
	info := &types.Info{Uses: map[*ast.Ident]types.Object{}, Defs: map[*ast.Ident]types.Object{}, Types: map[ast.Expr]types.TypeAndValue{}}
	var sources []*source
	var trees []*ast.File
	for _, file := range p.Files {
		s := &source{File: file, types: info}
		sources = append(sources, s)
		var err error
		if s.syntax, err = parser.ParseFile(files, file.Name, file.Text, parser.ParseComments|parser.SkipObjectResolution); err != nil {
			s.Leave = fmt.Sprintf("racelab cannot parse it: %v", err)
			continue
		}
		if s.lines, trees = files.File(s.syntax.Pos()), append(trees, s.syntax); ast.IsGenerated(s.syntax) {
			s.Leave = Generated
		}
	}
	config := types.Config{Importer: stubs{}, FakeImportC: true, Error: func(error) {}}
	_, _ = config.Check(p.ImportPath, files, trees, info)
	return sources
}

// stubs knows only the types whose Add is an act of synchronisation.
type stubs struct{}

func (stubs) Import(importPath string) (*types.Package, error) {
	names, known := map[string]string{"sync": "WaitGroup", "sync/atomic": "Int32 Int64 Uint32 Uint64 Uintptr"}[importPath]
	if !known {
		return nil, fs.ErrNotExist
	}
	p := types.NewPackage(importPath, path.Base(importPath))
	for name := range strings.FieldsSeq(names) {
		p.Scope().Insert(types.NewNamed(types.NewTypeName(token.NoPos, p, name, nil), types.NewStruct(nil, nil), nil).Obj())
	}
	p.MarkComplete()
	return p, nil
}

// The hook is laid over GOROOT, where any package can import it with no change to go.mod, go.work or a
// vendor folder. The assembler runs in its package's directory, which must exist on disk, so that one
// function goes to a directory of GOROOT that has no package of its own.
const (
	hookPath     = "racelab/hook"
	assemblyPath = "debug"
)

// HookFiles takes the hook from the agent's source, by path under GOROOT/src. It will look for its memory in file.
// With skips, it is for a runtime that package idle has changed.
func HookFiles(agent fs.FS, file string, skips bool) map[string][]byte {
	imports, start := strconv.Quote(assemblyPath), fmt.Sprintf("Attach(%q, debug.G)", file)
	if skips {
		imports += `; "runtime"`
		start = "Runtime.SkipIdleTime, Runtime.Hold = runtime.RacelabSkipIdleTime, runtime.RacelabHold; " +
			"Runtime.BeforeMain, Runtime.Freeze = &runtime.RacelabBeforeMain, runtime.RacelabFreeze; " +
			"Runtime.Thaw, Runtime.Resume = runtime.RacelabThaw, runtime.RacelabResume; " + start
	}
	files := map[string][]byte{
		hookPath + "/start.go":      fmt.Appendf(nil, "package hook\n\nimport (%s)\n\nfunc init() { %s }\n", imports, start),
		assemblyPath + "/g.go":      []byte("package debug\n\nimport \"unsafe\"\n\nfunc G() unsafe.Pointer\n"),
		assemblyPath + "/g_amd64.s": []byte("TEXT ·G(SB),4,$0-8\n\tMOVQ (TLS), AX\n\tMOVQ AX, ret+0(FP)\n\tRET\n"),
		assemblyPath + "/g_arm64.s": []byte("TEXT ·G(SB),4,$0-8\n\tMOVD g, R0\n\tMOVD R0, ret+0(FP)\n\tRET\n"),
	}
	names, _ := fs.Glob(agent, "hook/*.go") // the pattern is valid
	for _, name := range names {
		files[path.Join(hookPath, path.Base(name))], _ = fs.ReadFile(agent, name)
	}
	return files
}

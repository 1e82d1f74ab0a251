// Package idle changes Go's runtime, for the build that a search runs, so that it can skip the time in
// which nothing can run. That only speeds the search: no finding rests on it. Package gotest lays
// the files over GOROOT, and package hook switches the skipping on.
package idle

import (
	_ "embed"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/version"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Release is the one whose scheduler the changes were written for.
const Release = "go1.26"

var (
	//go:embed runtime.go.txt
	skipping []byte
	//go:embed copy.go.txt
	copying []byte
)

// An edit replaces the first of a function's nodes that reads as from.
type edit struct{ file, function, from, to string }

var edits = []edit{
	{"proc.go", "findRunnable", "runqget", "racelabRunqget"},
	{"proc.go", "findRunnable", "beforeIdle(now, pollUntil)", "racelabIdle(&pollUntil)"},
	{"proc.go", "syscall_runtime_BeforeFork", "sigblock", "racelabBeforeFork"},
	{"proc.go", "main", "main_main", "racelabMain"},
	{"time_nofake.go", "nanotime", "nanotime1", "racelabNanotime"},
	{"time.go", "time_runtimeNow", "time_now", "racelabNow"},
	{"debug.go", "GOMAXPROCS", "GOMAXPROCS", "racelabSetProcs"},
}

// Runtime gives the changed files, by path under GOROOT/src. The error says why this Go cannot have them.
func Runtime(goRoot, goVersion string) (map[string][]byte, error) {
	if release, _, _ := strings.Cut(goVersion, " "); version.Lang(release) != Release {
		return nil, fmt.Errorf("racelab can skip idle time only in %s, and this is %s", Release, release)
	}
	files := map[string][]byte{"runtime/racelab.go": skipping, "runtime/racelab_copy.go": copying}
	for _, e := range edits {
		name := "runtime/" + e.file
		text, err := files[name], error(nil)
		if text == nil {
			if text, err = os.ReadFile(filepath.Join(goRoot, "src", name)); err != nil {
				return nil, err
			}
		}
		if files[name], err = e.apply(text); err != nil {
			return nil, fmt.Errorf("the runtime of this %s is not the one that racelab knows: %w", goVersion, err)
		}
	}
	return files, nil
}

func (e edit) apply(text []byte) ([]byte, error) {
	positions := token.NewFileSet()
	tree, err := parser.ParseFile(positions, e.file, text, parser.SkipObjectResolution)
	if err != nil {
		return nil, err
	}
	for _, declaration := range tree.Decls {
		function, is := declaration.(*ast.FuncDecl)
		if !is || function.Name.Name != e.function {
			continue
		}
		for node := range ast.Preorder(function) {
			from, to := positions.Position(node.Pos()).Offset, positions.Position(node.End()).Offset
			if string(text[from:to]) == e.from {
				return slices.Concat(text[:from], []byte(e.to), text[to:]), nil
			}
		}
	}
	return nil, fmt.Errorf("%s in %s has no %s", e.function, e.file, e.from)
}

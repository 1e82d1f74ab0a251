// Package agent gives the host the program that runs inside each container. The program itself is in
// the directories below, which import the standard library alone:
//
//	program  main: picks the role from the arguments
//	wire     the requests and events that racelab and the agent exchange
//	trial    setup, blocks, steps and load
//	judge    whether a trial failed, by testresult (each runner's output)
//	cause    what failed a test, by stack (Go's stacks), signature and ansi
//	failure  what a failure is, and whether two are the same
//	gofunc   a Go function's name, from its source or from a stack
//	secret   hiding private values
//	machine  the network and the user of a CI runner
//	process  starting, reaping and finding processes
//	launch   why a program cannot start
//	limits   cgroup limits and counters
//	files    layers, fresh copies and removal
//	shim     the stand-in on PATH
//	hold     held and watched system calls and statements
//	hook     what a rewritten Go test calls, and the memory that it shares with hold
//	lines    source lines as places, which jvm and node hold
//	pin      what Go's changed library asks in a trial with pins
package agent

import (
	"context"
	"embed"
	"io/fs"
	"strings"
	"sync"
	"testing/fstest"

	"github.com/racelab/racelab/lab/internal/source/gobuild"
)

// MainPackage is the directory of Source that contains the program.
const MainPackage = "program"

// The module has this package's path, so that the same import lines serve in both places.
const module = "module github.com/racelab/racelab/lab/internal/agent\n\ngo 1.26.0\n"

//go:embed */*.go node/*.cjs
var embedded embed.FS

var source = sync.OnceValue(func() fs.FS {
	files := fstest.MapFS{"go.mod": {Data: []byte(module), Mode: 0o644}}
	// Neither call can fail: the pattern is valid, and the files are in memory.
	names, _ := fs.Glob(embedded, "*/*")
	for _, name := range names {
		if !strings.HasSuffix(name, "_test.go") {
			text, _ := embedded.ReadFile(name)
			files[name] = &fstest.MapFile{Data: text, Mode: 0o644}
		}
	}
	return files
})

// Source is the agent as a module of its own, without its tests.
func Source() fs.FS { return source() }

// Binary returns the path of the agent built for linux/arch.
func Binary(ctx context.Context, arch, cacheDir string) (string, error) {
	return gobuild.Binary(ctx, Source(), MainPackage, arch, cacheDir)
}

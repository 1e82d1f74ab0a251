// Package stack reads the stacks that a Go program prints: in a panic, a dump or a report of the race detector.
package stack

import (
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/racelab/racelab/lab/internal/agent/lazy"
)

// Goroutine is one stack.
type Goroutine struct {
	ID      int
	State   string  // such as "chan send", or Access
	Frames  []Frame // innermost first
	Creator Frame   // the go statement
	Parent  int     // the ID of the goroutine that ran it

	own []Frame
}

// Access is the State of the two stacks that met in a data race.
const Access = "access"

// Frame is one call.
type Frame struct {
	Function string // with its import path
	File     string
	Line     int
}

var (
	heading     = lazy.Regexp(`^goroutine (\d+) [^\[]*\[([^\],]+)`)
	raceHeading = lazy.Regexp(`^(?:(.* at 0x[0-9a-f]+ by) .*|Goroutine \d+ .*created at):$`)
	source      = lazy.Regexp(`^\s+(\S.*):(\d+)(?: \+0x.*| fp=.*)?$`)
	// The standard library, and what racelab adds to a rewritten test.
	notOwn = lazy.Regexp(`^(archive|bufio|bytes|cmp|compress|container|context|crypto|database|debug|encoding|errors|` +
		`expvar|flag|fmt|go|hash|html|image|index|internal|io|iter|log|maps|math|mime|net|os|path|plugin|reflect|` +
		`regexp|runtime|slices|sort|strconv|strings|sync|syscall|testing|text|time|unicode|unique|vendor|weak)` +
		`(/|\.[^/]*$)|^racelab/hook\.|^panic$`)
)

// Parse gives the stacks among some lines. Frames with no heading before them make a goroutine with no ID.
func Parse(lines []string) []*Goroutine {
	var all []*Goroutine
	for i, line := range lines {
		if m := heading().FindStringSubmatch(line); m != nil {
			all = append(all, &Goroutine{ID: number(m[1]), State: strings.TrimSuffix(m[2], " (scan)")})
		} else if m := raceHeading().FindStringSubmatch(line); m != nil {
			g := new(Goroutine)
			if m[1] != "" {
				g.State = Access
			}
			all = append(all, g)
		} else if m := source().FindStringSubmatch(line); m != nil && i > 0 {
			if len(all) == 0 {
				all = append(all, new(Goroutine))
			}
			all[len(all)-1].add(strings.TrimSpace(lines[i-1]), m[1], number(m[2]))
		}
	}
	return all
}

func number(digits string) int {
	n, _ := strconv.Atoi(digits) // zero for none
	return n
}

func (g *Goroutine) add(call, file string, line int) {
	if creator, ok := strings.CutPrefix(call, "created by "); ok {
		function, parent, _ := strings.Cut(creator, " in goroutine ")
		g.Creator, g.Parent = Frame{function, file, line}, number(parent)
	} else if open := strings.LastIndexByte(call, '('); open > 0 && strings.HasSuffix(call, ")") {
		frame := Frame{call[:open], file, line}
		if g.Frames = append(g.Frames, frame); frame.IsOwn() {
			g.own = append(g.own, frame)
		}
	}
}

// Name has only the last element of the import path, in which the linker writes a dot as %2e.
func (f Frame) Name() string { return strings.ReplaceAll(path.Base(f.Function), "%2e", ".") }

// IsOwn is true of the user's code: not Go's, and not a dependency's, whose path has its version.
func (f Frame) IsOwn() bool {
	return !notOwn().MatchString(f.Function) && !InDependency(f.File) && path.Base(f.File) != "_testmain.go"
}

// InDependency tells a file of the module cache or of a vendor directory.
func InDependency(file string) bool {
	return strings.Contains(file, "@v") || strings.Contains(file, "/vendor/")
}

// Own lists the frames of the user's code.
func (g *Goroutine) Own() []Frame { return g.own }

// Calls tells whether any of the functions is on the stack.
func (g *Goroutine) Calls(functions ...string) bool {
	return slices.ContainsFunc(g.Frames, func(f Frame) bool { return slices.Contains(functions, f.Function) })
}

var testFunction = lazy.Regexp(`^[^.]*\.((?:Test|Example|Fuzz)[^.]*)`)

// Test names the top-level test whose code the goroutine runs or was started by, or gives "".
func (g *Goroutine) Test() string {
	for _, frame := range append(slices.Clip(g.Frames), g.Creator) {
		if m := testFunction().FindStringSubmatch(path.Base(frame.Function)); m != nil && m[1] != "TestMain" {
			return m[1]
		}
	}
	return ""
}

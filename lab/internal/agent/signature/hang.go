package signature

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/racelab/racelab/lab/internal/agent/lazy"
	"github.com/racelab/racelab/lab/internal/agent/testresult"
)

// goroutine is one stack of a dump.
type goroutine struct {
	id, state string
	parent    string  // the id of the one that started it
	frames    []frame // innermost first, without the place that started it
	lines     []string
}

type frame struct{ function, file, line string }

var (
	goroutineHeading = lazy.Regexp(`^goroutine (\d+) [^\[]*\[([^\],]+)`)
	frameSource      = lazy.Regexp(`^\t(.+):(\d+)(?: |$)`)
	// The standard library, and what racelab adds to a rewritten test.
	notOwn = lazy.Regexp(`^(archive|bufio|bytes|cmp|compress|container|context|crypto|database|debug|encoding|errors|expvar|flag|fmt|go|hash|html|` +
		`image|index|internal|io|iter|log|maps|math|mime|net|os|path|plugin|reflect|regexp|runtime|slices|sort|strconv|strings|sync|syscall|` +
		`testing|text|time|unicode|unique|vendor|weak)(/|\.[^/]*$)|^racelab/hook\.`)
)

// goroutinesOfHang gives none unless the lines have the dump of a program that was stuck.
func goroutinesOfHang(lines []string) []*goroutine {
	start := slices.IndexFunc(lines, testresult.BeginsGoHang)
	if start < 0 {
		return nil
	}
	var all []*goroutine
	for i := start + 1; i < len(lines) && !testresult.BeginsGoHang(lines[i]); i++ {
		if m := goroutineHeading().FindStringSubmatch(lines[i]); m != nil {
			all = append(all, &goroutine{id: m[1], state: strings.TrimSuffix(m[2], " (scan)"), lines: []string{lines[i]}})
		} else if m := frameSource().FindStringSubmatch(lines[i]); m != nil && len(all) > 0 {
			all[len(all)-1].add(lines[i-1], m[1], m[2])
		}
	}
	return all
}

func (g *goroutine) add(call, file, line string) {
	if creator, ok := strings.CutPrefix(call, "created by "); ok {
		_, g.parent, _ = strings.Cut(creator, " in goroutine ")
	} else if open := strings.LastIndexByte(call, '('); open > 0 {
		call = call[:open]
		g.frames = append(g.frames, frame{call, file, line})
	}
	g.lines = append(g.lines, call, "\t"+file+":"+line)
}

// own lists the frames of the user's code: not Go's, and not a dependency's, whose path has its version.
func (g *goroutine) own() []frame {
	return slices.DeleteFunc(slices.Clone(g.frames), func(f frame) bool {
		return notOwn().MatchString(f.function) || strings.Contains(f.file, "@v") || strings.Contains(f.file, "/vendor/") || path.Base(f.file) == "_testmain.go"
	})
}

func (g *goroutine) calls(functions ...string) bool {
	return slices.ContainsFunc(g.frames, func(f frame) bool { return slices.Contains(functions, f.function) })
}

// waitsForTests is true of a parent, of a parallel test before its turn, and of the main goroutine.
func (g *goroutine) waitsForTests() bool {
	return g.calls("testing.(*T).Run", "testing.(*T).Parallel", "testing.runTests", "testing/synctest.Test")
}

// blocked is true where only another goroutine can end the wait. In a select or a sleep, it may be idling as it should.
func (g *goroutine) blocked() bool {
	return strings.HasPrefix(g.state, "chan ") || strings.HasPrefix(g.state, "sync.") || g.state == "semacquire"
}

// place gives no line for a goroutine that is running, since the next dump would find it at another.
func (g *goroutine) place() string {
	own := g.own()
	if g.state == "running" || g.state == "runnable" || g.state == "preempted" || strings.HasPrefix(g.state, "GC ") {
		return "busy in " + path.Base(own[len(own)-1].function)
	}
	return "at " + path.Base(own[0].file) + ":" + own[0].line + " in " + path.Base(own[0].function) + " (" + g.state + ")"
}

// stuck gives the goroutines of the running tests, or else the main one; and those that they started, with any code of the user's.
func stuck(all []*goroutine) (leading, started []*goroutine) {
	parents := map[string]string{}
	for _, g := range all {
		parents[g.id] = g.parent
	}
	all = slices.DeleteFunc(slices.Clone(all), func(g *goroutine) bool { return len(g.own()) == 0 })
	leads := map[string]bool{}
	for _, g := range all {
		if !g.waitsForTests() && (g.id == "1" || g.calls("testing.tRunner")) {
			leading, leads[g.id] = append(leading, g), true
		}
	}
	for _, g := range all {
		ancestor := g.parent
		// The count of goroutines bounds the walk, should a garbled dump have a loop.
		for steps := len(parents); steps > 0 && ancestor != "" && !leads[ancestor]; steps-- {
			ancestor = parents[ancestor]
		}
		if !leads[g.id] && !g.waitsForTests() && (leads[ancestor] || len(leading) == 0) {
			started = append(started, g)
		}
	}
	return leading, started
}

// goHang says where the tests wait, and then where the goroutines that they started are blocked. Unlike
// other signatures it has line numbers, since one function may wait in several places.
func goHang(lines []string) string {
	leading, started := stuck(goroutinesOfHang(lines))
	places := func(goroutines []*goroutine) []string {
		var found []string
		for _, g := range goroutines {
			found = append(found, g.place())
		}
		slices.Sort(found)
		return slices.Compact(found)
	}
	all := append(places(leading), places(slices.DeleteFunc(started, func(g *goroutine) bool { return !g.blocked() }))...)
	if len(all) == 0 {
		return ""
	}
	return "stuck " + strings.Join(all, "; ")
}

// goGaveUp leaves a dump on a signal to Hang, whose caller knows who sent it.
func goGaveUp(lines []string) string {
	if !slices.ContainsFunc(lines, testresult.GoGaveUp) {
		return ""
	}
	return goHang(lines)
}

// Hang reads the dump of a Go program that was stuck. It gives the signature, and the stacks that have any
// of the user's code: the running tests' first, and each only once. Any other text gives neither.
func Hang(text string) (signature, stacks string) {
	const longest = 16 << 10
	lines := cleanLines(text)
	all := goroutinesOfHang(lines)
	if len(all) == 0 {
		return "", ""
	}
	leading, started := stuck(all)
	var shown strings.Builder
	seen := map[string]bool{}
	for _, g := range slices.Concat(leading, started, all) {
		if key := strings.Join(g.lines[1:], "\n"); !seen[key] && len(g.own()) > 0 && !g.waitsForTests() && shown.Len() < longest {
			seen[key] = true
			shown.WriteString("goroutine " + g.id + " [" + g.state + "]:\n" + withoutRuntime(g.lines[1:]) + "\n\n")
		}
	}
	return shorten(cmp.Or(goHang(lines), "stuck outside the project's code")), strings.TrimSpace(shown.String())
}

// withoutRuntime joins pairs of a call and its source, without the scheduler's own frames.
func withoutRuntime(lines []string) string {
	var kept []string
	for pair := range slices.Chunk(lines, 2) {
		if !strings.HasPrefix(pair[0], "runtime.") {
			kept = append(kept, pair...)
		}
	}
	return strings.Join(kept, "\n")
}

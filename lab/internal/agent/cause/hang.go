package cause

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/racelab/racelab/lab/internal/agent/failure"
	"github.com/racelab/racelab/lab/internal/agent/signature"
	"github.com/racelab/racelab/lab/internal/agent/stack"
	"github.com/racelab/racelab/lab/internal/agent/testresult"
)

// goroutinesOfHang gives none unless the lines have the dump of a program that was stuck.
func goroutinesOfHang(lines []string) []*stack.Goroutine {
	start := slices.IndexFunc(lines, testresult.BeginsGoHang)
	if start < 0 {
		return nil
	}
	lines = lines[start+1:]
	if end := slices.IndexFunc(lines, testresult.BeginsGoHang); end >= 0 {
		lines = lines[:end]
	}
	return stack.Parse(lines)
}

// waitsForTests is true of a parent, of a parallel test before its turn, and of the main goroutine.
func waitsForTests(g *stack.Goroutine) bool {
	return g.Calls("testing.(*T).Run", "testing.(*T).Parallel", "testing.runTests", "testing/synctest.Test")
}

// isBlocked is true where only another goroutine can end the wait. In a select or a sleep, it may be idling as it should.
func isBlocked(g *stack.Goroutine) bool {
	return strings.HasPrefix(g.State, "chan ") || strings.HasPrefix(g.State, "sync.") || g.State == "semacquire"
}

func isBusy(g *stack.Goroutine) bool {
	return g.State == "running" || g.State == "runnable" || g.State == "preempted" || strings.HasPrefix(g.State, "GC ")
}

// whereStuck gives no line for a goroutine that is running, since the next dump would find it at another.
func whereStuck(g *stack.Goroutine) string {
	own := g.Own()
	if isBusy(g) {
		return "busy in " + own[len(own)-1].Name()
	}
	return fmt.Sprintf("at %s:%d in %s (%s)", path.Base(own[0].File), own[0].Line, own[0].Name(), g.State)
}

// stuck gives the goroutines of the running tests, or else the main one; and those that they started, with any
// code of the user's. A test's name leaves out the goroutines of other tests.
func stuck(all []*stack.Goroutine, test string) (leading, started []*stack.Goroutine) {
	parents := map[int]int{}
	for _, g := range all {
		parents[g.ID] = g.Parent
	}
	all = slices.DeleteFunc(slices.Clone(all), func(g *stack.Goroutine) bool { return len(g.Own()) == 0 || waitsForTests(g) })
	for _, g := range all {
		if g.ID == 1 || g.Calls("testing.tRunner") {
			leading = append(leading, g)
		}
	}
	ofOthers := func(g *stack.Goroutine) bool { return g.Test() != test }
	if own := slices.DeleteFunc(slices.Clone(leading), ofOthers); test != "" && len(own) > 0 {
		leading = own
	}
	leads := map[int]bool{}
	for _, g := range leading {
		leads[g.ID] = true
	}
	for _, g := range all {
		ancestor := g.Parent
		// The count of goroutines bounds the walk, should a garbled dump have a loop.
		for steps := len(parents); steps > 0 && ancestor != 0 && !leads[ancestor]; steps-- {
			ancestor = parents[ancestor]
		}
		if !leads[g.ID] && (leads[ancestor] || len(leading) == 0) {
			started = append(started, g)
		}
	}
	return leading, started
}

func sortedPlaces(goroutines []*stack.Goroutine) []string {
	var found []string
	for _, g := range goroutines {
		found = append(found, whereStuck(g))
	}
	slices.Sort(found)
	return slices.Compact(found)
}

// goHang says where the test waits, and then where the goroutines that it started are blocked. Only the
// first is in its frames, since the others may differ from trial to trial.
func (r reading) goHang() *failure.Failure {
	lines, all := r.crash, r.last.stuck
	if len(lines) == 0 && r.test == "" {
		lines, all = r.lines, goroutinesOfHang(r.lines)
	}
	if !slices.ContainsFunc(lines, testresult.BeginsGoHang) || !r.timedOut && !slices.ContainsFunc(lines, testresult.GoGaveUp) {
		return nil
	}
	_, test := splitGoTest(r.test)
	leading, started := stuck(all, test)
	started = slices.DeleteFunc(started, func(g *stack.Goroutine) bool { return !isBlocked(g) })
	places := cmp.Or(strings.Join(append(sortedPlaces(leading), sortedPlaces(started)...), "; "), "outside the project's code")
	found := &failure.Failure{Kind: failure.Hang, Message: "stuck " + places, Signature: "stuck " + places}
	if len(leading) == 0 {
		leading = started
	}
	if len(leading) > 0 {
		g := slices.MinFunc(leading, func(a, b *stack.Goroutine) int { return cmp.Compare(whereStuck(a), whereStuck(b)) })
		if found.Frames = r.goFrames(g.Own()); isBusy(g) {
			outermost := found.Frames[len(found.Frames)-1]
			found.Frames = []failure.Frame{{File: outermost.File, Func: outermost.Func}}
		}
	}
	return found
}

// Stacks gives, of the dump of a Go program or a JVM that was stuck, those that have any of the user's code: the
// running tests' first, and each only once.
func Stacks(text string) string {
	const longest = 16 << 10
	if HasJVMDump(text) {
		stacks := jvmStacks(signature.Lines(text))
		return strings.ToValidUTF8(stacks[:min(len(stacks), longest)], "")
	}
	all := goroutinesOfHang(signature.Lines(text))
	leading, started := stuck(all, "")
	var shown strings.Builder
	seen := map[string]bool{}
	for _, g := range slices.Concat(leading, started, all) {
		if len(g.Own()) == 0 || waitsForTests(g) || shown.Len() >= longest {
			continue
		}
		if calls := withoutRuntime(g); !seen[calls] {
			seen[calls] = true
			fmt.Fprintf(&shown, "goroutine %d [%s]:\n%s\n", g.ID, g.State, calls)
		}
	}
	return strings.TrimSpace(shown.String())
}

// withoutRuntime writes a stack without the scheduler's own frames.
func withoutRuntime(g *stack.Goroutine) string {
	var text strings.Builder
	for _, f := range g.Frames {
		if !strings.HasPrefix(f.Function, "runtime.") {
			fmt.Fprintf(&text, "%s\n\t%s:%d\n", f.Function, f.File, f.Line)
		}
	}
	if f := g.Creator; f.Function != "" {
		fmt.Fprintf(&text, "created by %s in goroutine %d\n\t%s:%d\n", f.Function, g.Parent, f.File, f.Line)
	}
	return text.String()
}

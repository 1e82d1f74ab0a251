package gotest

import (
	"fmt"
	"math/rand/v2"
	"path"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/labtest"
)

// FuzzRewritingKeepsMeaning compares what a generated program prints, with line numbers, plain and rewritten.
// At most one case of each select is ready, so no hold and no steering may change that.
func FuzzRewritingKeepsMeaning(f *testing.F) {
	f.Add(uint64(1))
	f.Fuzz(requireSameMeaning)
}

func requireSameMeaning(t *testing.T, seed uint64) {
	dir := labtest.Write(t, t.TempDir(), files{"go.mod": "module m\n\ngo 1.23\n", "m_test.go": generate(seed), "help_test.go": generatedHelpers})
	runs, out, err := compile(t, dir, "go test")
	require.NoError(t, err)
	want := labtest.Shell(t, dir, path.Join(out, path.Base(runs[0].Args[0])))
	require.Greater(t, strings.Count(want, "\n"), 100)

	h := buildHooked(t, dir, "go test")
	require.Empty(t, h.table.Left)
	steered := []wire.Hold{{At: wire.Site{File: "m_test.go"}, Kind: wire.KindAny, First: 1, Last: 1, For: 1000}}
	for _, s := range h.table.Statements {
		if len(s.Cases) > 0 && s.Cases[s.ID%len(s.Cases)].Steerable {
			steered = append(steered, wire.Hold{At: s.Site, Case: s.CaseName(s.ID % len(s.Cases))})
		}
	}
	require.Equal(t, want, h.run("TestAll", "none", false).output)
	require.Equal(t, want, h.run("TestAll", wire.FormatHolds(steered), true).output)
}

const generatedHelpers = `package m

import ("fmt"; "runtime")

type flag bool

const two = 2

func say(v any) { _, _, line, _ := runtime.Caller(2); fmt.Println(line, v) }
func n(v int) int { say(v); return v }
// The line that calls a deferred function is the return or the closing brace, as the compiler's optimisations have it.
func late(v int) { fmt.Println("deferred", v) }
func bump(x *int) chan int { *x++; say(*x); return nil }
func full(v int) chan int { say(v); c := make(chan int, 1); c <- v; return c }
func stuck[T any](v int) chan T { say(v); return make(chan T) }
func twice(yield func(int) bool) { _ = yield(1) && yield(2) }

var sent []func()

func room[T any](v int) chan<- T {
	say(v)
	c := make(chan T, 1)
	sent = append(sent, func() { close(c); fmt.Printf("%#v\n", <-c) })
	return c
}

func try(f func(int) int) {
	defer func() {
		fmt.Println("ended", recover())
		for _, show := range sent { show() }
		sent = nil
	}()
	fmt.Println(f(3))
}
`

type generator struct {
	*rand.Rand
	labels int
}

func generate(seed uint64) string {
	g := &generator{Rand: rand.New(rand.NewPCG(seed, 0))}
	text, calls := "package m\n\nimport \"testing\"\n\n", ""
	for i := range 40 {
		text += fmt.Sprintf("func f%d(x int) (r int) {\nfuel := 2; _ = fuel\n%s%s\n}\n\n", i, g.block(3), g.ending())
		calls += fmt.Sprintf("try(f%d)\n", i)
	}
	return text + "func TestAll(*testing.T) {\n" + calls + "}\n"
}

func (g *generator) pick(choices ...string) string { return choices[g.IntN(len(choices))] }

// fill replaces BLOCK, NUMBER, TEST and READY or IDLE, which are cases, with new ones, and LABEL with one name.
func (g *generator) fill(shape string, depth int) string {
	g.labels++
	shape = strings.ReplaceAll(shape, "LABEL", fmt.Sprint("l", g.labels))
	for _, hole := range []struct {
		name string
		text func() string
	}{
		{"READY", g.ready}, {"IDLE", g.idle},
		{"TEST", func() string { return g.pick("n(x)%2 == 0", "x%3 != 0", "NUMBER > 50") }},
		{"NUMBER", func() string { return fmt.Sprint(g.IntN(100)) }},
		{"BLOCK", func() string { return g.block(depth - 1) }},
	} {
		for strings.Contains(shape, hole.name) {
			shape = strings.Replace(shape, hole.name, hole.text(), 1)
		}
	}
	return shape
}

func (g *generator) ready() string {
	return g.pick(
		"case<-full(NUMBER):", "case (<-full(\nNUMBER,\n)):", "case x = <-full(x + 1):", "case v, ok := <-full(NUMBER): _ = ok; n(v);",
		"case room[float64](NUMBER) <- 1:", "case room[int8](NUMBER) <- two << two:", "case room[error](NUMBER) <- nil:",
		"case room[int](NUMBER) <- x:", "case room[any](NUMBER) <-\nn(x) + 1:", "case room[flag](NUMBER) <- n(x) > 1:",
		"case room[uint8](NUMBER) <- 1 << uint(x&3):", "case room[int](NUMBER) <- <-full(x):",
		"case <-func() chan int { func() (r int) { BLOCK return }(); return full(x) }():",
	)
}

func (g *generator) idle() string {
	return g.pick("case <-bump(&x):", "case stuck[int](NUMBER) <- n(x):", "case _, _ = <-stuck[string](NUMBER): // none\n", "case stuck[[]int](NUMBER) <- []int{x}:")
}

func (g *generator) block(depth int) (text string) {
	for range g.IntN(4) {
		text += g.statement(depth) + g.pick("\n", "\n", ";", " // a remark\n", "; /* one */ ")
	}
	return text
}

func (g *generator) statement(depth int) string {
	if depth <= 0 || g.IntN(4) == 0 {
		return g.fill(g.pick("x += n(NUMBER)", "n(x)", "r++", "defer late(n(x))", "var _ = n(NUMBER)", "if TEST && TEST && TEST { return x }", "if n(x)%17 == 0 { panic(x) }"), 0)
	}
	return g.fill(g.pick(
		"if TEST {BLOCK}", "if y := n(x); y > NUMBER { BLOCK } else if TEST { BLOCK } else if TEST {\nBLOCK} else { BLOCK }",
		"LABEL: for i := 0; i < 2; i++ { defer func() { n(i) }(); BLOCK if TEST { continue LABEL }; BLOCK }",
		"LABEL:\nfor range twice { BLOCK if TEST { break LABEL }; BLOCK }",
		"switch n(x) % 3 { case 0: BLOCK fallthrough\ncase 1: BLOCK default: BLOCK }",
		"LABEL: switch any(x).(type) { case int: BLOCK if TEST { break LABEL }; BLOCK }",
		"LABEL: n(x); BLOCK if fuel--; fuel > 0 { goto LABEL }", "{ if TEST { goto LABEL }; n(x); LABEL: }",
		"defer func() (r int) { BLOCK return }()", "defer func() { if recover() != nil { r = n(x) }}()",
		"{ done := make(chan bool); go func() (r int) { defer close(done); defer func() { recover() }(); BLOCK return }(); <-done }",
		"select { READY BLOCK }", "select { IDLE BLOCK READY BLOCK IDLE }", "select {\nREADY BLOCK if TEST { break }; BLOCK\nIDLE\ndefault: n(0) }",
		"select { IDLE BLOCK default: BLOCK IDLE }", "for range 2 { select { IDLE READY if TEST { continue }; BLOCK }; n(x) }",
		"LABEL: select { READY for { BLOCK break LABEL }; IDLE }", "LABEL:\nselect { IDLE READY if fuel--; fuel > 0 { goto LABEL }}",
	), depth)
}

// ending is a terminating statement, which must stay one.
func (g *generator) ending() string {
	return g.fill(g.pick(
		"return x + r", "if TEST { return 1 } else if TEST { return 2 } else { panic(r) }", "for { BLOCK return r }",
		"select { READY BLOCK return x; IDLE return 0 }", "switch { case TEST: return r; default: BLOCK return x }",
	), 2)
}

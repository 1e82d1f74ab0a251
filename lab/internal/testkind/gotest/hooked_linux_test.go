package gotest

import (
	"context"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/racelab/racelab/lab/internal/agent/hold"
	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/labtest"
)

// hooked is a rewritten build of one package, which runs on this machine as it would under the agent.
type hooked struct {
	t           testing.TB
	hooks       *Hooks
	table       *wire.Table
	dir, binary string
	skipping    *wire.Skipping
}

func buildHooked(t testing.TB, dir, command string, dependencies ...string) *hooked {
	t.Helper()
	return buildWith(t, dir, command, &Hooks{Dependencies: dependencies})
}

func buildWith(t testing.TB, dir, command string, hooks *Hooks) *hooked {
	t.Helper()
	out := t.TempDir()
	hooks.File, hooks.Sources = filepath.Join(out, "memory"), map[string][]byte{}
	runs, err := Compile(t.Context(), dir, strings.Fields(command), Target{Arch: runtime.GOARCH, CacheDir: out, Hooks: hooks}, out)
	require.NoError(t, err)
	last := runs[len(runs)-1]
	return &hooked{t, hooks, &hooks.Rewriter.Table, filepath.Join(dir, last.Dir), filepath.Join(out, path.Base(last.Args[0])), nil}
}

type outcome struct {
	*wire.Trace
	output  string
	passed  bool
	held    []int
	skipped *wire.Skipped
}

func (h *hooked) run(test, holds string, trace bool) (o outcome) {
	h.t.Helper()
	parsed, err := wire.ParseHolds(holds)
	require.NoError(h.t, err)
	for _, one := range parsed {
		_, err := h.table.Aim(one)
		require.NoError(h.t, err)
	}
	shared, err := hold.NewStatements(h.table, parsed, trace, h.skipping).Begin(h.hooks.File)
	require.NoError(h.t, err)
	ctx, cancel := context.WithTimeout(h.t.Context(), 2*time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, h.binary, "-test.run=^"+test+"$")
	cmd.Dir = h.dir
	output, err := cmd.CombinedOutput()
	trial := wire.Trial{Held: make([]int, len(parsed))}
	shared.End(&trial, err != nil)
	o.output, o.passed, o.held, o.Trace, o.skipped = string(output), err == nil, trial.Held, trial.Trace, trial.Skipping
	return o
}

func (h *hooked) find(function, text string) wire.Statement {
	h.t.Helper()
	s, err := h.table.Find(wire.Site{File: "holds_test.go", Func: function, Text: text})
	require.NoError(h.t, err)
	return s
}

func (o outcome) hitsOf(s wire.Statement) []wire.Hit {
	return slices.DeleteFunc(slices.Clone(o.Hits), func(hit wire.Hit) bool { return hit.Statement != s.ID })
}

// at starts a hold on a statement of testdata/holds.
func at(function, text string) string {
	return strings.TrimSuffix(wire.Hold{At: wire.Site{File: "holds_test.go", Func: function, Text: text}}.String(), ",") + ","
}

func TestStatementsAreHeldAndTraced(t *testing.T) {
	h := buildHooked(t, "testdata/holds", "go test")
	require.Len(t, h.table.Left, 2, "only the two small functions, since TestAllocations needs them inlined")

	t.Run("a trace names goroutines, cases and counts", func(t *testing.T) {
		o := h.run("TestTraced", at("TestTraced", "total += i")+"nth=-2-,of=100,for=1ms", true)
		require.True(t, o.passed, o.output)
		assert.Equal(t, []int{2}, o.held)
		loop := h.find("TestTraced", "total += i")
		assert.Equal(t, 100, o.Counts[loop.ID])
		var nths []int
		for _, hit := range o.hitsOf(loop) {
			nths = append(nths, hit.Nth)
			assert.Equal(t, hit.Nth >= 99, hit.Held == time.Millisecond)
		}
		assert.Equal(t, []int{1, 2, 3, 4, 5, 6, 7, 8, 95, 96, 97, 98, 99, 100}, nths)

		start, choice := h.find("TestTraced", "go func() {"), o.hitsOf(h.find("TestTraced", "select {"))[0]
		parent, child := o.Goroutines[choice.Goroutine], o.Goroutines[o.hitsOf(loop)[0].Goroutine]
		assert.Equal(t, 2, choice.Case)
		assert.Equal(t, "testing.(*T).Run", parent.Creator)
		assert.Equal(t, parent.ID, child.Parent)
		assert.Equal(t, start.ID, child.CreatedAt)
	})
	t.Run("a trace outlives a kill, and counts a child process", func(t *testing.T) {
		o := h.run("TestKilled", "none", true)
		assert.False(t, o.passed)
		hits := o.hitsOf(h.find("TestKilled", `if os.Getenv("CHILD") == "" {`))
		require.Len(t, hits, 2)
		assert.NotEqual(t, o.Goroutines[hits[0].Goroutine].PID, o.Goroutines[hits[1].Goroutine].PID)
	})
	t.Run("a select is steered only to a case that is ready", func(t *testing.T) {
		for choice, want := range map[string]string{"case=<-a": "a=100 b=0", "case=2": "a=0 b=100", "case=<-never": "never=0"} {
			o := h.run("TestCoin", at("TestCoin", "select {")+choice, false)
			assert.Contains(t, o.output, want)
			assert.Equal(t, []int{100}, o.held)
		}
	})
	t.Run("until puts one statement after another", func(t *testing.T) {
		late := at("TestOrder", `note("first")`) + "for=50ms; "
		o := h.run("TestOrder", late+at("TestOrder", `note("second")`)+`until=holds_test.go,until-text=note("first"),for=1m`, true)
		first, second := o.hitsOf(h.find("TestOrder", `note("first")`))[0], o.hitsOf(h.find("TestOrder", `note("second")`))[0]
		assert.Equal(t, 1, o.held[0])
		assert.GreaterOrEqual(t, o.hitsOf(h.find("TestOrder", "wg.Wait()"))[0].At, first.At+first.Held)
		assert.Less(t, second.Held, time.Minute)

		o = h.run("TestOrder", at("TestOrder", `note("second")`)+"until=holds_test.go,until-text=wg.Wait(),for=20ms", false)
		assert.True(t, o.passed, "a wait for what comes later ends after its length")
		assert.Equal(t, []int{1}, o.held)
	})
	t.Run("holds share one total", func(t *testing.T) {
		o := h.run("TestTraced", at("TestTraced", "total += i")+"for=10ms,total=30ms; at=*,func=TestTraced,kind=end,for=10ms,total=30ms", false)
		assert.Equal(t, []int{3, 0}, o.held)
	})
	t.Run("a deferred call is held after the body and still recovers", func(t *testing.T) {
		o := h.run("TestDeferred", at("TestDeferred", "deferred func() {")+"for=30ms", false)
		assert.True(t, o.passed, o.output)
	})
	for _, test := range []string{"TestLines", "TestAllocations", "TestBubble", "TestNoGoroutine"} {
		t.Run(test+" cannot tell", func(t *testing.T) {
			for holds, trace := range map[string]bool{"none": false, "at=*,kind=any,nth=1,for=1ms": true} {
				o := h.run(test, holds, trace)
				assert.True(t, o.passed, o.output)
			}
		})
	}
}

func TestTheHookHidesNoDataRace(t *testing.T) {
	if testing.Short() {
		t.Skip("compiles the standard library for the race detector")
	}
	h := buildHooked(t, "testdata/holds", "go test -race -run TestDataRace")
	o := h.run("TestDataRace", at("TestDataRace", "shared = 2")+"until=holds_test.go,until-text=shared = 1,for=10s; at=*,kind=any,for=1ms", true)
	assert.Contains(t, o.output, "WARNING: DATA RACE")
	assert.NotContains(t, o.output, "racelab/hook")
	o = h.run("TestCoin", at("TestCoin", "select {")+"case=1", true)
	assert.True(t, o.passed, o.output)
}

const (
	usesLibrary = "package m\n\nimport (\n\t\"testing\"\n\n\t\"example.com/lib\"\n)\n\nfunc TestM(t *testing.T) {\n\tlib.F()\n}\n"
	libSource   = "package lib\n\nfunc F() {\n\tprintln()\n}\n"
	requiresIt  = "module m\n\ngo 1.12\n\nrequire example.com/lib v1.0.0\n"
)

func TestEveryLayoutOfAProjectIsRewritten(t *testing.T) {
	for name, c := range map[string]struct {
		files              files
		command, held, add string
	}{
		"workspace": {files{
			"go.work": "go 1.22\nuse (\n./m\n./lib\n)\n", "m/go.mod": "module m\ngo 1.22\n", "m/m_test.go": usesLibrary,
			"lib/go.mod": "module example.com/lib\n", "lib/lib.go": libSource,
		}, "go test -C m", "lib/lib.go:4", ""},
		"vendor and an old Go": {files{
			"go.mod": requiresIt, "m_test.go": usesLibrary + "\nfunc two(c chan float64) {\n\tselect {\n\tcase c <- 1:\n\tcase <-c:\n\t}\n}\n",
			"vendor/modules.txt": "# example.com/lib v1.0.0\nexample.com/lib\n", "vendor/example.com/lib/lib.go": libSource,
		}, "go test -mod=vendor", "example.com/lib/lib.go:4", "example.com/lib"},
		"tags, coverage and an overlay": {files{
			"go.mod": "module m\n", "m_test.go": "//go:build slow\n\npackage m\n\nimport \"testing\"\n\nfunc TestM(t *testing.T) { f() }\n",
			"m.go": "package m\n", "other.txt": "\ufeffpackage m\r\n\r\nfunc f() {\r\n\tprintln(`\r\n`)\r\n}\r\n", "o.json": `{"Replace": {"m.go": "other.txt"}}`,
		}, "go test -tags slow -coverprofile c.out -overlay o.json", "m.go:4", ""},
		"cgo": {files{
			"go.mod": "module m\n", "m_test.go": "package m\n\nimport \"testing\"\n\nfunc TestM(t *testing.T) { f(nil) }\n",
			"m.go": "package m\n\n// int one() { return 1; }\nimport \"C\"\n\nfunc f(c chan C.int) {\n\tselect {\n\tcase c <- C.one():\n\tcase <-c:\n\tdefault:\n\t}\n}\n",
		}, "go test", "m.go:7", ""},
	} {
		t.Run(name, func(t *testing.T) {
			if _, err := exec.LookPath("gcc"); name == "cgo" && (err != nil || testing.Short()) {
				t.Skip("needs a C compiler, and time")
			}
			h := buildHooked(t, labtest.Write(t, t.TempDir(), c.files), c.command, strings.Fields(c.add)...)
			assert.Empty(t, h.table.Left)
			o := h.run("TestM", "at="+c.held+",for=1ms", false)
			assert.True(t, o.passed, o.output)
			assert.Equal(t, []int{1}, o.held)
		})
	}
}

func TestTheSourceOfASiblingModuleIsKept(t *testing.T) {
	dir := labtest.Write(t, t.TempDir(), files{
		"go.work": "go 1.22\nuse (\n./m\n./lib\n)\n", "m/go.mod": "module m\ngo 1.22\n", "m/m_test.go": usesLibrary,
		"lib/go.mod": "module example.com/lib\n", "lib/lib.go": libSource,
	})
	assert.Equal(t, libSource, string(buildHooked(t, filepath.Join(dir, "m"), "go test").hooks.Sources["../lib/lib.go"]))
}

func TestADependencyInTheModuleCacheIsRewrittenWhenAsked(t *testing.T) {
	content := files{"m_test.go": "package m\n\nimport (\n\t\"testing\"\n\n\t\"golang.org/x/sync/errgroup\"\n)\n\nfunc TestM(t *testing.T) {\n\tnew(errgroup.Group).Wait()\n}\n"}
	for _, name := range []string{"go.mod", "go.sum"} {
		text, err := os.ReadFile(filepath.Join("../../../..", name))
		require.NoError(t, err)
		content[name] = string(text)
	}
	dir := labtest.Write(t, t.TempDir(), content)
	h := buildHooked(t, dir, "go test", "golang.org/x/sync/...")
	o := h.run("TestM", "at=errgroup.go,func=Group.Wait,kind=wait,for=1ms", false)
	assert.Equal(t, []int{1}, o.held)
	assert.Len(t, h.hooks.Sources, 1, "a patch cannot reach a dependency")
	after, err := os.ReadFile(filepath.Join(dir, "go.mod"))
	require.NoError(t, err)
	assert.Equal(t, content["go.mod"], string(after))
}

func TestAFileThatDoesNotCompileRewrittenIsLeftAndNamed(t *testing.T) {
	content := files{
		"go.mod": "module m\n", "m_test.go": "package m\n\nimport \"testing\"\n\nfunc TestM(t *testing.T) {\n\tf(1)\n}\n",
		"clash.go": "package m\n\nfunc f(_racelab int) {\n\tprintln(_racelab)\n}\n",
	}
	h := buildHooked(t, labtest.Write(t, t.TempDir(), content), "go test")
	require.Len(t, h.table.Left, 1)
	assert.Equal(t, "clash.go", h.table.Left[0].File)
	assert.Equal(t, []int{1}, h.run("TestM", "at=m_test.go:6,for=1ms", false).held)

	content["clash.go"] = "package m\n\nfunc f(int) {\n\tclose()\n\tselect { case 1: case f(): }\n}\n"
	hooks := &Hooks{Sources: map[string][]byte{}}
	_, err := Compile(t.Context(), labtest.Write(t, t.TempDir(), content), []string{"go", "test"}, Target{Arch: runtime.GOARCH, Hooks: hooks}, t.TempDir())
	assert.ErrorContains(t, err, "clash.go:4:2: invalid operation: not enough arguments", "the user's own error, at its own column")
}

package rewrite

import (
	"go/format"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/racelab/racelab/lab/internal/agent/wire"
)

const patchable = `package p

import (
	"context"
	"sync"
)

func work(ctx context.Context, jobs chan int, mu *sync.Mutex) {
	mu.Lock()
	defer mu.Unlock() // at the end
	go func() { jobs <- 1 }()
next:
	select {
	case <-ctx.Done():
		break next
	case job := <-jobs: // the usual one
		if job == 0 {
			return
		} else if job == 1 {
			println(job)
		}
	}
	select {
	case jobs <- cap(jobs):
	case <-jobs:
	}
}
`

func patchOf(t *testing.T, text, holds string, count int) (string, error) {
	t.Helper()
	table := tableOf(text)
	parsed, err := wire.ParseHolds(holds)
	require.NoError(t, err)
	counts := map[int]int{}
	for id := range table.Statements {
		counts[id] = count
	}
	return Patch(table, map[string][]byte{"p/p.go": []byte(text)}, parsed, Seen{Usual: counts, Held: counts})
}

// applied gives the patched text, which both tools must agree on and which must compile.
func applied(t *testing.T, text, patch string) string {
	t.Helper()
	var results []string
	for _, tool := range []string{"git apply && go build -trimpath p/p.go", "patch --binary -p1"} {
		file := filepath.Join(t.TempDir(), "p", "p.go")
		require.NoError(t, os.Mkdir(filepath.Dir(file), 0o755))
		require.NoError(t, os.WriteFile(file, []byte(text), 0o644))
		apply := exec.CommandContext(t.Context(), "sh", "-c", tool)
		apply.Dir, apply.Stdin = filepath.Dir(filepath.Dir(file)), strings.NewReader(patch)
		output, err := apply.CombinedOutput()
		require.NoError(t, err, "%s: %s\n%s", tool, output, patch)
		result, err := os.ReadFile(file)
		require.NoError(t, err)
		results = append(results, string(result))
	}
	require.Equal(t, results[0], results[1])
	return results[0]
}

func TestAPatchIsASleepWithItsReason(t *testing.T) {
	patch, err := patchOf(t, patchable, "at=p.go:9,nth=1-4,for=2ms", 3)
	require.NoError(t, err)
	assert.Equal(t, `--- a/p/p.go
+++ b/p/p.go
@@ -3,9 +3,12 @@
 import (
 	"context"
 	"sync"
+	"time"
 )
 
 func work(ctx context.Context, jobs chan int, mu *sync.Mutex) {
+	// A stall here, as on a busy machine, makes the test fail.
+	time.Sleep(2 * time.Millisecond)
 	mu.Lock()
 	defer mu.Unlock() // at the end
 	go func() { jobs <- 1 }()
`, patch)
}

func TestEveryPlaceCanBePatchedHoweverTheFileWasSaved(t *testing.T) {
	for name, text := range map[string]string{
		"clean":           patchable,
		"BOM and CRLF":    "\ufeff" + strings.ReplaceAll(patchable, "\n", "\r\n"),
		"time is taken":   strings.TrimSuffix(patchable+"\nvar time, atomic int\n", "\n"),
		"without imports": "package p\n\nfunc f() {}\n",
	} {
		t.Run(name, func(t *testing.T) {
			var all []wire.Hold
			for i, s := range tableOf(text).Statements {
				all = append(all, wire.Hold{At: s.Site, For: 1500000, First: i % 3})
				if s.Kind.Has(wire.KindSelect) {
					all[i].Case = "2"
				}
			}
			patch, err := patchOf(t, text, wire.FormatHolds(all), 5)
			require.NoError(t, err)
			result := applied(t, text, patch)
			assert.GreaterOrEqual(t, strings.Count(result, ".Sleep(1500 * "), len(all), "a steered case is written twice")
			assert.Equal(t, strings.Contains(text, "\r"), strings.Count(result, "\r\n") == strings.Count(result, "\n"))
			if name == "clean" {
				formatted, err := format.Source([]byte(result))
				require.NoError(t, err)
				assert.Equal(t, string(formatted), result)
			}
		})
	}
}

func TestAPatchDoesWhatItsHoldDoes(t *testing.T) {
	for hold, want := range map[string]string{
		"at=p.go:9,nth=-1,for=1ms":                  "if atomic.AddInt32(&stallVisits1, 1) >= 10 {",
		"at=p.go:9,nth=2,for=1ms":                   "if atomic.AddInt32(&stallVisits1, 1) == 2 {",
		"at=p.go:9,nth=2-3,for=1ms":                 "if n := atomic.AddInt32(&stallVisits1, 1); 2 <= n && n <= 3 {",
		"at=p.go:9,for=500ms":                       "if atomic.AddInt32(&stallVisits1, 1) <= 4 {",
		"at=p.go,text=deferred mu.Unlock(),for=1ms": "fail.\n\tdefer time.Sleep(1 * time.Millisecond)\n\tgo func",
		"at=p.go:11,text=jobs <- 1,for=1ms":         "\t\ttime.Sleep(1 * time.Millisecond)\n\t\tjobs <- 1\n\t}()",
		"at=p.go:16,for=1ms":                        "// the usual one\n\t\t// A stall",
		"at=p.go:27,text=end of function,for=1ms":   "\t}\n\t// A stall here, as on a busy machine, makes the test fail.\n\ttime.Sleep(1 * time.Millisecond)\n}",
		"at=p.go:13,case=<-ctx.Done()":              "unlucky one.\n\tcase <-ctx.Done():\n\t\tbreak next\n\tdefault:\n\t\tselect {",
	} {
		patch, err := patchOf(t, patchable, hold, 10)
		require.NoError(t, err, hold)
		assert.Contains(t, applied(t, patchable, patch), want, hold)
	}
}

func TestAPatchSleepsOnceInALoopThatItsHoldSendsRoundAgain(t *testing.T) {
	table := tableOf(patchable)
	first := table.Statements[0]
	holds := []wire.Hold{{At: first.Site, First: 1, Last: 1, For: time.Millisecond}}
	patch, err := Patch(table, map[string][]byte{"p/p.go": []byte(patchable)}, holds, Seen{Usual: map[int]int{first.ID: 1}, Held: map[int]int{first.ID: 2}})
	require.NoError(t, err)
	assert.Contains(t, patch, "if atomic.AddInt32(&stallVisits1, 1) == 1 {")
}

func TestAHoldThatNoPatchCanShowIsToldWhy(t *testing.T) {
	for hold, want := range map[string]string{
		"call=write,for=1ms":              "no sleep at one statement",
		"at=*,kind=lock,for=1ms":          "no sleep at one statement",
		"at=p.go:9,until=p.go:11,for=1ms": "no sleep at one statement",
		"at=p.go:23,case=1":               "its cases do too much",
		"at=p.go:9,nth=-1,for=1ms":        "is not known",
	} {
		_, err := patchOf(t, patchable, hold, 0)
		assert.ErrorContains(t, err, want, hold)
	}
}

func TestAnExcerptStopsAtTheEndsOfItsFile(t *testing.T) {
	first, lines := Excerpt([]byte("\ufeffa\r\nb\r\nc\r\nd"), 1, 2)
	assert.Equal(t, 1, first)
	assert.Equal(t, []string{"a", "b", "c"}, lines)
	first, lines = Excerpt([]byte("a\nb\nc\nd"), 4, 1)
	assert.Equal(t, 3, first)
	assert.Equal(t, []string{"c", "d"}, lines)
}

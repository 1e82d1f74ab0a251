package report

import (
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/racelab/racelab/lab/internal/describe/condition"
	"github.com/racelab/racelab/lab/internal/experiment/summary/testdata/summarytest"
	"github.com/racelab/racelab/lab/internal/method/verdict"
	"github.com/racelab/racelab/lab/internal/store"
)

func judgedRun(t testing.TB, run *summarytest.Run) *verdict.Result {
	t.Helper()
	result := summarytest.Judge(t, run.End(store.Finished))
	return result
}

func inFormat(t testing.TB, format string, r *verdict.Result) string {
	t.Helper()
	var out strings.Builder
	require.NoError(t, Write(&out, format, r))
	return out.String()
}

// matrixRun has four arms under ten conditions. Load makes paused fail, and triples the window.
func matrixRun(t testing.TB) *verdict.Result {
	run := summarytest.New(t, store.Manifest{
		Version: "1.0", Command: []string{"run", "race"},
		Hosts: []store.Host{{OS: "Debian", Kernel: "6.1", Arch: "amd64", CPUs: 2, Engine: "28", Cgroup: "2"}},
	})
	conditions, err := condition.Expand([]condition.Matrix{
		{condition.Tmux: {"3.3a", "3.7c"}, condition.CPUs: {"none", "0.5"}, condition.Load: {"0", "4"}, condition.Cores: {"2"}},
		{condition.Tmux: {"3.3a", "3.7c"}, condition.Shim: {"late-kill"}, condition.Cores: {"2"}},
	})
	require.NoError(t, err)
	output, err := run.Output([]byte("$ tmux display -p\nbash\n"))
	require.NoError(t, err)
	random := rand.New(rand.NewPCG(1, 2))
	for range 2 {
		for _, c := range conditions {
			failures := []int{8, c.Load(), 0, 10}
			for i, arm := range []string{"naive", "paused", "fixed", "leak"} {
				trials := summarytest.Trials(failures[i], 10)
				for j := range trials {
					ms := (1 + float64(c.Load())/2) * math.Exp(random.NormFloat64()/5)
					trials[j].MS, trials[j].ShimFired, trials[j].Output = 20*ms, 1, output
					if arm == "naive" {
						trials[j].Latencies = []store.Latency{{Name: "window", MS: ms}}
					}
				}
				run.Add(summarytest.Cell("race", arm, c), trials...)
			}
		}
	}
	return judgedRun(t, run)
}

const hostileText = "=1+1 <script>document.title='ran'</script><img src=x onerror=alert(1)> ``` `x` a|b @name #123 [l](http://localhost/) " +
	"\x1b[31mred\x1b]0;title\x07 \x00\x08\r\u202e\uffff\xff\xfe ]]> </details>\n# heading"

// hostileRun has hostileText wherever a user's text can stand.
func hostileRun(t testing.TB) *verdict.Result {
	run := summarytest.New(t, store.Manifest{
		Command: []string{"run", "--", strings.ReplaceAll(hostileText, "\x00", "")}, Faults: []string{hostileText},
		Subjects: []store.Subject{{ID: "s", Name: hostileText, About: hostileText}},
	})
	output, err := run.Output([]byte(hostileText + "\n````\n" + hostileText))
	require.NoError(t, err)
	for _, arm := range []string{hostileText, "+arm"} {
		for _, value := range []string{hostileText, "-1", "@x"} {
			cell := summarytest.Cell(hostileText, arm, condition.Condition{condition.Variable("KEY"): value})
			cell.Subject, cell.Expect.Kind = "s", condition.Passes
			run.Add(cell, store.Trial{
				Status: store.Fail, Outcome: hostileText, Signature: hostileText, Output: output, Leftovers: []string{hostileText},
				Latencies: []store.Latency{{Name: hostileText, MS: 1}}, Tests: []store.Test{{Name: hostileText, Failed: true}},
			})
		}
	}
	return judgedRun(t, run)
}

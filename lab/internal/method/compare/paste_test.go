package compare_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/racelab/racelab/lab/internal/agent/failure"
	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/backend/sim"
	"github.com/racelab/racelab/lab/internal/describe/condition"
	"github.com/racelab/racelab/lab/internal/experiment"
	"github.com/racelab/racelab/lab/internal/method"
	"github.com/racelab/racelab/lab/internal/method/compare"
	"github.com/racelab/racelab/lab/internal/method/hunt"
	"github.com/racelab/racelab/lab/internal/report"
	"github.com/racelab/racelab/lab/internal/store"
)

func TestTheMarkdownOfAFixIsThirtyLinesToPaste(t *testing.T) {
	end := func(text string) *hunt.End {
		return &hunt.End{Site: wire.Site{File: "q.go", Line: 1, Text: text}, From: &wire.Site{File: "q_test.go", Line: 2, Text: "open()"}}
	}
	markdown := func(hunted string, headFails bool) string {
		l := newLab(1, 0)
		l.Below, l.Scenario.Matrix = 0.25, []condition.Matrix{{condition.Hold: {"call=write,for=100ms"}}}
		l.Hunted = &hunt.Finding{
			Cause: "fails when it is late", Late: end("write()"), First: end("read()"), Wait: end("sleep()"),
			Patch: &hunt.Patch{Score: store.Score{Failures: 9, Trials: 10}, Text: "+++ b/q.go\n" + strings.Repeat("+import\n", 20) + " )\n" + strings.Repeat("+\tstall()\n", 9) + " \twrite()\n"},
		}
		l.Hunted.SetFailure(failure.Failure{Signature: hunted})
		l.Script = func(r sim.Request) (experiment.Result, error) {
			if headFails || r.Container.From.Revision == l.Base {
				return revision{margin: 1}.trial(r.Cell.Condition), nil
			}
			return revision{}.trial(r.Cell.Condition), nil
		}
		l.e = experiment.New(l.Backend, experiment.Options{Out: t.TempDir()})
		stored, err := l.e.Finish(compare.Run(t.Context(), l.e, l.Job))
		require.NoError(t, err)
		result, err := method.Judge(stored.Dir)
		require.NoError(t, err)
		var text strings.Builder
		require.NoError(t, report.Write(&text, "markdown", result))
		return text.String()
	}

	shown, folded, _ := strings.Cut(markdown(stale, false), "<details>")
	assert.LessOrEqual(t, strings.Count(shown, "\n"), 30, shown)
	assert.Regexp(t, `(?s)\*\*fixed: .*stale.*too short.*Cause: .*failed 9/10.*stall.*before: a.*after: b.*\| 0/\d+`, shown)
	assert.NotContains(t, shown, "+import")
	assert.Contains(t, folded, "+import")

	other := markdown("another failure", false)
	assert.NotContains(t, other, "Cause:", "the hunt was not of the base's failure")
	assert.Regexp(t, `(?s)stale.*<details>`, other)
	assert.NotContains(t, markdown(stale, true), "The whole report", "bad news is not folded")
}

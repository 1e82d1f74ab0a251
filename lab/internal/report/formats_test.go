package report

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"encoding/xml"
	"fmt"
	"image/png"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"mvdan.cc/sh/v3/shell"

	"github.com/racelab/racelab/lab/internal/cmdline"
	"github.com/racelab/racelab/lab/internal/describe/condition"
	"github.com/racelab/racelab/lab/internal/experiment/summary"
	"github.com/racelab/racelab/lab/internal/experiment/summary/testdata/summarytest"
	"github.com/racelab/racelab/lab/internal/fault"
	"github.com/racelab/racelab/lab/internal/method/compare"
	"github.com/racelab/racelab/lab/internal/method/run"
	"github.com/racelab/racelab/lab/internal/method/verdict"
	"github.com/racelab/racelab/lab/internal/report/page"
	"github.com/racelab/racelab/lab/internal/report/view"
	"github.com/racelab/racelab/lab/internal/stats"
	"github.com/racelab/racelab/lab/internal/store"
)

func TestEveryFormatTakesRunsWithLittleInThem(t *testing.T) {
	cell := summarytest.Cell("race", "arm", nil)
	start := func() *summarytest.Run { return summarytest.New(t, store.Manifest{}) }
	for name, run := range map[string]*summarytest.Run{
		"no cells":      start(),
		"no trials":     start().Add(cell),
		"only errors":   start().Add(cell, store.Trial{Status: store.Error}),
		"only timeouts": start().Add(cell, store.Trial{Status: store.Fail, TimedOut: true}),
		"no time":       start().Add(cell, store.Trial{Status: store.Fail}, store.Trial{Status: store.Fail, TimedOut: true}),
	} {
		result := judgedRun(t, run)
		for _, format := range Formats() {
			text := inFormat(t, format, result)
			assert.NotEmpty(t, text, "%s as %s", name, format)
			assert.NotRegexp(t, `NaN|Inf\b|%!`, text, "%s as %s", name, format)
		}
	}
	assert.True(t, fault.IsInput(Write(&bytes.Buffer{}, "pdf", &verdict.Result{})))
}

func TestNoFormatPassesOnControlCharacters(t *testing.T) {
	result := hostileRun(t)
	for _, format := range []string{"text", "markdown", "html", "csv", "junit"} {
		text := inFormat(t, format, result)
		assert.True(t, utf8.ValidString(text), format)
		assert.False(t, strings.ContainsAny(text, "\x1b\x00\x07\x08\r\u202e\uffff"), format)
		assert.Contains(t, text, "red", format)
	}
	assert.True(t, json.Valid([]byte(inFormat(t, "json", result))))
}

func TestHTMLKeepsOutputAsTextAndNeedsNoOtherFile(t *testing.T) {
	doc := inFormat(t, "html", hostileRun(t))
	assert.NotRegexp(t, `<script|<img|<link|<a |url\(|@import`, doc)
	assert.Contains(t, doc, "<pre>=1&#43;1 &lt;script&gt;")
	assert.Equal(t, 4, strings.Count(doc, "<svg "), "rates, course, and two latencies")
	assert.Equal(t, strings.Count(doc, "</text>"), strings.Count(doc, "<text textLength="), "each label keeps its width in any font")
}

func TestMarkdownKeepsOutputAsText(t *testing.T) {
	m := markdown{allowance: allowances[0]}
	for text, want := range map[string]string{
		"a|b `c` *d* <i> &lt; $x$":  "a\\|b \\`c\\` \\*d\\* &lt;i&gt; &amp;lt; \\$x\\$",
		"ask @name about #123":      "ask `@name` about `#123`",
		"@a@b GH-1 :smile:":         "`@a@b` `GH-1` `:smile:`",
		"![x](http://localhost/y)":  "!\\[x\\](`http://localhost/y`)",
		"# one\n- two":              `\# one - two`,
		"1. one":                    `1\. one`,
		"- one":                     `\- one`,
		"3.7c test.py::case:12: -4": "3.7c test.py::case:12: -4",
	} {
		assert.Equal(t, want, m.inline(text))
	}
	assert.Equal(t, "`````text\n````\n@name\n`````", m.code(page.Code{Text: "````\n@name\n"}, "text"))

	fence := ""
	for line := range strings.Lines(inFormat(t, "markdown", hostileRun(t))) {
		switch line = strings.TrimSuffix(line, "\n"); {
		case fence != "" && strings.HasPrefix(line, fence):
			fence = ""
		case fence != "":
		case strings.HasPrefix(line, "```"):
			fence = strings.TrimSuffix(line, "text")
		case strings.HasPrefix(line, "<details>"):
			assert.Regexp(t, `^<details><summary><code>[^<]*</code></summary>$`, line)
		case line != "</details>":
			assert.NotRegexp(t, "<|[^`]@name|[^`]#123|a\\|b|^# ", line)
		}
	}
	assert.Empty(t, fence)
}

func TestMarkdownHasWhatABugReportNeeds(t *testing.T) {
	text := inFormat(t, "markdown", matrixRun(t))
	for _, want := range []string{"| tmux | condition | naive | paused | fixed | leak |", "392 failures in naive, leak, paused (stale): pane runs bash",
		"$ tmux display -p", "tmux 3.7c", "racelab run race\n", "### What this run does not show"} {
		assert.Equal(t, 1, strings.Count(text, want), want)
	}
	assert.NotContains(t, text, "Cut")
}

func TestMarkdownFitsAGitHubCommentAndSaysWhatWasCut(t *testing.T) {
	long := strings.Repeat("&|é", 300)
	for _, size := range []struct{ scenarios, arms, conditions int }{{1, 1, 2000}, {1, 300, 1}, {60, 1, 2}} {
		run := summarytest.New(t, store.Manifest{Command: []string{"run", "--", strings.Repeat("`", 100_000)}})
		output, err := run.Output(bytes.Repeat([]byte("`"), 7000))
		require.NoError(t, err)
		for i := range size.scenarios * size.arms * size.conditions {
			c := condition.Condition{condition.Load: strconv.Itoa(i % size.conditions)}
			cell := summarytest.Cell(strconv.Itoa(i/size.conditions/size.arms), strconv.Itoa(i/size.conditions%size.arms), c)
			run.Add(cell, store.Trial{Status: store.Fail, Signature: fmt.Sprint(i, long), Output: output})
		}
		text := inFormat(t, "markdown", judgedRun(t, run))
		assert.LessOrEqual(t, len(text), markdownLimit)
		assert.Contains(t, text, "This report was cut")
		assert.Contains(t, text, "1/1 100%")
		assert.Contains(t, text, "### Repeat it")
	}
}

func TestCSVHasARowForEachCellAndNoFormula(t *testing.T) {
	rows, err := csv.NewReader(strings.NewReader(inFormat(t, "csv", hostileRun(t)))).ReadAll()
	require.NoError(t, err)
	require.Len(t, rows, 7)
	for _, row := range rows {
		for _, field := range row {
			assert.NotRegexp(t, `^\s*[=+@-]`, field)
		}
	}
	lines := strings.Split(inFormat(t, "csv", matrixRun(t)), "\n")
	assert.Contains(t, lines[0], "id,scenario,arm,tmux,cpus,cores,load,shim,trials,failures,errors,")
	assert.Contains(t, lines[1], ",race,naive,3.3a,none,2,0,none,20,16,0,0,0,0,0.8,0.563")
}

func TestJUnitFollowsTheExpectations(t *testing.T) {
	run := summarytest.New(t, store.Manifest{})
	add := func(arm string, kind condition.ExpectKind, trials ...store.Trial) {
		cell := summarytest.Cell("race", arm, nil)
		cell.Expect.Kind = kind
		run.Add(cell, trials...)
	}
	add("held", condition.Fails, summarytest.Trials(2, 2)...)
	add("broken", condition.Passes, summarytest.Trials(1, 2)...)
	add("open", condition.Passes, store.Trial{Status: store.Other})
	add("lost", condition.Passes, store.Trial{Status: store.Error})
	var got junitSuites
	require.NoError(t, xml.Unmarshal([]byte(inFormat(t, "junit", judgedRun(t, run))), &got))
	assert.Equal(t, junitCounts{Tests: 4, Failures: 1, Errors: 1, Skipped: 1}, got.junitCounts)
	broken := got.Suites[0].Cases[1]
	assert.Equal(t, "0.020", broken.Seconds)
	assert.Contains(t, broken.Failure.Text, "pane runs bash")

	require.NoError(t, xml.Unmarshal([]byte(inFormat(t, "junit", hostileRun(t))), &got))
	assert.Equal(t, 6, got.Failures)
}

func TestJUnitOfAComparisonFollowsItsVerdictAndNotItsFailingBase(t *testing.T) {
	base := summarytest.Cell("command", "base", nil)
	base.Expect.Kind = condition.Passes
	result := judgedRun(t, summarytest.New(t, store.Manifest{}).Add(base, summarytest.Trials(5, 5)...))
	result.Answer = &compare.Comparison{}
	for exit, want := range map[int]junitCounts{0: {Tests: 1}, 1: {Tests: 1, Failures: 1}, 3: {Tests: 1, Skipped: 1}} {
		result.Exit = exit
		var got junitSuites
		require.NoError(t, xml.Unmarshal([]byte(inFormat(t, "junit", result)), &got))
		assert.Equal(t, want, got.junitCounts)
	}
}

func TestJUnitOfAnInterruptedRunIsNotGreen(t *testing.T) {
	run := summarytest.New(t, store.Manifest{}).Add(summarytest.Cell("race", "arm", nil), summarytest.Trials(0, 2)...)
	result := summarytest.Judge(t, run.End(store.Interrupted))
	assert.Regexp(t, `<error message="[^"]*interrupted`, inFormat(t, "junit", result))
}

func TestPostedFormatsLeaveOutEnvValuesHomesAndHosts(t *testing.T) {
	t.Setenv("HOME", "/srv/people/ada")
	const private = "it's-hunter2 on ada-laptop in /srv/people/ada/src and /Users/ada/x, with sesame99"
	run := summarytest.New(t, store.Manifest{
		Hosts:   []store.Host{{Name: "ada-laptop"}},
		Command: []string{"run", "--env", "TOKEN=it's-hunter2", "--env=PIN=7", "--env=WORD=sesame99", "--out", "/srv/people/ada/out", "--", "echo", "it's-hunter2"},
	})
	output, err := run.Output([]byte(private))
	require.NoError(t, err)
	for _, value := range []string{"a", private} {
		cell := summarytest.Cell("race", "arm", condition.Condition{condition.Variable("V"): value})
		cell.Expect.Kind = condition.Passes
		run.Add(cell, store.Trial{Status: store.Fail, Signature: private, Output: output})
	}
	result := judgedRun(t, run)
	for _, format := range []string{"markdown", "html", "junit"} {
		assert.NotRegexp(t, `hunter|sesame|PIN=7|ada\b`, inFormat(t, format, result), format)
	}
	assert.Contains(t, inFormat(t, "markdown", result), "racelab run --env TOKEN --env=PIN --env=WORD --out ~/out -- echo")
	assert.Contains(t, inFormat(t, "text", result), "hunter2", "a terminal is the user's own")
}

func TestAShellReadsBackTheSameArguments(t *testing.T) {
	args := []string{"run", "--vary=A=1,2", "", "a b", "it's", `$(id) "$HOME" \`, "*", "~", "#", "two\nlines", "\xff\x1b"}
	got, err := shell.Fields(cmdline.Words(args...), nil)
	require.NoError(t, err)
	assert.Equal(t, args, got)
}

func TestAFigureIsAlsoAPicture(t *testing.T) {
	figures := view.Figures(matrixRun(t).Cells)
	require.Len(t, figures, 4)
	for _, figure := range figures {
		var out bytes.Buffer
		require.NoError(t, PNG(&out, figure.(page.Figure), nil))
		picture, err := png.Decode(&out)
		require.NoError(t, err)
		assert.Greater(t, picture.Bounds().Dx(), 1000)
	}
}

func TestTheJSONHasWhatThePageClaims(t *testing.T) {
	result := matrixRun(t)
	var printed struct {
		Finding string
		Origin  summary.Origin
		run.Answer
	}
	require.NoError(t, json.Unmarshal([]byte(inFormat(t, "json", result)), &printed))
	assert.Equal(t, PageOf(result).Finding, printed.Finding)
	assert.Equal(t, []summary.Image{{Name: "racelab/tmux", ID: "sha256:0123456789abcdef", Tool: "tmux 3.7c"}}, printed.Origin.Images)
	effects := printed.Findings[0].Effects
	require.Len(t, effects, 2)
	assert.Equal(t, []string{"paused", "", "0", "4"}, []string{effects[0].Arm, effects[0].Latency, effects[0].Lower, effects[0].Higher})
	assert.InEpsilon(t, stats.Fisher(0, 80, 32, 80), effects[0].P, 1e-9)
	assert.Equal(t, "window", effects[1].Latency)
	assert.Less(t, effects[1].P, printed.Findings[0].Level)
}

package hunt

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/racelab/racelab/lab/internal/agent/failure"
	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/report"
	"github.com/racelab/racelab/lab/internal/report/page"
	"github.com/racelab/racelab/lab/internal/store"
	"github.com/racelab/racelab/lab/internal/vary/place"
)

func rendered(t *testing.T, format string, parts []page.Part) string {
	t.Helper()
	var text strings.Builder
	require.NoError(t, report.Render(&text, format, page.Page{Sections: []page.Section{{Heading: "TestLog", Parts: parts}}}))
	return text.String()
}

// crowded has every line that a finding can have.
func crowded(file string) Finding {
	site := func(line int, text string) wire.Site { return wire.Site{File: file, Line: line, Text: text} }
	f := Finding{
		Confirmed: true, Recipe: "r.yaml", Cause: strings.Repeat("fails when it is late ", 12), Under: store.Score{Failures: 20, Trials: 20},
		Late:  &End{Site: site(1, "write()"), From: new(site(2, "open()"))},
		First: &End{Site: site(3, "read()"), From: new(site(4, "load()"))},
		Wait:  &End{Site: site(5, "sleep()")},
		Holds: []wire.Hold{{At: site(1, "write()"), For: 1}, {At: site(6, "flush()"), For: 1}},
		Where: []End{{Site: site(7, "draw()"), Note: "draws"}, {Site: site(8, "draw()")}, {Site: site(9, "draw()")}, {Site: site(10, "draw()")}},
		Patch: &Patch{Text: "+stall()", Score: store.Score{Failures: 10, Trials: 10}},

		Passing: []place.Event{{Process: "7", Call: file + ":1 write()", Mark: place.MarkAimed}},
		Failing: []place.Event{{Process: "7", Call: file + ":1 write()", Mark: place.MarkHeld}, {Process: "8", Call: file + ":3 read()"}},
	}
	f.SetFailure(failure.Failure{Signature: "2 is not 1", Frames: []failure.Frame{{File: file, Line: 11, Text: "fail()", Guard: "if a != b"}, {File: file, Line: 12, Text: "check()"}}})
	return f
}

func TestAFindingOpensInFifteenLinesHoweverMuchIsKnown(t *testing.T) {
	r, f := huntResult(Hunt{}, "hunt", "--", "./t.sh"), crowded("a.go")
	text := rendered(t, "text", Opening(r, f))
	assert.LessOrEqual(t, strings.Count(text, "\n"), 15, text)
	assert.Regexp(t, `(?s)fails +a.go:11 +fail.*says +2 is not 1.*late +a.go:1 .*from +a.go:2 .*runs first +a.go:3 .*from +a.go:4 .*too short +a.go:5 +sleep`, text)

	f.Late, f.First, f.Wait = nil, nil, nil
	for _, more := range []int{0, 40} {
		f.Cause += strings.Repeat("and later ", more)
		text = rendered(t, "text", Opening(r, f))
		assert.LessOrEqual(t, strings.Count(text, "\n"), 15, text)
		assert.Equal(t, 12, strings.Count(strings.Join(strings.Fields(rendered(t, "text", FindingParts(r, f, 1))), " "), "fails when"), "the cause is said once")
	}
}

func TestOnlyAFindingInGoSpeaksOfGo(t *testing.T) {
	for file, isGo := range map[string]bool{"a.go": true, "A.java": false} {
		html := rendered(t, "html", FindingParts(huntResult(Hunt{}), crowded(file), 1))
		assert.Regexp(t, `(?s)class="lanes".*passed.*not held.*failed.*read\(\)</code> <strong>runs first`, html)
		text := rendered(t, "markdown", FindingParts(huntResult(Hunt{}), crowded(file), 1))
		assert.Equal(t, isGo, strings.Contains(text, "goroutine"), text)
		assert.Equal(t, isGo, strings.Contains(text, "go test"), text)
	}
}

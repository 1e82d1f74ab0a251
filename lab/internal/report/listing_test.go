package report

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/racelab/racelab/lab/internal/report/page"
	"github.com/racelab/racelab/lab/internal/store"
	"github.com/racelab/racelab/lab/internal/store/privacy"
)

func listingIn(t *testing.T, format string, part page.Part) string {
	t.Helper()
	private := privacy.Of(store.Manifest{Command: []string{"run", "--env", "TOKEN=hunter2-sesame"}})
	var out strings.Builder
	require.NoError(t, Render(&out, format, page.Page{Private: private, Sections: []page.Section{{Parts: []page.Part{part}}}}))
	return out.String()
}

func TestASourceExcerptNumbersAndMarksItsLines(t *testing.T) {
	source := page.Source{Caption: "a.go", First: 9, Lines: []string{"go func() {\r", "\tch <- 1", "", "}()"}, Marks: map[int]string{10: "late", 12: ""}}
	const listing = "   9 | go func() {\n> 10 |     ch <- 1  <- late\n  11 |\n> 12 | }()\n"
	assert.Equal(t, "a.go\n    "+strings.ReplaceAll(strings.TrimSuffix(listing, "\n"), "\n", "\n    ")+"\n", listingIn(t, "text", source))
	assert.Equal(t, "a.go\n\n```text\n"+listing+"```\n", listingIn(t, "markdown", source))
	assert.Regexp(t, `<mark [^>]*>&gt; 10 \|     ch &lt;- 1  &lt;- late\n</mark>  11 \|\n<mark`, listingIn(t, "html", source))
}

func TestAPatchKeepsItsBytesAndShowsWhatItChanges(t *testing.T) {
	patch := page.Patch{Text: "--- a/a.go\n+++ b/a.go\n@@ -1,2 +1,2 @@\n \tkept()\n-\told()\n+\tnew()\n"}
	assert.Equal(t, "```diff\n"+patch.Text+"```\n", listingIn(t, "markdown", patch))
	html := listingIn(t, "html", patch)
	assert.Regexp(t, `kept\(\)\n<del [^>]*>-\told\(\)\n</del><ins [^>]*>&#43;\tnew\(\)\n</ins></pre>`, html)
	assert.Equal(t, 1, strings.Count(html, "<del "))
}

func TestListingsKeepUsersTextAsText(t *testing.T) {
	const text = hostileText + " hunter2-sesame"
	for _, part := range []page.Part{
		page.Source{Caption: text, First: 1, Lines: strings.Split(text, "\n"), Marks: map[int]string{1: text}},
		page.Patch{Caption: text, Text: "+" + text},
	} {
		assert.NotContains(t, listingIn(t, "text", part), "\x1b")
		assert.NotRegexp(t, "<script|<img|hunter2|\x1b", listingIn(t, "html", part))
		markdown := listingIn(t, "markdown", part)
		assert.NotRegexp(t, "hunter2|\x1b", markdown)
		assert.Regexp(t, "(?s)\n````(text|diff)\n.*\n````\n$", markdown, "the fence is longer than any in the text")
	}
}

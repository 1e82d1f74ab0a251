package report

import (
	"fmt"
	"html"
	"io"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/samber/lo"

	"github.com/racelab/racelab/lab/internal/report/page"
)

// markdownLimit is the most that GitHub takes in a comment. It counts characters; bytes are never fewer.
const markdownLimit = 65_536

// allowance is how much of each thing a Markdown report shows.
type allowance struct{ parts, rows, columns, characters, codeBytes int }

// allowances are tried in turn until the report fits.
var allowances = []allowance{
	{1000, 1000, 30, 2000, 6000},
	{30, 200, 20, 1000, 2000},
	{15, 60, 12, 500, 1000},
	{8, 20, 8, 300, 600},
}

func writeMarkdown(w io.Writer, doc page.Page) error {
	sections := shown(doc, false)
	var m markdown
	var head string
	var bodies []string
	const noteBytes = 400
	size := 0
	for _, allowed := range allowances {
		m = markdown{allowance: allowed, private: redaction{doc.Private}}
		head, bodies = m.head(doc), lo.Map(sections, func(section page.Section, _ int) string { return m.section(section) })
		if size = len(head) + len(strings.Join(bodies, "")) + noteBytes; size <= markdownLimit {
			break
		}
	}
	dropped := 0
	for _, essential := range []bool{false, true} {
		for i := len(bodies) - 1; i >= 0 && size > markdownLimit; i-- {
			if sections[i].Essential == essential && bodies[i] != "" {
				size, bodies[i] = size-len(bodies[i]), ""
				dropped++
			}
		}
	}
	text := head + strings.Join(bodies, "")
	if len(doc.Paste) > 0 {
		text = head + "<details><summary>" + foldCaption(sections) + "</summary>\n\n" + strings.Join(bodies, "") + "</details>\n\n"
	}
	if dropped > 0 {
		text += fmt.Sprintf("*Cut to fit a GitHub comment: %s.*\n\n", page.Quantity(dropped, "whole section"))
	}
	if dropped > 0 || m.cut {
		text += "*This report was cut where it says so, and long texts end in an ellipsis. `racelab report --format html` and `--format json` have the rest.*\n"
	}
	_, err := io.WriteString(w, strings.TrimRight(text, "\n")+"\n")
	return err
}

type markdown struct {
	allowance
	private redaction
	cut     bool
}

func (m *markdown) head(doc page.Page) (head string) {
	if doc.Title != "" {
		head = "## " + m.inline(doc.Title) + "\n\n"
	}
	if doc.Finding != "" {
		head += "**" + m.inline(doc.Finding) + "**\n\n"
	}
	return head + m.section(page.Section{Parts: shownParts(doc.Paste, false, m.private)})
}

// foldCaption keeps a fold from hiding that there are warnings.
func foldCaption(sections []page.Section) string {
	warnings := 0
	for _, section := range sections {
		warnings += lo.CountBy(section.Parts, func(part page.Part) bool { _, is := part.(page.Warning); return is })
	}
	if warnings == 0 {
		return "The whole report"
	}
	return "The whole report, with " + page.Quantity(warnings, "warning")
}

func (m *markdown) section(section page.Section) string {
	parts := slices.DeleteFunc(slices.Clone(section.Parts), isPicture)
	if len(parts) == 0 {
		return ""
	}
	var blocks []string
	if section.Heading != "" {
		blocks = append(blocks, "### "+m.inline(section.Heading))
	}
	for _, part := range parts[:min(len(parts), m.parts)] {
		blocks = append(blocks, m.part(part))
	}
	return strings.Join(blocks, "\n\n") + m.rest(len(parts), m.parts, "part") + "\n\n"
}

// rest says how many of something went over its allowance.
func (m *markdown) rest(count, allowed int, noun string) string {
	if count <= allowed {
		return ""
	}
	m.cut = true
	return fmt.Sprintf("\n\n*Cut: %s.*", page.Quantity(count-allowed, "more "+noun))
}

func (m *markdown) part(part page.Part) string {
	switch part := part.(type) {
	case page.Paragraph:
		return m.inline(string(part))
	case page.Warning:
		return "> **Warning:** " + m.inline(string(part))
	case page.List:
		items := lo.Map(lo.Take(part, m.rows), func(item string, _ int) string { return "- " + m.inline(item) })
		return strings.Join(items, "\n") + m.rest(len(part), m.rows, "item")
	case page.Table:
		return m.captioned(part.Caption, m.table(part))
	case page.Code:
		return m.code(part, "text")
	case page.Source:
		return m.code(page.Code{Caption: part.Caption, Text: sourceText(part, m.private)}, "text")
	case page.Lines:
		return m.code(page.Code{Text: linesText(part, m.private)}, "text")
	case page.Lanes:
		return strings.Join(lo.Map(part.Tables(), func(table page.Part, _ int) string { return m.part(table) }), "\n\n")
	case page.Patch:
		return m.code(page.Code{Caption: part.Caption, Text: part.Text}, "diff")
	}
	return ""
}

func (m *markdown) table(t page.Table) string {
	columns := min(len(t.Header), m.columns)
	line := func(row []string) string {
		return "| " + strings.Join(lo.Times(columns, func(i int) string { return m.inline(row[i]) }), " | ") + " |"
	}
	lines := []string{line(t.Header), "|" + strings.Repeat("---|", columns)}
	for _, row := range t.Rows[:min(len(t.Rows), m.rows)] {
		lines = append(lines, line(row))
	}
	return strings.Join(lines, "\n") + m.rest(len(t.Rows), m.rows, "row") + m.rest(len(t.Header), m.columns, "column")
}

func (m *markdown) code(code page.Code, language string) string {
	whole := strings.TrimRight(m.private.text(code.Text), "\n")
	text := excerpt(whole, m.codeBytes)
	m.cut = m.cut || text != whole
	fence := "```"
	for run := range strings.FieldsFuncSeq(text, func(r rune) bool { return r != '`' }) {
		if len(run) >= len(fence) {
			fence = run + "`"
		}
	}
	block := fence + language + "\n" + text + "\n" + fence
	if code.Folded {
		// GitHub looks for mentions inside HTML too, but not inside code.
		return "<details><summary><code>" + html.EscapeString(m.short(code.Caption)) + "</code></summary>\n\n" + block + "\n\n</details>"
	}
	return m.captioned(code.Caption, block)
}

func (m *markdown) captioned(caption, block string) string {
	if caption == "" {
		return block
	}
	return m.inline(caption) + "\n\n" + block
}

func (m *markdown) short(text string) string {
	whole := m.private.line(text)
	if utf8.RuneCountInString(whole) <= m.characters {
		return whole
	}
	m.cut = true
	return string([]rune(whole)[:m.characters-1]) + "…"
}

var (
	// linked matches what GitHub turns into a mention, a link or an emoji after it has read the
	// Markdown. A backslash does not stop that; a code span does.
	linked = regexp.MustCompile(`(?i)(?:@[\w/-]+|#\d+|\bGH-\d+|(?:\b[a-z]+://|\bwww\.)[\w./%?=&#:~+-]*|\B:[\w+-]+:\B)+`)
	markup = strings.NewReplacer(`\`, `\\`, "`", "\\`", "*", `\*`, "_", `\_`, "[", `\[`, "]", `\]`, "|", `\|`,
		"~", `\~`, "#", `\#`, "$", `\$`, "<", "&lt;", ">", "&gt;", "&", "&amp;")
	listMark = regexp.MustCompile(`^(\d+)([.)])( |$)|^()([+-])( |-)`)
)

// inline writes a text so that Markdown shows it as it is.
func (m *markdown) inline(text string) string {
	text = m.short(text)
	var out strings.Builder
	done := 0
	for _, span := range linked.FindAllStringIndex(text, -1) {
		out.WriteString(markup.Replace(text[done:span[0]]) + "`" + text[span[0]:span[1]] + "`")
		done = span[1]
	}
	out.WriteString(markup.Replace(text[done:]))
	return listMark.ReplaceAllString(out.String(), `$1\$2$3$5$6`)
}

package scenario

import (
	"regexp"
	"strings"
)

// usualCauses put the parser's refusal of a line in the writer's terms. The first that matches counts.
var usualCauses = []struct {
	line  *regexp.Regexp
	cause string
}{
	{regexp.MustCompile(`^ *\t`), "this line is indented with a tab; YAML takes only spaces"},
	{regexp.MustCompile(`\x{a0}`), "not valid YAML: this line has a no-break space (U+00A0); type a plain one"},
	{regexp.MustCompile(`^[ -]*[\w-]+( *=|:\S)`), "not valid YAML: write `key: value`, with a colon and a space"},
	{regexp.MustCompile(`: +[{\[].*[^'"]\$\{`), "not valid YAML: inside braces or brackets, put text that contains `${` in quotes"},
	{regexp.MustCompile(`^[ -]*[\w-]+: +([^\s'"{\[&][^#]*: |(\[ .* \]|"[^"]*"|'[^']*') *[^\s#])`),
		"not valid YAML: text that contains `: `, or starts with a quote or `[`, must be in quotes as a whole, or on its own lines after `|`"},
}

func explainSyntax(line int, message, text string) string {
	if lines := strings.Split(text, "\n"); line >= 1 && line <= len(lines) {
		for _, usual := range usualCauses {
			if usual.line.MatchString(lines[line-1]) {
				return usual.cause
			}
		}
	}
	if strings.Contains(message, "not allowed in this context") {
		message += "; check the indentation of this line and the next"
	}
	return "not valid YAML: " + message
}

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
	{regexp.MustCompile(`: +[{\[].*[^'"]\$\{`), "not valid YAML: inside braces or brackets, put text that holds `${` in quotes"},
	{regexp.MustCompile(`^[ -]*[\w-]+: +([^\s'"{\[&][^#]*: |(\[ .* \]|"[^"]*"|'[^']*') *[^\s#])`),
		"not valid YAML: text that holds `: `, or starts with a quote or `[`, must be in quotes as a whole, or on its own lines after `|`"},
}

func syntaxError(at position, message, text string) error {
	if lines := strings.Split(text, "\n"); at.line >= 1 && at.line <= len(lines) {
		for _, usual := range usualCauses {
			if usual.line.MatchString(lines[at.line-1]) {
				return at.errorf("%s", usual.cause)
			}
		}
	}
	if strings.Contains(message, "not allowed in this context") {
		return at.errorf("not valid YAML: %s; check the indentation of this line and the next", message)
	}
	return at.errorf("not valid YAML: %s", message)
}

package scenario

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/pattern"
	"mvdan.cc/sh/v3/syntax"

	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/describe/condition"
)

var (
	// dollar matches $$, $NAME, ${NAME}, or a dollar sign that starts none of them.
	dollar         = regexp.MustCompile(`\$(?:\$|([A-Za-z_]\w*)|\{([A-Za-z_]\w*)\}|\{?)`)
	bareEscape     = regexp.MustCompile(`(?s)\\(.)`)
	escapeInQuotes = regexp.MustCompile("\\\\([$`\"\\\\])")
)

// pastedMarks come with a command that is copied from a web page: a no-break space and curly quotes.
const pastedMarks = "\u00a0‘’“”"

// maxCommand is the longest argument that Linux passes to a program.
const maxCommand = 128 << 10

var errTooLong = fmt.Errorf("the command is over the limit of %d KiB; put it in a file", maxCommand>>10)

func checkTemplate(text string) error {
	if slices.Contains(dollar.FindAllString(text, -1), "${") {
		return errors.New("`${` starts no variable here: write $NAME or ${NAME}, or $$ for a dollar sign")
	}
	return nil
}

// template restates text in which $NAME and ${NAME} are variables, and $$ is a dollar sign.
func template(text string) wire.Template {
	return wire.Template(dollar.ReplaceAllStringFunc(text, func(use string) string {
		groups := dollar.FindStringSubmatch(use)
		if name := groups[1] + groups[2]; name != "" {
			return "${" + name + "}"
		}
		return "$$" + strings.TrimLeft(use, "$")
	}))
}

var errNeedsShell = errors.New("needs a shell, and `run` starts one program without one: use `shell:`, or quote it if it is plain text")

func needsShell(what string) error { return fmt.Errorf("%s %w", what, errNeedsShell) }

// splitWords splits a command as a shell would, but a variable's value is never split again.
func splitWords(text string) ([]wire.Template, error) {
	if len(text) > maxCommand {
		return nil, errTooLong
	}
	file, err := syntax.NewParser(syntax.Variant(syntax.LangPOSIX), syntax.KeepComments(true)).Parse(strings.NewReader(text), "")
	if err != nil {
		return nil, fmt.Errorf("cannot split the command into words: %w", err)
	}
	if len(file.Stmts) == 0 {
		return nil, errors.New("the command names no program")
	}
	statement := file.Stmts[0]
	call, simple := statement.Cmd.(*syntax.CallExpr)
	switch {
	case len(statement.Redirs) > 0:
		return nil, needsShell("a redirect")
	case len(statement.Comments)+len(file.Last) > 0:
		return nil, errors.New("`#` would start a comment in the command: put the word in quotes")
	case len(file.Stmts) > 1, !simple, statement.Background, statement.Negated, statement.Semicolon.IsValid():
		return nil, needsShell("a pipe or a list of commands")
	case len(call.Assigns) > 0:
		return nil, needsShell("setting " + call.Assigns[0].Name.Value)
	}
	words := make([]wire.Template, len(call.Args))
	for i, word := range call.Args {
		if first, bare := word.Parts[0].(*syntax.Lit); bare && strings.HasPrefix(first.Value, "~") {
			return nil, needsShell("`~`")
		}
		if words[i], err = joinParts(word.Parts, false); err != nil {
			return nil, err
		}
	}
	if words[0] == "" {
		return nil, errors.New("the command names no program")
	}
	return words, nil
}

func joinParts(parts []syntax.WordPart, quoted bool) (wire.Template, error) {
	var word wire.Template
	for _, part := range parts {
		piece, err := wordPart(part, quoted)
		if err != nil {
			return "", err
		}
		word += piece
	}
	return word, nil
}

func wordPart(part syntax.WordPart, quoted bool) (wire.Template, error) {
	switch part := part.(type) {
	case *syntax.Lit:
		if quoted {
			return wire.Literal(escapeInQuotes.ReplaceAllString(part.Value, "$1")), nil
		}
		if i := strings.IndexAny(part.Value, pastedMarks); i >= 0 {
			return "", fmt.Errorf("the command has %#U, which neither parts nor quotes words: type a plain space or quote, or put it in quotes", []rune(part.Value[i:])[0])
		}
		if pattern.HasMeta(part.Value, 0) {
			return "", needsShell("the glob `" + part.Value + "`")
		}
		return wire.Literal(bareEscape.ReplaceAllString(part.Value, "$1")), nil
	case *syntax.SglQuoted:
		return wire.Literal(part.Value), nil
	case *syntax.DblQuoted:
		return joinParts(part.Parts, true)
	case *syntax.ParamExp:
		if part.Exp == nil && !part.Length && condition.IsVariableName(part.Param.Value) {
			return wire.Template("${" + part.Param.Value + "}"), nil
		}
	}
	return "", needsShell("an expansion other than $NAME or ${NAME}")
}

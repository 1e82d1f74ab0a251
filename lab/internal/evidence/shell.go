package evidence

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"mvdan.cc/sh/v3/syntax"

	"github.com/racelab/racelab/lab/internal/agent/wire"
)

// What a step's failure does in bash. A hook's is an error, which counts as neither a failure nor a pass.
const (
	failTrial  = "exit 1"
	spoilTrial = "exit 99"
)

var bareWord = regexp.MustCompile(`^[\w@%+:,./-][\w@%+=:,./-]*$`)

// quote writes one word for any POSIX shell.
func quote(text string) string {
	if bareWord.MatchString(text) && !syntax.IsKeyword(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}

var unprintable = regexp.MustCompile(`[\p{C}\p{Zl}\p{Zp}]`)

// bashWord is quote with control characters spelled out, so that a word stays on its line and cannot
// hide from someone who reads the script.
func bashWord(text string) string {
	if unprintable.MatchString(text) {
		if word, err := syntax.Quote(text, syntax.LangBash); err == nil {
			return word
		}
	}
	return quote(text)
}

// label makes text fit for a comment or a line of output.
func label(text string) string { return unprintable.ReplaceAllString(text, " ") }

var templatePart = regexp.MustCompile(`\$\$|\$\{(\w+)\}`)

// word writes a template as one bash word, in which only its variables expand.
func word(template wire.Template) string {
	var out, literal strings.Builder
	flush := func() {
		if literal.Len() > 0 {
			out.WriteString(bashWord(literal.String()))
			literal.Reset()
		}
	}
	text, done := string(template), 0
	for _, at := range templatePart.FindAllStringSubmatchIndex(text, -1) {
		literal.WriteString(text[done:at[0]])
		if done = at[1]; at[2] < 0 {
			literal.WriteByte('$')
			continue
		}
		flush()
		out.WriteString(`"$` + text[at[2]:at[3]] + `"`)
	}
	literal.WriteString(text[done:])
	flush()
	return cmp.Or(out.String(), "''")
}

func seconds(d time.Duration) string { return strconv.FormatFloat(d.Seconds(), 'f', -1, 64) }

// beyondShell says what in the steps a shell cannot do, or "".
func beyondShell(steps []wire.Step) string {
	for _, step := range steps {
		switch {
		case step.Connect != nil, step.Until != nil && step.Until.Probe.Connect != nil:
			return "a shell cannot probe a socket within a millisecond"
		case step.Together != nil:
			return "a shell cannot release several actors at one instant"
		}
	}
	return ""
}

// shellSteps writes steps as lines of bash that run onFailure when one does not hold. Nothing is timed.
func shellSteps(steps []wire.Step, onFailure string, limit time.Duration) (lines []string) {
	for _, step := range steps {
		if step.Pause > 0 {
			lines = append(lines, "sleep "+seconds(step.Pause))
			continue
		}
		var check string
		if until := step.Until; until == nil {
			check = probe(step)
		} else {
			every := seconds(cmp.Or(until.Every, time.Millisecond))
			lines = append(lines, "probe() { "+probe(until.Probe)+"; }")
			check = fmt.Sprintf("poll %d %s", cmp.Or(until.Within, limit).Milliseconds(), every)
		}
		then := onFailure
		if onFailure == failTrial && (step.KeepGoing || step.Otherwise != "") {
			then = "failed=1"
		}
		if step.Message != "" {
			then = "{ echo " + word(step.Message) + "; " + then + "; }"
		}
		lines = append(lines, check+" || "+then)
	}
	return lines
}

// probe writes a run or a file step as a command that succeeds when the step holds.
func probe(step wire.Step) string {
	if step.File != nil {
		return fileProbe(step.File)
	}
	run := step.Run
	var words []string
	if run.Dir != "" && run.Dir != "." {
		words = []string{"env", "-C", word(run.Dir)}
	} else if name := string(run.Args[0]); isBuiltin(name) {
		words = []string{"env"}
	}
	for _, arg := range run.Args {
		words = append(words, word(arg))
	}
	if strings.Contains(words[0], "=") && bareWord.MatchString(words[0]) {
		words[0] = "'" + words[0] + "'"
	}
	command := strings.Join(words, " ")
	if run.Want != nil || run.Matches != "" || run.Keep != "" || strings.Contains(string(step.Message), "${OUTPUT}") {
		command = "read_from " + command
	}
	switch {
	case run.AnyExit:
		command = "{ " + command + "; true; }"
	case run.Exit != 0:
		command = fmt.Sprintf("{ %s; [ $? = %d ]; }", command, run.Exit)
	}
	checks := append([]string{command}, outputChecks(run.Keep, run.Matches)...)
	if run.Want != nil {
		checks = append(checks, `[ "$OUTPUT" = `+word(*run.Want)+` ]`)
	}
	return strings.Join(checks, " && ")
}

// isBuiltin tells whether bash would take a program's name for a command of its own, or of the script's.
func isBuiltin(name string) bool {
	return strings.Contains(" echo printf kill test [ time exit eval exec cd read wait trap set source . trial poll probe read_from repeat before_all after_each ", " "+name+" ")
}

func fileProbe(file *wire.File) string {
	path := word(file.Path)
	checks := []string{"[ -e " + path + " ]"}
	switch {
	case file.Missing:
		return "[ ! -e " + path + " ]"
	case file.NonEmpty:
		checks[0] = "[ -s " + path + " ]"
	}
	if file.Keep != "" || file.Matches != "" {
		checks = append(checks, "read_from cat -- "+path)
	}
	return strings.Join(append(checks, outputChecks(file.Keep, file.Matches)...), " && ")
}

func outputChecks(keep, pattern string) (checks []string) {
	if keep != "" {
		checks = append(checks, "export "+keep+`="$OUTPUT"`)
	}
	if pattern != "" {
		checks = append(checks, `printf '%s\0' "$OUTPUT" | grep -Pzq -e `+bashWord(pattern))
	}
	return checks
}

package evidence

import (
	"fmt"
	"maps"
	"net"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/samber/lo"

	"github.com/racelab/racelab/lab/internal/cmdline"
	"github.com/racelab/racelab/lab/internal/describe/scenario"
)

// trialScript restates one trial as shell commands, as its user wrote it and not as it was compiled.
func trialScript(j job) ([]string, error) {
	written, err := scenario.Parse(j.Scenario+".yaml", []byte(j.cell.Subject.Stored.Written))
	if err != nil {
		return nil, err
	}
	if written, err = written.Under(j.Stored.StepsFrom, j.cell.Condition); err != nil {
		return nil, err
	}
	var exports []string
	for _, key := range slices.Sorted(maps.Keys(written.Env)) {
		if !slices.Contains(j.askedFor, key) {
			exports = append(exports, key+"="+envValue(written.Env[key]))
		}
	}
	for _, entry := range slices.Concat(j.cell.Condition.Env(), written.PrivateEnv) {
		if key, value, given := strings.Cut(entry, "="); given {
			exports = append(exports, key+"="+envValue(value))
		} else {
			exports = append(exports, askingEntry(key))
		}
	}
	lines := []string{"export TRIAL=1 TRIAL_DIR=$(mktemp -d)"}
	if len(exports) > 0 {
		lines[0] += "; export " + strings.Join(lo.Uniq(exports), " ")
	}
	for _, name := range slices.Sorted(maps.Keys(written.Programs)) {
		lines = append(lines, fmt.Sprintf(`go build -o "$TRIAL_DIR"/bin/%s %s; PATH=$TRIAL_DIR/bin:$PATH`,
			cmdline.Words(name), cmdline.Words("./"+strings.TrimPrefix(written.Programs[name], "./"))))
	}
	if written.Setup != "" {
		lines = append(lines, subshell(written.Setup))
	}
	arm := written.Arms[0]
	steps := slices.Concat(written.BeforeAll, arm.BeforeAll, written.BeforeEach, arm.BeforeEach, arm.Steps, arm.AfterEach, written.AfterEach)
	return append(lines, stepLines(steps)...), nil
}

// askingEntry sets a variable whose value was left out. A shell stops at it, unless the reader has given one.
func askingEntry(key string) string { return fmt.Sprintf(`"%s=${%s%[1]s?}"`, key, valuePrefix) }

// stepLines marks where each latency starts and ends.
func stepLines(steps []scenario.Step) (lines []string) {
	for i, step := range steps {
		parts := []string{stepLine(step)}
		for _, later := range lo.UniqBy(steps[i+1:], func(s scenario.Step) string { return s.Measure }) {
			if step.Mark != "" && later.From == step.Mark {
				parts = append(parts, label(later.Measure)+" starts when this returns")
			}
		}
		line := strings.Join(parts, "  # ")
		switch again := slices.ContainsFunc(steps[i+1:], func(s scenario.Step) bool { return s.Measure == step.Measure }); {
		case step.Measure == "" || again:
		case step.From == "":
			line += "  # " + label(step.Measure) + " is the time that this takes"
		default:
			line += "  # " + label(step.Measure) + " ends"
		}
		lines = append(lines, line)
	}
	return lines
}

func stepLine(step scenario.Step) string {
	switch {
	case step.Pause > 0:
		return "sleep " + strconv.FormatFloat(step.Pause.Seconds(), 'f', -1, 64)
	case step.Until != nil:
		return "until " + stepTest(*step.Until) + "; do sleep 0.01; done"
	case step.Together != nil:
		actors := lo.Map(step.Together, func(actor []scenario.Step, _ int) string { return subshell(strings.Join(stepLines(actor), "\n")) })
		return strings.Join(append(actors, "wait"), " &\n")
	case step.Want != nil || step.Matches != "" || step.Otherwise != "" || step.Exit > 0 || step.Connect+step.File != "":
		return stepTest(step) + " || echo " + cmdline.Words(strings.TrimSuffix("FAILED: "+step.Otherwise, ": "))
	}
	return stepTest(step)
}

// stepTest is a command that succeeds if the step does.
func stepTest(step scenario.Step) string {
	want, not := lo.FromPtr(step.Want), ""
	if want == "refused" || want == "missing" {
		not = "! "
	}
	if host, port, err := net.SplitHostPort(step.Connect); err == nil && !strings.Contains(host, "/") {
		return not + "nc -z " + expanding(lo.CoalesceOrEmpty(host, "localhost")) + " " + expanding(port)
	} else if step.Connect != "" {
		return not + "nc -zU " + expanding(step.Connect)
	}
	command := stepCommand(step)
	switch {
	case step.File != "" && want == "non_empty":
		return "[ -s " + expanding(step.File) + " ]"
	case step.File != "" && step.Keep+step.Matches == "":
		return not + "[ -e " + expanding(step.File) + " ]"
	case step.Exit > 0:
		command = fmt.Sprintf("{ %s; [ $? = %d ]; }", command, step.Exit)
	}
	output, keep := "$("+command+")", ""
	if step.Keep != "" {
		output, keep = "$"+step.Keep, "export "+step.Keep+`="`+output+`"`
	}
	var test string
	switch {
	case step.Matches != "":
		test = fmt.Sprintf(`printf '%%s\n' "%s" | grep -Eq %s`, output, cmdline.Words("--", step.Matches))
	case step.Want != nil && step.File == "":
		test = fmt.Sprintf(`[ "%s" = %s ]`, output, expanding(strings.TrimSpace(want)))
	case keep == "":
		return command
	}
	return strings.Join(lo.Compact([]string{keep, test}), " && ")
}

func stepCommand(step scenario.Step) (command string) {
	switch {
	case step.File != "":
		command = "cat " + expanding(step.File)
	case step.Shell != "":
		command = subshell(step.Shell)
	case step.Run != "":
		command = strings.TrimSpace(step.Run)
	default:
		command = cmdline.Words(step.Args...)
	}
	if step.Dir != "" {
		return subshell("cd " + expanding(step.Dir) + " && " + command)
	}
	return command
}

// subshell keeps a script's exit and cd from reaching the reader's own shell.
func subshell(script string) string {
	if script = strings.TrimSpace(script); strings.ContainsAny(script, "#\n") {
		return "( " + script + "\n)"
	}
	return "( " + script + " )"
}

var (
	plainText = regexp.MustCompile(`^[\w./:@%+=,-]+$`)
	dollars   = regexp.MustCompile(`\$+(\{?(HOME|PATH|TRIAL|TRIAL_DIR|TMPDIR)\b)?`)
	special   = regexp.MustCompile("\\$[A-Za-z_]|\\$\\{\\w+\\}|\\$\\$|[$\"`\\\\]")
)

// envValue quotes a variable's value, in which only the trial's and the image's own variables are filled in.
func envValue(value string) string {
	return expanding(dollars.ReplaceAllStringFunc(value, func(found string) string {
		name := strings.TrimLeft(found, "$")
		literal := len(found) - len(name) - count(name != "")
		if name != "" && literal == 0 {
			return found
		}
		return strings.Repeat("$$", literal) + name
	}))
}

// expanding quotes a scenario's text so that a shell fills in its variables, and does nothing else to it.
func expanding(text string) string {
	if plainText.MatchString(text) {
		return text
	}
	return `"` + special.ReplaceAllStringFunc(text, func(found string) string {
		if len(found) == 1 || found == "$$" {
			return `\` + found[:1]
		}
		return found
	}) + `"`
}

package evidence

import (
	"cmp"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/racelab/racelab/lab/internal/agent/wire"
)

var (
	// takenName matches the variables that bash or trials.bash has a use for.
	takenName = regexp.MustCompile(`^(E?UID|PPID|BASHPID|S?RANDOM|SECONDS|LINENO|GROUPS|IFS|SHELLOPTS|BASHOPTS|OUTPUT|` +
		`limit|load|beside|match|rerun|may_not_start|code|lab|captures|end|failed|tmp|tmux_tmp|count|number|result)$`)
	// goOnlyPattern matches a regular expression that grep -P, which sees bytes and one line, would read otherwise than Go.
	goOnlyPattern = regexp.MustCompile(`[^ -~]|\\[pPx]`)
)

// beyondShell says why the cell needs the agent, or "".
func (w work) beyondShell() string {
	switch {
	case len(w.block.Holds) > 0:
		return "a shell cannot hold a system call"
	case w.block.FailOnLeftovers:
		return "a shell cannot tell a leftover from a process that is only exiting"
	case w.usersImage:
		return "the image need not have a shell"
	}
	patterns, names := []string{w.block.Match}, slices.Clone(w.askedFor)
	for _, entry := range w.setup.Env {
		name, _, _ := strings.Cut(entry, "=")
		names = append(names, name)
	}
	for _, step := range slices.Concat(w.setup.BeforeAll, w.block.BeforeEach, w.block.Steps, w.block.AfterEach) {
		switch look := lookOf(step); {
		case look.Connect != nil:
			return "a shell cannot probe a socket within a millisecond"
		case look.Together != nil:
			return "a shell cannot release several actors at one instant"
		}
		keep, pattern := keepAndPattern(step)
		patterns, names = append(patterns, pattern), append(names, keep)
	}
	if i := slices.IndexFunc(names, takenName.MatchString); i >= 0 {
		return "the shell has its own use for the variable " + names[i]
	}
	if slices.ContainsFunc(patterns, goOnlyPattern.MatchString) {
		return "grep would read one of its patterns differently"
	}
	return ""
}

// lookOf is the step itself, or what it polls.
func lookOf(step wire.Step) wire.Step {
	if step.Until != nil {
		return step.Until.Probe
	}
	return step
}

func keepAndPattern(step wire.Step) (keep, pattern string) {
	switch look := lookOf(step); {
	case look.Run != nil:
		return look.Run.Keep, look.Run.Matches
	case look.File != nil:
		return look.File.Keep, look.File.Matches
	}
	return "", ""
}

// script is the cell in bash, as trials.bash takes it.
func (w work) script() []string {
	settings := []string{"limit=" + seconds(w.block.Timeout)}
	if w.block.Load > 0 {
		settings = append(settings, fmt.Sprint("load=", w.block.Load))
	}
	for _, setting := range [][2]string{{"beside", w.block.Beside}, {"match", w.block.Match}, {"rerun", w.block.Masked}} {
		if setting[1] != "" {
			settings = append(settings, setting[0]+"="+bashWord(setting[1]))
		}
	}
	if w.block.MayNotStart {
		settings = append(settings, "may_not_start=yes")
	}
	lines := []string{strings.Join(settings, " ")}
	for _, entry := range w.setup.Env {
		if dirs, isPath := strings.CutPrefix(entry, "PATH="); isPath {
			entry = "PATH=" + wire.BinDir + ":" + wire.TmuxDir + ":" + dirs
		}
		lines = append(lines, "export "+bashWord(entry))
	}
	for _, layer := range w.setup.Layers {
		lines = append(lines, "unpack "+quote(path.Base(layer.Archive))+" "+layer.Into)
	}
	beforeAll, beforeEach := shellSteps(w.setup.BeforeAll, w.setup.Timeout), shellSteps(w.block.BeforeEach, w.block.Timeout)
	if w.setup.FreshCopy {
		beforeAll = append(beforeAll, "cp -a /work /pristine")
		beforeEach = slices.Insert(beforeEach, 0, "find /work -mindepth 1 -delete && cp -a /pristine/. /work || return 1")
	}
	return slices.Concat(lines, shimLines(w.setup.Shim), function("before_all", beforeAll), function("before_each", beforeEach),
		function("after_each", w.afterEach()), function("steps", shellSteps(w.block.Steps, w.block.Timeout)))
}

// afterEach ends early where the trial failed before it kept what the hook needs, which is still a failure.
func (w work) afterEach() (lines []string) {
	for _, line := range shellSteps(w.block.AfterEach, w.block.Timeout) {
		for _, step := range w.block.Steps {
			if keep, _ := keepAndPattern(step); keep != "" && strings.Contains(line, `"$`+keep+`"`) {
				lines = append(lines, "[ -v "+keep+" ] || return 0")
			}
		}
		lines = append(lines, line)
	}
	return lines
}

func function(name string, body []string) []string {
	switch len(body) {
	case 0:
		return nil
	case 1:
		return []string{name + "() { " + strings.TrimSuffix(body[0], orEnd) + "; }"}
	}
	lines := []string{name + "() {"}
	for _, line := range body {
		lines = append(lines, "\t"+line)
	}
	return append(lines, "}")
}

func shimLines(shim *wire.Shim) []string {
	if shim == nil {
		return nil
	}
	effect := "sleep " + seconds(shim.Slow)
	if shim.Late > 0 {
		effect = fmt.Sprintf(`{ (sleep %s; exec "$REAL" "$@") >/dev/null 2>&1 & exit; }`, seconds(shim.Late))
	}
	if shim.Subcommand != "" {
		effect = fmt.Sprintf(`for arg; do [ "$arg" = "$SUBCOMMAND" ] || continue; %s; break; done`, effect)
	}
	program := bashWord(shim.Program)
	return []string{
		fmt.Sprintf("REAL=$(type -P -- %s) || { echo 'the shim has no program to stand in for' >&2; exit 4; }", program),
		fmt.Sprintf("export REAL SUBCOMMAND=%s PATH=/shim:$PATH", bashWord(shim.Subcommand)),
		fmt.Sprintf(`mkdir /shim; printf '%%s\n' '#!/bin/sh' '%s' 'exec "$REAL" "$@"' >/shim/%s; chmod +x /shim/*`, effect, program),
	}
}

func seconds(d time.Duration) string { return strconv.FormatFloat(d.Seconds(), 'f', -1, 64) }

// orEnd ends a hook or the steps at one that does not hold.
const orEnd = " || return 1"

// shellSteps writes steps as lines of bash. Nothing is timed.
func shellSteps(steps []wire.Step, limit time.Duration) (lines []string) {
	for _, step := range steps {
		if step.Pause > 0 {
			lines = append(lines, "sleep "+seconds(step.Pause))
			continue
		}
		check := probe(lookOf(step), strings.Contains(string(step.Message), "${OUTPUT}"))
		if until := step.Until; until != nil {
			lines = append(lines, "probe() { "+check+"; }")
			check = fmt.Sprintf("poll %d %s", cmp.Or(until.Within, limit).Milliseconds(), seconds(cmp.Or(until.Every, time.Millisecond)))
		}
		fail := "fail"
		if step.Message != "" {
			fail += " " + word(step.Message)
		}
		switch {
		case step.KeepGoing || step.Otherwise != "":
			lines = append(lines, check+" || "+fail)
		case step.Message != "":
			lines = append(lines, check+" || { "+fail+"; return 1; }")
		default:
			lines = append(lines, check+orEnd)
		}
	}
	return lines
}

// probe writes a run or a file step as a command that succeeds when the step holds.
func probe(step wire.Step, needsOutput bool) string {
	if step.File != nil {
		return fileProbe(step.File)
	}
	run := step.Run
	words := []string{starter(run.Keep, needsOutput || run.Want != nil || run.Matches != "")}
	if run.Dir != "" && run.Dir != "." {
		words = append(words, "env", "-C", word(run.Dir))
	}
	for _, arg := range run.Args {
		words = append(words, word(arg))
	}
	command := strings.Join(words, " ")
	switch {
	case run.AnyExit:
		command = "{ " + command + "; code=0; }"
	case run.Exit != 0:
		command = fmt.Sprintf("{ %s; [ $? = %d ]; } && code=0", command, run.Exit)
	}
	checks := append([]string{command}, matchCheck(run.Matches)...)
	if run.Want != nil {
		checks = append(checks, `[ "$OUTPUT" = `+word(wire.Template(strings.TrimSpace(string(*run.Want))))+` ]`)
	}
	return strings.Join(checks, " && ")
}

func fileProbe(file *wire.File) string {
	name := word(file.Path)
	checks := []string{"[ -e " + name + " ]"}
	switch {
	case file.Missing:
		return "[ ! -e " + name + " ]"
	case file.NonEmpty:
		checks[0] = "[ -s " + name + " ]"
	}
	if file.Keep != "" || file.Matches != "" {
		checks = append(checks, starter(file.Keep, true)+" cat -- "+name)
	}
	return strings.Join(append(checks, matchCheck(file.Matches)...), " && ")
}

// starter is the word of trials.bash that starts a program.
func starter(keep string, needsOutput bool) string {
	switch {
	case keep != "":
		return "keep " + keep
	case needsOutput:
		return "capture"
	}
	return "run"
}

func matchCheck(pattern string) []string {
	if pattern == "" {
		return nil
	}
	return []string{`printf '%s\0' "$OUTPUT" | grep -Pzq -e ` + bashWord(pattern)}
}

package scenario

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/describe/condition"
	"github.com/racelab/racelab/lab/internal/fault"
)

func everyKey(t testing.TB) string {
	text, err := os.ReadFile("testdata/format-1.yaml")
	require.NoError(t, err)
	return string(text)
}

func TestFormatOneIsStillRead(t *testing.T) {
	s := mustParse(t, everyKey(t))
	settings := *s
	settings.BeforeAll, settings.BeforeEach, settings.AfterEach, settings.Arms = nil, nil, nil, nil
	assert.Equal(t, Scenario{
		Name: "every-key", About: "Uses every key once.",
		Matrix: []condition.Matrix{
			{"tmux": {"3.3a"}, "cpus": {"none", "0.5"}, "load": {"0", "4"}, "env.SHELL": {"/bin/bash", "/bin/dash"}},
			{
				"tmux": {"3.3a"}, "image": {"debian:12"}, "cores": {"1"}, "gomaxprocs": {"2"}, "shim": {"late-kill"},
				"hold": {"call=write,for=200ms; call=execve,program=bash,for=50ms"}, "env.LANG": {"C", "C.UTF-8"},
			},
		},
		Trials: 20, Timeout: 90 * time.Second, Files: ".", MaxCopy: 2 << 30, FreshCopy: true,
		Programs: map[string]string{"server": "cmd/server"}, Packages: []string{"python3", "curl"}, Setup: "make\nmake install\n",
		Env: map[string]string{"VERSION": "3.10", "ENABLED": "no", "MODE": "0755"}, PrivateEnv: []string{"TOKEN", "USER=me"},
		Beside: "yes >/dev/null", Memory: 512 << 20, Processes: 100, TempSize: 3 << 29,
		Match: "refused|reset", ReadJUnit: "$TRIAL_DIR/*.xml", FailOnLeftovers: true,
	}, settings)

	assert.Equal(t, wire.Template("${TRIAL_DIR}/*.xml"), s.JUnitPath())

	type words = []wire.Template
	assert.Equal(t, []wire.Step{{Run: &wire.Run{Args: words{"/bin/sh", "-c", "server --daemon >/tmp/log"}}}}, Compile(s.BeforeAll))
	assert.Equal(t, []wire.Step{{Run: &wire.Run{Args: words{"printf", "$$HOME"}, Keep: "WORD", Dir: "sub"}, Mark: "ready"}}, Compile(s.BeforeEach))
	assert.Equal(t, []wire.Step{{Run: &wire.Run{Args: words{"rm", "-f", "${TRIAL_DIR}/a b"}, AnyExit: true}}}, Compile(s.AfterEach))
	assert.Equal(t, []wire.Step{
		{Together: [][]wire.Step{
			{{Run: &wire.Run{Args: words{"./writer"}}}},
			{
				{Pause: 5 * time.Millisecond},
				{File: &wire.File{Path: "${TRIAL_DIR}/out", NonEmpty: true, Matches: "^ok", Keep: "TEXT"}, KeepGoing: true},
			},
		}},
		{
			Run:       &wire.Run{Args: words{"./reader", "${TEXT}s"}, Exit: 3, Want: new(wire.Template("${WORD}")), Outcomes: map[string]string{"": "empty"}},
			Otherwise: "stale", Message: "read ${OUTPUT} for $$5", PassesAs: "fresh",
		},
		{
			Until: &wire.Until{
				Probe:  wire.Step{Connect: &wire.Connect{Address: "localhost:80", Refused: true}},
				Within: 5 * time.Second, Every: 100 * time.Microsecond,
			},
			Measure: "window", From: "ready", OnlyFailed: true,
		},
	}, Compile(s.Arms[0].Steps))
}

func TestTheFirstExpectationThatAppliesCounts(t *testing.T) {
	arms := mustParse(t, everyKey(t)).Arms
	assert.Equal(t, "at least 50%", arms[0].Expected(condition.Condition{"load": "4", "env.SHELL": "/bin/dash"}).String())
	assert.Equal(t, "fails", arms[0].Expected(condition.Condition{"env.SHELL": "/bin/dash"}).String())
	assert.Equal(t, condition.Expect{Kind: condition.AtMost, Rate: 0.07}, arms[0].Expected(nil))
	assert.Equal(t, "passes", arms[1].Expected(nil).String())
}

func TestCommandAndStepsStandForOneArm(t *testing.T) {
	long := mustParse(t, "arms: {command: {expect: fails, steps: [run: ./test.sh]}}")
	assert.Equal(t, "race", long.Name)
	assert.Equal(t, long, mustParse(t, "command: ./test.sh\nexpect: fails"))
	assert.Equal(t, long, mustParse(t, "expect: fails\nsteps:\n- run: ./test.sh"))
}

func TestNestedHoldsAreAlternatives(t *testing.T) {
	s := mustParse(t, "command: x\nhold: [[none], ['call=write,for=1s']]")
	assert.Equal(t, []condition.Matrix{{"hold": {"none", "call=write,for=1s"}}}, s.Matrix)
}

func TestAFileReadsTheSameHoweverItWasSaved(t *testing.T) {
	clean := everyKey(t)
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	require.NoError(t, err)
	for name, text := range map[string]string{
		"CRLF":             strings.ReplaceAll(clean, "\n", "\r\n"),
		"CR":               strings.ReplaceAll(clean, "\n", "\r"),
		"BOM":              "\ufeff" + clean,
		"UTF-16":           wide,
		"no last newline":  strings.TrimSpace(clean),
		"document markers": "%YAML 1.2\n---\n" + clean + "...\n",
		"tab after a key":  strings.NewReplacer("trials: 20", "trials:\t20\t", "once.", "once.\t# comment").Replace(clean),
	} {
		t.Run(name, func(t *testing.T) { assert.Equal(t, mustParse(t, clean), mustParse(t, text)) })
	}
}

func TestAMistakeGetsItsPlaceAndItsCause(t *testing.T) {
	for text, want := range map[string]string{
		"":                                          "1:1: the file is empty",
		"# nothing\n":                               "1:1: the file is empty",
		"- run: x":                                  "1:1: want keys and values, found a list",
		"name: x":                                   "1:1: nothing to run",
		"command: x\ntrails: 3":                     "2:1: unknown key `trails`; did you mean `trials`?",
		"command: x\ntmux: 3.10":                    "2:7: unknown tmux version 3.10; choose from 3.1c, 3.3a",
		"matrix: {cpus: [1, 0]}":                    `1:20: cpus "0"`,
		"matrix: {laod: 1}":                         "1:10: unknown key `laod`; did you mean `load`?",
		"load: []":                                  "1:7: `load` wants one or more values",
		"shim: late-kil":                            "did you mean `late-kill`?",
		"hold: [none, 'call=write,for=1s']":         "1:7: the holds of one list apply together",
		"hold:\n- call=write,for=1s\n- x":           "3:3: ",
		"vary: SHELL":                               "1:7: vary \"SHELL\": want KEY=a,b",
		"command: x\nload: 1\nmatrix: {load: 2}":    "3:10: load is both in this matrix and at the top level",
		"warp: 9\nformat: 2":                        "2:9: format 2 is newer than this racelab",
		"timeout: 30":                               "1:10: `timeout: 30` needs a unit, such as 30s or 30ms",
		"timeout: -1s":                              "1:10: `timeout` wants a duration above zero",
		"trials: 0":                                 "1:9: `trials` wants a whole number, 1 or more",
		"trials: 1.5":                               "1:9: `trials` wants a whole number",
		"memory: 512":                               "1:9: `memory` wants a size with its unit",
		"network: maybe":                            "1:10: `network` wants true or false",
		"match: '('":                                "1:8: error parsing regexp",
		"name: a/b":                                 `1:7: "a/b" cannot be a name`,
		"env: [TOKEN]":                              "`private_env` passes on the host's value",
		"env:\n  A:\n":                              "`A` wants text, found nothing",
		"trials: 1\ntrials: 2":                      "2:1: duplicate key `trials`; the first is on line 1",
		"fresh_copy: no\nfresh-copy: yes":           "2:1: duplicate key `fresh-copy`",
		"steps:\n\t- run: x":                        "2:1: this line is indented with a tab",
		"env:\n  A: b\n\tC: d\ncommand: x":          "3:1: this line is indented with a tab",
		"format:\u00a01\ncommand: x":                "1:1: not valid YAML: this line has a no-break space",
		"command: test\u00a0-f x":                   "1:10: the command has U+00A0",
		"command: echo “a b”":                       "1:10: the command has U+201C",
		"command: x\nabout: caf\xe9":                "2:11: byte 0xe9 is not UTF-8",
		"command: x\n---\ncommand: y":               "a second document",
		"command: [x":                               "1:10: not valid YAML",
		"command: *x":                               "1:10: no anchor `&x`",
		"steps: &x [*x]":                            "1:12: no anchor `&x`",
		"command: !env x":                           "1:10: unknown tag `!env`",
		"command: tmux display -p #{pid}":           "YAML takes `#{pid}` for a comment",
		"command: x\nsteps: [run: x]":               "2:1: `command` and `steps` both say what to run",
		"command: x\nexpect: pass":                  "2:9: unknown expectation `pass`; did you mean `passes`?",
		"expect: {at_most: 5}":                      "1:19: `at_most` wants a rate from 0 to 1",
		"expect: [any, fails]":                      "1:15: this never applies",
		"expect: {when: {load: 4}}":                 "`when` needs a `then`",
		"arms: {a: {about: x}}":                     "1:8: arm `a` has no `steps`",
		"arms: {a: {steps: [run: x]}}\nexpect: any": "2:9: with `arms`, `expect` belongs in each arm",
		"command: x\nprograms: {a: ../b}":           "2:15: a program's directory must be inside `files`",
		"steps: [./test.sh]":                        "1:9: `steps` wants a step, such as `run: ./test.sh`",
		"steps: [connect: 8080]":                    "1:18: `connect` wants HOST:PORT",
		"steps: [connect: 'http://localhost:80']":   "1:18: `connect` wants HOST:PORT",
		"steps: [file: '*.pid']":                    "1:15: `file` takes one path",
		"steps: [file: ~/lock]":                     "1:15: `file` does not expand `~`",
		"steps:\n- together: [run: a, run: b]\n  otherwise: x":                  "3:3: `otherwise` belongs in an actor's step",
		"steps: [{run: a, stderr: b}]":                                          "1:26: `stderr` wants `want`, `matches`, `outcomes` or `keep` under it",
		"steps: [{run: a, stderr: {match: b}}]":                                 "did you mean `matches`?",
		"steps: [{run: a, stderr: {outcomes: {'': b}}}]":                        "write `want: ''`",
		"steps: [{file: a, stderr: {want: b}}]":                                 "`stderr` does not go with `file`",
		"steps:\n- pause: ${A:-1s}":                                             "2:10: `${` starts no variable",
		"arms: {a: {before_all: {run: x, measure: m}, steps: {run: x}}}":        "`before_all` is part of no trial",
		"arms: {a: {before_each: {run: x, mark: m}, steps: {run: x, mark: m}}}": "mark `m` is set twice",
		"name: ' a'":                                                         "cannot be a name",
		"steps: [sleep: 1s]":                                                 "1:9: unknown key `sleep`; did you mean `pause`?",
		"command: x\ntrials:3":                                               "2:1: not valid YAML: write `key: value`",
		"command: echo error: bad":                                           "must be in quotes as a whole",
		"steps:\n- shell: [ -f x ] && echo":                                  "must be in quotes as a whole",
		"steps:\n- shell: \"$A\" b":                                          "must be in quotes as a whole",
		"steps:\n- until: {file: ${A}/x}":                                    "put text that contains `${` in quotes",
		"steps:\n  - run: x\n   want: y":                                     "check the indentation",
		"steps: [mark: a]":                                                   "this step does nothing; choose from connect, file",
		"steps:\n- run: x\n  pause: 1s":                                      "3:3: a step does one thing",
		"steps:\n- pause: 1s\n  want: x":                                     "3:3: `want` does not go with `pause`",
		"steps:\n- connect: s\n  want: refuse":                               "3:9: unknown state of a socket `refuse`; did you mean `refused`?",
		"steps:\n- until: {run: x, within: 1s}":                              "2:19: `within` belongs beside `until`",
		"steps:\n- until: {run: x}\n  want: y":                               "3:3: `want` belongs inside `until`",
		"steps:\n- until: {pause: 1s}":                                       "2:11: `until` cannot poll `pause`",
		"steps:\n- together: [run: x]":                                       "2:13: `together` wants two or more actors",
		"steps:\n- file: ${A:-b}":                                            "2:9: `${` starts no variable",
		"steps:\n- {run: x, keep: $A}":                                       "2:18: `keep` wants a variable's name",
		"steps:\n- {run: x, exit: 256}":                                      "2:18: `exit` wants a code from 0 to 255",
		"steps:\n- {run: x, measure: trial}":                                 "2:21: `trial` is the latency of the whole trial",
		"steps:\n- {run: x, from: a}":                                        "2:18: `from` needs a `measure`",
		"steps:\n- {run: x, mark: a}\n- {run: x, mark: a}":                   "3:18: mark `a` is set twice",
		"steps:\n- {run: x, measure: a}\n- {run: x, measure: a}":             "3:21: `a` is measured twice",
		"steps:\n- {run: x, mark: sent}\n- {run: x, measure: a, from: send}": "3:30: no earlier step has `mark: send`; did you mean `sent`?",
		"steps:\n- together:\n  - {run: x, mark: a}\n  - {run: x, measure: b, from: a}": "4:32: no earlier step has `mark: a`",
		"command: x\nbefore_all: {run: x, measure: a}":                                  "2:31: `before_all` is part of no trial",
	} {
		_, err := Parse("race.yaml", []byte(text))
		assert.True(t, fault.IsInput(err), "%q: %v", text, err)
		if assert.ErrorContains(t, err, want, "%q", text) {
			assert.Regexp(t, `^race\.yaml:\d+:\d+: `, err.Error())
		}
	}
}

func TestFilesPastTheLimitsAreRefused(t *testing.T) {
	bomb := "a: &a [x, x]\n"
	for c := 'b'; c <= 'z'; c++ {
		bomb += string(c) + ": &" + string(c) + " [" + strings.Repeat("*"+string(c-1)+", ", 9) + "x]\n"
	}
	numbers := "[" + strings.Repeat("1, ", 80) + "1]"
	for name, c := range map[string]struct{ text, want string }{
		"size":       {"about: " + strings.Repeat("x", maxBytes), "limit of 1 MiB"},
		"command":    {"command: x " + strings.Repeat("$(", maxCommand), "limit of 128 KiB"},
		"brackets":   {strings.Repeat("[", 100_000), "limit of 32 levels"},
		"dashes":     {strings.Repeat("- ", 100_000) + "x", "limit of 32 levels"},
		"values":     {strings.Repeat("- x\n", 100_000), "limit of 20000 keys and values"},
		"aliases":    {"- &a x\n" + strings.Repeat("- *a\n", 1001), "limit of 1000 aliases"},
		"alias bomb": {bomb, "with aliases written out"},
		"long alias": {"- &a " + strings.Repeat("x", 100_000) + "\n" + strings.Repeat("- *a\n", 100), "with aliases written out"},
		"conditions": {"command: x\nload: " + numbers + "\ncores: " + numbers + "\ncpus: " + numbers, "more than 10000 conditions"},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := Parse("race.yaml", []byte(c.text))
			assert.ErrorContains(t, err, c.want)
		})
	}
}

func FuzzWhatParsesSurvivesEncoding(f *testing.F) {
	f.Add(everyKey(f))
	f.Add("command: a 'b' $C\nhold: call=write,for=1s")
	f.Add("steps:\n- &a {shell: x}\n- <<: *a\n  want: !!str 1")
	f.Fuzz(func(t *testing.T, text string) {
		s, err := Parse("race.yaml", []byte(text))
		if err != nil {
			require.True(t, fault.IsInput(err), err)
			return
		}
		require.Equal(t, s, mustParse(t, s.Encode()))
	})
}

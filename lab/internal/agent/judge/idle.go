package judge

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"strings"

	"github.com/racelab/racelab/lab/internal/agent/lazy"
	"github.com/racelab/racelab/lab/internal/agent/testresult"
	"github.com/racelab/racelab/lab/internal/agent/wire"
)

const idleRunner = "a test runner in the command had no test to run; if it should have, check the pattern that selects the tests"

var errNoTest = errors.New("the command ran no test, so its results would mean nothing; check the pattern that selects the tests")

var (
	// lastWord is a line with which a runner, or what started it, ends a run that had no test.
	lastWord = lazy.Regexp(`^(PASS$|ok  \t|\?   \t|\s*\S*\s*coverage: |\{"Time"|test result: |all doctests ran|[#ℹ] |1\.\.0|OK|NO TESTS RAN|make.*: Leaving |.* in \d[\d.]*s)`)
	// onlyBuilds is the idiom for compiling Go's tests without running them.
	onlyBuilds = lazy.Regexp(`run[= ]+\\?['"]?\^\\?\$\$?([\\'"\s;&|)]|$)`)
	goFilter   = lazy.Regexp(`[\s'"=]--?(test\.)?(run|skip)[= ]`)
	goPackage  = lazy.Regexp(`^(ok  |\?   )\t\S+\t`)
	comment    = lazy.Regexp(`(?m)^\s*#.*`)
	nodeFilter = lazy.Regexp(`--test-(name-pattern|skip-pattern|only)`)
	// pytest's words for a path or node id that is not there.
	notCollected = lazy.Regexp(`(?m)^\S*ERROR: (file or directory )?not found: `)
)

// checkIdle refuses a trial that was meant to run tests and had none. A script may have gone on to other work.
func (h *Hearing) checkIdle(report testresult.Report, trial *wire.Trial) error {
	if report.Ran || report.Skipped {
		return nil
	}
	switch trial.Outcome {
	case "exit 4", "exit 5": // the codes of pytest and unittest. With -qq pytest says nothing.
		silent := trial.Outcome == "exit 5" && len(bytes.TrimSpace(trial.Output)) == 0 || notCollected().Match(trial.Output)
		if report.Idle || silent && strings.Contains(h.script(), "pytest") {
			return errNoTest
		}
	}
	switch {
	case trial.Status != wire.Pass:
	case report.BareFiles && nodeFilter().MatchString(h.script()):
		return errNoTest
	case !report.Idle, report.BareFiles:
	case strings.Contains(h.script(), " -test.paniconexit0="): // the command itself is go test
		return errNoTest
	case onlyBuilds().MatchString(h.script()) && !report.IdleBeyondGo:
		return h.checkBeyondBuild(trial)
	case lastWord().Match(lastLine(trial.Output)):
		return errNoTest
	default:
		warn(trial, idleRunner)
	}
	return nil
}

// checkBeyondBuild looks at a script that builds with -run '^$'. Where it has another filter, that may have
// selected nothing or printed elsewhere. Only a package that was idle more often than it was built tells which.
func (h *Hearing) checkBeyondBuild(trial *wire.Trial) error {
	if !goFilter().MatchString(onlyBuilds().ReplaceAllString(h.script(), " ")) {
		return nil
	}
	builds := len(onlyBuilds().FindAllString(h.script(), -1))
	if pkg := goPackage().Find(lastLine(trial.Output)); pkg != nil && bytes.Count(trial.Output, pkg) > builds {
		return errNoTest
	}
	warn(trial, idleRunner)
	return nil
}

func lastLine(output []byte) []byte {
	output = bytes.TrimSpace(output)
	return []byte(testresult.WithoutColours(string(output[bytes.LastIndexByte(output, '\n')+1:])))
}

// scriptOf gives the words of the steps, and the text of the scripts and makefiles that they name.
func scriptOf(steps []wire.Step) string {
	var text strings.Builder
	for _, step := range steps {
		if step.Run == nil {
			continue
		}
		for _, arg := range step.Run.Args {
			words := strings.ReplaceAll(string(arg), "$$", "$")
			text.WriteString(" " + words)
			for word := range strings.FieldsSeq(words) {
				text.WriteString(scriptIn(string(step.Run.Dir), word))
			}
		}
	}
	return text.String()
}

// scriptIn gives "" for a word that names no text file.
func scriptIn(dir, word string) string {
	const longest = 64 << 10
	switch word {
	case "make":
		word = "Makefile"
	case "npm", "yarn", "pnpm":
		word = "package.json"
	}
	if !filepath.IsAbs(word) {
		word = filepath.Join(wire.WorkDir, dir, word)
	}
	if info, err := os.Stat(word); err != nil || !info.Mode().IsRegular() || info.Size() > longest {
		return ""
	}
	text, _ := os.ReadFile(word) // what cannot be read says nothing
	return "\n" + comment().ReplaceAllString(string(text), "")
}

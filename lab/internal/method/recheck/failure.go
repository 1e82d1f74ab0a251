package recheck

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/racelab/racelab/lab/internal/experiment"
	"github.com/racelab/racelab/lab/internal/store"
)

// Failure is how a cell fails, in terms that outlast an edit.
type Failure struct {
	tests      []string
	signatures []string // without their tests' names
	isHang     bool
}

// FailureOf leaves out what failed only now and then, which is some other flake.
func FailureOf(cell *experiment.CellTally) Failure {
	usual := func(count int) bool { return count > 0 && 4*count >= cell.Failures }
	f := Failure{isHang: usual(cell.TimedOut)}
	for _, name := range slices.Sorted(maps.Keys(cell.Tests)) {
		if usual(cell.Tests[name].Failures) {
			f.tests = append(f.tests, name)
		}
	}
	counts := map[string]int{}
	for text, count := range cell.Signatures {
		if test, rest, _ := strings.Cut(text, ": "); cell.Tests[test].Trials > 0 {
			text = rest
		}
		counts[bare(text)] += count
	}
	f.signatures = lo.Filter(lo.Keys(counts), func(text string, _ int) bool { return text != "" && usual(counts[text]) })
	return f
}

// position is a file and line in a signature. An edit moves both.
var position = regexp.MustCompile(`[\w./-]+\.[a-z]{1,4}:\d*:? ?`)

func bare(signature string) string {
	return strings.TrimSpace(position.ReplaceAllString(signature, ""))
}

// Is reports whether a failure is in the same test, or has the same signature. The test is "" for a whole command.
func (f Failure) Is(test, signature string) bool {
	// A failure that never reads the same twice cannot be told from any other.
	return f.inTest(test) || f.reads(test, signature) || len(f.tests)+len(f.signatures) == 0
}

func (f Failure) inTest(name string) bool {
	return slices.ContainsFunc(f.tests, func(test string) bool {
		return name == test || strings.HasPrefix(name, test+"/") || strings.HasPrefix(test, name+"/")
	})
}

func (f Failure) reads(test, signature string) bool {
	return slices.Contains(f.signatures, bare(strings.TrimPrefix(signature, test+": ")))
}

// In reports whether a trial has the failure.
func (f Failure) In(trial store.Trial) bool { return anyFailure(trial, f.Is) }

// WordForWordIn is In by the signature alone, where there is one to go by.
func (f Failure) WordForWordIn(trial store.Trial) bool {
	return len(f.signatures) == 0 && f.In(trial) || anyFailure(trial, f.reads)
}

func anyFailure(trial store.Trial, is func(test, signature string) bool) bool {
	return trial.Status == store.Fail && (is("", trial.Signature) ||
		slices.ContainsFunc(trial.Tests, func(test store.Test) bool { return test.Failed && is(test.Name, test.Signature) }))
}

package compare

import (
	"slices"
	"strings"

	"github.com/racelab/racelab/lab/internal/experiment"
)

// missingTests lists the tests that failed in the base and did not run in the head.
func missingTests(tally *experiment.Tally, contrasts []Contrast) []string {
	var missing []string
	for _, c := range contrasts {
		missing = append(missing, missingFrom(tally.Cell(c.HeadCell), tally.Cell(c.BaseCell))...)
	}
	slices.Sort(missing)
	return slices.Compact(missing)
}

func missingFrom(head, base *experiment.CellTally) []string {
	// Output that lists only the failed tests cannot show that one is gone.
	if head.Trials == 0 || base.Quiet || head.Quiet {
		return nil
	}
	return slices.DeleteFunc(failedTests(base), func(name string) bool {
		// Some runners report a failed fixture as a test, which exists only in the trials where it fails.
		score := base.Tests[name]
		onlyWhenFailing := score.NotPassed() == score.Trials && score.Trials < base.Trials
		return head.Tests[name].Trials > 0 || onlyWhenFailing
	})
}

// dropsATest tells whether the head lacks a test that failed in the base, and has none that could be it under a new name.
func dropsATest(head, base *experiment.CellTally) bool {
	if len(missingFrom(head, base)) == 0 {
		return false
	}
	// A Go test has no result of its own in a trial where its subtest fails.
	known := map[string]bool{}
	for name := range base.Tests {
		for known[name] = true; strings.Contains(name, "/"); known[name] = true {
			name = name[:strings.LastIndexByte(name, '/')]
		}
	}
	for name := range head.Tests {
		if !known[name] {
			return false
		}
	}
	return true
}

package testresult

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/racelab/racelab/lab/internal/agent/lazy"
)

// junitSuite is the testsuite elements of one name in one file.
type junitSuite struct {
	name, path string
	source     string          // the tests' own file, where the report has it
	tests      map[string]bool // skipped ones too, so that a skip renames nothing
	repeats    *junitSuite
}

var rerunWords = lazy.Regexp(`(?i)re-?run|retry|retries|attempt`)

// mayRepeat tells whether s can be a rerun of other: it has the same name, and no test that other lacks.
// Its file must say so, or else lie beside the other and have fewer tests.
func (s *junitSuite) mayRepeat(other *junitSuite) bool {
	beside := path.Dir(s.path) == path.Dir(other.path) && len(s.tests) < len(other.tests)
	if s.name != other.name || s.source != other.source || !beside && !s.saysRerun() && !other.saysRerun() && s.path != other.path {
		return false
	}
	for name := range s.tests {
		if !other.tests[name] {
			return false
		}
	}
	return true
}

func (s *junitSuite) saysRerun() bool { return rerunWords().MatchString(s.path) }

// tellApart puts the suite before a name that several have. All of them get it, since suites end in any order.
func tellApart(entries []junitEntry) {
	owners := ownersOf(entries)
	for i, entry := range entries {
		all := owners[entry.name]
		if len(all) < 2 {
			continue
		}
		own := cmp.Or(entry.suite.repeats, entry.suite)
		label := own.name
		if slices.ContainsFunc(all, func(s *junitSuite) bool { return s != own && s.name == own.name }) {
			sameSource := func(s *junitSuite) bool { return s != own && s.source == own.source }
			if slices.ContainsFunc(all, sameSource) {
				label = strings.Join(strings.Fields(own.path+" "+own.source+" "+own.name), " ")
			} else {
				label = strings.TrimSpace(own.source + " " + own.name)
			}
		}
		if label != "" {
			entries[i].name = label + ": " + entry.name
		}
	}
}

// ownersOf lists, for each name, the suites that have it and are no reruns.
func ownersOf(entries []junitEntry) map[string][]*junitSuite {
	var suites []*junitSuite
	for _, entry := range entries {
		if entry.suite.tests == nil {
			entry.suite.tests, suites = map[string]bool{}, append(suites, entry.suite)
		}
		entry.suite.tests[entry.name] = true
	}
	// A rerun's file may come before that of the full run.
	slices.SortStableFunc(suites, func(a, b *junitSuite) int { return len(b.tests) - len(a.tests) })
	owners := map[string][]*junitSuite{}
	for i, suite := range suites {
		if first := slices.IndexFunc(suites[:i], suite.mayRepeat); first >= 0 {
			suite.repeats = suites[first]
			continue
		}
		for name := range suite.tests {
			owners[name] = append(owners[name], suite)
		}
	}
	return owners
}

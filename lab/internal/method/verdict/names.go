package verdict

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/racelab/racelab/lab/internal/experiment/summary"
	"github.com/racelab/racelab/lab/internal/testkind"
)

// namedNeeds finds a name among the stored ones. Of a test with parameters, some may be skipped.
func namedNeeds(name string, e *summary.Evidence) (needs []Need) {
	var cases []string
	inJUnit := testkind.ResultName(name)
	spelled := func(stored string) bool { return testkind.Spells(name, stored) || testkind.Spells(inJUnit, stored) }
	for _, stored := range slices.Sorted(maps.Keys(e.Tests)) {
		plain, _, hasCases := strings.Cut(stored, "[")
		switch {
		case spelled(stored):
			needs = append(needs, Need{Name: stored})
		case hasCases && spelled(plain), strings.HasPrefix(stored, name+"::"), strings.HasPrefix(stored, inJUnit+"."):
			cases = append(cases, stored)
		}
	}
	switch {
	case len(needs) > 0:
		return needs
	case len(cases) > 0:
		return []Need{{Name: slices.MaxFunc(cases, func(a, b string) int { return e.Tests[a].Trials - e.Tests[b].Trials })}}
	}
	return []Need{{Name: name, Quiet: true}}
}

var goPackage = regexp.MustCompile(`^\S*?\.((Test|Example|Fuzz)[\pL\pN_]*(/.*)?)$`)

func withoutPackage(test string) string { return goPackage.ReplaceAllString(test, "$1") }

// respelled gives the needs' names in the evidence, where they differ. A Go test has its package in its name only
// while the command has several, and that can change. Tests of one name in two packages are never taken for each other.
func respelled(needs []Need, e *summary.Evidence) map[string]string {
	if !slices.ContainsFunc(needs, func(need Need) bool { return e.Tests[need.Name] == nil }) {
		return nil
	}
	wanted, stored, names := map[string][]string{}, map[string][]string{}, map[string]string{}
	for _, need := range needs {
		wanted[withoutPackage(need.Name)] = append(wanted[withoutPackage(need.Name)], need.Name)
	}
	for name := range e.Tests {
		stored[withoutPackage(name)] = append(stored[withoutPackage(name)], name)
	}
	for bare, old := range wanted {
		if now := stored[bare]; len(old) == 1 && len(now) == 1 && (old[0] == bare || now[0] == bare) {
			names[old[0]] = now[0]
		}
	}
	return names
}

// SeenAs is what trials showed of a test, by the name that it has in another build.
func SeenAs(test string, e *summary.Evidence) summary.Sighting {
	if name, differs := respelled([]Need{{Name: test}}, e)[test]; differs {
		test = name
	}
	return e.Test(test)
}

// namedIn lists the tests that a command's own words name, and that did not simply run: those that were skipped,
// and those of go test's -run that match nothing.
func namedIn(args []string, e *summary.Evidence) (named []string) {
	named = testkind.UnmatchedWithSubtests(args, slices.Collect(maps.Keys(e.Tests)))
	words := map[string]bool{}
	for _, arg := range args {
		for _, word := range testkind.Words(arg) {
			words[word] = true
		}
	}
	for _, skip := range e.Skips() {
		name, _, _ := strings.Cut(withoutPackage(skip.Name), "[")
		own := name[strings.LastIndexAny(name, ".:")+1:]
		// A short name, such as "test" or "run", is a word of many commands.
		distinct := len(own) > len("tests") || strings.HasPrefix(own, "Test")
		parts := testkind.Words(own)
		if distinct && len(parts) > 0 && !slices.ContainsFunc(parts, func(word string) bool { return !words[word] }) {
			whole, _, _ := strings.Cut(skip.Name, "[")
			named = append(named, whole)
		}
	}
	return named
}

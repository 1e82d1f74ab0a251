package testkind

import (
	"regexp"
	"slices"
	"strings"
)

// Spells tells whether a name is a stored test's, with or without its package or file.
func Spells(name, stored string) bool {
	before, found := strings.CutSuffix(stored, name)
	return found && (before == "" || strings.ContainsAny(before[len(before)-1:], ".: "))
}

// SameName lets either name lack its package or file.
func SameName(a, b string) bool {
	if x, y := javaParameters.ReplaceAllString(a, "$1"), javaParameters.ReplaceAllString(b, "$1"); (x == a) != (y == b) {
		a, b = x, y // some of the JVM's tools print them
	}
	return Spells(a, b) || Spells(b, a)
}

var javaParameters = regexp.MustCompile(`^([\w$.]+\.[\w$]+)[({][\w$, \[\]]*[)}](\[\d+\].*)?$`)

// RunFlag begins the argument with which a compiled Go test is told what to run.
const RunFlag = "-test.run="

var (
	word = regexp.MustCompile(`[\pL\pN_]+`)
	// A pattern such as Test(A|B).
	group = regexp.MustCompile(`([\pL\pN_/^$]*)\((?:\?:)?([\pL\pN_|]+)\)([\pL\pN_]*)`)
	// A whole name in a -run pattern, or its start.
	goTestName = regexp.MustCompile(`(?:^|[|(^])((?:Test|Example|Fuzz)[\pL\pN_]+)(?:$|[$)/])`)
)

// spelledOut makes TestA|TestB of Test(A|B).
func spelledOut(pattern string) string {
	return group.ReplaceAllStringFunc(pattern, func(text string) string {
		m := group.FindStringSubmatch(text)
		return m[1] + strings.ReplaceAll(m[2], "|", m[3]+"|"+m[1]) + m[3]
	})
}

// Words gives the words of a command's argument that could be names of tests.
func Words(arg string) []string { return word.FindAllString(spelledOut(arg), -1) }

// Unmatched gives the Go tests that a command's arguments ask for by name, and that are none of these.
func Unmatched(args, tests []string) []string { return unmatched(args, tests, false) }

// UnmatchedWithSubtests is Unmatched for a list that has the subtests too.
func UnmatchedWithSubtests(args, tests []string) []string { return unmatched(args, tests, true) }

func unmatched(args, tests []string, hasSubtests bool) (names []string) {
	lacks := func(name string) bool {
		return !slices.ContainsFunc(tests, func(test string) bool { return strings.Contains(test, name) })
	}
	for _, arg := range args {
		pattern, is := strings.CutPrefix(arg, RunFlag)
		if !is {
			continue
		}
		for alternative := range strings.SplitSeq(spelledOut(pattern), "|") {
			top, rest, _ := strings.Cut(alternative, "/")
			switch m, subtest := goTestName.FindStringSubmatch(top), strings.Trim(rest, "^$"); {
			case m == nil:
			case lacks(m[1]):
				names = append(names, m[1])
			case hasSubtests && subtest != "" && word.FindString(subtest) == subtest && lacks(subtest):
				names = append(names, m[1]+"/"+subtest)
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

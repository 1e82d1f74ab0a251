package suite

import (
	"regexp"
	"slices"
	"strings"

	"github.com/racelab/racelab/lab/internal/agent/wire"
)

// sameName lets either name lack its package or module.
func sameName(a, b string) bool {
	return a == b || strings.HasSuffix(a, "."+b) || strings.HasSuffix(b, "."+a)
}

// within reports whether a name is that test's, or one of its subtests'.
func within(name, test string) bool {
	_, is := below(name, test)
	return is
}

// below gives the rest of a subtest's name, from the slash that follows that test's.
func below(name, test string) (rest string, is bool) {
	for start := name; ; {
		if sameName(start, test) {
			return name[len(start):], true
		}
		slash := strings.LastIndexByte(start, '/')
		if slash < 0 {
			return "", false
		}
		start = start[:slash]
	}
}

var (
	word = regexp.MustCompile(`[\pL\pN_]+`)
	// onlyNames is a pattern that lists tests, with nothing in it that stands for other text.
	onlyNames = regexp.MustCompile(`^[(^]*(?:(?:Test|Example|Fuzz)[\pL\pN_]*[)$]*(?:\|[(^]*|$))+$`)
)

// A filter is the words with which a command chooses its tests.
type filter struct {
	words []string
	whole []string // those that are meant as the name of a Go test, or as its start
}

func filterOf(steps []wire.Step) (f filter) {
	for _, step := range steps {
		if step.Run == nil {
			continue
		}
		previous := ""
		for _, template := range step.Run.Args {
			arg := strings.ReplaceAll(string(template), "$$", "$")
			if pattern, is := strings.CutPrefix(arg, "-test.run="); is {
				f.words = append(f.words, word.FindAllString(pattern, -1)...)
				if top, _, _ := strings.Cut(pattern, "/"); onlyNames.MatchString(top) {
					f.whole = append(f.whole, word.FindAllString(top, -1)...)
				}
			} else if _, names, is := strings.Cut(arg, "::"); is {
				f.words = append(f.words, word.FindAllString(names, -1)...)
			} else if previous == "-k" || strings.HasPrefix(arg, "-k") {
				f.words = append(f.words, word.FindAllString(strings.TrimPrefix(arg, "-k"), -1)...)
			}
			previous = arg
		}
	}
	return f
}

// lastName is a test's own name, without its package, file, parent or parameters.
func lastName(test string) string {
	test, _, _ = strings.Cut(test, "[")
	return test[strings.LastIndexAny(test, "./:")+1:]
}

// named gives the listed tests that a word spells out, or is a part of and fits no other.
func (f filter) named(listed []string) (named []string) {
	for _, w := range f.words {
		var fits []string
		for _, test := range listed {
			if name := lastName(test); name == w {
				named = append(named, test)
			} else if strings.Contains(name, w) {
				fits = append(fits, test)
			}
		}
		if len(fits) == 1 && !slices.ContainsFunc(named, func(test string) bool { return lastName(test) == w }) {
			named = append(named, fits[0])
		}
	}
	return named
}

// missing gives the names that fit no listed test.
func (f filter) missing(listed []string) (missing []string) {
	for _, name := range f.whole {
		fits := func(test string) bool { return strings.Contains(test, name) }
		if !slices.ContainsFunc(listed, fits) && !slices.Contains(missing, name) {
			missing = append(missing, name)
		}
	}
	return missing
}

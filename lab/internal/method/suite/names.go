package suite

import (
	"slices"
	"strings"

	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/testkind"
)

// within reports whether a name is that test's, or one of its subtests'.
func within(name, test string) bool {
	_, is := below(name, test)
	return is
}

// below gives the rest of a subtest's name, from the slash that follows that test's.
func below(name, test string) (rest string, is bool) {
	for start := name; ; {
		if testkind.SameName(start, test) {
			return name[len(start):], true
		}
		if run := strings.LastIndexByte(start, '['); run > 0 && start[:run] == test {
			return "", true // with some of its parameters
		}
		slash := strings.LastIndexByte(start, '/')
		if slash < 0 {
			return "", false
		}
		start = start[:slash]
	}
}

// A filter is the words with which a command chooses its tests.
type filter struct {
	args  []string
	words []string
}

func filterOf(steps []wire.Step) (f filter) {
	for _, step := range steps {
		if step.Run == nil {
			continue
		}
		previous := ""
		for _, template := range step.Run.Args {
			arg := strings.ReplaceAll(string(template), "$$", "$")
			if pattern, is := strings.CutPrefix(arg, testkind.RunFlag); is {
				f.words = append(f.words, testkind.Words(pattern)...)
			} else if _, names, is := strings.Cut(arg, "::"); is {
				f.words = append(f.words, testkind.Words(names)...)
			} else if previous == "-k" || strings.HasPrefix(arg, "-k") {
				f.words = append(f.words, testkind.Words(strings.TrimPrefix(arg, "-k"))...)
			}
			f.args, previous = append(f.args, arg), arg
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

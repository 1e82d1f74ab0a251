package calls

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/racelab/racelab/lab/internal/agent/wire"
)

const monthsAndDays = `(Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec|Mon|Tue|Wed|Thu|Fri|Sat|Sun)[a-z]*`

var (
	wordPattern = regexp.MustCompile(`[\pL\pN_]+`)
	starRuns    = regexp.MustCompile(`\*([-.]?\*)+`)
	// A date or a time of day is the same in all the watched trials, and another by the time that a recipe runs.
	clockLike = regexp.MustCompile(`\d{6,}|(^|\D)([01]\d|2[0-3])\d\d(\D|$)|\d\d[-_.:/hT]\d\d|\d[-_.]?` + monthsAndDays + `|` + monthsAndDays + `[-_.]?\d`)
	clockPart = regexp.MustCompile(`\d+|` + monthsAndDays)
	address   = regexp.MustCompile(`^(\[.*\]|(\d+\.){3}\d+)?:\d+$`)
	trialDir  = regexp.MustCompile(wire.TrialRoot + `/[^/ ]+`)
)

// vocabulary is the words that every watched trial used. All others are pids, ports, random names
// and the like, which a hold must not depend on.
type vocabulary map[string]bool

// leastPrivateStart is the length from which the start of a private word is not a word of its own.
const leastPrivateStart = 6

// learn leaves out the words of private, which must not reach a recipe or a report.
func learn(traces []Trace, private []string) vocabulary {
	seenIn := map[string]int{}
	for _, calls := range traces {
		texts, words := map[string]bool{}, map[string]bool{}
		for _, c := range calls {
			texts[c.On], texts[c.Program], texts[c.Args], texts[c.Parent] = true, true, true, true
		}
		for text := range texts {
			for _, word := range wordPattern.FindAllString(text, -1) {
				words[word], words[stem(word)+"*"] = true, true
			}
		}
		for word := range words {
			seenIn[word]++
		}
	}
	known := vocabulary{}
	for word, count := range seenIn {
		known[word] = count == len(traces)
	}
	for _, word := range wordPattern.FindAllString(strings.Join(private, " "), -1) {
		known[word], known[stem(word)+"*"] = false, false
		// Long arguments are cut, maybe within the word.
		for length := leastPrivateStart; length < len(word); length++ {
			known[word[:length]], known[word[:length]+"*"] = false, false
		}
	}
	return known
}

func stem(word string) string { return strings.TrimRight(word, "0123456789") }

// mask turns text into a pattern that fits it in any trial.
func (v vocabulary) mask(text string) string {
	text = trialDir.ReplaceAllLiteralString(text, wire.TrialRoot+"/*")
	isAddress := address.MatchString(text)
	words := strings.Split(text, " ")
	for i, word := range words {
		if words[i] = v.maskWords(word); !isAddress && clockLike.MatchString(words[i]) {
			words[i] = clockPart.ReplaceAllLiteralString(words[i], "*")
		}
	}
	return starRuns.ReplaceAllLiteralString(strings.Join(words, " "), "*")
}

func (v vocabulary) maskWords(text string) string {
	return wordPattern.ReplaceAllStringFunc(text, func(word string) string {
		switch {
		case v[word]:
			return word
		case v[stem(word)+"*"]:
			return stem(word) + "*"
		}
		return "*"
	})
}

// target masks what a call acts on, if that is a path or an address.
func (v vocabulary) target(c wire.Call) string {
	if strings.ContainsAny(c.On, "/:@") {
		return v.mask(c.On)
	}
	return c.On
}

// site is the fullest hold that fits a call in any trial.
func (v vocabulary) site(c wire.Call) wire.Hold {
	return wire.Hold{Call: c.Name, On: v.target(c), Program: v.mask(c.Program), Args: v.mask(c.Args), Parent: v.mask(c.Parent), Exec: c.Exec}
}

// loosen drops from a site all that is not needed to tell it from the other calls. What remains reads
// better, and still fits when the command gets another argument or its code is changed.
func loosen(site wire.Hold, calls []wire.Call) wire.Hold {
	reach := func(h wire.Hold) int { return lo.CountBy(calls, h.Matches) }
	wanted := reach(site)
	try := func(field *string, values ...string) {
		full := *field
		for _, *field = range values {
			if reach(site) == wanted {
				return
			}
		}
		*field = full
	}
	try(&site.Args, slices.Concat([]string{""}, argumentPatterns(site.Args), []string{strings.TrimSuffix(site.Args, "*") + "*"})...)
	try(&site.Parent, "")
	if site.Exec == wire.AfterExec {
		try((*string)(&site.Exec), "")
	}
	if dir, name := path.Split(site.On); dir != "" && wordPattern.MatchString(name) {
		try(&site.On, name, "*/"+path.Join(path.Base(dir), name))
	}
	return site
}

// argumentPatterns offers each word of a command line as a way to know it, the longest first.
func argumentPatterns(args string) []string {
	words := slices.DeleteFunc(strings.Fields(args), func(word string) bool {
		return strings.ContainsAny(word, `*"\`) || !wordPattern.MatchString(word)
	})
	slices.SortStableFunc(words, func(a, b string) int { return len(b) - len(a) })
	for i, word := range words {
		words[i] = "*" + word + "*"
	}
	return words
}

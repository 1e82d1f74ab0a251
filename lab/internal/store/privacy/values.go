package privacy

import (
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/racelab/racelab/lab/internal/agent/secret"
	"github.com/racelab/racelab/lab/internal/agent/signature"
	"github.com/racelab/racelab/lab/internal/describe/scenario"
	"github.com/racelab/racelab/lab/internal/store"
)

// Values hides variables' values behind their names.
type Values struct {
	settings []string // KEY=VALUE
	all      *secret.Mask
	noWords  *secret.Mask // without the values that are plain words
}

var (
	// plainWord matches a value that picks one of a test's cases, as in DB=postgres.
	plainWord = regexp.MustCompile(`^\w+=[A-Z]?[a-z]{1,11}\d?$`)
	// declared matches the start of a test's name that stands in its source: a Python or a Go function, and where it is.
	declared = regexp.MustCompile(`^[\w./:-]*(::|\.)test\w*|^([\w./-]+[ .:] ?)??(Test|Example|Fuzz|Benchmark)\w*`)
)

// NewValues takes entries of the form KEY=VALUE, or KEY for the host's value.
func NewValues(entries []string) Values {
	var v Values
	var forms []string
	for _, entry := range entries {
		if !isGiven(entry) {
			entry += "=" + os.Getenv(entry)
		}
		if slices.Contains(v.settings, entry) {
			continue
		}
		v.settings, forms = append(v.settings, entry), append(forms, entry)
		// An older run's signatures can have the value with its numbers blanked.
		key, value, _ := strings.Cut(entry, "=")
		if blanked := signature.Of(value); len(placeholder.ReplaceAllString(blanked, "")) >= secret.Distinctive {
			forms = append(forms, key+"="+blanked)
		}
	}
	v.all = secret.New(forms)
	v.noWords = secret.New(slices.DeleteFunc(forms, plainWord.MatchString))
	return v
}

// placeholder is what a signature has in place of a number.
var placeholder = regexp.MustCompile(`<[a-z]+>`)

func isGiven(entry string) bool { return strings.Contains(entry, "=") }

// None tells whether there is no value to hide.
func (v Values) None() bool { return v.all == nil }

// Hide replaces each value with $KEY.
func (v Values) Hide(text string) string { return v.all.Hide(text) }

// HideInName is Hide for a text that may start with a test's name. It leaves what the test is selected
// by: its file, its function, and plain words in the name of its case.
func (v Values) HideInName(text string) string {
	if v.None() {
		return text
	}
	if start := declared.FindString(text); start != "" {
		return start + v.noWords.Hide(text[len(start):])
	}
	return v.Hide(text)
}

// HideInError gives an error that is err in all but its text.
func (v Values) HideInError(err error) error {
	if err == nil || v.Hide(err.Error()) == err.Error() {
		return err
	}
	return hiddenError{v.Hide(err.Error()), err}
}

type hiddenError struct {
	text  string
	cause error
}

func (e hiddenError) Error() string { return e.text }
func (e hiddenError) Unwrap() error { return e.cause }

// In names the variables whose values are in text and too long to be there by chance.
func (v Values) In(text string) (keys []string) {
	for _, setting := range v.settings {
		if key, value, _ := strings.Cut(setting, "="); len(value) >= secret.Distinctive && value != "$"+key && strings.Contains(text, value) {
			keys = append(keys, key)
		}
	}
	return keys
}

// Shown names the variables of which Hide would take something out of a text that a person wrote. Those whose
// values are short, plain words are apart, since a command may well have such a word for its own sake.
func (v Values) Shown(text string) (keys, plainWords []string) {
	keys = v.In(text)
	for _, setting := range v.settings {
		key, value, _ := strings.Cut(setting, "=")
		switch {
		case slices.Contains(keys, key) || secret.IsCommonplace(value) || secret.New([]string{setting}).Hide(text) == text:
		case plainWord.MatchString(setting):
			plainWords = append(plainWords, key)
		default:
			keys = append(keys, key)
		}
	}
	return keys, plainWords
}

// HideDistinctive hides only the values that In would find. It is for text that must go on working.
func (v Values) HideDistinctive(text string) string {
	for _, setting := range v.settings {
		if key, value, _ := strings.Cut(setting, "="); len(value) >= secret.Distinctive {
			text = strings.ReplaceAll(text, value, "$"+key)
		}
	}
	return text
}

// ForRecipe gives private variables as a file that gets uploaded and committed has them: by their
// keys alone, unless the value is a mere switch.
func ForRecipe(entries []string) (public []string) {
	for _, entry := range entries {
		if key, value, _ := strings.Cut(entry, "="); !secret.IsCommonplace(value) {
			entry = key
		}
		public = append(public, entry)
	}
	return public
}

// Unhidden gives the values that an older racelab left in a run's trials, for the formats that scripts read.
// It leaves out those that could be a part of a verdict, a path or a command.
func Unhidden(run *store.Run) Values {
	var entries []string
	for _, subject := range run.Manifest.Subjects {
		asRun, err := scenario.Parse(subject.Name, []byte(subject.AsRun))
		if err != nil || subject.Withheld != nil {
			continue
		}
		needed := run.Dir + "\n" + asRun.Public().Encode()
		for _, entry := range asRun.PrivateEnv {
			_, value, _ := strings.Cut(entry, "=")
			if len(value) >= secret.Distinctive && !plainWord.MatchString(entry) && !strings.Contains(needed, value) {
				entries = append(entries, entry)
			}
		}
	}
	return NewValues(entries)
}

// Package failure says what a failure is, and has the rules for whether two are the same. The agent
// makes failures from a trial's output, and the host counts them by Key and compares them by Same or a looser form of it.
package failure

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"
)

// Kind is how a test came to fail.
type Kind string

// The kinds. A failure that is known only by its text has none.
const (
	Assertion Kind = "assertion"
	Panic     Kind = "panic" // or an exception that is no assertion's
	Hang      Kind = "hang"
	DataRace  Kind = "data-race"
)

// Deadlock is the Variant of a hang that the runtime itself has shown to be for good.
const Deadlock = "deadlock"

// Failure is one way in which a test, or a command without tests, failed.
type Failure struct {
	Test string `json:"test,omitempty"` // empty where it is no one test's
	Kind Kind   `json:"kind,omitempty"`
	// Message is what the assertion or the panic said.
	Message string `json:"message,omitempty"`
	// Frames are in the user's code, innermost first. The first is the assertion or the panic.
	// A data race has the two lines that met.
	Frames []Frame `json:"frames,omitempty"`
	// Variant tells failures at the same lines apart: a table's row, a helper's arguments, an exception's type.
	Variant string `json:"variant,omitempty"`
	// Signature is one line for a report, without times, pids and the like.
	Signature string `json:"signature,omitempty"`
	// SharedWords says that another assertion in the function would print the same.
	SharedWords bool `json:"shared_words,omitempty"`
	// Rough says that it was read from a log whose lines the source does not confirm.
	Rough bool `json:"rough,omitempty"`
	// Further are the other checks that the test went on to fail. They are no part of what this failure is.
	Further []Failure `json:"further,omitempty"`
}

// All lists the failure and the further ones.
func (f Failure) All() []Failure {
	all := append([]Failure{f}, f.Further...)
	for i := range all {
		all[i].Test, all[i].Further = f.Test, nil
	}
	return all
}

// First gives the first of All that is wanted, so that a known failure hides no other. Without one, it gives f.
func (f Failure) First(wanted func(Failure) bool) (_ Failure, found bool) {
	all := f.All()
	if i := slices.IndexFunc(all, wanted); i >= 0 {
		if i+1 < len(all) {
			all[i].Further = f.Further[i:]
		}
		return all[i], true
	}
	return f, false
}

// Frame is a line of the user's code.
type Frame struct {
	File string `json:"file"`
	Line int    `json:"line,omitempty"`
	// The rest finds the line after an edit has moved it. It needs the source.
	Func    string `json:"func,omitempty"`
	Text    string `json:"text,omitempty"`
	Guard   string `json:"guard,omitempty"`   // the condition, or the statement, whose result Text reports
	Ordinal int    `json:"ordinal,omitempty"` // among those of Func with this Text and Guard, from 1; zero if alone
}

// Key is equal for the failures of one build that are the same. It serves to count them.
func (f Failure) Key() string { return f.steadyTest() + "\x00" + f.Entry() }

// steadyTest is the same from trial to trial. Go puts a data race down to whichever subtests are running.
func (f Failure) steadyTest() string {
	if f.Kind == DataRace {
		return TopLevel(f.Test)
	}
	return f.Test
}

// TopLevel is the Go test that a subtest is a part of. A name may begin with an import path.
func TopLevel(test string) string {
	start := max(strings.Index(test, "Test"), 0)
	if slash := strings.IndexByte(test[start:], '/'); slash >= 0 && (start == 0 && strings.HasPrefix(test, "Test") || start > 0 && test[start-1] == '.') {
		return test[:start+slash]
	}
	return test
}

// WithoutBystanders leaves out the subtests that failed only because they ran beside a data race. Its report may have
// gone to any of them, so it becomes their parent's.
func WithoutBystanders(all []Failure) (kept []Failure) {
	hasBeside := func(f Failure, reported bool) bool {
		return f.Kind == DataRace && slices.ContainsFunc(all, func(other Failure) bool {
			return other.Kind == DataRace && other.steadyTest() == f.steadyTest() && len(other.Frames) > 0 == reported
		})
	}
	for _, f := range all {
		reported := len(f.Frames) > 0
		if hasBeside(f, !reported) {
			if f.Test = f.steadyTest(); !reported {
				continue
			}
		}
		kept = append(kept, f)
	}
	return kept
}

// Entry names the failure within its test, in words that outlast an edit elsewhere. --accepted takes it.
func (f Failure) Entry() string {
	if len(f.Frames) == 0 {
		return f.Signature
	}
	var places []string
	for _, frame := range f.identifying() {
		places = append(places, frame.String())
	}
	entry := string(f.Kind) + " in " + strings.Join(places, " < ")
	if f.Variant != "" {
		entry += " [" + f.Variant + "]"
	}
	return entry
}

// FromEntry gives Same a failure of which only its Entry or its signature is known.
func FromEntry(test, entry string) Failure { return Failure{Test: test, Signature: entry} }

// identifying leaves out the way from a test to a panic or a hang, which any change to the code may alter.
func (f Failure) identifying() []Frame {
	if last := len(f.Frames) - 1; last > 1 && f.Kind != Assertion {
		return []Frame{f.Frames[0], f.Frames[last]}
	}
	return f.Frames
}

// owner is the function, which may move to another file, or else the file.
func (f Frame) owner() string { return cmp.Or(f.Func, path.Base(f.File)) }

// String has a line's number only where its text is not known.
func (f Frame) String() string {
	switch {
	case f.Text == "" && f.Line == 0:
		return f.owner()
	case f.Text == "":
		return fmt.Sprintf("%s:%d", path.Base(f.File), f.Line)
	}
	text := f.Text
	if f.Guard != "" {
		text = f.Guard + " { " + text + " }"
	}
	if f.Ordinal > 0 {
		text += fmt.Sprintf(" #%d", f.Ordinal)
	}
	return f.owner() + ": " + text
}

// Rewritten is a copy with each of its texts passed through rewrite.
func (f Failure) Rewritten(rewrite func(string) string) Failure {
	f.Frames, f.Further = slices.Clone(f.Frames), slices.Clone(f.Further)
	for i, further := range f.Further {
		f.Further[i] = further.Rewritten(rewrite)
	}
	texts := []*string{&f.Test, &f.Message, &f.Variant, &f.Signature}
	for i := range f.Frames {
		frame := &f.Frames[i]
		texts = append(texts, &frame.Text, &frame.Guard)
	}
	for _, text := range texts {
		*text = rewrite(*text)
	}
	return f
}

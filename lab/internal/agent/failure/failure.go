// Package failure says what a failure is, and has the one rule for whether two are the same. The agent
// makes failures from a trial's output, and everything on the host counts and compares them by this rule.
package failure

import "fmt"

// Kind is how a test came to fail.
type Kind string

// The kinds. A failure that is known only by its text has none.
const (
	Assertion Kind = "assertion"
	Panic     Kind = "panic"
	Hang      Kind = "hang"
	DataRace  Kind = "data-race"
)

// Failure is one way in which a test, or a command without tests, failed.
type Failure struct {
	Test string `json:"test,omitempty"` // empty where it is no one test's
	Kind Kind   `json:"kind,omitempty"`
	// Message is what the assertion or the panic said.
	Message string `json:"message,omitempty"`
	// Frames are in the user's code, innermost first. The first is the assertion or the panic.
	Frames []Frame `json:"frames,omitempty"`
	// Signature is one line for a report, without what changes from trial to trial.
	Signature string `json:"signature,omitempty"`
}

// Frame is a line of the user's code.
type Frame struct {
	File string `json:"file"`
	Line int    `json:"line,omitempty"`
	// Func, Text and Ordinal find the line after an edit has moved it. They need the source.
	Func    string `json:"func,omitempty"`
	Text    string `json:"text,omitempty"`
	Ordinal int    `json:"ordinal,omitempty"` // among equal texts in Func, from 1; zero where there is no other
}

// Key is equal for the failures of one build that are the same. It serves to count them.
func (f Failure) Key() string {
	if len(f.Frames) == 0 {
		return f.Test + "\x00" + f.Signature
	}
	at := f.Frames[0]
	return fmt.Sprintf("%s\x00%s\x00%s:%d", f.Test, f.Kind, at.File, at.Line)
}

// Same tells whether two failures are one, even if they come from different revisions, from a log or from an older run.
func Same(a, b Failure) bool {
	if len(a.Frames) == 0 || len(b.Frames) == 0 {
		return a.Test == b.Test && a.Signature == b.Signature
	}
	x, y := a.Frames[0], b.Frames[0]
	if x.Text != "" && y.Text != "" {
		x.Line, y.Line = 0, 0
	}
	return a.Test == b.Test && a.Kind == b.Kind && x == y
}

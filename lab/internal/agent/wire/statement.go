package wire

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// TableFile is the Table of a rewritten build, as JSON, among the programs in BinDir.
const TableFile = "statements.json"

// Table lists the places in a subject's rewritten Go tests, or else in its source for the JVM and Node.
type Table struct {
	Statements []Statement `json:"statements"` // by ID; those of one file are together, in the order of the source
	Left       []Left      `json:"left,omitempty"`
	// Lines says that the places are source lines for the JVM or Node, and no Go.
	Lines bool `json:"-"`
	// RealTime says why a build for a search cannot skip idle time, if it cannot.
	RealTime string `json:"real_time,omitempty"`
	// Unpinned says why it does not have the changed library that most pins need, if it does not.
	Unpinned string `json:"unpinned,omitempty"`

	index map[Site]int
}

// Left is a file, or some lines of one, that was compiled as it is.
type Left struct {
	File  string `json:"file"`
	First int    `json:"first,omitempty"` // zero for the whole file
	Last  int    `json:"last,omitempty"`
	Why   string `json:"why"`
}

// Site names a statement. With Text, the function and the text find it, and Line only breaks a tie.
type Site struct {
	// File is relative to the copied directory, with slashes. A dependency's starts with its import path.
	File string `json:"file,omitempty"`
	Line int    `json:"line,omitempty"`
	// Func is the declaration around it, as Name or Type.Name. A function literal has no name of its own.
	Func string `json:"func,omitempty"`
	// Text is its first line, without comments and with single spaces. A deferred call's is
	// "deferred f()", and that of a function's end is EndText.
	Text string `json:"text,omitempty"`
	// Ordinal counts from 1 among equal texts in Func. It is zero where there is no other.
	Ordinal int `json:"ordinal,omitempty"`
}

// EndText is the Text of the place after a function's last statement.
const EndText = "end of function"

// InGo is false of a line for the JVM or Node.
func (s Site) InGo() bool { return strings.HasSuffix(s.File, ".go") }

// Position is FILE:LINE.
func (s Site) Position() string {
	if s.Line == 0 {
		return s.File
	}
	return fmt.Sprintf("%s:%d", s.File, s.Line)
}

// Statement is a place in Go code: the moment before a statement runs, unless Kind has
// KindCaseBody, KindDeferred or KindEnd. What it says of a compound statement is about the header alone.
type Statement struct {
	ID int `json:"id"`
	Site
	Package string `json:"package"` // the import path
	// Foreign is true in a dependency that only a search's build holds.
	Foreign bool `json:"foreign,omitempty"`
	Kind    Kind `json:"kind,omitempty"`
	// Operand is the source text of the channel, mutex, wait group, atomic or cancel function.
	Operand string `json:"operand,omitempty"`
	// Reads and Writes name what other goroutines may reach: fields without their receiver, and
	// variables of the package or that a function literal captures. Calls names functions likewise.
	Reads  []string `json:"reads,omitempty"`
	Writes []string `json:"writes,omitempty"`
	Calls  []string `json:"calls,omitempty"`
	Cases  []Case   `json:"cases,omitempty"` // of a select, in the order of the source
}

// Case is one clause of a select.
type Case struct {
	Text    string `json:"text"` // "<-ctx.Done()", or "default"
	Operand string `json:"operand,omitempty"`
	Body    int    `json:"body"` // the ID of the place that is reached when it is taken
	// Steerable is false for a default, and where the select has no choice to make.
	Steerable bool `json:"steerable,omitempty"`
}

// CaseName is the value of Hold.Case for Cases[i]: its text, or its number if another has that text.
func (s Statement) CaseName(i int) string {
	if slices.IndexFunc(s.Cases, func(c Case) bool { return c.Text == s.Cases[i].Text }) != i {
		return fmt.Sprint(i + 1)
	}
	return s.Cases[i].Text
}

// Kind is a set of facts about a statement. Those that depend on a type are guessed from names.
type Kind uint32

// Stored tables contain these bits, so a new one goes last.
const (
	KindGo       Kind = 1 << iota
	KindSend          // with KindCaseBody, the send has been made
	KindReceive       // likewise; also a range over a channel
	KindClose         // of a channel
	KindSelect        // the select itself
	KindCaseBody      // a select has just taken this case
	KindLock
	KindUnlock
	KindWait   // on a wait group, a condition or the like
	KindSignal // Done, Add, Signal or Broadcast
	KindCancel
	KindAtomic
	KindTimer    // a sleep, a timer or a deadline
	KindDefer    // the defer statement itself
	KindDeferred // the deferred call is about to run; the other bits describe that call
	KindEntry    // the first place of a function
	KindStart    // the first place of the function literal of a go statement
	KindEnd      // after the last statement of a function without results
	KindReturn
	KindCall
	KindWrite  // assigns to something that is shared
	KindAssert // can fail a test, or is the condition of a statement that does
	KindTest   // in a test file
	KindLoop   // in a loop of its own function

	KindAny Kind = 1<<iota - 1

	// KindReleases may let another goroutine go on. KindMeets may also wait for one.
	KindReleases = KindGo | KindSend | KindReceive | KindClose | KindCaseBody | KindUnlock | KindSignal | KindCancel | KindAtomic | KindTimer
	KindMeets    = KindReleases | KindSelect | KindLock | KindWait
)

var kindNames = strings.Fields("go send receive close select case lock unlock wait signal cancel atomic timer defer deferred entry start end return call write assert test loop")

// Has reports whether k has any of the bits.
func (k Kind) Has(bits Kind) bool { return k&bits != 0 }

func (k Kind) String() string {
	if k == KindAny {
		return "any"
	}
	var names []string
	for i, name := range kindNames {
		if k.Has(1 << i) {
			names = append(names, name)
		}
	}
	return strings.Join(names, "+")
}

func parseKind(text string) (k Kind, err error) {
	if text == "any" {
		return KindAny, nil
	}
	for name := range strings.SplitSeq(text, "+") {
		i := slices.Index(kindNames, strings.TrimSpace(name))
		if i < 0 {
			return 0, fmt.Errorf("kind=%s: want any, or some of these joined by +: %s", text, strings.Join(kindNames, ", "))
		}
		k |= 1 << i
	}
	return k, nil
}

// Trace is what a watched trial saw of the statements, in all its processes.
type Trace struct {
	Counts map[int]int `json:"counts"` // by ID, exact; a statement that never ran is absent
	// Hits are in the order of time. Of each statement they have the first 8, the last 4 (unless it ran
	// over 20,000 times), those that were held, and some more at which the goroutine changed.
	Hits       []Hit       `json:"hits,omitempty"`
	Goroutines []Goroutine `json:"goroutines,omitempty"`
	// Sites are by ID in the trace of a table of Lines, until the host has adopted it.
	Sites []Site `json:"sites,omitempty"`
}

// A Listing is what a trial that lists the tests has shown.
type Listing struct {
	Output  string
	Results []string // the names of the tests that it ran
	Table   *Table   // may be nil
}

// Hit is one arrival at a statement.
type Hit struct {
	Statement int           `json:"s"`
	Goroutine int           `json:"g"`  // an index of Trace.Goroutines, or -1 after some thousands of them
	At        time.Duration `json:"at"` // since the trial's start, as Call.At; before any hold
	Nth       int           `json:"n"`
	Case      int           `json:"case,omitempty"` // the one that a select took, from 1; zero if it never took one
	Held      time.Duration `json:"held,omitempty"`
}

// Goroutine is one that reached a statement.
type Goroutine struct {
	PID       int    `json:"pid"`
	ID        int    `json:"id"`                // as in a stack dump
	Parent    int    `json:"parent,omitempty"`  // the ID of the one that started it, which may have reached no statement
	Creator   string `json:"creator,omitempty"` // the function that did, such as testing.(*T).Run
	CreatedAt int    `json:"created_at"`        // the ID of the go statement, or -1 if it is not in the table
}

package hook

import "time"

// ShortestSleep is about as short as a real sleep can be. While idle time is skipped, a shorter delay is
// lazy: it lasts until nothing else can run, and so uses up no deadline.
const ShortestSleep = 100 * time.Microsecond

// Schedule draws a trial's delays from a seed. It needs a build that skips idle time. The same seed
// gives other delays once the code is edited, so it serves a search, and never a recipe.
type Schedule struct {
	Seed uint64 `json:"seed"`
	// By says what is drawn to be lazy, and one in Odds is.
	By   By  `json:"by,omitempty"`
	Odds int `json:"odds,omitempty"`
	// One in SleepOdds of the visits that were drawn sleeps instead, until the trial has been held for Allowance.
	Sleep     time.Duration `json:"sleep,omitempty"`
	SleepOdds int           `json:"sleep_odds,omitempty"`
	Allowance time.Duration `json:"allowance,omitempty"`
	// EdgesOnly delays a goroutine only where it starts, and just before and after it meets another.
	EdgesOnly bool `json:"edges_only,omitempty"`
}

// By says which visits share one draw of a delay: those of a kind of goroutine, of one goroutine, and so on.
type By uint8

// Goroutines are of one kind if they began at the same statement.
const (
	ByNothing By = iota // nothing is lazy, and any visit may sleep
	ByKind
	ByGoroutine
	ByStatement
	ByVisit
	ByKindAndVisit
)

// The bits of Memory.Marks.
const (
	Drawn   = 1 << iota // the schedule may delay the statement
	Meets               // goroutines can meet there
	Delayed             // the schedule did delay it
)

// Walker is what a schedule knows of one goroutine.
type Walker struct {
	id         int64
	first, nth int32 // it was the nth goroutine to begin at the statement first
	met        bool  // at its last statement
}

// Skipping is the state of a trial whose idle time is skipped.
type Skipping struct {
	Limit   time.Duration // on the skipped clock; zero for a trial in real time
	Skipped int64
	Probed  time.Duration // the part of Skipped that the self-test took
	Forked  uint32
	// Works says that the self-test of a traced trial passed.
	Works, OutOfTime, Copied bool
}

// Package place varies a trial by holding it somewhere. It has what is the same for every kind of place:
// the hold as a change, and the passes over a list of places. Packages statements and calls find the places.
package place

import (
	"cmp"
	"slices"
	"time"

	"github.com/racelab/racelab/lab/internal/agent/wire"
)

// Place is one occurrence of something that is worth holding.
type Place struct {
	Hold  wire.Hold // without its length
	Words string    // "daemon is held before write(pid)", or a statement's position and text
	Task  Task      // who came there in a watched trial
	At    time.Duration
	Score float64 // orders the places of one kind

	Times   int  // how often the hold fires in a trial, where that is more than once
	Repeats bool // it has other occurrences
	Broad   bool // its hold reaches many places
	Last    bool // it is the last of its task's at which a hold works
	Waits   bool // it says when a task is late, and not what for
}

// Task is a thread or a goroutine in one watched trial.
type Task struct{ Trial, Process, Thread int }

// ByTime orders places as they came up.
func ByTime(a, b *Place) int { return cmp.Compare(a.At, b.At) }

// Ranked sums the scores of equal holds, so that a place which seldom comes up sinks, and puts the likeliest first.
func Ranked(seen []*Place) []*Place {
	var places []*Place
	known := map[wire.Hold]*Place{}
	for _, p := range seen {
		if first := known[p.Hold]; first != nil {
			first.Score += p.Score
		} else {
			known[p.Hold], places = p, append(places, p)
		}
	}
	slices.SortStableFunc(places, func(a, b *Place) int { return cmp.Compare(b.Score, a.Score) })
	return places
}

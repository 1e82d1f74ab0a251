package search

import (
	"encoding/json"
	"slices"
	"time"

	"github.com/racelab/racelab/lab/internal/agent/hook"
	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/describe/condition"
	"github.com/racelab/racelab/lab/internal/search/measure"
)

// A Change is one thing that is done to a trial. The packages under vary make them.
type Change interface {
	Apply(*Setting)
	// Words is a clause for the finding's sentence.
	Words() string
}

// A Delay is a change that has a length, and so may have a margin.
type Delay interface {
	Change
	Length() time.Duration
	Lasting(time.Duration) Change
}

// Intrusive is a change whose mere machinery may fail a trial. Its Inert form has that machinery alone.
type Intrusive interface{ Inert() Change }

// Setting is all that a candidate's changes do.
type Setting struct {
	Holds    []wire.Hold
	Pins     []wire.Pin
	Axes     condition.Condition
	Schedule *wire.Schedule
	// Delay is about how long the trial is delayed in all.
	Delay time.Duration
}

// A Candidate is a set of changes. With none, it is the control.
type Candidate struct {
	Changes []Change
	// Quick trials skip idle time. What fails in them is only a lead, until it fails in real time too.
	Quick bool
	// luck has the pins, such as a seed, that keep the failure coming while Changes are being cut down.
	luck []Change
}

// Setting applies the changes in order.
func (c Candidate) Setting() Setting {
	setting := Setting{Axes: condition.Condition{}}
	for _, change := range c.withLuck().Changes {
		change.Apply(&setting)
	}
	return setting
}

// Key is equal for candidates that do the same.
func (c Candidate) Key() string {
	setting := c.Setting()
	text, _ := json.Marshal([]any{c.Quick, setting.Holds, setting.Pins, setting.Axes, setting.Schedule}) // plain data always encodes
	return string(text)
}

// With has other changes.
func (c Candidate) With(changes ...Change) Candidate { return Candidate{changes, c.Quick, c.luck} }

// withLuck has its luck among its changes.
func (c Candidate) withLuck() Candidate {
	if len(c.luck) == 0 {
		return c
	}
	return Candidate{Changes: slices.Concat(c.Changes, c.luck), Quick: c.Quick}
}

// Plus has further changes.
func (c Candidate) Plus(changes ...Change) Candidate {
	return c.With(slices.Concat(c.Changes, changes)...)
}

// Replacing has another change in the ith's place.
func (c Candidate) Replacing(i int, change Change) Candidate {
	return c.With(slices.Replace(slices.Clone(c.Changes), i, i+1, change)...)
}

// Main is the index of the longest delay, or -1.
func (c Candidate) Main() int {
	main, longest := -1, time.Duration(0)
	for i, change := range c.Changes {
		if length := lengthOf(change); length > longest {
			main, longest = i, length
		}
	}
	return main
}

// Length is that of the longest delay.
func (c Candidate) Length() time.Duration {
	if main := c.Main(); main >= 0 {
		return lengthOf(c.Changes[main])
	}
	return 0
}

func lengthOf(change Change) time.Duration {
	if delay, is := change.(Delay); is {
		return delay.Length()
	}
	return 0
}

// Lasting keeps the delays in proportion, with the longest at length.
func (c Candidate) Lasting(length time.Duration) Candidate {
	factor := float64(length) / float64(c.Length())
	return c.stretched(func(own time.Duration) time.Duration { return time.Duration(factor * float64(own)) })
}

// Lazy has delays that last only until nothing else can run, so that no timer expires on their account.
func (c Candidate) Lazy() Candidate {
	lengths := c.lengths(time.Duration(1<<63 - 1))
	lazy := c.stretched(func(own time.Duration) time.Duration {
		return time.Microsecond * time.Duration(1+slices.Index(lengths, own))
	})
	lazy.Quick = true
	return lazy
}

// sleeping turns lazy delays into sleeps that end in the same order, the last after length.
func (c Candidate) sleeping(length time.Duration) Candidate {
	lazy := c.lengths(hook.ShortestSleep)
	return c.stretched(func(own time.Duration) time.Duration {
		if rank := slices.Index(lazy, own); rank >= 0 {
			return max(length*time.Duration(rank+1)/time.Duration(len(lazy)), hook.ShortestSleep)
		}
		return own
	})
}

// lengths lists in order those below a bound.
func (c Candidate) lengths(below time.Duration) (lengths []time.Duration) {
	for _, change := range c.Changes {
		if length := lengthOf(change); 0 < length && length < below {
			lengths = append(lengths, length)
		}
	}
	slices.Sort(lengths)
	return slices.Compact(lengths)
}

func (c Candidate) stretched(to func(time.Duration) time.Duration) Candidate {
	c.Changes = slices.Clone(c.Changes)
	for i, change := range c.Changes {
		if length := lengthOf(change); length > 0 {
			c.Changes[i] = change.(Delay).Lasting(max(measure.Round(to(length)), time.Nanosecond))
		}
	}
	return c
}

// InRealTime is the candidate without skipping.
func (c Candidate) InRealTime() Candidate { return Candidate{Changes: c.Changes, luck: c.luck} }

// control has all that the candidate does to a trial besides its changes' purpose.
func (c Candidate) control() Candidate {
	var inert []Change
	for _, change := range c.withLuck().Changes {
		if intrusive, is := change.(Intrusive); is && intrusive.Inert() != nil && !slices.Contains(inert, intrusive.Inert()) {
			inert = append(inert, intrusive.Inert())
		}
	}
	return Candidate{Changes: inert, Quick: c.Quick}
}

func (c Candidate) isControl() bool {
	control := c.control()
	return len(control.Changes) == len(c.Changes) && control.Key() == c.Key()
}

// isWholeCause is true of a candidate that leaves nothing to timing. Its failure comes by chance in other trials, or
// by a delay that only stands in for it, so no further race is looked for there.
func (c Candidate) isWholeCause() bool { return c.Main() < 0 && len(c.Setting().Pins) > 0 }

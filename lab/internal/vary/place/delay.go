package place

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/racelab/racelab/lab/internal/agent/lines"
	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/report/page"
	"github.com/racelab/racelab/lab/internal/search"
)

// Delay is a hold at a place. One that only steers a select has no length.
type Delay struct {
	*Place
	For time.Duration
}

// Delays holds each place for as long.
func Delays(length time.Duration, places ...*Place) (changes []search.Change) {
	for _, p := range places {
		changes = append(changes, Delay{p, length})
	}
	return changes
}

// Main gives a candidate's longest delay and its index, if that is a hold.
func Main(c search.Candidate) (d Delay, index int, found bool) {
	if index = c.Main(); index >= 0 {
		d, found = c.Changes[index].(Delay)
	}
	return d, index, found
}

// Apply adds the hold.
func (d Delay) Apply(s *search.Setting) {
	hold := d.Hold
	hold.For = d.For
	s.Holds, s.Delay = append(s.Holds, hold), s.Delay+d.inAll()
}

func (d Delay) inAll() time.Duration { return d.For * time.Duration(max(d.Times, 1)) }

// Length is For.
func (d Delay) Length() time.Duration { return d.For }

// Lasting has another length.
func (d Delay) Lasting(length time.Duration) search.Change { return Delay{d.Place, length} }

// Edited has a changed copy of the place.
func (d Delay) Edited(edit func(*Place)) Delay {
	d.Place = new(*d.Place)
	edit(d.Place)
	return d
}

// Visits holds other occurrences. Zero is no bound.
func (d Delay) Visits(first, last int) Delay {
	return d.Edited(func(p *Place) {
		p.Hold.First, p.Hold.Last, p.Hold.Of, p.Repeats = first, last, 0, true
		if p.Times = max(last-first+1, 0); last == 0 {
			p.Times = holdsInTotal
		}
	})
}

// Inert is the machinery that a hold needs, where that can be felt.
func (d Delay) Inert() search.Change {
	switch {
	case lines.OnJVM(d.Hold.At.File), lines.InNode(d.Hold.At.File):
		return Attached{}
	case d.Hold.OnStatement():
		return nil
	case wire.OnRequest(d.Hold.Call):
		return Filter{d.Hold.Call}
	}
	return Filter{}
}

// Words follow "when".
func (d Delay) Words() string {
	if d.Hold.OnCall() {
		return d.Place.Words + d.occurrences(" such call", " such calls")
	}
	var does []string
	if d.For > 0 {
		does = append(does, "is "+page.Millis(wire.Milliseconds(d.For))+" late")
	}
	if d.Hold.Case != "" {
		does = append(does, "prefers the case `"+d.Hold.Case+"`")
	}
	words := d.Place.Words + " " + strings.Join(does, " and ") + strings.TrimPrefix(d.occurrences(" time", " times"), ",")
	if d.Hold.Goroutine > 0 {
		words += " in the " + humanize.Ordinal(d.Hold.Goroutine) + " " + Thread(d.Hold.At) + " to come there"
	}
	return words
}

func (d Delay) occurrences(one, many string) string {
	switch first, last := d.Hold.First, d.Hold.Last; {
	case !d.Repeats:
		return ""
	case first == -1:
		return ", the last" + one
	case first < 0:
		return fmt.Sprint(", the last ", -first, many)
	case first < last:
		return ", the " + humanize.Ordinal(first) + " to " + humanize.Ordinal(last) + many
	case first > 0 && last == 0:
		return ", from the " + humanize.Ordinal(first) + one + " on"
	case first > 0:
		return ", the " + humanize.Ordinal(first) + one
	}
	return ", each time"
}

// Filter hands a trial's system calls to the agent, and holds none. Call is one that is filtered only on request.
type Filter struct{ Call string }

// Apply adds a hold that never fires.
func (f Filter) Apply(s *search.Setting) {
	s.Holds = append(s.Holds, wire.Hold{Call: cmp.Or(f.Call, "setsid"), Program: wire.LabProgram, For: time.Nanosecond})
}

// Inert is the filter itself.
func (f Filter) Inert() search.Change { return f }

// Words follow "when".
func (f Filter) Words() string { return "its system calls are watched" }

// Attached has racelab within each JVM and Node process of a trial, and holds no line.
type Attached struct{}

// Apply adds a hold that never fires.
func (Attached) Apply(s *search.Setting) {
	s.Holds = append(s.Holds, wire.Hold{At: wire.Site{File: "-", Line: 1}, For: time.Nanosecond})
}

// Inert is the attachment itself.
func (a Attached) Inert() search.Change { return a }

// Words follow "when".
func (Attached) Words() string { return "its lines are watched" }

// Thread is the word for what runs a statement.
func Thread(at wire.Site) string {
	switch {
	case lines.OnJVM(at.File):
		return "thread"
	case lines.InNode(at.File):
		return "operation"
	}
	return "goroutine"
}

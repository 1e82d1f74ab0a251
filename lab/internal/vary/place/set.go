package place

import (
	"fmt"
	"hash/fnv"
	"slices"
	"time"

	"github.com/racelab/racelab/lab/internal/search"
	"github.com/racelab/racelab/lab/internal/search/measure"
	"github.com/racelab/racelab/lab/internal/store"
)

// holdsInTotal is how many of the longest holds a trial has room for.
const holdsInTotal = 4

// Limits are a hunt's, on its holds.
type Limits struct {
	MaxHold, MaxTotal time.Duration
	// Typical is how long a plain trial takes.
	Typical time.Duration
	// Skip, if set, is asked about each key that an earlier hunt gave in Tried.
	Skip func(key string) bool
}

// Short is the first length to try in real time.
func (l Limits) Short() time.Duration { return measure.Round(l.MaxHold / 25) }

// Medium lies between Short and MaxHold.
func (l Limits) Medium() time.Duration { return measure.Round(l.MaxHold * 3 / 10) }

// Room is how long holds of a length may delay one trial. They stay below a second in all, which many
// tests allow, unless the test takes so long itself that they are likely to be far apart.
func (l Limits) Room(length time.Duration) time.Duration {
	if length < l.MaxHold {
		return l.MaxTotal * 2 / 5
	}
	return min(max(l.MaxTotal*2/5, length+4*l.Typical), l.MaxTotal)
}

// Skips reports whether an earlier hunt has tried a key.
func (l Limits) Skips(key string) bool { return l.Skip != nil && l.Skip(key) }

// Set is the places of one kind in a hunt, and how far they have been tried.
type Set struct {
	Limits
	Search *search.Search
	Places []*Place
	// Load, if set, fills Places before a source's first turn. It may be called again.
	Load func()
	// Held says of each place that was tried whether its hold fired.
	Held map[*Place]bool
	// Tried has a key for each place and length under which a trial passed.
	Tried []string
}

// NewSet has no places yet.
func NewSet(s *search.Search, limits Limits) *Set {
	return &Set{Limits: limits, Search: s, Held: map[*Place]bool{}}
}

// keyOf names a try in a way that outlasts moved lines.
func keyOf(p *Place, length time.Duration, quick bool) string {
	hold, sum := p.Hold, fnv.New64a()
	hold.At.Line, hold.Of = 0, 0
	sum.Write([]byte(hold.String()))
	if quick {
		return fmt.Sprintf("%x,for=%s quick", sum.Sum64(), length)
	}
	return fmt.Sprintf("%x,for=%s", sum.Sum64(), length)
}

// List is a source that works through lists of candidates. Each list is made when the one before is done.
type List struct {
	set     *Set
	lists   []func() []search.Candidate
	queue   []search.Candidate
	running int
	loaded  bool
}

// List makes a source of the set's places.
func (set *Set) List(lists ...func() []search.Candidate) *List { return &List{set: set, lists: lists} }

// ListLoaded is for a list that loads what places it needs.
func (set *Set) ListLoaded(list func() []search.Candidate) *List {
	return &List{set: set, lists: []func() []search.Candidate{list}, loaded: true}
}

// Begin loads the places.
func (l *List) Begin() {
	if l.set.Load != nil && !l.loaded {
		l.set.Load()
	}
}

// Next gives the next candidate.
func (l *List) Next() (search.Request, bool) {
	for len(l.queue) == 0 && len(l.lists) > 0 && l.running == 0 {
		l.queue, l.lists = l.lists[0](), l.lists[1:]
	}
	if len(l.queue) == 0 {
		return search.Request{}, false
	}
	next := l.queue[0]
	l.queue, l.running = l.queue[1:], l.running+1
	return search.Request{Candidate: next}, true
}

// Saw tries again by halves a group that met a known failure, which may have hidden another.
func (l *List) Saw(r search.Request, trials []search.Trial) {
	l.running--
	for _, t := range trials {
		for i, change := range r.Changes {
			d := change.(Delay)
			l.set.Held[d.Place] = l.set.Held[d.Place] || i < len(t.Held) && t.Held[i] > 0
			if t.Status == store.Pass && d.For == r.Length() {
				l.set.Tried = append(l.set.Tried, keyOf(d.Place, d.For, r.Quick))
			}
		}
		isGroup := !slices.ContainsFunc(r.Changes, func(change search.Change) bool { return change.(Delay).For != r.Length() })
		if half := len(r.Changes) / 2; half > 0 && isGroup && t.Status != store.Pass && (t.FailedAsKnown() || !t.Failed()) {
			// A little later, so that one failure does not take the whole pass's turn.
			const later = 8
			l.queue = slices.Insert(l.queue, min(later*len(r.Changes), len(l.queue)), r.With(r.Changes[:half]...), r.With(r.Changes[half:]...))
		}
	}
}

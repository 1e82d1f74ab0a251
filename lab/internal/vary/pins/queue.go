package pins

import (
	"slices"
	"time"

	"github.com/racelab/racelab/lab/internal/agent/pin"
	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/search"
)

// A Probe is one trial that a cause asks for.
type Probe struct {
	search.Candidate
	// Counted says that a failure of it is the test's own, so that the search may follow it.
	Counted bool
	// Then, if set, reads the trial, and gives the probes that come next.
	Then func(search.Trial) []Probe
}

// Queue makes a source and a refiner of a cause.
type Queue struct {
	Cause
	Bench *Bench
	// Longest, if set, is the most time that its trials may take.
	Longest time.Duration

	waiting []Probe
	running map[string]Probe
	tried   bool
	spent   time.Duration
}

// Begin asks the cause for its probes.
func (q *Queue) Begin() { q.waiting, q.running = q.Probes(q.Bench), map[string]Probe{} }

// Ran reports whether it had a trial of its own, or a part in the first watched one.
func (q *Queue) Ran() bool {
	kind := pin.Kind(q.Kind())
	return q.tried || q.Begun() && q.Bench.survey != nil && seededWords[kind] != "" && len(q.Bench.Uses(kind)) > 0
}

// Begun reports whether it has had a turn.
func (q *Queue) Begun() bool { return q.running != nil }

// Unfinished is false before it has begun.
func (q *Queue) Unfinished() bool { return len(q.waiting) > 0 }

// Next gives a vetted candidate even after Longest.
func (q *Queue) Next() (search.Request, bool) {
	if len(q.waiting) == 0 || q.Longest > 0 && q.spent > q.Longest && !q.waiting[0].Counted {
		return search.Request{}, false
	}
	p := q.waiting[0]
	q.waiting, q.running[p.Key()] = q.waiting[1:], p
	r := q.Bench.request(p.Candidate)
	r.Tentative = !p.Counted
	return r, true
}

// Saw puts what follows from a trial at the front.
func (q *Queue) Saw(r search.Request, trials []search.Trial) {
	p := q.running[r.Key()]
	delete(q.running, r.Key())
	for _, t := range trials {
		if q.tried, q.spent = true, q.spent+wire.Duration(t.MS); p.Then != nil {
			q.waiting = slices.Concat(p.Then(t), q.waiting)
		}
	}
}

// Forms asks the cause.
func (q *Queue) Forms(goal search.Goal, l *search.Lead) []search.Candidate {
	if len(l.Setting().Pins) == 0 {
		return nil
	}
	return q.Cause.Forms(q.Bench, goal, l)
}

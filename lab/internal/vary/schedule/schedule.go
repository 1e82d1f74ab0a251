// Package schedule varies a Go test by whole schedules, each drawn from a seed. One quick trial then has
// many delays, also on paths that no plain trial takes. A schedule that fails is cut down to its
// statements and then to single holds, so none ever reaches a recipe.
package schedule

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/racelab/racelab/lab/internal/agent/hook"
	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/search"
	"github.com/racelab/racelab/lab/internal/vary/place"
	"github.com/racelab/racelab/lab/internal/vary/statements"
)

// Draw is a schedule, or its part at one statement.
type Draw struct {
	*wire.Schedule
	only int // an ID, or everywhere
}

const everywhere = -1

// Apply joins the parts of one schedule.
func (d Draw) Apply(s *search.Setting) {
	if s.Schedule == nil {
		s.Schedule = new(*d.Schedule)
	}
	if d.only != everywhere {
		s.Schedule.Only = append(s.Schedule.Only, d.only)
	}
}

// Words follow "when".
func (d Draw) Words() string { return "goroutines run in a drawn order" }

// Length is the longest delay that it draws.
func (d Draw) Length() time.Duration { return cmp.Or(d.Sleep, statements.Lazy) }

// Lasting leaves the schedule as it is.
func (d Draw) Lasting(time.Duration) search.Change { return d }

// Schedules is the source.
type Schedules struct {
	*statements.Statements
	// Drawn is how many have been tried, and Delayed has the statements that they delayed.
	Drawn   int
	Delayed map[int]bool

	left          int
	visits, edges int // that a schedule draws among, about
	counts        map[int]int
	sleeps        []*sleep
	// avoided are the statements at which a sleep brought about a known failure, with the shortest that did.
	avoided map[int]time.Duration
}

// sleep is one length that a schedule may have, and how its trials went.
type sleep struct {
	length       time.Duration
	weight       float64
	tried, known int
}

// Key is in Tried once all schedules have been drawn.
const Key = "schedules"

// New draws more schedules for a test that reaches more places.
func New(st *statements.Statements, traced []search.Trial) *Schedules {
	const fewest, hot = 60, 100
	s := &Schedules{Statements: st, Delayed: map[int]bool{}, counts: map[int]int{}, avoided: map[int]time.Duration{}}
	s.sleeps = []*sleep{{weight: 4}, {length: st.Short() / 10, weight: 1}, {length: st.Short(), weight: 1.5}, {length: st.Medium(), weight: 1.5}, {length: st.MaxHold, weight: 1}}
	for _, t := range traced {
		if t.Trace != nil {
			for id, count := range t.Trace.Counts {
				s.counts[id] = max(s.counts[id], count)
			}
		}
	}
	for id, count := range s.counts {
		if s.visits += min(count, hot); st.Table.Statements[id].Kind.Has(wire.KindMeets) {
			s.edges += 2 * min(count, hot)
		}
	}
	if !st.Skips(Key) && len(st.Places) > 0 {
		s.left = fewest + 2*len(st.Places)
	}
	return s
}

// Begin has nothing to do.
func (s *Schedules) Begin() {}

// Next begins with lazy schedules.
func (s *Schedules) Next() (search.Request, bool) {
	const lazyFirst = 16
	c, more := s.Draw(s.Drawn >= lazyFirst)
	return search.Request{Candidate: c}, more
}

// Draw gives a schedule that is lazy, or may sleep too.
func (s *Schedules) Draw(maySleep bool) (search.Candidate, bool) {
	if s.left--; s.left == 0 {
		s.Tried = append(s.Tried, Key)
	}
	if s.left < 0 {
		return search.Candidate{}, false
	}
	random := s.Search.Random
	among := func(values ...int) int { return values[random.IntN(len(values))] }
	drawn := hook.Schedule{Seed: random.Uint64(), By: hook.By(1 + random.IntN(int(hook.ByKindAndVisit))), EdgesOnly: random.IntN(4) > 0}
	if maySleep {
		drawn.Sleep = s.nextSleep()
	}
	if drawn.Odds = among(2, 2, 4, 8); drawn.By >= hook.ByStatement {
		drawn.Odds = among(2, 8, 32, 128)
	}
	schedule := &wire.Schedule{}
	if drawn.Sleep > 0 {
		visits := s.visits
		if drawn.EdgesOnly {
			visits = min(s.edges+1, visits)
		}
		if drawn.By == hook.ByKindAndVisit || random.IntN(3) == 0 {
			drawn.By, drawn.Odds = hook.ByNothing, 1
		}
		drawn.Allowance = s.Room(drawn.Sleep)
		// Sleeps of several goroutines overlap, so there is room for more than the allowance has.
		wanted := max(int(drawn.Allowance/drawn.Sleep)*among(1, 2, 4, 8)/4, 1)
		drawn.SleepOdds = max(visits/drawn.Odds/wanted, 1)
	}
	for id, shortest := range s.avoided {
		if shortest <= drawn.Sleep {
			schedule.Except = append(schedule.Except, id)
		}
	}
	schedule.Schedule = drawn
	return search.Candidate{Changes: []search.Change{Draw{schedule, everywhere}}, Quick: true}, true
}

// nextSleep favours the lengths whose trials do not end in a known failure.
func (s *Schedules) nextSleep() time.Duration {
	weights, sum := make([]float64, len(s.sleeps)), 0.0
	for i, one := range s.sleeps {
		sum += one.weight * (1 - float64(one.known)/float64(one.tried+4))
		weights[i] = sum
	}
	i, _ := slices.BinarySearch(weights, s.Search.Random.Float64()*sum)
	return s.sleeps[i].length
}

// Saw steers later schedules away from the failures that are known.
func (s *Schedules) Saw(r search.Request, trials []search.Trial) {
	length := r.Setting().Schedule.Sleep
	own := s.sleeps[slices.IndexFunc(s.sleeps, func(one *sleep) bool { return one.length == length })]
	for _, t := range trials {
		if t.Skipping == nil {
			continue
		}
		s.Drawn, own.tried = s.Drawn+1, own.tried+1
		for _, id := range t.Skipping.Delayed {
			s.Delayed[id] = true
		}
		if !t.FailedAsKnown() {
			continue
		}
		own.known++
		for _, step := range slices.Backward(t.Skipping.Steps) {
			if step.Held >= hook.ShortestSleep {
				s.avoided[step.Statement] = step.Held
				break
			}
		}
	}
}

// Avoid keeps schedules from the statements whose holds are known to fail.
func (s *Schedules) Avoid(holds []wire.Hold) {
	for _, hold := range holds {
		if found, err := s.Table.Find(hold.At); hold.OnStatement() && err == nil {
			s.avoided[found.ID] = 0
		}
	}
}

// Forms splits a schedule into its statements, and those into holds.
func (s *Schedules) Forms(goal search.Goal, lead *search.Lead) (forms []search.Candidate) {
	const fewSteps, mostSteps, fewStatements = 24, 400, 8
	failing := lead.Failing()
	if goal != search.Finer || lead.Setting().Schedule == nil || failing.Skipping == nil || len(failing.Skipping.Steps) == 0 {
		return nil
	}
	draw, steps := lead.Changes[0].(Draw), failing.Skipping.Steps
	last, longest := map[int]int{}, map[int]time.Duration{}
	for i, step := range steps {
		last[step.Statement], longest[step.Statement] = i, max(longest[step.Statement], step.Held)
	}
	ids := slices.SortedFunc(maps.Keys(last), func(a, b int) int { return last[a] - last[b] })
	var parts, visits, whole []search.Change
	for _, id := range ids {
		every := statements.At(s.Table.Statements[id])
		every.Repeats, every.Times = s.counts[id] > 1, s.counts[id]
		parts, whole = append(parts, Draw{draw.Schedule, id}), append(whole, place.Delay{Place: every, For: longest[id]})
	}
	for _, step := range steps[max(0, len(steps)-mostSteps):] {
		// It may come more often than in a plain trial, and then is not the last time.
		count := max(s.counts[step.Statement], step.Nth)
		if step.Nth > 1 && step.Nth != s.counts[step.Statement] {
			count++
		}
		visits = append(visits, place.Delay{Place: statements.Visit(s.Table, step, count), For: step.Held})
	}
	switch {
	case draw.only == everywhere && len(steps) <= fewSteps:
		return []search.Candidate{lead.With(visits...), lead.With(parts...)}
	case draw.only == everywhere:
		return []search.Candidate{lead.With(parts...)}
	case len(ids) > fewStatements:
		return nil
	case len(steps) <= 2*len(ids):
		return []search.Candidate{lead.With(visits...), lead.With(whole...)}
	}
	return []search.Candidate{lead.With(whole...), lead.With(visits...)}
}

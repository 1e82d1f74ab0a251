package calls

import (
	"slices"
	"sync"

	"github.com/samber/lo"

	"github.com/racelab/racelab/lab/internal/agent/lines"
	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/search"
	"github.com/racelab/racelab/lab/internal/vary/place"
)

// Calls varies a trial by holding its system calls.
type Calls struct {
	*place.Set
	// Watched is nil until some trials have been, and where they cannot be.
	Watched *Watched
	// Passing are the watched trials that passed, and Stuck is one where each ran out of time.
	Passing []search.Trial
	Stuck   []search.Trial
	// Unnamed counts the places that are too unlikely to be tried.
	Unnamed int
	// Truncated says that a trial made more calls than are listed.
	Truncated bool

	// BesideLines says that the lines of the JVM and of Node are held too, which name their races better.
	BesideLines bool

	private []string
}

// Heeded leaves out what the lines stand for: all that those runtimes do, but to meet other programs.
func (c *Calls) Heeded(trace Trace) Trace {
	hasOthers := slices.ContainsFunc(trace, isOthers)
	return slices.DeleteFunc(slices.Clone(trace), func(call wire.Call) bool {
		meets := slices.Contains([]string{"bind", "listen", "connect", "kill", "exit_group", "sigaction"}, call.Name)
		return c.BesideLines && !isOthers(call) && (!meets || !hasOthers)
	})
}

// isOthers is true of a call that neither the JVM nor Node makes.
func isOthers(c wire.Call) bool { return !lines.IsRuntime(c.Program) && c.Program != wire.LabProgram }

// Filtered is the control of every hold on a call.
var Filtered = search.Candidate{Changes: []search.Change{place.Filter{}}}

// New watches the command once a source needs that. No hold will contain a word of private.
func New(s *search.Search, limits place.Limits, private []string) *Calls {
	c := &Calls{Set: place.NewSet(s, limits), private: private}
	c.Load = sync.OnceFunc(c.watch)
	return c
}

// watch runs few trials while all pass, and more to size up a failure.
func (c *Calls) watch() {
	const few, enoughStuck, most = 2, 3, 10
	failsAnew := func(t search.Trial) bool { return t.CutShort || c.Search.FailsAnew(t) }
	one := search.Request{Candidate: Filtered, Purpose: search.Measure, Watch: true, Patient: true}
	var trials []search.Trial
	for len(trials) < few || len(trials) < most && slices.ContainsFunc(trials, failsAnew) {
		next := c.Search.Trials(one, 1, nil)
		if len(next) == 0 {
			return
		}
		if trials = append(trials, next...); len(trials) >= enoughStuck && next[0].CutShort {
			break
		}
	}
	if !slices.ContainsFunc(trials, func(t search.Trial) bool { return !t.CutShort }) {
		c.Stuck = trials
		return
	}
	if c.Search.Settled(func(r *search.Record) bool { return c.Search.Control(Filtered, r).Always() }) {
		return
	}
	// A new container shows what is the same only within one.
	one.Candidate, one.Purpose, one.Apart = Filtered.With(asking(tracesOf(trials))...), search.Explore, true
	trials = append(trials, c.Search.Trials(one, few, nil)...)
	c.Passing = slices.DeleteFunc(slices.Clone(trials), failsAnew)
	failed := slices.DeleteFunc(trials, func(t search.Trial) bool { return !failsAnew(t) })
	traces := tracesOf(slices.Concat(c.Passing, failed))
	traces = traces[:min(max(len(c.Passing), few), 2*few, len(traces))]
	c.Truncated, c.Watched = len(traces[0]) >= wire.MaxWatchedCalls, Read(traces, c.private)
	c.Places, c.Unnamed = Read(lo.Map(traces, func(t Trace, _ int) Trace { return c.Heeded(t) }), c.private).Places()
	c.Places = favourOvertaken(c.Places, tracesOf(failed), tracesOf(c.Passing))
}

func tracesOf(trials []search.Trial) (traces []Trace) {
	for _, t := range trials {
		traces = append(traces, t.Calls)
	}
	return traces
}

// Source holds each call for the longest time, then the likeliest briefly, and then several at once.
func (c *Calls) Source() search.Source {
	const mixtures = 50
	return c.List(append(c.Pass(c.MaxHold, c.MaxHold/10, false), c.Mixtures(c.MaxHold, mixtures, false)...)...)
}

// Reached lists the places that a hold, which may be a broad one, would count.
func (c *Calls) Reached(hold wire.Hold) []*place.Place {
	c.Load()
	return slices.DeleteFunc(slices.Clone(c.Places), func(p *place.Place) bool { return !c.Watched.Reaches(hold, p) })
}

// Forms narrows a broad hold to its places, and moves a hold to a later call of its thread.
func (c *Calls) Forms(goal search.Goal, lead *search.Lead) []search.Candidate {
	from, movable := place.Movable(lead)
	if !movable || !from.Hold.OnCall() {
		return nil
	}
	if from.Broad && goal == search.Finer {
		reached := c.Reached(from.Hold)
		return c.Groups(reached[:min(len(reached), place.Likeliest)], c.MaxHold, false)
	} else if from.Broad || goal != search.Sharper {
		return nil
	}
	later := slices.DeleteFunc(slices.Clone(c.Places), func(p *place.Place) bool { return p.Task != from.Task || p.At <= from.At || p.Waits })
	slices.SortStableFunc(later, place.ByTime)
	return c.Later(lead, later)
}

package search

import (
	"slices"
	"time"

	"github.com/racelab/racelab/lab/internal/agent/failure"
	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/experiment"
	"github.com/racelab/racelab/lab/internal/store"
)

// Lab runs the search's trials.
type Lab interface {
	// Prepare builds what a request needs.
	Prepare(Request)
	// Run is called by up to Width goroutines at once. It gives fewer trials, or errors, where the lab cannot run them.
	Run(Request) []Trial
	// Width is how many of so many trials of a request should run at once.
	Width(r Request, trials int) int
	// Takes is about how long one of them does, in real time.
	Takes(Request) time.Duration
	// Stopped says that no further trial will run.
	Stopped() bool
	// Slower says that a trial which was cut short can end by itself after so long.
	Slower(Candidate, time.Duration)
	// Renew gives the next trials new containers. With always, it does so after each failure from now on.
	Renew(always bool)
}

// Purpose says how carefully trials must be run.
type Purpose int

// The purposes.
const (
	Explore  Purpose = iota // side by side, so that they are each other's load
	Measure                 // with the cores mostly idle, on the user's own runtime
	Confirm                 // likewise, and stored
	Baseline                // stored too. It is the command as given, so its time limit is its own
)

// A Request is consecutive trials of one candidate.
type Request struct {
	Candidate
	Purpose Purpose
	Count   int // 0 means 1
	// Patient trials get the long time limit. The others are cut short soon.
	Patient bool
	// Lasts is about how long a trial takes to fail, where that is known.
	Lasts        time.Duration
	Trace, Watch bool
	// Tentative trials may fail from how they are run, so only their source hears of that.
	Tentative bool
	// Apart asks for a container of its own for each trial that can run at once.
	Apart bool
}

// A Trial is a result as the search reads it.
type Trial struct {
	experiment.Result
	// Wanted are its failures that the search is for.
	Wanted []failure.Failure
	// CutShort says that it was given up early, or slowed so far that a sound deadline may have passed.
	// Wanted then only says where it was.
	CutShort bool
	// AfterFailure says that an earlier trial had failed in its container.
	AfterFailure bool

	records []*Record
}

func isError(t Trial) bool { return t.Status == store.Error }

// Duration counts the time that was skipped too.
func (t Trial) Duration() time.Duration {
	ran := wire.Duration(t.MS)
	if t.Skipping != nil {
		return ran + t.Skipping.Time
	}
	return ran
}

// Failed reports whether it had a wanted failure, or was cut short.
func (t Trial) Failed() bool { return len(t.Wanted) > 0 || t.CutShort }

// FailedAsKnown is true if it failed only in ways that are explained already.
func (t Trial) FailedAsKnown() bool {
	return len(t.records) > 0 && !slices.ContainsFunc(t.records, func(r *Record) bool { return !r.isExplained() })
}

// stream runs requests until next has none, and shows each its trials. Both functions run in the caller's goroutine.
func (s *Search) stream(width int, next func() (Request, bool), each func(index int, r Request, trials []Trial)) {
	type answer struct {
		index   int
		request Request
		trials  []Trial
	}
	answers := make(chan answer)
	for started, running := 0, 0; ; running-- {
		for ; running < width && !s.Lab.Stopped(); started, running = started+1, running+1 {
			r, more := next()
			if !more {
				break
			}
			s.Lab.Prepare(r)
			go func(index int) { answers <- answer{index, r, s.Lab.Run(r)} }(started)
		}
		if running == 0 {
			return
		}
		a := <-answers
		trials := a.trials
		if a.request.Tentative {
			s.Tried += len(trials)
		} else if s.Count(a.request.Candidate, trials); s.Saw != nil {
			s.Saw(a.request, trials)
		}
		// What is tried for one failure often brings another, with few changes.
		if s.following != nil && a.request.Purpose == Explore && !a.request.isControl() && a.request.luck == nil {
			s.Suspect(a.request.Candidate, trials)
		}
		each(a.index, a.request, slices.DeleteFunc(slices.Clone(trials), isError))
	}
}

// Each gives the trials of each request. Once enough, which may be nil, is true of a trial, no further one starts.
func (s *Search) Each(requests []Request, enough func(Trial) bool) [][]Trial {
	all, started, done := make([][]Trial, len(requests)), 0, false
	if len(requests) == 0 {
		return nil
	}
	// One that needs the cores to itself makes all wait their turn.
	width := s.Lab.Width(requests[0], len(requests))
	for _, r := range requests[1:] {
		if width > 1 && len(r.Setting().Axes) > 0 {
			width = min(width, s.Lab.Width(r, len(requests)))
		}
	}
	s.stream(width, func() (Request, bool) {
		if done || started == len(requests) {
			return Request{}, false
		}
		started++
		return requests[started-1], true
	}, func(index int, _ Request, trials []Trial) {
		all[index], done = trials, done || enough != nil && slices.ContainsFunc(trials, enough)
	})
	return all
}

// Trials runs so many of one request, side by side where the lab allows that.
func (s *Search) Trials(r Request, count int, enough func(Trial) bool) []Trial {
	// A block has a fixed cost, and under a quota its first trial is not like the rest.
	if r.Count = 1; len(r.Setting().Axes) > 0 && s.Lab.Width(r, count) == 1 {
		r.Count = min(count, axisBlock)
	}
	return slices.Concat(s.Each(slices.Repeat([]Request{r}, (count+r.Count-1)/r.Count), enough)...)
}

const axisBlock = 5

// Drain runs all that a source has, and follows no failure. It stops once saw is false.
func (s *Search) Drain(source Source, saw func(Request, Trial) bool) {
	const many = 200
	source.Begin()
	for first, more := source.Next(); more; first, more = source.Next() {
		pending := &first
		s.stream(s.Lab.Width(first, many), func() (Request, bool) {
			if r := pending; r != nil {
				pending = nil
				return *r, true
			} else if !more {
				return Request{}, false
			}
			return source.Next()
		}, func(_ int, r Request, trials []Trial) {
			source.Saw(r, trials)
			more = more && !slices.ContainsFunc(trials, func(t Trial) bool { return !saw(r, t) })
		})
		if !more || s.Lab.Stopped() {
			return
		}
	}
}

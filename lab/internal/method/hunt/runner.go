package hunt

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/samber/lo"

	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/experiment"
	"github.com/racelab/racelab/lab/internal/search"
	"github.com/racelab/racelab/lab/internal/store"
	"github.com/racelab/racelab/lab/internal/vary/place"
)

// Runner runs the trials of a method that chooses them itself. After an error, or the budget's end, it gives none.
type Runner struct {
	h      *hunter
	traced []search.Trial
}

// NewRunner runs nothing yet.
func NewRunner(ctx context.Context, e *experiment.Experiment, options Options) *Runner {
	return &Runner{h: newHunter(ctx, e, options)}
}

// Stored runs one trial on the user's build, and keeps it in the options' Stage. A limit of zero is the command's own.
// It gives nil if the trial did not run, and a trial that ended in an error of the lab as it is.
func (r *Runner) Stored(request search.Request, limit time.Duration) *search.Trial {
	request.Purpose = search.Confirm
	if r.h.searchBuild == nil && slices.ContainsFunc(request.Setting().Pins, wire.Pin.NeedsLibrary) {
		r.h.buildForSearch()
	}
	r.h.Prepare(request)
	block := r.h.block(request, request.Setting())
	block.Trace = request.Trace
	trials := r.h.run(request, block, limit)
	if len(trials) == 0 {
		return nil
	}
	if trials[0].Status != store.Error {
		r.h.loop.Tried++
	}
	return &trials[0]
}

// Calibrate comes before Trials, with about the time of a plain trial. It reports whether trials can be quick.
func (r *Runner) Calibrate(typical time.Duration) (quick bool) {
	h := r.h
	h.buildForSearch()
	r.traced = h.probe(2)
	h.quick = h.quick && slices.ContainsFunc(r.traced, passed)
	h.setLimits([]search.Trial{{Result: experiment.Result{Trial: store.Trial{MS: wire.Milliseconds(typical)}}}})
	return h.quick
}

// Trials are not stored. One that is not patient is cut short soon after its delays have ended.
func (r *Runner) Trials(c search.Candidate, count int, patient bool) []search.Trial {
	defer r.h.experiment.ShareCores()()
	request := search.Request{Candidate: c, Purpose: search.Measure, Patient: patient}
	if c.Quick {
		request.Purpose, request.Patient = search.Explore, false
	}
	return r.h.loop.Trials(request, count, nil)
}

// A Course is the way of the goroutine that a trial held longest, through the user's statements.
type Course struct {
	UpTo, After []wire.Site       // the held statement is the last of UpTo
	Visits      map[wire.Site]int // for each of After, which visit of the whole trial came first
	StartedAt   *wire.Site        // nil unless one go statement of the user's started all that were held
	Failed      bool
}

// Course runs one trial.
func (r *Runner) Course(c search.Candidate) (course Course) {
	trials := r.h.loop.Trials(search.Request{Candidate: c, Trace: true}, 1, nil)
	if len(trials) == 0 || trials[0].Trace == nil || r.h.searchBuild == nil {
		return course
	}
	trace, all := trials[0].Trace, r.h.searchBuild.Statements.Statements
	late := lo.MaxBy(trace.Hits, func(a, b wire.Hit) bool { return a.Held > b.Held })
	course.Visits = map[wire.Site]int{}
	for _, hit := range trace.Hits {
		switch s := all[hit.Statement]; {
		case late.Held == 0 || hit.Goroutine != late.Goroutine || s.Foreign:
		case hit.At <= late.At:
			course.UpTo = append(course.UpTo, s.Site)
		default:
			course.After = append(course.After, s.Site)
			course.Visits[s.Site] = cmp.Or(course.Visits[s.Site], hit.Nth)
		}
	}
	starts := lo.Uniq(lo.FilterMap(trace.Hits, func(hit wire.Hit, _ int) (int, bool) {
		if hit.Goroutine < 0 {
			return -1, hit.Held > 0
		}
		return trace.Goroutines[hit.Goroutine].CreatedAt, hit.Held > 0
	}))
	if len(starts) == 1 && starts[0] >= 0 && !all[starts[0]].Foreign {
		course.StartedAt = &all[starts[0]].Site
	}
	course.Failed = len(trials[0].Wanted) > 0
	return course
}

// Places lists where the command can be held, the likeliest first: its statements, or else its system calls.
func (r *Runner) Places() []*place.Place {
	h := r.h
	if !h.quick && h.searchBuild != nil {
		r.traced = h.traceInRealTime(1)
	}
	if h.vary(r.traced); h.statements != nil {
		return h.statements.Places
	}
	h.calls.Load()
	return h.calls.Places
}

// Close gives the coverage of the trials, and the first error.
func (r *Runner) Close() (*Hunt, error) {
	r.h.countCoverage()
	return &r.h.answer, r.h.failure()
}

package hunt

import (
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"
	"golang.org/x/sync/errgroup"

	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/describe/condition"
	"github.com/racelab/racelab/lab/internal/describe/plan"
	"github.com/racelab/racelab/lab/internal/experiment"
	"github.com/racelab/racelab/lab/internal/method/hunt/place"
	"github.com/racelab/racelab/lab/internal/store"
)

// The stages of a hunt's cells. The cells that confirm a finding have none.
const (
	stagePlain   = "plain"
	stageWatch   = "watch"
	stageSearch  = "search"
	stageMargin  = "margin"
	stageConfirm = ""
)

// patience is the deadline that a correct program is taken to have at least.
const patience = 5 * time.Second

// A change is what the search adds to the command's own condition.
type change struct {
	places []*place.Place
	length time.Duration // of each hold
	cpu    condition.Condition
}

func (c change) size() int { return len(c.places) + len(c.cpu) }

func (h *hunter) holds(c change) []wire.Hold {
	var holds []wire.Hold
	for _, p := range c.places {
		hold := p.Hold
		hold.For, hold.Total = c.length, h.maxTotal
		holds = append(holds, hold)
	}
	return holds
}

func (h *hunter) conditionOf(c change) condition.Condition {
	under := condition.Condition{}
	maps.Copy(under, h.Base)
	maps.Copy(under, c.cpu)
	if len(c.places) > 0 {
		under[condition.Hold] = wire.FormatHolds(append(h.holds(c), h.Base.Holds()...))
	}
	return under
}

func (h *hunter) cell(c change, stage string) *plan.Cell {
	cell := plan.NewCell(h.Subject, h.Arm, h.conditionOf(c)).InStage(stage)
	if h.limit > 0 {
		cell = cell.WithTimeout(h.limit)
	}
	return cell
}

// A trial is a result as the search reads it.
type trial struct {
	experiment.Result
	// stalled says that it ran out of time, or was slowed so far that a sound deadline may have passed.
	// Nothing that failed in it counts as a wrong result.
	stalled bool
}

func (t trial) duration() time.Duration { return time.Duration(t.MS * float64(time.Millisecond)) }

// broken lists the tests that failed, without those that failed only through a subtest.
func (t trial) broken() []string {
	if t.Status != store.Fail || t.stalled {
		return nil
	}
	names := lo.FilterMap(t.Tests, func(test store.Test, _ int) (string, bool) { return test.Name, test.Failed })
	if len(names) == 0 {
		return []string{wholeCommand}
	}
	return leaves(names)
}

func (t trial) signatureOf(test string) string {
	if i := slices.IndexFunc(t.Tests, func(t store.Test) bool { return t.Name == test }); i >= 0 {
		return t.Tests[i].Signature
	}
	return t.Signature
}

func leaves(names []string) []string {
	parents := map[string]bool{}
	for _, name := range names {
		if slash := strings.LastIndexByte(name, '/'); slash >= 0 {
			parents[name[:slash]] = true
		}
	}
	return slices.DeleteFunc(names, func(name string) bool { return parents[name] })
}

func tally(trials []trial, test string) store.Score {
	return store.Score{Trials: len(trials), Failures: lo.CountBy(trials, func(t trial) bool { return slices.Contains(t.broken(), test) })}
}

// brokenIn lists each test that failed in any of the trials.
func brokenIn(trials []trial) []string {
	return slices.Compact(slices.Sorted(slices.Values(lo.FlatMap(trials, func(t trial, _ int) []string { return t.broken() }))))
}

// A request is one block of trials.
type request struct {
	change
	stage string
	count int
	watch bool
}

// run runs a block with the cores to itself.
func (h *hunter) run(r request) (trials []trial) {
	blocks := 1
	if h.spoils {
		blocks, r.count = r.count, 1
	}
	for range blocks {
		trials = append(trials, h.runAll(1, r)[0]...)
	}
	return trials
}

// runTogether runs blocks side by side on the same cores. Held trials mostly sleep, so this is many
// times faster; what it turns up is only a suspect.
func (h *hunter) runTogether(requests ...request) [][]trial {
	h.lab.ShareCores(true)
	defer h.lab.ShareCores(false)
	return h.runAll(h.width(), requests...)
}

// runEach runs one trial of each change, together.
func (h *hunter) runEach(changes []change) [][]trial {
	requests := make([]request, len(changes))
	for i, c := range changes {
		requests[i] = request{change: c, stage: stageSearch, count: 1}
	}
	return h.runTogether(requests...)
}

// width is how many trials run together.
func (h *hunter) width() int {
	if h.Subject.Scenario.Network || h.Base.CPUs() > 0 || h.Base.Load() > 0 || h.Base.Cores() > 0 || h.Subject.Scenario.Beside != "" {
		return 1 // they could meet outside their containers, or change each other's condition
	}
	perCPU := 3
	if h.typical > h.MaxHold {
		perCPU = 2
	}
	return min(perCPU*h.lab.Host().CPUs, 12)
}

// runAll gives each request's trials, without the lab's errors. It gives fewer once the hunt has stopped.
func (h *hunter) runAll(width int, requests ...request) [][]trial {
	trials := make([][]trial, len(requests))
	if h.stopped() {
		return trials
	}
	ctx, cancel := h.budget.Context(h.ctx)
	defer cancel()
	results, errs := make([][]experiment.Result, len(requests)), make([]error, len(requests))
	var group errgroup.Group
	group.SetLimit(width)
	for i, r := range requests {
		block := plan.Block{Cell: h.cell(r.change, r.stage), Count: r.count, Watch: r.watch}
		group.Go(func() error {
			results[i], errs[i] = h.lab.Trials(ctx, block)
			return nil
		})
	}
	_ = group.Wait() // the errors are kept apart
	for i, r := range requests {
		for _, result := range results[i] {
			if result.Status != store.Error {
				trials[i] = append(trials[i], h.read(r.change, result))
			}
		}
		if errs[i] != nil && ctx.Err() == nil {
			h.cope(r, errs[i])
		}
		if h.spoils && slices.ContainsFunc(trials[i], h.failsAnew) {
			h.lab.Retire(h.cell(r.change, r.stage))
		}
	}
	h.fail(h.ctx.Err())
	return trials
}

func (h *hunter) read(c change, result experiment.Result) trial {
	h.answer.Coverage.Trials++
	t := trial{Result: result}
	t.stalled = result.Status != store.Pass && (result.TimedOut || len(c.cpu) > 0 && h.starved(t))
	for _, test := range t.broken() {
		h.signatures[test] = t.signatureOf(test)
		h.failures[test]++
	}
	return t
}

// starved limits a shortage of CPU to the same cap as holds.
func (h *hunter) starved(t trial) bool {
	return t.duration() >= patience && t.duration() > h.typical+h.maxTotal
}

// cope goes on without what the lab cannot do, as long as the command itself can run.
func (h *hunter) cope(r request, err error) {
	var refusal *experiment.Fault
	switch {
	case r.stage != stagePlain && errors.As(err, &refusal) && refusal.Kind == wire.CannotHold:
		h.answer.Coverage.NoHolds = refusal.Message
	case len(r.cpu) > 0:
		h.leftOut[r.cpu.String()] = err.Error()
	case r.watch && r.stage == stageWatch:
		h.answer.Coverage.NoHolds = "a watched trial could not run: " + err.Error()
	default:
		h.fail(err)
	}
}

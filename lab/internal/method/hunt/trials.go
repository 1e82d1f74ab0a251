package hunt

import (
	"cmp"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/samber/lo"
	"golang.org/x/sync/errgroup"

	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/describe/condition"
	"github.com/racelab/racelab/lab/internal/describe/plan"
	"github.com/racelab/racelab/lab/internal/experiment"
	"github.com/racelab/racelab/lab/internal/store"
)

// The stages of a hunt's cells. Those that confirm a finding have Options.Stage.
const (
	stagePlain  = "plain"
	stageWatch  = "watch"
	stageSearch = "search"
	stageMargin = "margin"
	stageEnds   = "ends"
	stagePatch  = "patch"
)

// A request is trials of one change.
type request struct {
	change
	stage string
	count int
	// patient trials get the long time limit. The others are given up soon, and looked at again if that happens.
	patient      bool
	watch, trace bool
	subject      *plan.Subject // instead of the hunted one
}

func (h *hunter) cell(r request) *plan.Cell {
	cell := plan.NewCell(cmp.Or(r.subject, h.Subject), h.Arm, h.conditionOf(r.change)).InStage(r.stage)
	if h.limit > 0 {
		cell = cell.WithTimeout(h.limitOf(r))
	}
	return cell
}

// run runs trials one after another, with the cores to themselves.
func (h *hunter) run(r request) []trial {
	if h.spoils {
		return slices.Concat(h.runAll(crowd{size: 1}, split(r, r.count)...)...)
	}
	return h.runAll(crowd{size: 1}, r)[0]
}

// measure runs trials that take about so long each. Those that mostly sleep run side by side, as far as
// that leaves the cores mostly idle.
func (h *hunter) measure(r request, each time.Duration) []trial {
	size := min(h.quietCrowd(r.change, each), r.count)
	if size <= 1 {
		return h.run(r)
	}
	return slices.Concat(h.runAll(crowd{size: size, apart: h.cpuTime}, split(r, r.count)...)...)
}

// quietCrowd is how many trials of that length can run at once without being each other's load.
func (h *hunter) quietCrowd(c change, each time.Duration) int {
	const worthIt, busyShare, most = 120 * time.Millisecond, 0.3, 20
	isLong := each >= patience/2
	// What the filter costs was not measured, so its trials get company only where they would take long.
	if each < worthIt || h.width() == 1 || len(c.cpu) > 0 || c.onCalls() && !isLong {
		return 1
	}
	quiet := int(busyShare * float64(h.lab.Host().CPUs) * float64(each) / float64(h.cpuTime))
	return lo.Clamp(quiet, 1, lo.Ternary(isLong, most, h.width())) // a further container costs about a second
}

func split(r request, blocks int) []request {
	r.count /= max(blocks, 1)
	return slices.Repeat([]request{r}, blocks)
}

// runTogether runs blocks side by side on the same cores. Held trials mostly sleep, so this is many
// times faster; what it turns up is only a suspect.
func (h *hunter) runTogether(requests ...request) [][]trial {
	return h.runAll(crowd{size: h.width()}, requests...)
}

// runEach runs one trial of each change, together.
func (h *hunter) runEach(stage string, changes []change) [][]trial {
	return h.runTogether(oneOfEach(stage, changes)...)
}

func oneOfEach(stage string, changes []change) []request {
	return lo.Map(changes, func(c change, _ int) request { return request{change: c, stage: stage, count: 1} })
}

// Width is how many trials of a search run together, each in a container of its own.
func Width(subject *plan.Subject, base condition.Condition, cpus int) int {
	const perCPU, most = 3, 12
	if subject.Scenario.Network || base.CPUs() > 0 || base.Load() > 0 || base.Cores() > 0 || subject.Scenario.Beside != "" {
		return 1 // they could meet outside their containers, or change each other's condition
	}
	return min(perCPU*cpus, most)
}

func (h *hunter) width() int {
	const busy = 500 * time.Millisecond
	width := Width(h.Subject, h.Base, h.lab.Host().CPUs)
	if h.cpuTime > busy {
		return max(width*2/3, 1)
	}
	return width
}

// A crowd says how requests run at once.
type crowd struct {
	size  int
	apart time.Duration // between the first starts
	// enough, if set, sees each result. Once it says so, no further request starts.
	enough func(experiment.Result) bool
}

// runAll gives the trials of each request that started, without the lab's errors. It gives fewer once the hunt has stopped.
// A request that was held out of time runs again, with room for its holds.
func (h *hunter) runAll(together crowd, requests ...request) [][]trial {
	given := lo.Map(requests, func(r request, _ int) time.Duration { return h.limitOf(r) })
	trials := h.runOnce(together, requests)
	var again []int
	for i, r := range requests[:len(trials)] {
		if slices.ContainsFunc(trials[i], func(t trial) bool { return h.wasHeldOutOfTime(r.change, t) }) {
			if h.miscounted[h.nameOf(r.change)] = true; h.limitOf(r) > given[i] {
				again = append(again, i)
			}
		}
	}
	if len(again) > 0 {
		for n, anew := range h.runOnce(crowd{size: together.size, apart: together.apart}, lo.Map(again, func(i, _ int) request { return requests[i] })) {
			i := again[n]
			if len(anew) == 0 { // the hunt stopped in between
				anew = lo.Reject(trials[i], func(t trial, _ int) bool { return h.wasHeldOutOfTime(requests[i].change, t) })
			}
			trials[i] = anew
		}
	}
	return trials
}

func (h *hunter) runOnce(together crowd, requests []request) [][]trial {
	trials := make([][]trial, len(requests))
	if h.stopped() {
		return trials
	}
	ctx, cancel := h.budget.Context(h.ctx)
	defer cancel()
	h.lab.ShareCores(together.size > 1)
	defer h.lab.ShareCores(false)
	results, errs := make([][]experiment.Result, len(requests)), make([]error, len(requests))
	var group errgroup.Group
	var isEnough atomic.Bool
	group.SetLimit(together.size)
	for i, r := range requests {
		if isEnough.Load() {
			trials = trials[:i]
			break
		}
		block := plan.Block{Cell: h.cell(r), Count: r.count, Watch: r.watch, Trace: r.trace}
		group.Go(func() error {
			if i < together.size {
				time.Sleep(time.Duration(i) * together.apart)
			}
			results[i], errs[i] = h.lab.Trials(ctx, block)
			if together.enough != nil && slices.ContainsFunc(results[i], together.enough) {
				isEnough.Store(true)
			}
			if h.spoils && slices.ContainsFunc(results[i], func(r experiment.Result) bool { return r.Status != store.Pass }) {
				h.lab.Retire(block.Cell)
			}
			return nil
		})
	}
	_ = group.Wait() // the errors are kept apart
	for i, r := range requests[:len(trials)] {
		for _, result := range results[i] {
			t := trial{Result: result}
			if result.Status != store.Error {
				t = h.read(r, result)
				trials[i] = append(trials[i], t)
			}
			h.observe(r, t)
		}
		if errs[i] != nil && ctx.Err() == nil {
			h.cope(r, errs[i])
		}
	}
	h.fail(h.ctx.Err())
	return trials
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

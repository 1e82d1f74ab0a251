package hunt

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/samber/lo"

	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/describe/condition"
	"github.com/racelab/racelab/lab/internal/describe/plan"
	"github.com/racelab/racelab/lab/internal/search"
)

// patience is the deadline that a correct program is taken to have at least.
const patience = 5 * time.Second

// limits follow from how long the first trials took.
type limits struct {
	typical, slowest time.Duration
	cpuTime          time.Duration // of one trial
	// Of a trial that skips idle time: one that starts afresh, and one that may be a copy.
	freshTime, quickTime time.Duration
	maxTotal             time.Duration // of a trial's holds
	getsStuck            bool          // some plain trial has reached its time limit
	isCramped            bool          // the command's time limit has lowered maxTotal
	// brief is how long a trial of the search may take, its holds aside, before it is cut short. limit is for a Patient one.
	brief, limit time.Duration
	// opened counts the containers, by whether they filter calls and whether they have the search build.
	opened map[[2]bool]int
}

func medianOf(trials []search.Trial, of func(search.Trial) time.Duration) time.Duration {
	times := make([]time.Duration, len(trials))
	for i, t := range trials {
		times[i] = of(t)
	}
	slices.Sort(times)
	return times[len(times)/2]
}

func (h *hunter) setLimits(trials []search.Trial) {
	if finished := slices.DeleteFunc(slices.Clone(trials), func(t search.Trial) bool { return t.TimedOut }); len(finished) > 0 {
		trials = finished
	}
	h.typical = medianOf(trials, search.Trial.Duration)
	h.slowest = slices.MaxFunc(trials, func(a, b search.Trial) int { return cmp.Compare(a.Duration(), b.Duration()) }).Duration()
	h.cpuTime = medianOf(trials, func(t search.Trial) time.Duration { return t.CPU })
	h.cpuTime = cmp.Or(h.cpuTime, h.typical*time.Duration(h.experiment.Host().CPUs), 1) // where the engine does not say
	enough := min(max(DefaultBudget, trialsInBudget*h.typical), longestBudget).Round(time.Second)
	if h.quick { // only a confirmation takes real time
		enough = min(max(DefaultBudget, trialsInBudget*h.quickTime, 2*DefaultTrials*h.typical), longestBudget).Round(time.Second)
	}
	h.budget.Limit, h.answer.Coverage.EnoughMS = cmp.Or(h.Budget, enough), wire.Milliseconds(enough)

	h.maxTotal = cmp.Or(h.maxTotal, holdsInTotal*h.MaxHold)
	timeout := PlainCell(h.Options).Timeout()
	if room := max((timeout-h.slowest)/2, time.Millisecond).Truncate(time.Millisecond); room < h.maxTotal {
		h.maxTotal, h.MaxHold = room, min(h.MaxHold, room)
		h.loop.MaxDelay = h.MaxHold
		h.isCramped = true
	}
	// A hang should not cost the whole time limit, but the command's own deadlines must get to speak first.
	h.limit = min(timeout, (5*h.slowest + h.maxTotal + 2*patience).Round(time.Second))
	h.brief = 2*h.slowest + 4*h.cpuTime + 1200*time.Millisecond
}

// limitOf is zero for the cell's own.
func (l *lab) limitOf(r search.Request, delay time.Duration) time.Duration {
	switch {
	case l.limit == 0:
		return 0
	case r.Patient || r.Watch || r.Purpose == search.Baseline:
		// A test that hangs after its failure has had that long before.
		if timeout := PlainCell(l.Options).Timeout(); r.Lasts < timeout {
			return max(l.limit, min((r.Lasts*3/2).Round(time.Second), timeout))
		}
		return l.limit
	case r.Quick:
		return min(l.limit, (20*l.freshTime + 2*time.Second).Round(10*time.Millisecond))
	case contends(r.Setting().Axes):
		return l.limit
	}
	return min(l.limit, (l.brief + delay).Round(10*time.Millisecond))
}

// Takes counts what it costs to ask for a trial too.
func (l *lab) Takes(r search.Request) time.Duration {
	const asking = 3 * time.Millisecond
	if r.Quick {
		return lo.Ternary(l.mayCopy(r, r.Setting()), l.quickTime, l.freshTime) + asking
	}
	delay := min(r.Setting().Delay, l.maxTotal)
	if r.Patient && r.Purpose == search.Explore && len(r.Changes) > 0 && delay > 0 {
		return l.limit // it waits out a trial that was cut short
	}
	takes := max(l.typical+delay, r.Lasts)
	return min(takes, cmp.Or(l.limitOf(r, delay), takes)) + asking
}

// Slower keeps trials that are as slow from being cut short.
func (l *lab) Slower(c search.Candidate, takes time.Duration) {
	if c.Quick {
		l.freshTime = max(l.freshTime, takes/10)
	} else {
		l.brief = max(l.brief, (takes-min(c.Setting().Delay, l.maxTotal))*3/2)
	}
}

// tellsHangs is true if a patient trial that runs out of time has been stuck for long after its holds ended.
func (l *lab) tellsHangs() bool { return l.limit >= l.slowest+l.maxTotal+patience }

// starved keeps a shortage of CPU to the same cap as holds.
func (l *lab) starved(t search.Trial) bool {
	return t.Duration() >= patience && t.Duration() > l.typical+l.maxTotal
}

// contends is true of a condition that trials side by side would change for each other.
func contends(c condition.Condition) bool { return c.CPUs() > 0 || c.Load() > 0 || c.Cores() > 0 }

// Width is how many trials of a search can run together, each in a container of its own.
func Width(subject *plan.Subject, base condition.Condition, cpus int) int {
	const perCPU, most = 3, 12
	if subject.Scenario.Network || subject.Scenario.Beside != "" || contends(base) {
		return 1 // they could meet outside their containers, or change each other's condition
	}
	return min(perCPU*cpus, most)
}

// Width lets held trials, which mostly sleep, run side by side. Those that measure do so only as far
// as that leaves the cores mostly idle.
func (l *lab) Width(r search.Request, trials int) int {
	const (
		busyTrial, busyShare     = 250 * time.Millisecond, 0.3
		worthIt, long, mostQuiet = 120 * time.Millisecond, patience / 2, 20
		containerCost            = 600 * time.Millisecond
	)
	s, cpus, takes := r.Setting(), l.experiment.Host().CPUs, l.Takes(r)
	if l.getsStuck && r.Purpose == search.Confirm {
		takes = max(takes, l.limit/4)
	}
	width, filtered := Width(l.Subject, l.Base, cpus), l.block(search.Request{Candidate: r.Candidate, Watch: r.Watch}, s).Filtered()
	switch {
	case width == 1 || l.alone || contends(s.Axes) || r.Count > 1:
		return 1
	case r.Quick:
		width = cpus
	case r.Purpose == search.Explore && l.cpuTime > busyTrial:
		// More would only wait for a core, and be cut short for that.
		width = max(min(width*2/3, int(math.Ceil(float64(cpus)*float64(takes)/float64(l.cpuTime)))), 1)
	case r.Purpose == search.Explore:
	case takes < worthIt || filtered && takes < long && r.Lasts < l.limit/2: // what the filter costs was not measured
		return 1
	default:
		if takes >= time.Second {
			width = mostQuiet
		}
		width = max(min(width, int(busyShare*float64(cpus)*float64(takes)/float64(l.cpuTime))), 1)
	}
	if l.opened == nil {
		l.opened = map[[2]bool]int{}
	}
	// A further container must save more time than it takes to start.
	sort := [2]bool{filtered, l.onSearchBuild(r, s)}
	worthStarting := int(math.Ceil(math.Sqrt(float64(trials) * float64(takes) / float64(containerCost))))
	if r.Apart || r.Quick {
		worthStarting = trials
	}
	width = max(min(width, trials, max(worthStarting, l.opened[sort])), 1)
	l.opened[sort] = max(l.opened[sort], width)
	return width
}

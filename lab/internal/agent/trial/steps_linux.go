package trial

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/racelab/racelab/lab/internal/agent/wire"
)

// A poll looks this often at first, and then every hundredth of the time that it has waited, so that
// its error stays in proportion and a long wait costs little.
const (
	quickestLook = 60 * time.Microsecond
	quickestRun  = 250 * time.Microsecond
	slowestLook  = 20 * time.Millisecond
	lookShare    = 100
)

// actor runs steps on one thread.
type actor struct {
	*attempt
	*waiter
	deadline time.Time
	copies   bool // a Go test may be a copy of one that has started before
}

// finding is what one step saw.
type finding struct {
	passed     bool
	at         time.Time
	outcome    string // when it fails and the step names none
	ownOutcome string // of this very output
	message    string
	read       string
	timedOut   bool // its wait gave up
	final      bool // no step may follow
	resolution time.Duration
}

func (l *lab) newActor(a *attempt, stop *atomic.Bool) *actor {
	return &actor{attempt: a, waiter: newWaiter(l.children, stop)}
}

// runPhase runs a hook or the trial's own steps, with a time limit and a verdict of their own.
func (a *actor) runPhase(steps []wire.Step, limit time.Duration) (verdict, error) {
	a.verdict = verdict{}
	a.deadline = time.Now().Add(cmp.Or(limit, never))
	finished, err := a.runSteps(steps)
	a.cutShort = a.cutShort || !finished
	return a.verdict, err
}

func (a *actor) runHook(name string, steps []wire.Step, limit time.Duration) error {
	if len(steps) == 0 {
		return nil
	}
	v, err := a.runPhase(steps, limit)
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	if v.failed {
		return fmt.Errorf("%s failed: %s", name, v)
	}
	return nil
}

func (a *actor) runSteps(steps []wire.Step) (finished bool, err error) {
	for i := range steps {
		step := &steps[i]
		start := time.Now()
		found, err := a.perform(step)
		if err != nil {
			return false, err
		}
		if err := a.clock(step, start, found); err != nil {
			return false, err
		}
		if err := a.judge(step, found); err != nil {
			return false, err
		}
		goesOn := found.passed || step.KeepGoing || step.Otherwise != "" || found.ownOutcome != ""
		if found.final || !goesOn {
			return false, nil
		}
	}
	return true, nil
}

func (a *actor) perform(step *wire.Step) (finding, error) {
	if line, ok := step.Announcement(); ok {
		a.output.write([]byte("\n" + line + "\n"))
		return finding{passed: true, at: time.Now()}, nil
	}
	switch {
	case a.stop.Load():
		return finding{}, errStopped
	case a.overDisk.Load():
		return finding{}, errDiskLimit
	case step.Until != nil:
		return a.poll(step.Until)
	case step.Together != nil:
		return a.together(step.Together)
	case step.Run != nil || step.Connect != nil || step.File != nil:
		return a.probe(step, &a.output, a.deadline)
	}
	end := time.Now().Add(step.Pause)
	if end.After(a.deadline) {
		err := a.sleepUntil(a.deadline)
		return outOfTime(time.Now(), "the time limit came during a pause"), err
	}
	err := a.sleepUntil(end)
	return finding{passed: true, at: time.Now()}, err
}

func outOfTime(at time.Time, message string) finding {
	return finding{at: at, ownOutcome: wire.OutcomeTimeout, message: message, timedOut: true, final: true}
}

func (a *actor) probe(step *wire.Step, to *output, deadline time.Time) (finding, error) {
	switch {
	case step.Run != nil:
		return a.run(step.Run, to, deadline)
	case step.Connect != nil:
		return a.connect(step.Connect, deadline)
	case step.File != nil:
		return a.file(step.File)
	}
	return finding{}, faultf(wire.BadSetup, "until can poll only run, connect or file")
}

// clock notes the step's mark and latency. A name that is measured again keeps the later figure.
func (a *attempt) clock(step *wire.Step, start time.Time, found finding) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if step.Measure != "" && (a.verdict.failed || !step.OnlyFailed) {
		if step.From != "" {
			var marked bool
			if start, marked = a.marks[step.From]; !marked && !a.cutShort {
				return fmt.Errorf("the latency %s starts at the mark %s, which no step had set by then", step.Measure, step.From)
			}
		}
		if !start.IsZero() {
			a.latencies = slices.DeleteFunc(a.latencies, func(l wire.Latency) bool { return l.Name == step.Measure })
			a.latencies = append(a.latencies, wire.Latency{
				Name: step.Measure, Duration: found.at.Sub(start), Resolution: found.resolution, TimedOut: found.timedOut,
				Failed: !found.passed && !found.timedOut,
			})
		}
	}
	if step.Mark != "" {
		a.marks[step.Mark] = found.at
	}
	return nil
}

// judge lets the first failure name the trial.
func (a *attempt) judge(step *wire.Step, found finding) error {
	if !found.passed && step.Message != "" && found.ownOutcome != wire.OutcomeTimeout {
		var err error
		found.message, err = a.expandBy(step.Message, func(name string) (string, bool) {
			if name == "OUTPUT" {
				return shorten(found.read), true
			}
			return a.lookup(name)
		})
		if err != nil {
			return err
		}
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	v := &a.verdict
	v.timedOut = v.timedOut || found.timedOut
	switch {
	case v.failed:
	case found.passed:
		v.outcome = cmp.Or(step.PassesAs, v.outcome)
	default:
		v.failed, v.outcome, v.message = true, cmp.Or(found.ownOutcome, step.Otherwise, found.outcome), found.message
	}
	return nil
}

func shorten(text string) string {
	const longest = 500
	if len(text) > longest {
		return text[:longest] + "..."
	}
	return text
}

func (a *actor) poll(until *wire.Until) (finding, error) {
	start := time.Now()
	end := earlier(a.deadline, start.Add(cmp.Or(until.Within, never)))
	quickest := quickestLook
	if until.Probe.Run != nil {
		quickest = quickestRun
	}
	var last finding
	printed := new(output) // by the last look alone
	defer func() { a.output.take(printed) }()
	for previous := start; ; previous = last.at {
		// A look that has begun may finish late, so that a stall of the agent does not fail a poll.
		lookEnd := earlier(a.deadline, time.Now().Add(cmp.Or(until.Within, never)))
		latest := new(output)
		found, err := a.probe(&until.Probe, latest, lookEnd)
		if err = cmp.Or(err, a.checkDisk()); err != nil {
			return found, err
		}
		if found.timedOut && !last.at.IsZero() {
			// The limit cut this look short; the one before says more.
			last.at = found.at
			return a.giveUp(last), nil
		}
		last, printed = found, latest
		last.resolution = last.at.Sub(previous)
		if last.passed {
			a.redirect(printed, &a.output)
			return last, nil
		}
		if !last.at.Before(end) || last.timedOut {
			return a.giveUp(last), nil
		}
		pause := cmp.Or(until.Every, min(max(last.at.Sub(start)/lookShare, quickest), slowestLook))
		if err := a.sleepUntil(earlier(end, last.at.Add(pause))); err != nil {
			return last, err
		}
	}
}

// redirect sends on what a look's daemons write from now on.
func (w *waiter) redirect(from, to *output) {
	for _, s := range w.streams {
		if s.to == from {
			s.to = to
		}
	}
}

func (a *actor) giveUp(last finding) finding {
	last.message = "gave up waiting: " + cmp.Or(last.message, last.outcome)
	last.outcome, last.ownOutcome = wire.OutcomeTimeout, ""
	last.timedOut, last.final = true, !last.at.Before(a.deadline)
	return last
}

func earlier(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}

// together gives each actor a thread that waits on one pipe, so that closing it wakes all at once.
func (a *actor) together(lists [][]wire.Step) (finding, error) {
	var barrier, endings [2]int
	if err := syscall.Pipe2(endings[:], syscall.O_CLOEXEC); err != nil {
		return finding{}, os.NewSyscallError("pipe", err)
	}
	defer closeAll(endings[:]...)
	if err := syscall.Pipe2(barrier[:], syscall.O_CLOEXEC); err != nil {
		return finding{}, os.NewSyscallError("pipe", err)
	}
	defer closeAll(barrier[0])

	type ending struct {
		streams  []*stream
		at       time.Time
		finished bool
		err      error
	}
	ended := make(chan ending, len(lists))
	var waiting, gone sync.WaitGroup
	waiting.Add(len(lists))
	for _, steps := range lists {
		gone.Go(func() {
			runtime.LockOSThread()
			defer runtime.UnlockOSThread()
			other := a.newActor(a.attempt, a.stop)
			other.deadline = a.deadline
			other.watch()
			waiting.Done()
			for interrupted := true; interrupted; {
				interrupted = ppoll([]pollFD{{fd: int32(barrier[0]), events: pollIn}}, never)
			}
			finished, err := other.runSteps(steps)
			ended <- ending{other.streams, time.Now(), finished, err}
			_, _ = syscall.Write(endings[1], []byte{0})
		})
	}
	waiting.Wait()
	closeAll(barrier[1])

	// An actor's failure is already in the verdict, so the step itself passes.
	found := finding{passed: true, at: time.Now()}
	var errs []error
	for len(errs) < len(lists) {
		if _, ready := a.doze(endings[0], pollIn, tick); !ready {
			continue
		}
		_, _ = syscall.Read(endings[0], make([]byte, 1))
		e := <-ended
		a.watch(e.streams...)
		if e.at.After(found.at) {
			found.at = e.at
		}
		found.final = found.final || !e.finished
		errs = append(errs, e.err)
	}
	gone.Wait()
	found.timedOut = found.final && !found.at.Before(a.deadline)
	return found, errors.Join(errs...)
}

func closeAll(fds ...int) {
	for _, fd := range fds {
		_ = syscall.Close(fd)
	}
}

package trial

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/racelab/racelab/lab/internal/agent/files"
	"github.com/racelab/racelab/lab/internal/agent/hold"
	"github.com/racelab/racelab/lab/internal/agent/judge"
	"github.com/racelab/racelab/lab/internal/agent/limits"
	"github.com/racelab/racelab/lab/internal/agent/wire"
)

// block is a wire.Block while it runs.
type block struct {
	*wire.Block
	lab    *lab
	stop   *atomic.Bool
	memo   *memo
	waiter *waiter
	load   *load
	habit  *habit
	judge  *judge.Judge

	statements *hold.Statements // nil if none is held or traced
	pins       *hold.Pins       // nil without any
	broken     string           // why no test could start in the last trial
}

func (l *lab) runBlock(request *wire.Block, stop *atomic.Bool, report func(*wire.Trial)) (*wire.Usage, error) {
	if (slices.ContainsFunc(request.Holds, wire.Hold.OnCall) || request.Watch) && l.holder == nil {
		return nil, errors.New("a block with holds or watching needs a filtered setup")
	}
	b := &block{
		Block: request, lab: l, stop: stop,
		memo:   newMemo(request.BeforeEach, request.Steps, request.AfterEach),
		waiter: newWaiter(l.children, stop),
		habit:  l.habitOf(request),
	}
	var err error
	if b.judge, err = judge.New(request, l.source); err != nil {
		return nil, faultf(wire.BadInput, "%v", err)
	}
	blocking := max(actorsIn(b.BeforeEach), actorsIn(b.Steps), actorsIn(b.AfterEach))
	if b.Beside != "" {
		blocking++
	}
	l.reserveThreads(blocking)

	b.load = &load{lab: l, waiter: b.waiter, count: b.Load, command: b.Beside}
	if b.LoadPerCore {
		b.load.count *= len(l.observed.CPUSet)
	}
	err = b.load.start()
	if err == nil {
		err = cmp.Or(b.aimPins(), b.aimAtStatements())
	}
	before := l.group.Sample()
	for i := 0; i < b.Count && err == nil; i++ {
		var trial *wire.Trial
		if trial, err = b.runSoundTrial(b.First + i); trial != nil && !l.exiting.Load() {
			report(trial)
		}
		if cause := cmp.Or(l.checkDisk(), l.checkDaemons(), fullTmpfs()); cause != nil && err == nil {
			err = spentError{cause}
		}
	}
	usage := l.group.Sample().Since(before)
	if errors.Is(err, errStopped) {
		err = nil
	}
	return &usage, cmp.Or(err, b.load.end())
}

// runSoundTrial ends the run where a new container cannot start any test. Two more tries, which are not
// counted, tell that from an import that fails only now and then.
func (b *block) runSoundTrial(number int) (*wire.Trial, error) {
	const tries = 3
	first, err := b.runTrial(number)
	for try := 1; err == nil && b.broken != "" && !b.lab.proven && len(b.Holds) == 0 && b.Pinning == nil; try++ {
		if try == tries {
			return nil, faultf(wire.CannotStart, "%s", b.broken)
		}
		_, err = b.runTrial(number + try)
	}
	b.lab.proven = b.lab.proven || err == nil && first.Status != wire.Error
	return first, err
}

// runTrial returns an error when the block cannot go on.
func (b *block) runTrial(number int) (*wire.Trial, error) {
	if b.stop.Load() || b.lab.exiting.Load() {
		return nil, errStopped
	}
	if err := b.load.revive(); err != nil {
		return nil, err
	}
	dir, err := b.lab.freshDirs()
	if err != nil {
		return nil, err
	}
	hits := b.lab.group.Hits()
	a := &actor{attempt: b.lab.newAttempt(b.memo, number, dir), waiter: b.waiter}
	trial, hearing := &wire.Trial{Number: number}, b.judge.Open()
	a.output.tee = hearing.Write

	v, spoiled := b.runPhases(a, trial, hearing)
	var full error
	if v.failed || spoiled != nil {
		full = fullTmpfs()
	}
	spoiled = worse(spoiled, b.runAfterEach(a))
	var cleanErr error
	trial.Leftovers, cleanErr = b.clearLeftovers()
	a.release()
	cleanErr = cmp.Or(cleanErr, files.Remove(dir))
	spoiled = worse(cmp.Or(b.lab.checkDaemons(), spoiled), b.load.check())
	trial.ShimFired = b.lab.firings.Take()
	if isFault(spoiled) || errors.Is(spoiled, errStopped) {
		return nil, spoiled
	}
	if cleanErr != nil {
		return nil, fmt.Errorf("clean up after trial %d: %w", number, cleanErr)
	}

	trial.Output, trial.Truncated = a.output.bytes(), a.output.truncated()
	trial.Latencies, trial.TimedOut = a.latencies, v.timedOut
	if v.failed || spoiled != nil {
		spoiled = cmp.Or(b.lab.limitHit(hits), full, blamedSpace(trial.Output), spoiled)
	}
	spoiled = cmp.Or(b.lab.checkDisk(), spoiled)
	switch limit, reached := errors.AsType[limitError](spoiled); {
	case reached:
		trial.Status, trial.Outcome, trial.Message = wire.Fail, limit.outcome, limit.message
	case spoiled != nil:
		trial.Status, trial.Outcome, trial.Message = wire.Error, wire.OutcomeError, spoiled.Error()
	case v.failed:
		trial.Status, trial.Outcome, trial.Message = wire.Fail, v.outcome, v.message
	case b.FailOnLeftovers && len(trial.Leftovers) > 0:
		trial.Status, trial.Outcome, trial.Message = wire.Fail, wire.OutcomeLeftovers, "left running: "+shorten(strings.Join(trial.Leftovers, "; "))
	default:
		trial.Status, trial.Outcome = wire.Pass, cmp.Or(v.outcome, wire.OutcomePass)
	}
	if err := hearing.Decide(trial); err != nil {
		return nil, faultf(wire.BadInput, "%v", err)
	}
	b.broken = hearing.Broken
	b.lab.noteDifferences(trial)
	return trial, nil
}

// worse prefers a fault, and otherwise the earlier error.
func worse(first, second error) error {
	if first == nil || isFault(second) && !isFault(first) {
		return second
	}
	return first
}

func (l *lab) freshDirs() (trialDir string, err error) {
	if l.snapshot != nil {
		if err := l.snapshot.Restore(); err != nil {
			return "", fmt.Errorf("make a fresh copy of the files: %w", err)
		}
	}
	for {
		l.dirs++
		trialDir = wire.TrialRoot + "/" + strconv.Itoa(l.dirs)
		if err := os.Mkdir(trialDir, 0o755); !errors.Is(err, os.ErrExist) {
			return trialDir, err
		}
	}
}

// runPhases runs before_each and the steps.
func (b *block) runPhases(a *actor, trial *wire.Trial, hearing *judge.Hearing) (verdict, error) {
	spared, err := b.clearJUnit(a)
	if err != nil {
		a.cutShort = true
		return verdict{}, err
	}
	if err := a.runHook("before_each", b.BeforeEach, b.Timeout); err != nil {
		a.cutShort = true
		return verdict{}, err
	}
	endPins, err := b.beginPins(a.attempt, trial)
	if err != nil {
		return verdict{}, err
	}
	defer endPins()
	endHolds, err := b.beginHolds(a.attempt, trial)
	if err != nil {
		return verdict{}, err
	}
	start := time.Now()
	a.copies = b.Skipping != nil && b.Skipping.MayCopy
	v, err := a.runPhase(b.Steps, b.Timeout)
	a.copies = false
	trial.Duration = time.Since(start)
	endHolds(&v)
	if err != nil {
		return v, err
	}
	hearing.JUnit, hearing.JUnitPaths, err = b.readJUnit(a, spared)
	return v, err
}

// runAfterEach runs even in a block that was stopped, since the container may serve another.
func (b *block) runAfterEach(a *actor) error {
	if len(b.AfterEach) == 0 {
		return nil
	}
	a.stop = new(atomic.Bool)
	defer func() { a.stop = b.stop }()
	// A trial that failed before it kept what the hook needs is still a failure.
	if err := a.runHook("after_each", b.AfterEach, b.Timeout); !errors.Is(err, errNotKept) {
		return err
	}
	return nil
}

// limitHit names the lab's limit that bit since an earlier count, and so may have caused a failure.
func (l *lab) limitHit(before limits.Hits) error {
	switch now := l.group.Hits(); {
	case now.OOMKills > before.OOMKills:
		return limitError{wire.OutcomeOutOfMemory, wire.OutOfMemory}
	case now.RefusedForks > before.RefusedForks:
		return limitError{wire.OutcomeProcessLimit, "the trial reached the container's process limit; raise --processes"}
	}
	return nil
}

package trial

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/racelab/racelab/lab/internal/agent/files"
	"github.com/racelab/racelab/lab/internal/agent/launch"
	"github.com/racelab/racelab/lab/internal/agent/process"
	"github.com/racelab/racelab/lab/internal/agent/wire"
)

// BusyRole is the agent's argument when it runs as a busy process.
const BusyRole = "busy"

const (
	besideDir = wire.TrialRoot + "/beside"
	// busySettle lets the scheduler spread new processes, and besideSettle lets a command get going.
	busySettle   = 20 * time.Millisecond
	besideSettle = 100 * time.Millisecond
	// besideGap keeps a command that ends at once from becoming a storm of forks.
	besideGap      = 5 * time.Millisecond
	busyStartLimit = 2 * time.Minute
)

var errLoadDied = errors.New("the load was killed or stopped during the trial, and has been restarted")

// Busy says that it has started, and then spins.
func Busy() error {
	if _, err := os.Stdout.WriteString("."); err != nil {
		return err
	}
	for turns := 0; ; {
		turns++
	}
}

// load is the busy processes and the command that run beside a block's trials.
type load struct {
	lab     *lab
	waiter  *waiter
	count   int
	command string

	busy   []*process.Child
	beside *beside
}

func (l *load) wanted() bool { return l.count > 0 || l.command != "" }

func (l *load) start() error {
	if !l.wanted() {
		return nil
	}
	if err := l.startBusy(); err != nil {
		return err
	}
	settle := busySettle
	if l.command != "" {
		var err error
		if l.beside, err = l.lab.startBeside(l.command); err != nil {
			return err
		}
		settle = besideSettle
	}
	if err := l.waiter.sleep(settle); err != nil {
		return err
	}
	return l.awaitThrottling()
}

func (l *load) startBusy() error {
	started := new(output)
	ready, writeEnd, err := newStream(started, nil)
	if err != nil {
		return err
	}
	l.waiter.watch(ready)
	defer l.waiter.release()
	defer closeAll(writeEnd)
	tooMany := func(cause any) error {
		return fmt.Errorf("cannot start %d busy processes: %v; raise --processes or --memory, or lower --load", l.count, cause)
	}
	for range l.count {
		child, err := l.lab.census.Start(process.Load, process.Command{
			Path: l.lab.self, Args: []string{"racelab-agent", BusyRole}, Dir: "/",
			Env:   []string{"GOMAXPROCS=1", "GOGC=off", "GODEBUG=asyncpreemptoff=1"},
			Stdin: l.lab.null, Stdout: writeEnd, Stderr: l.lab.null,
		})
		if err != nil {
			return tooMany(err)
		}
		child.Close()
		l.busy = append(l.busy, child)
	}
	for deadline := time.Now().Add(busyStartLimit); started.total < int64(l.count); l.waiter.doze(-1, 0, tick) {
		if l.waiter.stop.Load() {
			return errStopped
		}
		if slices.ContainsFunc(l.busy, hasEnded) || time.Now().After(deadline) {
			return tooMany("one did not get going")
		}
	}
	return nil
}

func hasEnded(child *process.Child) bool {
	_, ended := child.Status()
	return ended
}

// awaitThrottling waits until the load has run out of quota once, if it can.
func (l *load) awaitThrottling() error {
	quota, period := l.lab.group.Quota()
	cores := len(l.lab.observed.CPUSet)
	if l.command == "" {
		cores = min(cores, l.count)
	}
	if quota == 0 || time.Duration(cores)*period <= quota {
		return nil
	}
	before := l.lab.group.ThrottledPeriods()
	for deadline := time.Now().Add(3 * period); l.lab.group.ThrottledPeriods() == before && time.Now().Before(deadline); {
		if err := l.waiter.sleep(period / 50); err != nil {
			return err
		}
	}
	// A period has just begun. A short block that always started here would never be throttled.
	return l.waiter.sleep(rand.N(quota / time.Duration(cores)))
}

// check tells whether the load has run undisturbed since it started.
func (l *load) check() error {
	for _, child := range l.busy {
		if hasEnded(child) || process.Disturbed(child.PID) {
			return errLoadDied
		}
	}
	if l.beside != nil {
		return l.beside.check(l.lab.children)
	}
	return nil
}

func (l *load) revive() error {
	if err := l.check(); !errors.Is(err, errLoadDied) {
		return err
	}
	if err := l.end(); err != nil {
		return err
	}
	if err := l.start(); err != nil {
		return err
	}
	if err := l.check(); isFault(err) {
		return err
	}
	return nil
}

func (l *load) end() error {
	if !l.wanted() {
		return nil
	}
	for _, child := range l.busy {
		if !hasEnded(child) {
			child.Kill()
		}
	}
	var fault error
	if l.beside != nil {
		fault = l.beside.end()
	}
	l.busy, l.beside = nil, nil
	return errors.Join(fault, l.lab.census.Kill(process.Load), files.Remove(besideDir))
}

// beside keeps a shell command running, from a goroutine of its own.
type beside struct {
	stop    atomic.Bool
	done    sync.WaitGroup
	mu      sync.Mutex
	current *process.Child
	trouble error
}

func (l *lab) startBeside(command string) (*beside, error) {
	shell, err := launch.Find("sh", l.path(), wire.WorkDir)
	if err != nil {
		return nil, faultf(wire.CannotStart, "cannot start the command beside the trials, which needs sh: %v", err)
	}
	if err := os.MkdirAll(besideDir, 0o755); err != nil {
		return nil, err
	}
	// The load's calls must not count as the shim's firings.
	env := l.environmentIn(0, besideDir).with("PATH=" + l.pathWithoutShim())
	b := new(beside)
	b.done.Go(func() {
		w := newWaiter(l.children, &b.stop)
		for !b.stop.Load() && !l.exiting.Load() {
			next := time.Now().Add(besideGap)
			err := b.runOnce(l, w, process.Command{Path: shell, Args: []string{"sh", "-c", command}, Env: env, Dir: wire.WorkDir, Stdin: l.null, Stdout: l.null})
			if err != nil {
				b.mu.Lock()
				b.trouble = err
				b.mu.Unlock()
				return
			}
			_ = w.sleepUntil(next) // the loop sees a stop
		}
	})
	return b, nil
}

func (b *beside) runOnce(l *lab, w *waiter, command process.Command) error {
	stderr := new(output)
	s, writeEnd, err := newStream(stderr, nil)
	if err != nil {
		return err
	}
	w.watch(s)
	command.Stderr = writeEnd
	child, err := l.census.Start(process.Load, command)
	closeAll(writeEnd)
	if err != nil {
		w.release()
		if passing(err) {
			return errLoadDied
		}
		return cannotStart("the command beside the trials", launch.Explain(command.Path, l.path(), command.Dir, err))
	}
	defer child.Close()
	b.mu.Lock()
	b.current = child
	b.mu.Unlock()
	_, _, _ = w.awaitExit(child, time.Now().Add(never)) // a stop leaves the status unset
	// What it left in the background would otherwise pile up with each restart.
	child.Kill()
	w.release()
	status, _ := child.Status()
	switch {
	case b.stop.Load():
		return nil
	case status.ExitStatus() == 126 || status.ExitStatus() == 127:
		return faultf(wire.CannotStart, "cannot start the command beside the trials, %q: exit %d: %s",
			command.Args[2], status.ExitStatus(), shorten(strings.TrimSpace(string(stderr.bytes()))))
	case killed(status):
		return errLoadDied
	}
	return nil
}

func killed(status syscall.WaitStatus) bool {
	return status.Signal() == syscall.SIGKILL || status.Signal() == syscall.SIGTERM
}

func (b *beside) check(children *process.Children) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.trouble != nil || b.current == nil {
		return b.trouble
	}
	// In the order of a process's end. Reaping waits for a status that another goroutine is just taking.
	doomed := process.Doomed(b.current.PID)
	info, _ := process.Look(b.current.PID)
	children.Reap()
	if status, _ := b.current.Status(); doomed || killed(status) || killed(info.Ending) || info.State == 'T' {
		return errLoadDied
	}
	return nil
}

// end returns a fault that the last trial ended too early to see.
func (b *beside) end() error {
	b.mu.Lock()
	b.stop.Store(true)
	if b.current != nil && !hasEnded(b.current) {
		b.current.Kill()
	}
	b.mu.Unlock()
	b.done.Wait()
	if isFault(b.trouble) {
		return b.trouble
	}
	return nil
}

package trial

import (
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/racelab/racelab/lab/internal/agent/cause"
	"github.com/racelab/racelab/lab/internal/agent/files"
	"github.com/racelab/racelab/lab/internal/agent/hold"
	"github.com/racelab/racelab/lab/internal/agent/limits"
	"github.com/racelab/racelab/lab/internal/agent/pin"
	"github.com/racelab/racelab/lab/internal/agent/process"
	"github.com/racelab/racelab/lab/internal/agent/secret"
	"github.com/racelab/racelab/lab/internal/agent/shim"
	"github.com/racelab/racelab/lab/internal/agent/wire"
)

// lab is the state of one container.
type lab struct {
	children *process.Children
	census   *process.Census
	group    *limits.Group
	self     string // the agent's own file
	null     int
	threads  int

	setup    *wire.Setup
	ready    bool
	observed wire.Observed
	env      environment
	private  *secret.Mask
	source   *cause.Source
	kept     map[string]string // by before_all
	copyDir  string            // the copy's other name, if it has one
	tmuxDir  string            // TMUX_TMPDIR, when before_all started a server that trials must find
	daemons  []*process.Child  // what before_all left running
	spawn    process.Spawner
	copiers  process.Copiers
	holder   *hold.Supervisor
	table    func() (*wire.Table, error)
	ownFiles []pin.File // of the table, once a block has had pins
	firings  *shim.Counter
	snapshot *files.Snapshot

	dirs     int               // trial directories made so far
	habits   map[string]*habit // by a block's steps
	reports  map[string]bool   // the JUnit files of the last trial
	proven   bool              // some trial got as far as its tests
	exiting  atomic.Bool
	overDisk atomic.Bool // set by guardDisk, for good
}

func newLab() (*lab, error) {
	l := &lab{group: limits.Open(os.DirFS("/")), spawn: syscall.ForkExec, habits: map[string]*habit{}, reports: map[string]bool{}, table: sync.OnceValues(readTable)}
	var err error
	if l.children, err = process.Adopt(); err != nil {
		return nil, fmt.Errorf("become a subreaper: %w", err)
	}
	l.census = process.NewCensus(l.children, func(pid int) bool { return l.holder != nil && l.holder.Owns(pid) })
	if l.self, err = os.Executable(); err != nil {
		return nil, err
	}
	if l.null, err = syscall.Open(os.DevNull, syscall.O_RDWR|syscall.O_CLOEXEC, 0); err != nil {
		return nil, fmt.Errorf("open %s: %w", os.DevNull, err)
	}
	l.copiers = process.Copiers{Census: l.census, Null: l.null}
	return l, nil
}

// catchSignals catches every signal, where ignoring them would be inherited by children. A job has
// no stdin to close, so a signal is the way to interrupt it.
func (l *lab) catchSignals(interruptible bool) {
	const lastSignal = 64
	var all []os.Signal
	for number := syscall.Signal(1); number <= lastSignal; number++ {
		if number != syscall.SIGCHLD && number != syscall.SIGURG {
			all = append(all, number)
		}
	}
	signal.Notify(make(chan os.Signal, 1), all...)
	if interruptible {
		interrupts := make(chan os.Signal, 1)
		signal.Notify(interrupts, syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
		go func() {
			<-interrupts
			l.exit(130)
		}()
	}
}

func (l *lab) exit(code int) {
	l.exiting.Store(true)
	l.killDescendants()
	os.Exit(code)
}

// killDescendants does what the kernel does by itself when process 1 ends.
func (l *lab) killDescendants() {
	if os.Getpid() == 1 {
		return
	}
	if err := l.census.Kill(process.Trial, process.LateShim, process.Load, process.BeforeAll, process.Copier); err != nil {
		fmt.Fprintln(os.Stderr, "racelab agent:", err)
	}
}

// reserveThreads makes room for this many goroutines that block in system calls beside the trial's.
// Go dies when it cannot start a thread, as under a fork bomb, but it never ends an idle one; and with
// a processor for each, none waits for the runtime to take one from another.
func (l *lab) reserveThreads(blocking int) {
	const ownProcessors, ownBlocked, holdThreads = 2, 4, 3
	if l.setup.Filtered {
		blocking += holdThreads
	}
	processors := ownProcessors + blocking
	wanted := processors + ownBlocked
	if wanted <= l.threads {
		return
	}
	l.threads = wanted
	runtime.GOMAXPROCS(processors)
	var locked, done sync.WaitGroup
	locked.Add(wanted)
	for range wanted {
		done.Go(func() {
			runtime.LockOSThread()
			defer runtime.UnlockOSThread()
			locked.Done()
			locked.Wait()
		})
	}
	done.Wait()
}

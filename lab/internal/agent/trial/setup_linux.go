package trial

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/racelab/racelab/lab/internal/agent/cause"
	"github.com/racelab/racelab/lab/internal/agent/files"
	"github.com/racelab/racelab/lab/internal/agent/hold"
	"github.com/racelab/racelab/lab/internal/agent/launch"
	"github.com/racelab/racelab/lab/internal/agent/limits"
	"github.com/racelab/racelab/lab/internal/agent/process"
	"github.com/racelab/racelab/lab/internal/agent/secret"
	"github.com/racelab/racelab/lab/internal/agent/shim"
	"github.com/racelab/racelab/lab/internal/agent/wire"
)

const (
	defaultPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
	spareHome   = wire.LabDir + "/home"
	snapshotDir = wire.LabDir + "/snapshot"
	setupDir    = wire.TrialRoot + "/setup" // before_all's TRIAL_DIR, which lasts
	askLimit    = time.Minute
)

func (l *lab) prepare(setup *wire.Setup) (*wire.Observed, error) {
	l.setup = setup
	// Where this fails, racelab sees as much in the CPUs that are read back.
	pinned := setup.CPUSet != nil && !slices.Equal(setup.CPUSet, l.group.CPUSet()) && limits.Pin(setup.CPUSet) == nil
	l.observed = l.group.Observed()
	l.observed.Pinned = pinned
	if err := l.checkRoom(); err != nil {
		return nil, err
	}
	if err := l.becomeRunner(); err != nil {
		return nil, err
	}
	l.reserveThreads(actorsIn(setup.BeforeAll))
	if err := cmp.Or(l.placeCopy(), os.MkdirAll(setupDir, 0o755)); err != nil {
		return nil, err
	}
	for _, layer := range setup.Layers {
		if err := files.Unpack(layer.Archive, layer.Into); err != nil {
			return nil, fmt.Errorf("unpack files into %s: %w", layer.Into, err)
		}
	}
	for _, stage := range []func() error{l.buildEnvironment, l.observeGOMAXPROCS, l.askTmux, l.installShim, l.startHolder, l.runBeforeAll, l.takeSnapshot, l.guardDisk} {
		if err := stage(); err != nil {
			return nil, err
		}
	}
	l.observed.Versions = versions(os.DirFS("/"), os.Environ(), setup.Packages)
	l.ready = true
	return &l.observed, nil
}

// checkRoom gives a clear fault where the runtime would crash for want of a thread.
func (l *lab) checkRoom() error {
	if limit := l.observed.Processes; limit != nil && *limit < wire.LeastProcesses {
		return fmt.Errorf("a limit of %d processes leaves no room beside the agent's threads; raise --processes to %d or more", *limit, wire.LeastProcesses)
	}
	return nil
}

func (l *lab) buildEnvironment() error {
	const writeAndEnter = 3
	l.env = environment(os.Environ())
	if home, _ := l.env.get("HOME"); home == "/" || syscall.Access(home, writeAndEnter) != nil {
		if err := os.MkdirAll(spareHome, 0o700); err != nil {
			return err
		}
		l.env = l.env.with("HOME=" + spareHome)
	}
	image := l.withGo(l.env)
	l.env = image.with(l.setup.Env...)
	l.private = secret.New(slices.DeleteFunc(slices.Clone(l.env), func(entry string) bool {
		key, _, _ := strings.Cut(entry, "=")
		return !slices.Contains(l.setup.Private, key)
	}))
	for _, entry := range l.setup.Env {
		l.env = l.env.with(image.filledIn(entry, ofTheImage()))
	}
	l.source = cause.NewSource(os.DirFS(wire.WorkDir), l.private)
	path := cmp.Or(l.path(), defaultPath)
	if exists(wire.GoRoot) {
		path = wire.GoRoot + "/bin:" + path
	}
	l.env = l.env.with("PATH=" + wire.BinDir + ":" + wire.TmuxDir + ":" + path)
	if l.setup.Programs != "" {
		l.env = l.env.with("PATH=" + wire.BinDir + "/" + l.setup.Programs + ":" + l.path())
	}
	return nil
}

func (l *lab) path() string {
	path, _ := l.env.get("PATH")
	return path
}

func (l *lab) askTmux() error {
	if !l.setup.AskTmux {
		return nil
	}
	ask := wire.Step{Run: &wire.Run{Args: []wire.Template{"tmux", "-V"}, Keep: "VERSION"}}
	kept, err := l.runOnce("tmux -V", []wire.Step{ask}, askLimit)
	l.observed.Tmux = kept["VERSION"]
	return err
}

func (l *lab) installShim() error {
	s := l.setup.Shim
	if s == nil {
		return nil
	}
	if s.Program == "" || strings.Contains(s.Program, "/") {
		return fmt.Errorf("a shim stands in for a program on PATH, and %q is not the name of one", s.Program)
	}
	// Behind a stand-in, a missing program would look like a failing one.
	program, err := launch.Find(s.Program, l.path(), wire.WorkDir)
	if err != nil {
		return faultf(wire.CannotStart, "cannot start %s, for which the shim stands in: %v", s.Program, err)
	}
	if l.firings, err = shim.Install(*s, program, l.self); err != nil {
		return fmt.Errorf("install the shim: %w", err)
	}
	l.env = l.env.with("PATH=" + shim.Dir + ":" + l.path())
	return nil
}

func (l *lab) startHolder() error {
	if !l.setup.Filtered {
		return nil
	}
	holder, err := hold.Start()
	if err != nil {
		return faultf(wire.CannotHold, "%v", err)
	}
	l.holder, l.spawn = holder, holder.Spawn
	return nil
}

func (l *lab) runBeforeAll() (err error) {
	if l.kept, err = l.runOnce("before_all", l.setup.BeforeAll, l.setup.Timeout); err != nil {
		return err
	}
	l.firings.Take()
	if _, err := os.Stat(setupDir + "/tmux-" + strconv.Itoa(os.Getuid())); err == nil {
		l.tmuxDir = setupDir
	}
	l.daemons, err = l.census.Grant(process.BeforeAll)
	return err
}

var errDaemonKilled = errors.New("a process that before_all started was killed")

func (l *lab) checkDaemons() error {
	for _, daemon := range l.daemons {
		if status, _ := daemon.Status(); status.Signal() == syscall.SIGKILL {
			return errDaemonKilled
		}
	}
	return nil
}

// runOnce runs steps outside any trial, and returns what they kept.
func (l *lab) runOnce(name string, steps []wire.Step, limit time.Duration) (map[string]string, error) {
	if len(steps) == 0 {
		return nil, nil
	}
	a := l.newAttempt(newMemo(), 0, setupDir)
	a.env = a.env.with(process.BeforeAll.Marker())
	lead := l.newActor(a, new(atomic.Bool))
	err := lead.runHook(name, steps, limit)
	lead.release()
	if err != nil && !isFault(err) {
		const shown = 2000
		output := l.private.Hide(string(a.output.bytes()))
		err = faultf(wire.BadSetup, "%s", strings.TrimSpace(fmt.Sprintf("%v\n%s", err, output[max(0, len(output)-shown):])))
	}
	return a.kept, err
}

func (l *lab) takeSnapshot() error {
	if !l.setup.FreshCopy {
		return nil
	}
	dir, err := filepath.EvalSymlinks(wire.WorkDir)
	if err == nil {
		l.snapshot, err = files.Take(dir, snapshotDir)
	}
	if err != nil {
		return fmt.Errorf("keep a copy of %s: %w", wire.WorkDir, err)
	}
	return nil
}

func (l *lab) pathWithoutShim() string { return strings.TrimPrefix(l.path(), shim.Dir+":") }

package hold

import (
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/racelab/racelab/lab/internal/agent/hook"
	"github.com/racelab/racelab/lab/internal/agent/wire"
)

const (
	signalledWriter = "signalled-writer"
	sleeper         = "sleeper"
)

func TestMain(m *testing.M) {
	Main(os.Args)
	if os.Args[0] == signalledWriter {
		writeUnderSignals(os.Args[1])
		return
	}
	if os.Args[0] == sleeper {
		time.Sleep(200 * time.Millisecond)
		return
	}
	os.Exit(m.Run())
}

// writeUnderSignals makes one mkdir while its thread is signalled without pause.
func writeUnderSignals(dir string) {
	signal.Notify(make(chan os.Signal, 1), syscall.SIGWINCH)
	go func() {
		for range time.Tick(time.Millisecond) {
			threads, _ := filepath.Glob("/proc/self/task/*")
			for _, thread := range threads {
				_ = syscall.Tgkill(os.Getpid(), numberAfter(thread, "task/"), syscall.SIGWINCH)
			}
		}
	}()
	if syscall.Mkdir(dir, 0o700) != nil {
		os.Exit(1)
	}
}

func started(t *testing.T) *Supervisor {
	t.Helper()
	s, err := Start()
	require.NoError(t, err)
	return s
}

func run(t *testing.T, s *Supervisor, dir, path string, argv ...string) {
	t.Helper()
	pid, err := s.Spawn(path, argv, &syscall.ProcAttr{Dir: dir, Env: os.Environ(), Files: []uintptr{0, 1, 2}})
	require.NoError(t, err)
	var status syscall.WaitStatus
	for _, err = syscall.Wait4(pid, &status, 0, nil); err == syscall.EINTR; { //nolint:errorlint // a bare errno
		_, err = syscall.Wait4(pid, &status, 0, nil)
	}
	require.NoError(t, err)
	require.Zero(t, status)
}

func holds(t *testing.T, text string) []wire.Hold {
	t.Helper()
	parsed, err := wire.ParseHolds(text)
	require.NoError(t, err)
	return parsed
}

func heldCalls(calls []wire.Call) []wire.Call {
	return slices.DeleteFunc(slices.Clone(calls), func(c wire.Call) bool { return c.Held == 0 })
}

func TestEveryHoldableCallIsFiltered(t *testing.T) {
	var families []string
	for _, call := range holdableCalls {
		family, known := wire.CallFamily(call.name)
		assert.True(t, known, call.name)
		families = append(families, family)
	}
	slices.Sort(families)
	assert.Equal(t, wire.HoldableCalls(), slices.Compact(families))
}

func TestAHoldDelaysOnlyTheOccurrenceThatItNames(t *testing.T) {
	s, dir := started(t), t.TempDir()
	s.Begin(holds(t, "call=write,on=b,program=sh,nth=2,for=50ms; call=listen,for=1s"), true, newClock())
	began := time.Now()
	run(t, s, dir, "/bin/sh", "sh", "-c", "echo >a; echo >b; echo >b; echo >b")
	assert.GreaterOrEqual(t, time.Since(began), 50*time.Millisecond)
	fired, calls := s.End()
	assert.Equal(t, []int{1, 0}, fired)
	held := heldCalls(calls)
	require.Len(t, held, 1)
	assert.Equal(t, filepath.Join(dir, "b"), held[0].On)
	assert.Equal(t, wire.LabProgram, held[0].Parent)
	for _, call := range calls {
		assert.Equal(t, "sh", call.Program, "the launcher's own calls must not show")
	}
}

func TestAChildIsKnownBeforeAndAfterItsExec(t *testing.T) {
	s := started(t)
	s.Begin(holds(t, "call=execve,on=cat,program=sh,exec=before,for=1ms; call=exit,program=cat,args=/dev/*,parent=sh,exec=after,for=1ms;"+
		"call=exit,program=cat,exec=before,for=1ms"), false, newClock())
	run(t, s, "", "/bin/sh", "sh", "-c", "cat /dev/null; :")
	fired, calls := s.End()
	assert.Equal(t, []int{1, 1, 0}, fired)
	assert.Empty(t, calls)
}

func TestACopyIsAWriteToItsDestination(t *testing.T) {
	s, dir := started(t), t.TempDir()
	s.Begin(holds(t, "call=write,on=copy,program=cp,nth=1,for=1ms"), false, newClock())
	run(t, s, dir, "/bin/sh", "sh", "-c", "cp /bin/sh copy")
	fired, _ := s.End()
	assert.Equal(t, []int{1}, fired)
}

func TestCallsOnRequestAreFilteredOnlyForAHoldOnThem(t *testing.T) {
	s := started(t)
	seen := func(text string) (names []string) {
		s.Begin(holds(t, text), true, newClock())
		run(t, s, t.TempDir(), "/bin/bash", "bash", "-c", "echo >f")
		_, calls := s.End()
		for _, c := range calls {
			if wire.OnRequest(c.Name) {
				names = append(names, c.Name)
			}
		}
		slices.Sort(names)
		return slices.Compact(names)
	}
	assert.Equal(t, []string{"close"}, seen("call=close,for=1us"))
	assert.Empty(t, seen("call=listen,for=1us"))
}

func TestAGoTimerIsHeldAtItsPoll(t *testing.T) {
	s := started(t)
	s.Begin(holds(t, "call=poll,for=1ms"), true, newClock())
	run(t, s, "", os.Args[0], sleeper)
	fired, _ := s.End()
	assert.Positive(t, fired[0])
}

func TestADaemonFromBeforeTheTrialIsHeld(t *testing.T) {
	s, dir := started(t), t.TempDir()
	run(t, s, dir, "/bin/sh", "sh", "-c", "mkfifo ask answer; (read x <ask; mkdir made; echo >answer) &")
	s.Begin(holds(t, "call=mkdir,on=made,parent=sh,for=1ms"), false, newClock())
	run(t, s, dir, "/bin/sh", "sh", "-c", "echo >ask; read x <answer")
	fired, _ := s.End()
	assert.Equal(t, []int{1}, fired)
}

func TestEndLetsGoOfAHeldCall(t *testing.T) {
	s, dir := started(t), t.TempDir()
	s.Begin(holds(t, "call=mkdir,for=10m"), false, newClock())
	run(t, s, dir, "/bin/sh", "sh", "-c", "mkdir late &")
	require.Eventually(t, func() bool {
		s.mu.Lock()
		defer s.mu.Unlock()
		return s.trial.fired[0] == 1
	}, time.Minute, time.Millisecond)
	assert.NoDirExists(t, filepath.Join(dir, "late"))
	s.End()
	require.Eventually(t, func() bool { return syscall.Access(filepath.Join(dir, "late"), 0) == nil }, time.Minute, time.Millisecond)
}

func TestSignalsNeitherRepeatNorShortenAHold(t *testing.T) {
	for _, killable := range []bool{true, false} {
		s, err := start(killable)
		require.NoError(t, err)
		s.Begin(holds(t, "call=mkdir,for=100ms"), false, newClock())
		began := time.Now()
		run(t, s, "", os.Args[0], signalledWriter, filepath.Join(t.TempDir(), "made"))
		assert.GreaterOrEqual(t, time.Since(began), 100*time.Millisecond)
		fired, _ := s.End()
		assert.Equal(t, []int{1}, fired, "killable: %v", killable)
	}
}

func TestSpawnFailsAsForkExecDoes(t *testing.T) {
	s, dir := started(t), t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "plain"), nil, 0o600))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "garbage"), []byte("\x00\x01"), 0o700))
	for _, name := range []string{"missing", "plain", "garbage"} {
		path := filepath.Join(dir, name)
		_, want := syscall.ForkExec(path, []string{name}, nil)
		require.Error(t, want)
		_, got := s.Spawn(path, []string{name}, nil)
		assert.Equal(t, want, got, name)
	}
}

func TestTheTotalCapsATrialAndOverlapsCountOnce(t *testing.T) {
	tr := newTrial(holds(t, "call=write,for=400ms,total=1s"), false, newClock())
	at := func(ms int) time.Time { return tr.start.Add(time.Duration(ms) * time.Millisecond) }
	for _, step := range [][2]int{{0, 400}, {100, 500}, {1000, 1400}, {2000, 2100}, {3000, 3000}} {
		assert.Equal(t, at(step[1]), tr.admit(wire.Call{Name: "write"}, at(step[0])))
	}
	assert.Equal(t, []int{4}, tr.fired)
}

func TestWatchedCallsAreBounded(t *testing.T) {
	tr := newTrial(nil, true, newClock())
	for range 10 * maxRepeats {
		tr.admit(wire.Call{Name: "write", On: wire.OnPipe}, tr.start)
		tr.admit(wire.Call{Name: "open", On: "/usr/lib/libc.so.6"}, tr.start)
	}
	assert.Len(t, tr.calls, maxRepeats)
	for pid := range 2 * maxCalls {
		tr.admit(wire.Call{Name: "write", PID: pid + 1}, tr.start)
	}
	assert.Len(t, tr.calls, maxCalls)
}

func newClock() *hook.Clock {
	clock := new(hook.Clock)
	clock.Start()
	return clock
}

package trial

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/racelab/racelab/lab/internal/agent/jvm"
	"github.com/racelab/racelab/lab/internal/agent/process"
)

const (
	// A program that has printed nothing after dumpStart is taken to have caught the signal.
	dumpStart = time.Second
	dumpLimit = 10 * time.Second
)

// dumpStacks has the Go program of a step that is out of time print its goroutines, which ends it.
func (a *actor) dumpStacks(step *process.Child, printed *output) {
	pid := a.goProgramOf(step)
	if pid == 0 {
		a.dumpThreads(step)
		return
	}
	before := printed.total
	// Servers often catch SIGQUIT, and hardly ever SIGABRT.
	for _, signal := range []syscall.Signal{syscall.SIGQUIT, syscall.SIGABRT} {
		_ = syscall.Kill(pid, signal) // the loop sees one that has gone
		for start := time.Now(); ; a.doze(-1, 0, time.Millisecond) {
			info, found := process.Look(pid)
			if !found || info.Exiting || a.stop.Load() {
				a.awaitRelay(step, pid)
				return
			}
			if waited := time.Since(start); waited > dumpLimit || waited > dumpStart && printed.total == before && !info.Runnable() {
				break
			}
		}
	}
}

// awaitRelay gives a parent such as go test a moment to pass on what its child printed. A script is then stopped wherever it has got to.
func (a *actor) awaitRelay(step *process.Child, pid int) {
	if pid != step.PID {
		_, _, _ = a.awaitExit(step, time.Now().Add(dumpStart)) // the caller kills it either way
	}
}

// goProgramOf picks one, since two dumps would mix: the oldest test binary, or else the oldest Go program. It gives 0 for none.
func (a *actor) goProgramOf(step *process.Child) int {
	members, _ := a.census.Find(process.Trial) // without a list there is no dump
	found := 0
	for _, m := range members {
		exe := process.Path(m.PID, "exe")
		file, _ := os.Readlink(exe)
		switch {
		case m.Session != step.PID, m.Exiting, file == a.self, filepath.Base(file) == "go", !process.IsGo(exe):
		case strings.HasSuffix(file, ".test"):
			return m.PID
		case found == 0:
			found = m.PID
		}
	}
	return found
}

// dumpThreads adds to the output the stacks of the step's youngest JVM, which is the one that a build tool has forked.
func (a *actor) dumpThreads(step *process.Child) {
	members, _ := a.census.Find(process.Trial) // without a list there is no dump
	for _, m := range slices.Backward(members) {
		if file, _ := os.Readlink(process.Path(m.PID, "exe")); filepath.Base(file) == "java" && !m.Exiting && m.PID >= step.PID {
			a.drain()
			a.output.write(append([]byte("\n"), jvm.Threads(m.PID)...))
			return
		}
	}
}

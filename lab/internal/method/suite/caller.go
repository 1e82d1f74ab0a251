package suite

import (
	"context"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/samber/lo"

	"github.com/racelab/racelab/lab/internal/agent/stack"
	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/describe/plan"
)

// findCaller names the user's line behind a held system call. It holds the call until the test
// runner prints its stacks, so it knows only the calls of the runner's own process and its forks.
func (h *hunter) findCaller(ctx context.Context, t *test, f *Failure) error {
	if len(f.Holds) != 1 || !f.Holds[0].OnCall() || h.Search.Subject.HasLines() {
		return nil
	}
	dumpAt := (2*wire.Duration(t.MS) + time.Second).Round(time.Second)
	hold := f.Holds[0]
	hold.For, hold.Total = dumpAt+2*time.Second, dumpAt+2*time.Second
	dump := single{stage: stageCaller, tests: append(slices.Clone(f.After), t.selection), under: holding(holds{hold}), limit: dumpAt}
	if h.isPytest() {
		dumping := withPytestOptions(h.written, "-o", "faulthandler_timeout="+strconv.Itoa(int(dumpAt.Seconds())))
		subject, err := h.lab.Make(ctx, dumping, plan.Source{})
		if err != nil {
			return err
		}
		dump.subject, dump.watch, dump.limit = subject, true, 0
		defer h.lab.Retire(plan.NewCell(subject, h.Search.Arm, h.Search.Base))
	}
	trial, err := h.once(ctx, dump)
	switch {
	case trial == nil:
	case h.isPytest():
		f.CalledAt = pythonCaller(string(trial.Text), trial.Calls)
	case h.Search.Subject.Statements != nil:
		files := lo.UniqMap(h.Search.Subject.Statements.Statements, func(s wire.Statement, _ int) string { return s.File })
		f.CalledAt = goCaller(string(trial.Text), hold.Call, files)
	}
	return err
}

var goSyscall = regexp.MustCompile(`^(?:syscall|golang\.org/x/sys/unix|internal/syscall/unix)\.(\w+)$`)

// goCaller wants just one goroutine to be in such a call from the user's code.
func goCaller(dump, call string, files []string) *wire.Site {
	var sites []wire.Site
	makesCall := func(frame stack.Frame) bool {
		m := goSyscall.FindStringSubmatch(frame.Function)
		if m == nil {
			return false
		}
		family, _ := wire.CallFamily(strings.ToLower(m[1]))
		return family == call || m[1] == "forkExec" && call == "execve"
	}
	for _, g := range stack.Parse(strings.Split(dump, "\n")) {
		if !strings.HasPrefix(g.State, "syscall") || !slices.ContainsFunc(g.Frames, makesCall) {
			continue
		}
		for _, frame := range g.Own() {
			own := lo.Filter(files, func(file string, _ int) bool { return strings.HasSuffix(frame.File, "/"+file) })
			if len(own) > 0 {
				sites = append(sites, wire.Site{File: lo.MaxBy(own, func(a, b string) bool { return len(a) > len(b) }), Line: frame.Line})
				break
			}
		}
	}
	if sites = lo.Uniq(sites); len(sites) != 1 {
		return nil
	}
	return &sites[0]
}

var (
	pythonStack = regexp.MustCompile(`Thread 0x[0-9a-f]+ .*\(most recent call first\):\n((?:  File .*\n)+)`)
	pythonFrame = regexp.MustCompile(`File "` + wire.WorkDir + `/([^"]+)", line (\d+) in (\S+)`)
)

// pythonCaller needs to know the thread. The main one is printed last, and nothing tells the others apart.
func pythonCaller(dump string, calls []wire.Call) *wire.Site {
	stacks := pythonStack.FindAllStringSubmatch(dump, -1)
	held, found := lo.Find(calls, func(c wire.Call) bool { return c.Held > 0 })
	if !found || len(stacks) == 0 {
		return nil
	}
	own := func(pid int) bool {
		return slices.ContainsFunc(calls, func(c wire.Call) bool { return c.PID == pid && c.Parent == wire.LabProgram })
	}
	var frames string
	switch {
	case own(held.PID) && held.Thread == 0, own(held.ParentPID) && held.Exec == wire.BeforeExec && len(stacks) == 1:
		frames = stacks[len(stacks)-1][1]
	case own(held.PID) && len(stacks) == 2:
		frames = stacks[0][1]
	}
	for _, m := range pythonFrame.FindAllStringSubmatch(frames, -1) {
		if line, _ := strconv.Atoi(m[2]); !strings.Contains(m[1], "site-packages/") {
			return &wire.Site{File: m[1], Line: line, Func: m[3]}
		}
	}
	return nil
}

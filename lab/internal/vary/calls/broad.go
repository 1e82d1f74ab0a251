package calls

import (
	"cmp"
	"slices"
	"time"

	"github.com/samber/lo"

	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/search"
	"github.com/racelab/racelab/lab/internal/vary/place"
)

// ShowTimers holds nothing, and makes a watched trial list the waits of event loops too.
var ShowTimers = []wire.Hold{{Call: "poll", Program: wire.LabProgram, For: time.Nanosecond}}

// IsQuiet reports whether a trial started no thread, process or timer, and met nobody through a socket.
// Go's runtime has threads and sleeps of its own, and what the JVM and Node do shows in their lines.
func (calls Trace) IsQuiet(isGo, onLines bool) bool {
	return !slices.ContainsFunc(calls, func(c wire.Call) bool {
		if onLines {
			return isOthers(c) || c.Name == "listen" || c.Name == "inotify"
		}
		return c.Parent != wire.LabProgram || slices.Contains([]string{"bind", "connect", "kill", "inotify"}, c.Name) ||
			!isGo && (c.Thread != 0 || c.Name == "sleep" || c.Name == "poll")
	})
}

// Broad gives candidates that each make one kind of call slow, in the processes and threads that run beside
// the test. The first round has the likeliest. Late starts come first: they delay all that a process or
// thread goes on to do.
func (c *Calls) Broad(trace Trace, round int, isGo bool) (candidates []search.Candidate) {
	const most = 4
	runners := map[int]bool{}
	for _, call := range trace {
		runners[call.PID] = runners[call.PID] || call.Parent == wire.LabProgram
	}
	beside := map[time.Duration]wire.Call{}
	for _, call := range trace {
		// Go and Python wait until their child has made this call, so holding it holds the test too.
		holdsTest := runners[call.ParentPID] && (call.Name == "execve" || call.Exec == wire.BeforeExec)
		if (call.Parent != wire.LabProgram || !isGo && call.Thread != 0) && !holdsTest {
			beside[call.At] = call
		}
	}
	if len(beside) == 0 {
		return nil
	}
	scores := map[wire.Hold][]float64{}
	places, _ := Read([]Trace{trace}, c.private).Places()
	for _, p := range places {
		if call, found := beside[p.At]; found && !p.Waits {
			scores[classOf(call)] = append(scores[classOf(call)], p.Score)
		}
	}
	classes := lo.Keys(scores)
	slices.SortFunc(classes, func(a, b wire.Hold) int {
		return cmp.Or(cmp.Compare(one(starts(b)), one(starts(a))), cmp.Compare(lo.Mean(scores[b]), lo.Mean(scores[a])), cmp.Compare(a.String(), b.String()))
	})
	for i, class := range classes[:min(len(classes), most)] {
		if min(i, 1) == round {
			p := &place.Place{Hold: class, Words: "each process is held as in " + class.String(), Broad: true, Times: len(scores[class])}
			candidates = append(candidates, search.Candidate{Changes: place.Delays(c.MaxHold*2/5, p)})
		}
	}
	return candidates
}

func starts(class wire.Hold) bool { return class.Call == "execve" || class.On == wire.OnThread }

func classOf(c wire.Call) wire.Hold {
	switch {
	case c.Name == "execve":
		return wire.Hold{Call: c.Name, Parent: c.Parent}
	case c.Parent == wire.LabProgram && c.Name == "start":
		return wire.Hold{Call: c.Name, On: wire.OnThread}
	}
	return wire.Hold{Call: c.Name, Program: c.Program, Parent: c.Parent}
}

// Package broad turns one watched trial of a test into a few classes of holds. Each class makes one
// goroutine or one kind of process slow wherever it meets another, so one trial tries many places.
// Slowing everyone at once would keep their order, and hide the race.
package broad

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"

	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/method/hunt/calls"
)

// Rounds is how many sets of classes there are. The first is the cheaper, and finds the races that flake soonest.
const Rounds = 2

const (
	mostGoroutines  = 5  // that get a class, beside the test's own
	mostHolds       = 24 // in a class
	mostCallClasses = 4
	briefHold       = 5 * time.Millisecond

	meets = wire.KindGo | wire.KindSend | wire.KindReceive | wire.KindClose | wire.KindSelect | wire.KindCaseBody |
		wire.KindLock | wire.KindUnlock | wire.KindWait | wire.KindSignal | wire.KindCancel | wire.KindAtomic | wire.KindTimer
)

// ShowTimers holds nothing, and makes a watched trial list the waits of event loops too.
var ShowTimers = []wire.Hold{{Call: "poll", Program: wire.LabProgram, For: time.Nanosecond}}

// Watched is one trial. Table and Trace are nil unless it ran rewritten Go tests.
type Watched struct {
	Table   *wire.Table
	Trace   *wire.Trace
	Calls   []wire.Call
	Private []string // words that no hold may contain
}

// IsQuiet reports whether the trial started no goroutine, thread, process or timer, and met nobody through a socket.
func (w Watched) IsQuiet() bool {
	if slices.ContainsFunc(w.Calls, func(c wire.Call) bool {
		// Go's runtime has threads and sleeps of its own.
		return c.Parent != wire.LabProgram || slices.Contains([]string{"bind", "connect", "kill", "inotify"}, c.Name) ||
			w.Trace == nil && (c.Thread != 0 || c.Name == "sleep" || c.Name == "poll")
	}) {
		return false
	}
	if w.Trace == nil {
		return true
	}
	parallel := 0
	for _, hit := range w.Trace.Hits {
		s, role := w.Table.Statements[hit.Statement], w.role(hit)
		if slices.Contains(s.Calls, "Parallel") {
			parallel++
		}
		// A goroutine that a dependency started shows only in that the test waits for it.
		if role != setUpRole && (role != testRole || s.Kind.Has(wire.KindGo|wire.KindTimer|wire.KindReceive|wire.KindSelect|wire.KindWait)) {
			return false
		}
	}
	return parallel < 2
}

// Places is about how many a search would find.
func (w Watched) Places() int {
	if w.Trace != nil {
		return len(w.Trace.Counts)
	}
	return len(calls.Read([]calls.Trace{w.Calls}, nil).Places())
}

// Classes delays a test by at most maxHold in a class of statements, and by four times that in one of calls.
func (w Watched) Classes(maxHold time.Duration) (rounds [Rounds][][]wire.Hold) {
	for _, class := range w.statementClasses() {
		share := (maxHold / time.Duration(len(class))).Round(time.Millisecond)
		for round, length := range []time.Duration{min(briefHold, maxHold), share} {
			if round == 0 || length > briefHold {
				rounds[round] = append(rounds[round], lo.Map(class, func(h wire.Hold, _ int) wire.Hold {
					h.For, h.Total = length, maxHold
					return h
				}))
			}
		}
	}
	for i, class := range w.callClasses() {
		class.For, class.Total = maxHold*2/5, 4*maxHold
		rounds[min(i, 1)] = append(rounds[min(i, 1)], []wire.Hold{class})
	}
	return rounds
}

// A role is where a goroutine was started.
type role struct {
	creator string
	at      int
}

var (
	setUpRole = role{creator: "main"} // init and TestMain
	testRole  = role{creator: "testing"}
)

func (w Watched) role(hit wire.Hit) role {
	if hit.Goroutine < 0 {
		return role{at: -1}
	}
	switch g := w.Trace.Goroutines[hit.Goroutine]; {
	case g.ID == 1 && !strings.HasPrefix(w.Table.Statements[hit.Statement].Func, "Example"):
		return setUpRole
	case g.ID == 1, strings.HasPrefix(g.Creator, "testing."):
		return testRole
	default:
		return role{g.Creator, g.CreatedAt}
	}
}

// statementClasses has the test's goroutines together, and of the others the first that each go
// statement started, so that it falls behind its twins too.
func (w Watched) statementClasses() (classes [][]wire.Hold) {
	if w.Trace == nil {
		return nil
	}
	first, byRole := map[role]int{}, map[role][]wire.Hold{}
	var roles []role
	previous, seen := map[int]wire.Kind{}, map[[2]int]int{}
	for _, hit := range w.Trace.Hits {
		s, r := w.Table.Statements[hit.Statement], w.role(hit)
		if _, known := first[r]; !known {
			first[r], roles = hit.Goroutine, append(roles, r)
		}
		before, running := previous[hit.Goroutine]
		previous[hit.Goroutine] = s.Kind
		// A window opens just after a meeting, or closes just before the next.
		atEdge := (s.Kind | before).Has(meets) || !running && r != testRole
		if key := [2]int{hit.Goroutine, s.ID}; atEdge && r != setUpRole && (r == testRole || first[r] == hit.Goroutine) && seen[key] == 0 {
			seen[key]++
			byRole[r] = append(byRole[r], wire.Hold{At: s.Site, First: hit.Nth, Last: hit.Nth})
		}
	}
	others := lo.Without(roles, testRole, setUpRole)
	for _, r := range append(spread(others, mostGoroutines), testRole) {
		if len(byRole[r]) > 0 {
			classes = append(classes, spread(byRole[r], mostHolds))
		}
	}
	return classes
}

// spread picks items at even distances.
func spread[T any](items []T, most int) []T {
	count := min(len(items), most)
	return lo.Times(count, func(i int) T { return items[i*len(items)/count] })
}

// callClasses widens the likeliest places of the processes and threads that run beside the test. Late
// starts come first: they delay all that a process or thread goes on to do.
func (w Watched) callClasses() []wire.Hold {
	beside := lo.Filter(w.Calls, func(c wire.Call, _ int) bool { return c.Parent != wire.LabProgram || w.Trace == nil && c.Thread != 0 })
	if len(beside) == 0 {
		return nil
	}
	runners := lo.SliceToMap(lo.Filter(w.Calls, func(c wire.Call, _ int) bool { return c.Parent == wire.LabProgram }), func(c wire.Call) (int, bool) { return c.PID, true })
	// Go and Python wait until their child has made this call, so holding it holds the test too.
	beside = lo.Reject(beside, func(c wire.Call, _ int) bool {
		return runners[c.ParentPID] && (c.Name == "execve" || c.Exec == wire.BeforeExec)
	})
	byTime := lo.KeyBy(beside, func(c wire.Call) time.Duration { return c.At })
	scores := map[wire.Hold][]float64{}
	for _, p := range calls.Read([]calls.Trace{w.Calls}, w.Private).Places() {
		if c, found := byTime[p.At]; found && !p.Waits {
			class := classOf(c)
			scores[class] = append(scores[class], p.Score)
		}
	}
	classes := lo.Keys(scores)
	slices.SortFunc(classes, func(a, b wire.Hold) int {
		return cmp.Or(startsFirst(a)-startsFirst(b), cmp.Compare(lo.Mean(scores[b]), lo.Mean(scores[a])), cmp.Compare(a.String(), b.String()))
	})
	return classes[:min(len(classes), mostCallClasses)]
}

func startsFirst(class wire.Hold) int {
	return lo.Ternary(class.Call == "execve" || class.On == wire.OnThread, 0, 1)
}

func classOf(c wire.Call) wire.Hold {
	switch {
	case c.Name == "execve":
		return wire.Hold{Call: c.Name, Parent: c.Parent}
	case c.Parent == wire.LabProgram && c.Name == "start":
		return wire.Hold{Call: c.Name, On: wire.OnThread}
	}
	return wire.Hold{Call: c.Name, Program: c.Program, Parent: c.Parent}
}

package hunt

import (
	"math"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/racelab/racelab/lab/internal/agent/wire"
)

// promise is how often a delay at each call is the cause of a race, before any evidence.
// The figures only order the search.
var promise = map[string]float64{
	"execve": 3, "listen": 4, "bind": 3, "rename": 3, "flock": 3, "kill": 3, "exit_group": 2, "write": 2, "unlink": 2, "link": 2,
	"mkdir": 2, "chmod": 2, "truncate": 2, "connect": 2, "sleep": 2, "shutdown": 2, "setsid": 1.5, "accept": 1.5, "chdir": 1,
	"open": 1, "fsync": 1, "start": 0.5, "read": 0.5, "stat": 0.5, "getdents": 0.5, "wait": 0.5, "sigaction": 0.5, "inotify": 4,
}

// What each kind of evidence adds.
const (
	changeSeenLater     = 4 // another task touches next what this call changes
	changeOfShared      = 1.5
	lookBeforeChange    = 2 // another task later changes what this call looks at
	lookAtShared        = 0.5
	secondStep          = 2 // the task's previous call changed something that others watch
	runsBesideOthers    = 2
	lastBeforeExit      = 1.5
	firstAfterFork      = 1.5
	handlerBeforeSignal = 6
	// awaitedShare is what is left of the score of a process that the command only waits for, since
	// holding it mostly holds the observer too.
	awaitedShare = 0.6
)

// maxLooks bounds the repeats of a poll that are worth holding.
const maxLooks = 3

type task struct{ pid, thread int }

func taskOf(c wire.Call) task { return task{c.PID, c.Thread} }

func changes(c wire.Call) bool {
	return c.Changes || slices.Contains([]string{
		"write", "rename", "link", "unlink", "mkdir", "chmod", "truncate", "flock", "bind", "listen", "shutdown", "kill", "exit_group",
	}, c.Name)
}

// passive calls are what a process does while it only waits for another.
func passive(c wire.Call) bool {
	return c.Name == "wait" || c.Name == "read" || c.Name == "sigaction" || wire.OnRequest(c.Name)
}

// evidence is what one trace says about who meets whom.
type evidence struct {
	calls      trace
	addresses  map[string]string // socket -> where it was bound or connected
	touches    map[string][]int  // thing -> calls
	ofTask     map[task][]int
	active     []int // how many calls before each were not passive
	signalled  map[string]bool
	owned      map[int][]string // by pid: the addresses and locks that its exit gives up
	foreground map[int]bool     // by pid, as far as it has been asked
}

func gather(calls trace) *evidence {
	e := &evidence{
		calls: calls, addresses: map[string]string{}, touches: map[string][]int{}, ofTask: map[task][]int{},
		active: make([]int, len(calls)+1), signalled: map[string]bool{}, owned: map[int][]string{}, foreground: map[int]bool{},
	}
	for i, c := range calls {
		if e.active[i+1] = e.active[i] + count(!passive(c)); wire.OnRequest(c.Name) {
			continue // so that the other calls rank the same in a trace that lacks these
		}
		switch c.Name {
		case "bind", "connect":
			e.addresses[c.Object] = c.On
		case "kill":
			e.signalled[c.On] = true
		}
		for _, thing := range e.things(c) {
			e.touches[thing] = append(e.touches[thing], i)
			if (c.Name == "bind" || c.Name == "flock") && !slices.Contains(e.owned[c.PID], thing) {
				e.owned[c.PID] = append(e.owned[c.PID], thing)
			}
		}
		e.ofTask[taskOf(c)] = append(e.ofTask[taskOf(c)], i)
	}
	return e
}

// things names what a call touches, in words that are the same for all who touch it.
func (e *evidence) things(c wire.Call) []string {
	switch {
	case c.Name == "kill":
		return []string{"process " + strings.TrimPrefix(c.Object, "-")}
	case c.Name == "exit_group":
		return append([]string{"process " + strconv.Itoa(c.PID)}, e.owned[c.PID]...)
	case c.Name == "setsid", c.Name == "execve":
		return []string{"process " + strconv.Itoa(c.PID)}
	case c.Name == "getdents":
		return []string{c.On, "entries of " + c.On}
	case c.On == wire.OnSocket && e.addresses[c.Object] != "":
		return []string{c.Object, endpoint(e.addresses[c.Object])}
	case c.On == wire.OnSocket, c.On == wire.OnPipe:
		return []string{c.Object}
	case c.On == wire.OnTerminal:
		return []string{c.On}
	case c.Name == "bind", c.Name == "connect":
		return []string{endpoint(c.On)}
	case strings.HasPrefix(c.On, "/proc/"):
		pid, _, _ := strings.Cut(strings.TrimPrefix(c.On, "/proc/"), "/")
		return []string{"process " + pid}
	case c.Name == "rename", c.Name == "link" && c.Object != "":
		return []string{c.On, c.Object, "entries of " + path.Dir(c.On)}
	case path.IsAbs(c.On) && c.Name != "write" && changes(c):
		return []string{c.On, "entries of " + path.Dir(c.On)}
	case path.IsAbs(c.On):
		return []string{c.On}
	}
	return nil
}

// endpoint lets a server on 0.0.0.0 meet its client on 127.0.0.1.
func endpoint(address string) string {
	if colon := strings.LastIndexByte(address, ':'); colon >= 0 && !path.IsAbs(address) {
		return address[colon:]
	}
	return address
}

// company is what other tasks do to the things that one call touches.
type company struct{ any, later, changeLater, anyChange bool }

func (e *evidence) companyOf(i int) (with company) {
	const nearest = 50 // on either side; more says nothing new
	for _, thing := range e.things(e.calls[i]) {
		touches := e.touches[thing]
		at, _ := slices.BinarySearch(touches, i)
		for _, j := range touches[max(0, at-nearest):min(len(touches), at+nearest)] {
			other := e.calls[j]
			if strings.HasPrefix(thing, "entries of ") && (other.Name == "getdents") == (e.calls[i].Name == "getdents") {
				continue // two files in one directory do not meet
			}
			with.anyChange = with.anyChange || changes(other)
			if taskOf(other) != taskOf(e.calls[i]) {
				with.any, with.later = true, with.later || j > i
				with.changeLater = with.changeLater || j > i && changes(other)
			}
		}
	}
	return with
}

// overlaps reports whether others got on with their work while a task lived.
func (e *evidence) overlaps(own []int) bool {
	first, last := own[0], own[len(own)-1]
	if e.calls[last].Name != "exit_group" {
		last = len(e.calls) - 1
	}
	others := e.active[last+1] - e.active[first]
	for _, i := range own {
		if !passive(e.calls[i]) {
			others--
		}
	}
	return others > 0
}

// isAwaited reports whether a process came and went while its parent and its siblings did nothing but wait.
func (e *evidence) isAwaited(own []int) bool {
	first, last := own[0], own[len(own)-1]
	self := e.calls[last]
	if self.Name != "exit_group" || self.Thread != 0 || e.ofTask[task{pid: self.ParentPID}] == nil {
		return false
	}
	return !slices.ContainsFunc(e.calls[first:last], func(c wire.Call) bool {
		return c.PID != self.PID && (c.PID == self.ParentPID || c.ParentPID == self.ParentPID) && !passive(c) && c.Name != "setsid"
	})
}

// isInForeground reports whether a process is a step's own, or awaited by one that is in the foreground.
func (e *evidence) isInForeground(pid int) bool {
	is, known := e.foreground[pid]
	if own := e.ofTask[task{pid: pid}]; !known && len(own) > 0 {
		e.foreground[pid] = false // pids that were used twice could form a circle
		parent := e.calls[own[0]].ParentPID
		is = e.ofTask[task{pid: parent}] == nil && e.calls[own[0]].Parent == wire.LabProgram || e.isAwaited(own) && e.isInForeground(parent)
		e.foreground[pid] = is
	}
	return is
}

// rank scores each call by the evidence that a delay there changes what another task sees.
// Zero is for noise.
func rank(calls trace) []float64 {
	e := gather(calls)
	scores := make([]float64, len(calls))
	for _, own := range e.ofTask {
		e.rankTask(own, scores)
	}
	e.rankOnRequest(scores)
	return scores
}

func (e *evidence) rankTask(own []int, scores []float64) {
	type repeat struct{ program, name, on, object string }
	repeatOf := func(c wire.Call) repeat { return repeat{c.Program, c.Name, c.On, c.Object} }
	total, seen := map[repeat]int{}, map[repeat]int{}
	for _, i := range own {
		total[repeatOf(e.calls[i])]++
	}
	awaited, afterSharedChange := e.isAwaited(own), false
	beside, holdsObserver := !awaited && e.overlaps(own), awaited && e.isInForeground(e.calls[own[0]].ParentPID)
	for n, i := range own {
		c, with := e.calls[i], e.companyOf(i)
		key := repeatOf(c)
		seen[key]++
		isLast := seen[key] == total[key]
		if e.isNoise(c, with) || !changes(c) && seen[key] > maxLooks && !isLast {
			continue
		}
		score := promise[c.Name] + sharing(c, with) + e.position(own, n, beside)
		if afterSharedChange {
			score += secondStep
		}
		if isLast && e.preparesForSignal(i) {
			score += handlerBeforeSignal
		}
		if holdsObserver {
			score *= awaitedShare
		}
		if !isLast {
			score /= 1 + math.Log2(float64(seen[key]))/3
		}
		scores[i], afterSharedChange = score, changes(c) && with.any
	}
}

// preparesForSignal is true of a handler for a signal that another process sends later.
func (e *evidence) preparesForSignal(i int) bool {
	c := e.calls[i]
	return c.Name == "sigaction" && slices.ContainsFunc(e.touches["process "+strconv.Itoa(c.PID)], func(j int) bool {
		return j > i && e.calls[j].Name == "kill" && e.calls[j].On == c.On && e.calls[j].PID != c.PID
	})
}

// isNoise is true of a look at a file that nothing changes, and of a handler for a signal that nobody sends.
func (e *evidence) isNoise(c wire.Call, with company) bool {
	switch c.Name {
	case "sigaction":
		return !e.signalled[c.On]
	case "open", "stat", "read", "getdents":
		return c.On == wire.OnEvent || path.IsAbs(c.On) && !changes(c) && !with.anyChange
	case "write":
		return c.On == wire.OnEvent
	}
	return false
}

func sharing(c wire.Call, with company) float64 {
	switch {
	case changes(c) && with.later:
		return changeSeenLater
	case changes(c) && with.any:
		return changeOfShared
	case with.changeLater:
		return lookBeforeChange
	case with.any:
		return lookAtShared
	}
	return 0
}

func (e *evidence) position(own []int, n int, beside bool) (score float64) {
	if !beside {
		return 0
	}
	c := e.calls[own[n]]
	if n >= len(own)-2 {
		score += lastBeforeExit
	}
	if n == 0 && c.ParentPID > 1 || c.Name == "execve" || c.On == wire.OnThread {
		score += firstAfterFork
	}
	return score + runsBesideOthers
}

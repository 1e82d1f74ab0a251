package calls

import (
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/racelab/racelab/lab/internal/agent/wire"
)

type task struct{ pid, thread int }

func taskOf(c wire.Call) task { return task{c.PID, c.Thread} }

// passive calls are what a process does while it only waits for another.
func passive(c wire.Call) bool {
	return c.Name == "wait" || c.Name == "read" || c.Name == "sigaction" || wire.OnRequest(c.Name)
}

// evidence is what one trace says about who meets whom.
type evidence struct {
	calls     Trace
	addresses map[string]string // socket -> where it was bound or connected
	touches   map[string][]int  // thing -> calls
	ofTask    map[task][]int
	active    []int // how many calls before each were not passive
	signalled map[string]bool
	owned     map[int][]string // by pid: the addresses and locks that its exit gives up
}

func gather(calls Trace) *evidence {
	e := &evidence{
		calls: calls, addresses: map[string]string{}, touches: map[string][]int{}, ofTask: map[task][]int{},
		active: make([]int, len(calls)+1), signalled: map[string]bool{}, owned: map[int][]string{},
	}
	for i, c := range calls {
		if e.active[i+1] = e.active[i] + int(one(!passive(c))); wire.OnRequest(c.Name) {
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
type company struct{ any, later, anyChange bool }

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

package calls

import (
	"slices"
	"time"

	"github.com/samber/lo"

	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/search"
	"github.com/racelab/racelab/lab/internal/vary/place"
)

// The scores of the calls that are watched on request. Half the watched trials have them, so they count double.
const (
	waitsOrGivesUp   = 8 // a wait that slept, or a close that gives up an address or a lock
	closesConnection = 2

	// A wait that nothing followed for this long really slept.
	shortestSleep = 2 * time.Millisecond
)

// asking has a watched trial list the calls on request too.
func asking(traces []Trace) (changes []search.Change) {
	names := []string{"futex", "poll"}
	isForkedShell := func(c wire.Call) bool { return c.Exec == wire.BeforeExec && (c.File == "dash" || c.File == "busybox") }
	// These shells let SIGCHLD fail a filtered close, and then hang on the pipe that they left open.
	if !slices.ContainsFunc(lo.Flatten(traces), isForkedShell) {
		names = append(names, "close")
	}
	for _, name := range names {
		changes = append(changes, place.Filter{Call: name})
	}
	return changes
}

// rankOnRequest scores the calls that reach a race which has no other call in its window.
func (e *evidence) rankOnRequest(scores []float64) {
	// A streak is one kind of wait, made again and again while its process changes nothing.
	type streak struct {
		task
		name    string
		slept   bool
		changes int
	}
	changed, seen := map[int]int{}, map[streak]int{}
	for i, c := range e.calls {
		changed[c.PID] += int(one(changes(c)))
		key := streak{task: taskOf(c), name: c.Name, changes: changed[c.PID]}
		switch c.Name {
		case "close":
			scores[i] = e.rankClose(c)
			continue
		case "futex":
			key.slept = e.sleeps(i, func(next wire.Call) bool { return taskOf(next) == taskOf(c) })
		case "poll":
			// Go's threads take turns at polling.
			if key.thread = 0; !e.sleeps(i, func(next wire.Call) bool { return next.PID == c.PID }) {
				continue
			}
		default:
			continue
		}
		if seen[key]++; seen[key] <= maxLooks {
			scores[i] = waitsOrGivesUp / float64(seen[key])
		}
	}
}

// sleeps reports whether a wait lasted, and ended otherwise than with input. Input is followed by a
// call that can be held in the wait's place.
func (e *evidence) sleeps(i int, own func(wire.Call) bool) bool {
	after := e.calls[i+1:]
	next := slices.IndexFunc(after, own)
	return next >= 0 && after[next].At-e.calls[i].At >= shortestSleep && after[next].Name != "read" && after[next].Name != "accept"
}

func (e *evidence) rankClose(c wire.Call) float64 {
	switch {
	case slices.ContainsFunc(e.things(c), func(thing string) bool { return slices.Contains(e.owned[c.PID], thing) }):
		return waitsOrGivesUp
	case c.On == wire.OnSocket && e.addresses[c.Object] != "":
		return closesConnection
	}
	return 0
}

package calls

import (
	"math"
	"path"
	"slices"
	"strings"

	"github.com/racelab/racelab/lab/internal/agent/wire"
)

// What each kind of evidence adds to a call's score of 1. Without any one of them, some case of the
// benchmark finds its race later.
const (
	changeSeenLater  = 4 // another task touches next what this call changes
	readsInPool      = 6 // threads of a pool that each read one of the user's files race to finish
	secondStep       = 2 // the task's previous call changed something that others watch
	replacesProgram  = 2
	runsBesideOthers = 2
	lastBeforeExit   = 1.5
	firstAfterFork   = 1.5
)

// maxLooks bounds the repeats of a poll that are worth holding.
const maxLooks = 3

// rank scores each call by the evidence that a delay there changes what another task sees.
// Zero is for noise.
func rank(calls Trace) []float64 {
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
	beside, afterSharedChange := !e.isAwaited(own) && e.overlaps(own), false
	for n, i := range own {
		c, with := e.calls[i], e.companyOf(i)
		key := repeatOf(c)
		seen[key]++
		isLast := seen[key] == total[key]
		if e.isNoise(c, with) || !changes(c) && seen[key] > maxLooks && !isLast {
			continue
		}
		isFirst := n == 0 && c.ParentPID > 1 || c.Name == "execve" || c.On == wire.OnThread
		scores[i] = 1 + changeSeenLater*one(changes(c) && with.later) + secondStep*one(afterSharedChange) + replacesProgram*one(c.Name == "execve")
		scores[i] += readsInPool * one(c.Name == "open" && isInPool(c))
		if beside {
			scores[i] += runsBesideOthers + lastBeforeExit*one(n >= len(own)-2) + firstAfterFork*one(isFirst)
		}
		if !isLast { // so that one loop cannot fill the search
			scores[i] /= math.Log2(float64(seen[key] + 1))
		}
		afterSharedChange = changes(c) && with.any
	}
}

func one(yes bool) float64 {
	if yes {
		return 1
	}
	return 0
}

// isNoise is true of a look at a file that nothing changes, of a handler for a signal that nobody
// sends, and of Python's cache of compiled files.
func (e *evidence) isNoise(c wire.Call, with company) bool {
	if strings.Contains(c.On, "/__pycache__") {
		return true
	}
	switch c.Name {
	case "sigaction":
		return !e.signalled[c.On]
	case "open", "stat", "read", "getdents":
		return c.On == wire.OnEvent || path.IsAbs(c.On) && !changes(c) && !with.anyChange && !isInPool(c)
	case "write":
		return c.On == wire.OnEvent
	}
	return false
}

// isInPool is true of a thread's call on one of the user's files. Go's threads are no such pool.
func isInPool(c wire.Call) bool {
	return c.Thread != 0 && !c.Go && strings.HasPrefix(c.On, wire.WorkDir+"/")
}

func changes(c wire.Call) bool {
	return c.Changes || slices.Contains([]string{
		"write", "rename", "link", "unlink", "mkdir", "chmod", "truncate", "flock", "bind", "listen", "shutdown", "kill", "exit_group",
	}, c.Name)
}

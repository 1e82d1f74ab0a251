package jvm

import (
	"maps"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/racelab/racelab/lab/internal/agent/lines"
	"github.com/racelab/racelab/lab/internal/agent/wire"
)

// passage is how long a line is taken to run, for a hold that waits for it.
const passage = 25 * time.Millisecond

// holds decides for all JVMs of a trial.
type holds struct {
	*lines.Trial
	// watched has the statements of the files that get breakpoints, by package and base name.
	watched map[[2]string][]wire.Statement
	rules   map[int][]*rule // by statement
	awaited map[int]bool

	mu     sync.Mutex
	counts map[int]int
	overAt map[[2]int]time.Duration // by awaited statement and visit
}

type rule struct {
	lines.Rule
	// These are for a rule that holds one of like threads.
	arrivals []lines.Thread
	visits   int
}

func newHolds(t *lines.Trial, files map[string][]wire.Statement) *holds {
	h := &holds{Trial: t, watched: map[[2]string][]wire.Statement{}, rules: map[int][]*rule{}, awaited: map[int]bool{}, counts: map[int]int{}, overAt: map[[2]int]time.Duration{}}
	for _, r := range t.Rules {
		if h.rules[r.Statement] = append(h.rules[r.Statement], &rule{Rule: r}); r.Nth > 0 {
			h.awaited[r.Until] = true
		}
	}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		key := [2]string{files[name][0].Package, path.Base(name)}
		// A build may leave copies of a file, and its class does not say which it came from.
		isCopy := h.watched[key] != nil && !strings.Contains("/"+name, "/src/")
		if !isCopy && slices.ContainsFunc(files[name], h.watches) {
			h.watched[key] = files[name]
		}
	}
	return h
}

func (h *holds) watches(s wire.Statement) bool {
	return h.Trace || h.rules[s.ID] != nil || h.awaited[s.ID]
}

// arrive calls resume once the thread may go on. It reports whether later visits matter.
func (h *holds) arrive(statement int, thread lines.Thread, resume func()) (again bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.counts[statement]++
	v := lines.Visit{Statement: statement, Thread: thread, Nth: h.counts[statement], At: h.Clock.Now()}
	again = h.Exact[statement] || (h.Trace || h.awaited[statement]) && v.Nth <= lines.MostVisits
	var waiting *rule
	for _, r := range h.rules[statement] {
		nth := r.count(v)
		if nth < r.From || nth > r.To {
			again = again || nth < r.From
			continue
		}
		if r.Nth > 0 {
			waiting = r
		} else if granted := h.Clock.Grant(v.At, r.For, r.Allowance()); granted > 0 {
			v.Held = max(v.Held, granted)
			h.Fired(r.Index)
		} else {
			continue
		}
		again = again || nth < r.To
	}
	if h.Saw(v); h.awaited[statement] {
		h.overAt[[2]int{statement, v.Nth}] = v.At + v.Held + passage
	}
	if v.Held == 0 && waiting == nil {
		resume()
		return again
	}
	time.AfterFunc(v.Held, func() {
		if waiting != nil {
			h.wait(waiting)
		}
		resume()
	})
	return again
}

// count gives a visit's number as the rule counts them, which is zero for a thread that it is not for.
func (r *rule) count(v lines.Visit) int {
	if r.Goroutine == 0 {
		return v.Nth
	}
	if len(r.arrivals) < r.Goroutine && !slices.Contains(r.arrivals, v.Thread) {
		r.arrivals = append(r.arrivals, v.Thread)
	}
	if slices.Index(r.arrivals, v.Thread)+1 != r.Goroutine {
		return 0
	}
	r.visits++
	return r.visits
}

func (h *holds) wait(r *rule) {
	isOver := func() bool {
		h.mu.Lock()
		defer h.mu.Unlock()
		at, begun := h.overAt[[2]int{r.Until, r.Nth}]
		return begun && h.Clock.Now() >= at
	}
	for start, first := h.Clock.Now(), true; !isOver(); first = false {
		now := h.Clock.Now()
		step := h.Clock.Grant(now, min(time.Millisecond, start+r.For-now), r.Allowance())
		if step == 0 {
			return
		}
		if first {
			h.Fired(r.Index)
		}
		time.Sleep(step)
	}
}

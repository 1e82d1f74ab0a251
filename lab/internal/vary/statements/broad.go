package statements

import (
	"slices"
	"strings"
	"time"

	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/search"
	"github.com/racelab/racelab/lab/internal/vary/place"
)

// Broad gives a few candidates that each make one goroutine slow wherever it meets another, so one trial
// tries many places. Slowing everyone at once would keep their order, and hide the race. The first round
// has brief holds, and the second shares out the longest.
func (st *Statements) Broad(traced []search.Trial, round int, quick bool) (candidates []search.Candidate) {
	const brief = 5 * time.Millisecond
	for _, trace := range tracesOf(traced[:min(len(traced), 1)], func(search.Trial) bool { return true }) {
		for _, class := range st.classes(trace) {
			length := min(brief, st.MaxHold)
			if round > 0 {
				length = (st.MaxHold / time.Duration(len(class))).Round(time.Millisecond)
			}
			if round == 0 || length > brief {
				candidates = append(candidates, search.Candidate{Changes: place.Delays(length, class...), Quick: quick})
			}
		}
	}
	return candidates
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

func roleOf(table *wire.Table, trace *wire.Trace, hit wire.Hit) role {
	if hit.Goroutine < 0 {
		return role{at: -1}
	}
	switch g := trace.Goroutines[hit.Goroutine]; {
	case g.ID == 1 && !strings.HasPrefix(table.Statements[hit.Statement].Func, "Example"):
		return setUpRole
	case g.ID == 1, strings.HasPrefix(g.Creator, "testing."):
		return testRole
	default:
		return role{g.Creator, g.CreatedAt}
	}
}

// classes has the test's goroutines together, and of the others the first that each go
// statement started, so that it falls behind its twins too.
func (st *Statements) classes(trace *wire.Trace) (classes [][]*place.Place) {
	const mostGoroutines, mostHolds = 5, 24
	first, byRole := map[role]int{}, map[role][]*place.Place{}
	var others []role
	previous, seen := map[int]wire.Kind{}, map[[2]int]bool{}
	for _, hit := range trace.Hits {
		s, r := st.Table.Statements[hit.Statement], roleOf(st.Table, trace, hit)
		if _, known := first[r]; !known {
			if first[r] = hit.Goroutine; r != testRole && r != setUpRole {
				others = append(others, r)
			}
		}
		before, running := previous[hit.Goroutine]
		previous[hit.Goroutine] = s.Kind
		// A window opens just after a meeting, or closes just before the next.
		atEdge := (s.Kind | before).Has(wire.KindMeets) || !running && r != testRole
		if key := [2]int{hit.Goroutine, s.ID}; atEdge && r != setUpRole && (r == testRole || first[r] == hit.Goroutine) && !seen[key] {
			seen[key], byRole[r] = true, append(byRole[r], Visit(st.Table, hit, trace.Counts[s.ID]))
		}
	}
	for _, r := range append(spread(others, mostGoroutines), testRole) {
		if len(byRole[r]) > 0 {
			classes = append(classes, spread(byRole[r], mostHolds))
		}
	}
	return classes
}

// spread picks items at even distances.
func spread[T any](items []T, most int) (picked []T) {
	count := min(len(items), most)
	for i := range count {
		picked = append(picked, items[i*len(items)/count])
	}
	return picked
}

// IsQuiet reports whether a trial started no goroutine or timer, and waited for nobody.
func IsQuiet(table *wire.Table, trace *wire.Trace) bool {
	parallel := 0
	for _, hit := range trace.Hits {
		s, r := table.Statements[hit.Statement], roleOf(table, trace, hit)
		if slices.Contains(s.Calls, "Parallel") {
			parallel++
		}
		// A goroutine that a dependency started shows only in that the test waits for it.
		if r != setUpRole && (r != testRole || s.Kind.Has(wire.KindGo|wire.KindTimer|wire.KindReceive|wire.KindSelect|wire.KindWait)) {
			return false
		}
	}
	return parallel < 2
}

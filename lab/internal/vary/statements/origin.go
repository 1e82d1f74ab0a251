package statements

import (
	"cmp"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/racelab/racelab/lab/internal/agent/wire"
)

// LateFrom is the line of a test that led to the late statement: the one that called it, or that started its goroutine.
// It is nil if the statement is that line itself, or the trace does not show one.
func (r Race) LateFrom(test string) *wire.Site { return r.from(r.late, test) }

// From is LateFrom for one of the Rivals.
func (r Race) From(rival wire.Hold, test string) *wire.Site {
	return r.from(slices.IndexFunc(r.trace.Hits, func(hit wire.Hit) bool {
		return hit.Nth == rival.First && r.statement(hit).Site == rival.At
	}), test)
}

func (r Race) statement(hit wire.Hit) wire.Statement { return r.table.Statements[hit.Statement] }

// from prefers the test's own function to a helper beside it.
func (r Race) from(hit int, test string) *wire.Site {
	words := strings.FieldsFunc(test, func(c rune) bool { return c != '_' && !unicode.IsLetter(c) && !unicode.IsDigit(c) })
	var lines []wire.Site
	for at := hit; at >= 0; at = r.startOf(at) {
		lines = append(lines, r.testLinesUpTo(at)...)
	}
	if len(lines) == 0 {
		return nil
	}
	own := max(0, slices.IndexFunc(lines, func(line wire.Site) bool {
		return slices.Contains(words, line.Func[strings.LastIndexByte(line.Func, '.')+1:])
	}))
	if lines[own] == r.statement(r.trace.Hits[hit]).Site {
		return nil
	}
	return &lines[own]
}

// testLinesUpTo lists what a hit's goroutine has run of test files, the latest first. In one that began
// elsewhere those are callbacks, which may have returned long ago.
func (r Race) testLinesUpTo(at int) (lines []wire.Site) {
	beganInTest := false
	for i, hit := range slices.Backward(r.trace.Hits[:at+1]) {
		s := r.statement(hit)
		if hit.Goroutine < 0 || hit.Goroutine != r.trace.Hits[at].Goroutine || s.Foreign {
			continue
		}
		if beganInTest = s.Kind.Has(wire.KindTest); beganInTest && (i == at || !s.Kind.Has(wire.KindEnd)) {
			lines = append(lines, s.Site)
		}
	}
	if !beganInTest && !isTests(r.trace, r.trace.Hits[at].Goroutine) {
		return nil
	}
	return lines
}

// startOf gives the earlier hit that started a hit's goroutine, or -1.
func (r Race) startOf(at int) int {
	if r.trace.Hits[at].Goroutine < 0 {
		return -1
	}
	child, elder := r.trace.Goroutines[r.trace.Hits[at].Goroutine], 0
	for _, other := range r.trace.Goroutines {
		if other.PID == child.PID && other.Parent == child.Parent && other.CreatedAt == child.CreatedAt && other.ID < child.ID {
			elder++
		}
	}
	start := -1
	for i, hit := range r.trace.Hits[:at] {
		if hit.Statement != child.CreatedAt || hit.Goroutine < 0 || elder < 0 {
			continue
		}
		if parent := r.trace.Goroutines[hit.Goroutine]; parent.PID == child.PID && parent.ID == child.Parent {
			start, elder = i, elder-1
		}
	}
	return start
}

// Pauses are the sleeps and selects in which another goroutine spent at least half of a stall while the late one was
// held, those nearest to the stall's length first. Each is a hold that makes it last until the late statement has run.
func (r Race) Pauses(stall time.Duration) (pauses []wire.Hold) {
	late := r.trace.Hits[r.late]
	spent, next := map[wire.Site]time.Duration{}, map[int]time.Duration{}
	first := map[wire.Site]int{}
	for _, hit := range slices.Backward(r.trace.Hits) {
		s, end := r.statement(hit), late.At+late.Held
		if hit.Goroutine == late.Goroutine || s.Foreign {
			continue
		}
		if at, has := next[hit.Goroutine]; has {
			end = min(end, at)
		}
		next[hit.Goroutine] = hit.At
		if during := end - max(hit.At, late.At); during > 0 && s.Kind.Has(wire.KindTimer|wire.KindSelect) {
			spent[s.Site], first[s.Site] = spent[s.Site]+during, hit.Nth
		}
	}
	for site, nth := range first {
		if spent[site] >= stall/2 {
			pauses = append(pauses, wire.Hold{At: site, First: nth, Last: nth, Until: r.statement(late).Site})
		}
	}
	slices.SortFunc(pauses, func(a, b wire.Hold) int {
		return cmp.Or(cmp.Compare((spent[a.At]-stall).Abs(), (spent[b.At]-stall).Abs()), cmp.Compare(a.At.Position(), b.At.Position()))
	})
	return pauses
}

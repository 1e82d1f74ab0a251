package hunt

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/samber/lo"

	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/describe/condition"
	"github.com/racelab/racelab/lab/internal/method/hunt/place"
	"github.com/racelab/racelab/lab/internal/report/page"
	"github.com/racelab/racelab/lab/internal/store"
)

// A change is what the search adds to the command's own condition.
type change struct {
	picks  []pick
	length time.Duration // of its longest hold
	cpu    condition.Condition
	wait   wire.Hold // at a statement that may be the race's other end; zero for none
}

// A pick is one hold of a change.
type pick struct {
	*place.Place
	share float64 // of the change's length; zero for one that only steers a select
}

func holding(length time.Duration, places ...*place.Place) change {
	return change{length: length, picks: lo.Map(places, func(p *place.Place, _ int) pick { return pick{p, 1} })}
}

func (c change) with(picks ...pick) change {
	c.picks = picks
	return c
}

func (c change) lasting(length time.Duration) change {
	c.length = length
	return c
}

// edited gives a copy whose ith hold is changed. The place itself stays as it is.
func (c change) edited(i int, edit func(*wire.Hold)) change {
	c.picks = slices.Clone(c.picks)
	c.picks[i].Place = new(*c.picks[i].Place)
	edit(&c.picks[i].Hold)
	return c
}

// normal makes the longest hold the change's length, after a longer one was left out.
func (c change) normal() change {
	longest := c.main().share
	if longest > 0 && longest < 1 {
		c.length = roundLength(time.Duration(longest * float64(c.length)))
		c.picks = lo.Map(c.picks, func(p pick, _ int) pick { return pick{p.Place, p.share / longest} })
	}
	return c
}

// main is the longest hold, and the zero pick for a change that has none.
func (c change) main() pick {
	return lo.MaxBy(c.picks, func(a, b pick) bool { return a.share > b.share })
}

func (c change) size() int { return len(c.picks) + len(c.cpu) }

func (c change) onCalls() bool {
	return slices.ContainsFunc(c.picks, func(p pick) bool { return p.Hold.OnCall() })
}

func (c change) onStatements() bool { return len(c.picks) > 0 && !c.onCalls() }

// unheld is the change with its filter, and next to no delay.
func (c change) unheld() change {
	return change{length: time.Nanosecond, picks: lo.Filter(c.picks, func(p pick, _ int) bool { return p.Hold.OnCall() })}
}

// delay is about how long the change holds a trial in all.
func (h *hunter) delay(c change) time.Duration {
	return min(h.maxTotal, lo.SumBy(c.picks, func(p pick) time.Duration { return p.lengthIn(c) * time.Duration(max(p.Times, 1)) }))
}

func (p pick) lengthIn(c change) time.Duration {
	if p.share == 0 {
		return 0
	}
	return max(roundLength(time.Duration(p.share*float64(c.length))), time.Nanosecond)
}

func (h *hunter) holds(c change) []wire.Hold {
	holds := lo.Map(c.picks, func(p pick, _ int) wire.Hold {
		hold := p.Hold
		if hold.For = p.lengthIn(c); hold.For > 0 {
			hold.Total = max(h.maxTotal, hold.For)
		}
		return hold
	})
	if c.wait.For > 0 {
		holds = append(holds, c.wait)
	}
	return holds
}

func (h *hunter) conditionOf(c change) condition.Condition {
	under := condition.Condition{}
	maps.Copy(under, h.Base)
	maps.Copy(under, c.cpu)
	if len(c.picks) > 0 {
		under[condition.Hold] = wire.FormatHolds(append(h.holds(c), h.Base.Holds()...))
	}
	return under
}

func (h *hunter) nameOf(c change) string { return h.conditionOf(c).String() }

// when says a change in words.
func (c change) when() string {
	var parts []string
	picks := slices.SortedStableFunc(slices.Values(c.picks), func(a, b pick) int { return count(a.share == 0) - count(b.share == 0) })
	if len(picks) > 0 {
		parts = append(parts, "when "+strings.Join(lo.Map(picks, func(p pick, _ int) string { return p.words(c) }), " and "))
	}
	if c.cpu.Cores() > 0 {
		parts = append(parts, "on "+plural(c.cpu.Cores(), "core", "cores"))
	}
	if c.cpu.CPUs() > 0 {
		parts = append(parts, fmt.Sprintf("under a quota of %v CPU", c.cpu.CPUs()))
	}
	if c.cpu.GOMAXPROCS() > 0 {
		parts = append(parts, fmt.Sprintf("with GOMAXPROCS=%d", c.cpu.GOMAXPROCS()))
	}
	if c.cpu.Load() > 0 {
		parts = append(parts, "beside "+plural(c.cpu.Load(), "busy process", "busy processes"))
	}
	if c.cpu.LoadPerCore() {
		parts = append(parts, "for each core")
	}
	return strings.Join(parts, " ")
}

func (p pick) words(c change) string {
	if p.Hold.OnCall() {
		return p.Words + p.occurrences(" such call", " such calls")
	}
	var does []string
	if p.share > 0 {
		does = append(does, "is "+page.Millis(store.Milliseconds(p.lengthIn(c)))+" late")
	}
	if p.Hold.Case != "" {
		does = append(does, "prefers the case `"+p.Hold.Case+"`")
	}
	return p.Words + " " + strings.Join(does, " and ") + strings.TrimPrefix(p.occurrences(" time", " times"), ",")
}

func (p pick) occurrences(one, many string) string {
	switch first, last := p.Hold.First, p.Hold.Last; {
	case !p.Repeats:
		return ""
	case first == -1:
		return ", the last" + one
	case first < 0:
		return ", the last " + strconv.Itoa(-first) + many
	case first < last:
		return ", the " + humanize.Ordinal(first) + " to " + humanize.Ordinal(last) + many
	case first > 0:
		return ", the " + humanize.Ordinal(first) + one
	}
	return ", each time"
}

func plural(n int, one, many string) string {
	if n == 1 {
		return "one " + one
	}
	return strconv.Itoa(n) + " " + many
}

func count(yes bool) int { return lo.Ternary(yes, 1, 0) }

// roundLength keeps two digits.
func roundLength(length time.Duration) time.Duration {
	unit := time.Duration(1)
	for length/unit >= 100 {
		unit *= 10
	}
	return length.Round(unit)
}

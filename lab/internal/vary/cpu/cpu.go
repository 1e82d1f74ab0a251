// Package cpu varies a trial by taking processors away from it, or by giving it more than there are.
package cpu

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/racelab/racelab/lab/internal/describe/condition"
	"github.com/racelab/racelab/lab/internal/search"
)

// Limit is one axis of a shortage.
type Limit struct {
	Axis  condition.Axis
	Value string
}

// OneProcessor runs a Go program as a quick trial does.
var OneProcessor = Limit{condition.GOMAXPROCS, "1"}

// Apply sets the axis.
func (l Limit) Apply(s *search.Setting) { s.Axes[l.Axis] = l.Value }

// Words stand by themselves.
func (l Limit) Words() string {
	switch c := (condition.Condition{l.Axis: l.Value}); {
	case l.Axis == condition.Cores:
		return "on " + plural(c.Cores(), "core", "cores")
	case l.Axis == condition.CPUs:
		return fmt.Sprintf("under a quota of %v CPU", c.CPUs())
	case l.Axis == condition.GOMAXPROCS:
		return "with GOMAXPROCS=" + l.Value
	case c.LoadPerCore():
		return "beside " + plural(c.Load(), "busy process", "busy processes") + " for each core"
	default:
		return "beside " + plural(c.Load(), "busy process", "busy processes")
	}
}

func plural(n int, one, many string) string {
	if n == 1 {
		return "one " + one
	}
	return english.Plural(n, one, many)
}

// Shortages is the source. Each gets a glance, and then a longer look.
type Shortages struct {
	// Base is the command as given. An axis that it sets stays as it is.
	Base    condition.Condition
	CPUs    int
	Typical time.Duration
	// MayBeGo says whether GOMAXPROCS can matter.
	MayBeGo func() bool

	// Brief gives each shortage only its first, short look.
	Brief bool

	turn    int
	tried   map[string]bool
	tooSlow bool
}

// all are the mildest first.
func (s *Shortages) all() []search.Candidate {
	cores, twoBusy := Limit{condition.Cores, "1"}, Limit{condition.Load, "2"}
	var all []search.Candidate
	for _, limits := range [][]search.Change{
		{cores}, {OneProcessor}, {Limit{condition.GOMAXPROCS, strconv.Itoa(min(4*s.CPUs, 64))}}, {Limit{condition.Load, "2x"}},
		{cores, Limit{condition.Load, "3"}}, {Limit{condition.CPUs, "0.5"}, twoBusy}, {Limit{condition.CPUs, "0.25"}, twoBusy},
	} {
		if !slices.ContainsFunc(limits, func(limit search.Change) bool { return !s.MayAdd(limit.(Limit)) }) {
			all = append(all, search.Candidate{Changes: limits})
		}
	}
	return all
}

// MayAdd is false of a limit that would change nothing, or overrule the user.
func (s *Shortages) MayAdd(l Limit) bool {
	if value, given := s.Base[l.Axis]; given && value != condition.Plain(l.Axis) {
		return false
	}
	_, overruled := s.Base[condition.Variable("GOMAXPROCS")]
	return (l.Axis != condition.Cores || s.CPUs > 1) && (l.Axis != condition.GOMAXPROCS || !overruled && s.MayBeGo())
}

// Begin starts the count.
func (s *Shortages) Begin() { s.tried = map[string]bool{} }

// Next stops at the first shortage that slows trials past the cap.
func (s *Shortages) Next() (search.Request, bool) {
	looks := []struct {
		time time.Duration
		most int
	}{{400 * time.Millisecond, 10}, {2 * time.Second, 100}}
	if s.Brief {
		looks = looks[:1]
	}
	for all := s.all(); s.turn < len(looks)*len(all); {
		look, c := looks[s.turn/len(all)], all[s.turn%len(all)]
		isFirstLook := s.turn < len(all)
		if s.turn++; isFirstLook && !s.tooSlow || s.tried[nameOf(c)] && !s.tooSlow {
			return search.Request{Candidate: c, Patient: true, Count: min(max(int(look.time/max(s.Typical, time.Millisecond)), 2), look.most)}, true
		}
	}
	return search.Request{}, false
}

func nameOf(c search.Candidate) string { return c.Setting().Axes.String() }

// Saw notes what ran.
func (s *Shortages) Saw(r search.Request, trials []search.Trial) {
	s.tried[nameOf(r.Candidate)] = s.tried[nameOf(r.Candidate)] || len(trials) > 0
	s.tooSlow = s.tooSlow || slices.ContainsFunc(trials, func(t search.Trial) bool { return t.CutShort })
}

// Covered names the shortages that were tried, and the others with the reason where there is one.
func (s *Shortages) Covered(refused map[string]string) (tried, leftOut []string) {
	tried = []string{}
	for _, c := range s.all() {
		switch name := nameOf(c); {
		case s.tried[name]:
			tried = append(tried, name)
		case refused[name] != "":
			leftOut = append(leftOut, name+" ("+refused[name]+")")
		case s.tooSlow:
			leftOut = append(leftOut, name+" (a milder one already slowed trials past the cap)")
		default:
			leftOut = append(leftOut, name)
		}
	}
	return tried, leftOut
}

// Forms makes a shortage harsher.
func (s *Shortages) Forms(goal search.Goal, lead *search.Lead) (forms []search.Candidate) {
	axes := lead.Setting().Axes
	if goal != search.Stronger || lead.Main() >= 0 || len(axes) == 0 {
		return nil
	}
	harsher := []Limit{{condition.Cores, "1"}, {condition.Load, heavier(axes)}}
	if axes.CPUs() > 0 {
		harsher = append(harsher, Limit{condition.CPUs, "0.1"})
	}
	for _, limit := range harsher {
		others := slices.DeleteFunc(slices.Clone(lead.Changes), func(change search.Change) bool { l, is := change.(Limit); return is && l.Axis == limit.Axis })
		if s.MayAdd(limit) {
			forms = append(forms, lead.With(append(others, limit)...))
		}
	}
	return forms
}

// heavier doubles a load. Without a quota or a limit on cores, only a load for each core contends on every machine.
func heavier(axes condition.Condition) string {
	if axes.CPUs() == 0 && axes.Cores() == 0 || axes.LoadPerCore() {
		return strconv.Itoa(min(max(2*axes.Load(), 2), 8)) + "x"
	}
	return strconv.Itoa(min(max(2*axes.Load(), 4), 64))
}

package hunt

import (
	"slices"
	"time"

	"github.com/racelab/racelab/lab/internal/search"
	"github.com/racelab/racelab/lab/internal/vary/calls"
	"github.com/racelab/racelab/lab/internal/vary/cpu"
	"github.com/racelab/racelab/lab/internal/vary/place"
	"github.com/racelab/racelab/lab/internal/vary/schedule"
	"github.com/racelab/racelab/lab/internal/vary/statements"
)

// vary sets up each thing that can be varied in this command.
func (h *hunter) vary(traced []search.Trial) {
	limits := place.Limits{MaxHold: h.MaxHold, MaxTotal: h.maxTotal, Typical: h.typical, Skip: h.Skip}
	h.calls = calls.New(h.loop, limits, PrivateValues(h.Subject.Scenario))
	h.calls.BesideLines = h.onLines()
	h.shortages = &cpu.Shortages{Base: h.Base, CPUs: h.experiment.Host().CPUs, Typical: h.typical, MayBeGo: h.mayBeGo, Brief: h.onLines()}
	if h.searchBuild != nil {
		h.statements = statements.New(h.loop, limits, h.searchBuild.Statements, traced)
		h.loop.Refiners = append(h.loop.Refiners, h.statements)
	}
	if h.quick {
		h.schedules = schedule.New(h.statements, traced)
		if h.loop.Refiners = append(h.loop.Refiners, h.schedules); h.canUseOneProcessor() {
			h.loop.LikeQuick = cpu.OneProcessor
		}
	}
	h.loop.Refiners = append(h.loop.Refiners, limits, h.calls, h.shortages)
	if h.statements == nil {
		return
	}
	// A failure that needs no help may show in its traces where to hold.
	h.loop.Suspect(search.Candidate{Quick: h.quick}, slices.Concat(traced, h.plain))
}

// lines shares out the time. Short holds go first: a race that they show is the one that a busy machine
// is likeliest to lose.
func (h *hunter) lines() []*search.Line {
	const atOnce, mixtures = -longestBudget, 400
	unit := max(time.Second, 4*h.typical)
	// Quick trials are cheap enough to look far for a test's other races.
	quickly, slowly := 5*time.Second, 2*time.Second
	if h.OneRace {
		quickly, slowly = 0, 0
	}
	lines := []*search.Line{{Source: &search.Again{Candidates: h.Suspects}, Share: 1, Wait: 2 * atOnce}, h.favourites(atOnce)}
	add := func(source search.Source, share float64, wait, afterwards time.Duration) {
		lines = append(lines, &search.Line{Source: source, Share: share, Wait: wait, Afterwards: afterwards})
	}
	others, callsWait := 1.0, time.Duration(0) // for the lines that any command has
	switch st := h.statements; {
	case st == nil || len(st.Places) == 0:
	case h.quick:
		unit = max(time.Second/2, 20*h.quickTime)
		add(h.schedules, 2, 0, 2*quickly)
		add(st.Source(true, statements.Lazy), 1, 0, quickly)
		add(st.Source(true, st.Short()), 1, unit/2, quickly)
		add(st.Source(true, st.Medium()), 1, unit, quickly)
		add(st.Source(true, st.MaxHold), 0.5, 2*unit, quickly/2)
		add(st.List(st.Mixtures(st.Medium(), mixtures, true)...), 0.1, 4*unit, 0)
		// One processor cannot show a race inside a statement, so some trials stay parallel.
		others, callsWait = 0.2, 20*unit
		add(st.Source(false, st.Short()), others, callsWait, 0)
		add(putOffPlain{h}, 1, h.budget.Limit/20, 0)
	case h.onLines(): // a runtime that is warming up is slow to overtake a short hold
		callsWait = 12 * unit
		add(st.Source(false, st.Medium()), 1, 0, slowly)
		add(st.Source(false, st.Short()), 1, unit, 0)
		add(st.Source(false, st.MaxHold), 1, unit, 0)
		add(st.List(st.Mixtures(st.Medium(), mixtures/10, false)...), 1, 6*unit, 0)
	default:
		callsWait = 6 * unit
		add(st.Source(false, st.Short()), 1, 0, slowly)
		add(st.Source(false, st.Medium()), 1, 3*unit, 0)
		add(st.Source(false, st.MaxHold), 1, 6*unit, 0)
		add(st.List(st.Mixtures(st.Medium(), mixtures, false)...), 1, 6*unit, 0)
	}
	if callsWait > 0 {
		slowly = 0
	}
	waits := h.StatementsFirst && h.quick
	// In the JVM and Node these are slow, and seldom show what no line has.
	isNeeded := func() bool {
		return (!h.onLines() || len(h.findings) == 0) && (!waits || h.hasFailed())
	}
	lines = append(lines, &search.Line{Source: h.calls.Source(), Share: others, Wait: callsWait, Afterwards: slowly, While: isNeeded})
	if !h.HoldsOnly {
		lines = append(lines, &search.Line{Source: h.shortages, Share: others / 2, Wait: callsWait + 4*(h.typical+h.MaxHold) + unit, While: isNeeded})
	}
	return append(lines, h.causeLines(unit, waits || h.HoldsOnly)...)
}

func (h *hunter) hasFailed() bool { return len(h.loop.Records) > 0 }

// favourites holds, in real time, the places that Options.First reaches, and then the other statements of their functions.
func (h *hunter) favourites(wait time.Duration) *search.Line {
	set := h.calls.Set
	if h.statements != nil {
		set = h.statements.Set
	}
	list := func() (candidates []search.Candidate) {
		var near []search.Candidate
		for _, hold := range h.First {
			length := min(max(hold.For, set.Short()), h.MaxHold)
			if hold.OnCall() {
				candidates = append(candidates, set.Groups(h.calls.Reached(hold), length, false)...)
			} else if h.statements != nil {
				own, others := h.statements.Reached(hold)
				candidates = append(candidates, set.Groups(own[:min(len(own), 4*place.Likeliest)], length, false)...)
				near = append(near, set.Groups(others, length, h.quick)...)
			}
		}
		return append(candidates, near...)
	}
	return &search.Line{Source: set.ListLoaded(list), Share: 1, Wait: wait}
}

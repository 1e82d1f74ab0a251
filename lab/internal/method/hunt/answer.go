package hunt

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/google/renameio/v2"
	"github.com/samber/lo"

	"github.com/racelab/racelab/lab/internal/describe/condition"
	"github.com/racelab/racelab/lab/internal/describe/plan"
	"github.com/racelab/racelab/lab/internal/describe/scenario"
	"github.com/racelab/racelab/lab/internal/method/hunt/place"
	"github.com/racelab/racelab/lab/internal/report/page"
	"github.com/racelab/racelab/lab/internal/store"
)

// report makes a lead a finding. Without a confirmation it is the best so far of a hunt that was cut short.
func (h *hunter) report(l *lead, c *confirmation) {
	under := h.conditionOf(l.change)
	f := Finding{Test: lo.EmptyableToPtr(l.test), Condition: under.String(), Curve: l.curve}
	if l.margin != nil {
		f.MarginMS = new(store.Milliseconds(*l.margin))
	}
	if c == nil {
		f.Under, f.Signature = l.seen, h.signatures[l.test]
		f.Control = h.plainTally(l.test)
		f.Cause = fmt.Sprintf("failed %d/%d in the search, not confirmed, %s", f.Under.Failures, f.Under.Trials, h.when(l.change))
	} else {
		f.Confirmed, f.Under, f.Control, f.Signature = true, c.under, c.control, c.signature
		f.Cell, f.ControlCell = h.cell(l.change, stageConfirm).ID, h.cell(change{}, stageConfirm).ID
		f.Cause = fmt.Sprintf("fails %d/%d (control %d/%d) %s", f.Under.Failures, f.Under.Trials, f.Control.Failures, f.Control.Trials, h.when(l.change))
		if len(l.places) > 0 {
			f.Curve = sortedCurve(append(slices.Clone(l.curve), Point{HoldMS: store.Milliseconds(l.length), Score: c.under}))
		}
		f.Passing, f.Failing = h.timelines(l)
	}

	f.Recipe = cmp.Or(h.findings[l.test].Recipe, numbered("recipe", len(h.findings)))
	h.writeRecipe(f.Recipe, subjectOf(l.test)+" "+f.Cause, under)
	h.findings[l.test] = f
}

func (h *hunter) reportTimeout(c change, seen store.Score) {
	under := h.conditionOf(c)
	t := Timeout{Condition: under.String(), LimitMS: store.Milliseconds(h.limit), Score: seen}
	t.Cause = fmt.Sprintf("ran out of time in %d/%d %s", seen.Failures, seen.Trials, h.when(c))
	t.Recipe = numbered("timeout", len(h.answer.Timeouts))
	h.writeRecipe(t.Recipe, "the command "+t.Cause, under)
	h.answer.Timeouts = append(h.answer.Timeouts, t)
}

func numbered(name string, earlier int) string {
	if earlier > 0 {
		name += "-" + strconv.Itoa(earlier+1)
	}
	return name + ".yaml"
}

func subjectOf(test string) string { return cmp.Or(test, "the command") }

// when says a change in words.
func (h *hunter) when(c change) string {
	var holds, parts []string
	for _, p := range slices.SortedStableFunc(slices.Values(c.places), place.ByTime) {
		holds = append(holds, p.Words+occurrences(p))
	}
	if len(holds) > 0 {
		parts = append(parts, "when "+strings.Join(holds, " and "))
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

func plural(n int, one, many string) string {
	if n == 1 {
		return "one " + one
	}
	return strconv.Itoa(n) + " " + many
}

// occurrences says which of a place's repeats a hold is for.
func occurrences(p *place.Place) string {
	switch first, last := p.Hold.First, p.Hold.Last; {
	case first < last:
		return ", the " + humanize.Ordinal(first) + " to " + humanize.Ordinal(last) + " such calls"
	case first > 0:
		return ", the " + humanize.Ordinal(first) + " such call"
	case p.Repeats:
		return ", each time"
	}
	return ""
}

// timelines shows the calls around the race in a trial that passed and in one that failed.
func (h *hunter) timelines(l *lead) (passing, failing []place.Event) {
	const tries = 3
	if h.calls == nil || h.watchingBreaks(l.test) {
		return nil, nil
	}
	aimed := lo.FirstOrEmpty(h.holds(l.change))
	for range tries {
		trials := h.run(request{change: l.change, stage: stageWatch, count: 1, watch: true})
		if tally(trials, l.test).Always() {
			failing = h.calls.Timeline(trials[0].Calls, aimed)
			break
		}
	}
	for _, trace := range h.passing {
		if passing = h.calls.Timeline(trace, aimed); passing != nil {
			break
		}
	}
	return passing, failing
}

// writeRecipe stores the scenario as it was written, under one condition.
func (h *hunter) writeRecipe(name, about string, under condition.Condition) {
	recipe, err := scenario.Parse(name, []byte(h.Subject.Stored.Written))
	if err == nil && h.lab.Dir() != "" {
		recipe.About, recipe.Matrix, recipe.Trials = page.OneLine(about), matrixOf(under), plan.DefaultTrials
		recipe.Arms[0].Expect = nil
		err = renameio.WriteFile(filepath.Join(h.lab.Dir(), name), []byte(recipe.Encode()), 0o644)
	}
	h.fail(err)
}

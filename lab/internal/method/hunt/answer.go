package hunt

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/google/renameio/v2"
	"github.com/samber/lo"

	"github.com/racelab/racelab/lab/internal/agent/failure"
	"github.com/racelab/racelab/lab/internal/agent/pin"
	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/describe/condition"
	"github.com/racelab/racelab/lab/internal/describe/plan"
	"github.com/racelab/racelab/lab/internal/describe/scenario"
	"github.com/racelab/racelab/lab/internal/experiment"
	"github.com/racelab/racelab/lab/internal/explain"
	"github.com/racelab/racelab/lab/internal/report/page"
	"github.com/racelab/racelab/lab/internal/search"
	"github.com/racelab/racelab/lab/internal/store/privacy"
	"github.com/racelab/racelab/lab/internal/vary/place"
	"github.com/racelab/racelab/lab/internal/vary/statements"
)

// finding is a Finding with what the search knows of it.
type finding struct {
	Finding
	lead      *search.Lead
	explained bool
}

// when says a candidate in words.
func when(c search.Candidate) string {
	var delays, steers, others []string
	for _, change := range c.Changes {
		switch delay, is := change.(search.Delay); {
		case !is && strings.HasPrefix(change.Words(), "when "):
			steers = append(steers, strings.TrimPrefix(change.Words(), "when "))
		case !is:
			others = append(others, change.Words())
		case delay.Length() > 0:
			delays = append(delays, change.Words())
		default:
			steers = append(steers, change.Words())
		}
	}
	if delays = append(delays, steers...); len(delays) > 0 {
		others = slices.Insert(others, 0, "when "+strings.Join(delays, " and "))
	}
	return strings.Join(others, " ")
}

func (h *hunter) findingOf(l *search.Lead) *finding {
	f := &finding{lead: l, Finding: Finding{
		Condition: h.conditionOf(l.Candidate).String(), Holds: h.recipeHolds(l.Setting()), Pins: l.Setting().Pins, Curve: l.Curve,
		Recipe: h.fileName("recipe", len(h.findings), ".yaml"), FoundMS: wire.Milliseconds(h.budget.Elapsed().Round(time.Millisecond)),
	}}
	f.SetFailure(l.Failure())
	if main, _, held := place.Main(l.Candidate); held && main.Hold.OnStatement() {
		f.Late = &End{Site: main.Hold.At}
	}
	if l.Margin > 0 {
		f.MarginMS, f.StallMS = new(wire.Milliseconds(l.Margin)), new(wire.Milliseconds(l.Stall()))
	}
	return f
}

// report takes a confirmed finding. Any but the first, and one that may still be bettered, is explained only at the search's end.
func (h *hunter) report(confirmed *search.Finding) {
	f, l := h.findingOf(confirmed.Lead), confirmed.Lead
	f.Confirmed, f.Under, f.Control = true, confirmed.Under, confirmed.Control
	f.Cell, f.ControlCell = h.storedCell(l.Candidate).ID, h.storedCell(search.Candidate{}).ID
	verb := "fails"
	if f.Hang = l.Record.Kind == failure.Hang; f.Hang {
		if verb = "hangs"; l.Failing().Hang != nil {
			f.Stacks = l.Failing().Hang.Stacks
		}
	}
	if l.Main() >= 0 {
		f.Curve = append(slices.Clone(l.Curve), Point{HoldMS: wire.Milliseconds(l.Length()), Score: f.Under})
		slices.SortStableFunc(f.Curve, func(a, b Point) int { return cmp.Compare(a.HoldMS, b.HoldMS) })
	}
	f.Cause = fmt.Sprintf("%s %s (control %s) %s", verb, f.Under.Fraction(), f.Control.Fraction(), when(l.Candidate))
	if i := slices.IndexFunc(h.findings, func(old *finding) bool { return confirmed.Replaces != nil && old.lead == confirmed.Replaces.Lead }); i >= 0 {
		f.Recipe, h.findings[i] = h.findings[i].Recipe, f
	} else {
		h.findings = append(h.findings, f)
	}
	if h.schedules != nil {
		h.schedules.Avoid(f.Holds)
	}
	if h.keep(f); f.Under.Always() && len(h.findings) == 1 {
		h.explain(f)
	}
}

// explainTheRest goes by how soon the races will flake, in case the budget ends.
func (h *hunter) explainTheRest() {
	for _, f := range slices.SortedStableFunc(slices.Values(h.findings), func(a, b *finding) int { return BySoonest(a.Finding, b.Finding) }) {
		if !f.explained {
			h.explain(f)
		}
	}
}

// ByPlainRate puts first what was seen to fail most often with no help. One failure of a control may be a machine's stall.
func ByPlainRate(a, b Finding) int {
	rate := func(f Finding) float64 {
		if f.Plain == nil && f.Control.Failures > 1 {
			return f.Control.Rate()
		}
		return lo.FromPtr(f.Plain).Rate()
	}
	return cmp.Compare(rate(b), rate(a))
}

// BySoonest goes by the plain rate, and then puts first the race that needs the shortest stall, since it flakes soonest.
func BySoonest(a, b Finding) int {
	stall := func(f Finding) time.Duration {
		if f.StallMS == nil && f.Kind != explain.Order {
			return longestBudget
		}
		return f.stall()
	}
	return cmp.Or(ByPlainRate(a, b), cmp.Compare(stall(a), stall(b)))
}

// explain adds to a finding what takes further trials.
func (h *hunter) explain(f *finding) {
	f.explained = true
	// A seed may only steady a race.
	isRace := f.Late != nil && !slices.ContainsFunc(f.Pins, func(p wire.Pin) bool { return p.Kind != pin.MapOrder && p.Kind != pin.Random })
	if len(f.Pins) > 0 {
		h.explainCause(f)
	}
	if len(f.Pins) == 0 || isRace {
		h.explainRace(f)
	}
	if f.First != nil {
		f.Cause += ", and " + statements.Words(f.First.Site) + " runs first"
	}
	h.keep(f)
}

func (h *hunter) explainRace(f *finding) {
	if i := slices.IndexFunc(h.findings, func(other *finding) bool {
		return other != f && other.explained && other.Condition == f.Condition && other.Hang == f.Hang
	}); i >= 0 {
		same := h.findings[i]
		f.Kind, f.Late, f.First, f.Wait = same.Kind, same.Late, same.First, same.Wait
		f.Passing, f.Failing, f.Patch = same.Passing, same.Failing, same.Patch
	} else if h.calls != nil { // or else it was only confirmed
		race := explain.Explainer{Search: h.loop, Statements: h.statements, Calls: h.calls, Quick: h.quick}.Explain(f.lead)
		if f.Kind, f.Passing, f.Failing = cmp.Or(race.Kind, f.Kind), race.Passing, race.Failing; race.First != nil {
			f.First = &End{Site: *race.First, From: race.FirstFrom}
		}
		if race.Wait != nil {
			f.Wait = &End{Site: *race.Wait}
		}
		if f.Late != nil {
			f.Late.From = race.LateFrom
		}
		h.showSource(&f.Finding)
		h.tryPatch(f, race.Trace)
	}
}

func (h *hunter) keep(f *finding) {
	var limit time.Duration
	if f.Hang || f.lead.Failing().TimedOut {
		limit = h.limit
	}
	h.fail(WriteRecipe(h.experiment, h.Subject, f.Recipe, subjectOf(f.Failure.Test)+" "+f.Cause, h.conditionOf(f.lead.Candidate), limit))
	h.save()
}

// WriteRecipe stores a subject's scenario as it was written, under one condition. A timeout of 0 keeps its own.
func WriteRecipe(e *experiment.Experiment, subject *plan.Subject, name, about string, under condition.Condition, timeout time.Duration) error {
	recipe, err := scenario.Parse(name, []byte(subject.Stored.Written))
	if err != nil {
		return err
	}
	recipe.About, recipe.Matrix, recipe.Trials, recipe.Timeout = page.OneLine(about), matrixOf(under), plan.DefaultTrials, cmp.Or(timeout, recipe.Timeout)
	recipe.Arms[0].Expect, recipe.PrivateEnv = nil, privacy.ForRecipe(recipe.PrivateEnv)
	return writeFile(e, name, recipe.Encode())
}

func writeFile(e *experiment.Experiment, name, text string) error {
	if e.Dir() == "" {
		return nil
	}
	return renameio.WriteFile(filepath.Join(e.Dir(), name), []byte(text), 0o644)
}

func (h *hunter) fileName(stem string, earlier int, extension string) string {
	if earlier > 0 {
		stem += "-" + strconv.Itoa(earlier+1)
	}
	return h.Prefix + stem + extension
}

func subjectOf(test string) string { return cmp.Or(test, "the command") }

func (h *hunter) save() {
	h.answer.Findings = h.answer.Findings[:0]
	for _, f := range h.findings {
		h.answer.Findings = append(h.answer.Findings, f.Finding)
	}
	slices.SortStableFunc(h.answer.Findings, BySoonest)
	h.answer.Typical = h.typical
	h.listFailures()
	h.weighEvidence()
	h.countCoverage()
	if h.Save != nil {
		h.fail(h.Save(&h.answer))
	}
}

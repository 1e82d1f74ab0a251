package hunt

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/google/renameio/v2"
	"github.com/samber/lo"

	"github.com/racelab/racelab/lab/internal/describe/condition"
	"github.com/racelab/racelab/lab/internal/describe/plan"
	"github.com/racelab/racelab/lab/internal/describe/scenario"
	"github.com/racelab/racelab/lab/internal/experiment"
	"github.com/racelab/racelab/lab/internal/method/hunt/statements"
	"github.com/racelab/racelab/lab/internal/report/page"
	"github.com/racelab/racelab/lab/internal/store"
	"github.com/racelab/racelab/lab/internal/store/privacy"
)

// report makes a lead a finding. Without a confirmation it is the best so far of a hunt that was cut short.
func (h *hunter) report(l *lead, c *confirmation) {
	f := Finding{Test: lo.EmptyableToPtr(l.test), Condition: h.nameOf(l.change), Holds: h.holds(l.change), Curve: l.curve}
	if l.onStatements() {
		f.Late = &End{Site: l.main().Hold.At}
	}
	if l.margin != nil {
		f.MarginMS, f.StallMS = new(store.Milliseconds(*l.margin)), new(store.Milliseconds(*l.margin*time.Duration(l.delays)))
	}
	f.Recipe = cmp.Or(h.findings[l.test].Recipe, h.fileName("recipe", len(h.findings), ".yaml"))
	if c == nil {
		f.Under, f.Control = l.seen, h.plainTally(l.test)
		f.SetFailure(h.lastFailure[l.test])
		f.Cause = fmt.Sprintf("failed %s in the search, not confirmed, %s", f.Under.Fraction(), l.when())
		h.keep(l, f)
		return
	}

	typical := typicalFailure(c.trials, l.test)
	f.Confirmed, f.Under, f.Control = true, c.under, c.control
	f.SetFailure(typical.failureOf(l.test))
	f.Cell, f.ControlCell = h.cell(request{change: l.change, stage: h.Stage}).ID, h.cell(request{stage: h.Stage}).ID
	if f.Hang = typical.TimedOut || typical.Hang != nil; typical.Hang != nil {
		f.Stacks = typical.Hang.Stacks
	}
	if len(l.picks) > 0 {
		f.Curve = append(slices.Clone(l.curve), Point{HoldMS: store.Milliseconds(l.length), Score: c.under})
		slices.SortStableFunc(f.Curve, func(a, b Point) int { return cmp.Compare(a.HoldMS, b.HoldMS) })
	}
	f.Cause = fmt.Sprintf("%s %s (control %s) %s", lo.Ternary(f.Hang, "hangs", "fails"), f.Under.Fraction(), f.Control.Fraction(), l.when())
	h.keep(l, f)
	if h.unfinished[l.test] = new(*l); f.Under.Always() {
		h.finish(l.test)
	}
}

// finish adds to a finding what takes further trials. One that may still be bettered waits for the search's end.
func (h *hunter) finish(test string) {
	l, f := h.unfinished[test], h.findings[test]
	delete(h.unfinished, test)
	if same, found := lo.Find(lo.Values(h.findings), func(other Finding) bool {
		return other.Condition == f.Condition && other.Hang == f.Hang && other.Failing != nil
	}); found {
		f.Kind, f.Late, f.First, f.Passing, f.Failing, f.Patch = same.Kind, same.Late, same.First, same.Passing, same.Failing, same.Patch
	} else {
		failed := h.explain(l, &f)
		h.showSource(&f)
		h.tryPatch(l, &f, failed)
	}
	if f.First != nil {
		f.Cause += ", and " + statements.Words(f.First.Site) + " runs first"
	}
	h.keep(l, f)
}

func (h *hunter) keep(l *lead, f Finding) {
	var limit time.Duration
	if f.Hang && l.slow {
		limit = h.limit
	}
	h.fail(WriteRecipe(h.lab, h.Subject, f.Recipe, subjectOf(l.test)+" "+f.Cause, h.conditionOf(l.change), limit))
	h.findings[l.test] = f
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
	h.answer.Findings = lo.Map(slices.Sorted(maps.Keys(h.findings)), func(test string, _ int) Finding { return h.findings[test] })
	h.answer.Typical = h.typical
	h.weighEvidence()
	c := &h.answer.Coverage
	c.BudgetMS, c.SpentMS = store.Milliseconds(h.budget.Limit-h.paused), store.Milliseconds((h.budget.Elapsed() - h.paused).Round(time.Millisecond))
	c.MaxHoldMS, c.MaxTotalMS = store.Milliseconds(h.MaxHold), store.Milliseconds(h.maxTotal)
	c.OutOfBudget = c.OutOfBudget || h.budget.Spent()
	c.Places, c.PlacesTried, c.PlacesHeld = len(h.places), len(h.held), lo.Count(lo.Values(h.held), true)
	c.Conditions, c.ConditionsLeftOut = []string{}, nil
	for _, shortage := range h.shortages() {
		switch name := shortage.String(); {
		case h.tried[name]:
			c.Conditions = append(c.Conditions, name)
		case h.leftOut[name] != "":
			c.ConditionsLeftOut = append(c.ConditionsLeftOut, name+" ("+h.leftOut[name]+")")
		default:
			c.ConditionsLeftOut = append(c.ConditionsLeftOut, name)
		}
	}
	if h.Save != nil {
		h.fail(h.Save(&h.answer))
	}
}

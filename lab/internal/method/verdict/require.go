package verdict

import (
	"fmt"
	"slices"

	"github.com/racelab/racelab/lab/internal/describe/condition"
	"github.com/racelab/racelab/lab/internal/describe/plan"
	"github.com/racelab/racelab/lab/internal/describe/scenario"
	"github.com/racelab/racelab/lab/internal/experiment/summary"
)

// mostGaps is how many gaps of one cell a result keeps, since a whole suite can vanish at once.
const mostGaps = 20

// Require records a cell's gaps, with which the run cannot end in exit 0. The cell may be "".
func (r *Result) Require(cell string, gaps ...Gap) {
	if rest := len(gaps) - mostGaps; rest > 1 {
		more := Gap{Why: gaps[mostGaps].Why, Text: fmt.Sprintf("%d more tests or latencies are not shown to have run", rest)}
		gaps = append(slices.Clone(gaps[:mostGaps]), more)
	}
	for _, gap := range gaps {
		if gap.Cell = cell; !slices.Contains(r.Gaps, gap) {
			r.Gaps = append(r.Gaps, gap)
		}
	}
}

// OwnQuestion is what a cell must show with nothing to compare it with.
func OwnQuestion(cell summary.Cell) Question {
	// Every other expectation weighs the failures that miss --match itself.
	return Question{Named: cell.Condition.Tests(), OthersCounted: cell.Stored.Expect.Kind != condition.Any && !failedTooSeldom(cell)}
}

// failedTooSeldom tells a cell that reads as "the race is gone", which needs proof as any good news does.
func failedTooSeldom(cell summary.Cell) bool {
	return cell.Expectation == ExpectationBroken && wantsFailures(cell.Stored.Expect)
}

// RequireOfCells is for a method whose good news is that its cells met their expectations. It puts a question to
// each cell that ran and has no bad news, and makes those with gaps inconclusive. r.Exit follows.
func (r *Result) RequireOfCells(ask func(summary.Cell) Question) {
	subjects, fired := map[string]*plan.Subject{}, firedByCondition(r.Cells)
	for i := range r.Cells {
		cell := &r.Cells[i]
		if cell.Expectation == ExpectationBroken && !failedTooSeldom(*cell) || cell.Trials == 0 {
			continue
		}
		q := ask(*cell)
		q.addSteps(r.stepsOf(*cell, subjects), *cell)
		gaps := q.Gaps(&cell.Evidence)
		if len(gaps) == 0 && cell.Failures == 0 {
			gaps = unfired(cell.Condition, fired[conditionOf(*cell)])
		}
		r.Require(cell.ID, gaps...)
		if len(gaps) > 0 && cell.Expectation != ExpectationInconclusive {
			cell.Expectation, cell.Reason = ExpectationInconclusive, gaps[0].Text
		}
	}
	r.Exit = exitOfCells(r)
}

// stepsOf is nil where a cell's scenario cannot be read, as in a run of a newer release.
func (r *Result) stepsOf(cell summary.Cell, subjects map[string]*plan.Subject) []scenario.Step {
	subject, tried := subjects[cell.Stored.Subject]
	if !tried {
		stored, _ := r.Stored.Subject(cell.Stored.Subject)
		if loaded, err := plan.Load(stored); err == nil {
			subject = loaded
		}
		subjects[cell.Stored.Subject] = subject
	}
	if subject == nil {
		return nil
	}
	own, err := subject.Scenario.Under(cell.Stored.StepsFrom, cell.Stored.Condition)
	if err != nil {
		return nil
	}
	return flatten(own.Arms[0].Steps)
}

func flatten(steps []scenario.Step) (all []scenario.Step) {
	for _, step := range steps {
		all = append(all, step)
		for _, actor := range step.Together {
			all = append(all, flatten(actor)...)
		}
	}
	return all
}

// addSteps asks for the tests that a cell's steps name. Where no trial got as far as a pass, or as a failure
// that the scenario has a name for, it asks for the latencies too.
func (q *Question) addSteps(steps []scenario.Step, cell summary.Cell) {
	var words []string
	namesFailures, reached := false, cell.Evidence.Passes() > 0
	for _, step := range steps {
		words = append(append(words, step.Args...), step.Run, step.Shell)
		namesFailures = namesFailures || step.Otherwise != ""
	}
	if len(cell.Condition.Tests()) == 0 {
		q.Named = slices.Concat(q.Named, namedIn(words, &cell.Evidence))
	}
	reached = reached || slices.ContainsFunc(cell.Signatures, func(s summary.Signature) bool { return len(s.Named) > 0 })
	for _, step := range steps {
		asked := slices.ContainsFunc(q.Latencies, func(need Need) bool { return need.Name == step.Measure })
		if step.Measure != "" && namesFailures && !reached && !asked {
			q.Latencies = append(slices.Clip(q.Latencies), Need{Name: step.Measure})
		}
	}
}

func conditionOf(cell summary.Cell) string { return cell.Scenario + "/" + cell.Condition.String() }

// firedByCondition pools a scenario's arms, since the one that is fixed need not make the call that is delayed.
func firedByCondition(cells []summary.Cell) map[string]*summary.Evidence {
	fired := map[string]*summary.Evidence{}
	for _, cell := range cells {
		own := &summary.Evidence{Shimmed: cell.Evidence.Shimmed, Held: cell.Evidence.Held}
		if others := fired[conditionOf(cell)]; others != nil {
			own = summary.Pool(others, own)
		}
		fired[conditionOf(cell)] = own
	}
	return fired
}

// unfired lists the delays of a condition that never took place.
func unfired(under condition.Condition, e *summary.Evidence) (gaps []Gap) {
	if shim := under.Shim(); shim != "" && e.Shimmed == 0 {
		gaps = append(gaps, NeverFired("the shim "+shim))
	}
	for i, hold := range under.Holds() {
		if i >= len(e.Held) || e.Held[i] == 0 {
			gaps = append(gaps, NeverFired(fmt.Sprint("the hold ", hold)))
		}
	}
	return gaps
}

// NeverFired is the gap of trials that ran as if without a hold or a shim.
func NeverFired(delay string) Gap {
	return Gap{Why: Unfired, Text: delay + " fired in no trial, so the passes say nothing about it"}
}

package suite

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/samber/lo"

	"github.com/racelab/racelab/lab/internal/agent/failure"
	"github.com/racelab/racelab/lab/internal/describe/plan"
	"github.com/racelab/racelab/lab/internal/describe/scenario"
	"github.com/racelab/racelab/lab/internal/fault"
	"github.com/racelab/racelab/lab/internal/method/hunt"
	"github.com/racelab/racelab/lab/internal/method/suite/code"
	"github.com/racelab/racelab/lab/internal/search/measure"
	"github.com/racelab/racelab/lab/internal/source"
	"github.com/racelab/racelab/lab/internal/store"
)

// baseVisit is how long the base is searched for a failure that the change has, its own holds first.
const baseVisit = 20 * time.Second

// revision is the base of a pull request.
type revision struct {
	code *code.Index
	// outsideDiffers says that a compiled file beyond the copy has changed. Any test may depend on it.
	outsideDiffers bool
	// These are made when there is a failure to look for.
	made    bool
	subject *plan.Subject // nil if it has no tests that build
	listed  []string
}

// readBase copies the base's files and compiles nothing, since most changes bring no failure.
func (h *hunter) readBase(ctx context.Context) (*revision, error) {
	files := h.written.Clone()
	files.Arms, files.Programs = scenario.ForCommand([]string{"true"}).Arms, nil
	files.BeforeAll, files.BeforeEach, files.AfterEach, files.Matrix = nil, nil, nil, nil
	copied, err := h.lab.Make(ctx, files, plan.Source{Revision: h.Base})
	if err != nil {
		return nil, err
	}
	index, err := h.readCode(copied)
	if err != nil {
		return nil, err
	}
	base := &revision{code: index}
	if outside := h.Search.Subject.Outside; len(outside) > 0 {
		base.outsideDiffers, err = source.ChangedSince(ctx, ".", h.Base, outside)
	}
	return base, err
}

func (h *hunter) makeBase(ctx context.Context) error {
	if h.base.made {
		return nil
	}
	defer h.lab.PauseBudgets()()
	written := h.written.Clone()
	written.Name += "-base"
	subject, err := h.lab.Make(ctx, written, plan.Source{Revision: h.Base, Rewrite: true, Edited: true})
	if h.base.made = true; fault.IsBuild(err) || fault.IsInput(err) {
		h.warn("The command does not build or has no test in the base, so every failure counts as new: " + err.Error())
		return nil
	} else if err != nil {
		return err
	}
	h.base.subject = subject
	h.base.listed, err = h.listTests(ctx, plan.NewCell(subject, h.Search.Arm, h.Search.Base).InStage(h.cell("list", nil, nil).Stage))
	return err
}

// lookInBase decides whether each confirmed failure of a test is new. One that the base has too no
// longer ends the test's search, or it could hide a new one.
func (h *hunter) lookInBase(ctx context.Context, t *test) error {
	for i := range t.Failures {
		f := &t.Failures[i]
		if h.base == nil || !f.Confirmed || f.Standing != Undecided || h.budget.Spent() {
			continue
		}
		if err := h.makeBase(ctx); err != nil {
			return err
		}
		standing, err := h.standingInBase(ctx, t, f)
		if err != nil {
			return err
		}
		f.Standing = standing
		if !t.isBroken() {
			t.State = Screened
		}
	}
	return nil
}

func (h *hunter) standingInBase(ctx context.Context, t *test, f *Failure) (Standing, error) {
	if !lo.Every(h.base.listed, append(slices.Clone(f.After), t.Name)) {
		return Counts, nil
	}
	h.notef("looking for the same failure of %s in the base", *f.Test)
	options := h.Search
	options.Subject, options.Base = h.base.subject, h.conditionOf(append(slices.Clone(f.After), t.Name), nil)
	options.Budget, options.SearchFor = max(h.budget.Left(), time.Nanosecond), max(baseVisit, 2*trialsInVisit*duration(t.MS))
	options.First, options.HoldsOnly, options.NoPatch, options.Prefix = f.Holds, len(f.Holds) > 0, true, "base."
	options.Stage, options.OneRace = "base", true
	options.Want = func(seen failure.Failure) bool { return sameIn(f.failure(), seen) }
	answer, err := hunt.Search(ctx, h.lab, options)
	h.count(answer)
	// They would run on the working directory, and not on the base.
	for _, name := range answer.Files() {
		if h.lab.Dir() != "" {
			err = errors.Join(err, os.Remove(filepath.Join(h.lab.Dir(), *name)))
		}
	}
	confirmed := lo.FilterMap(answer.Findings, func(f hunt.Finding, _ int) (Failure, bool) { return Failure{Finding: f}, f.Confirmed })
	old := lo.MinBy(confirmed, func(a, b Failure) bool { return a.stall() < b.stall() })
	if old.MarginMS != nil {
		f.BaseMarginMS = new(old.stall())
	}
	switch {
	case f.Unprovoked && failsMoreOften(f.Under, answer.Plain):
		return Counts, err
	case len(answer.Unprovoked) > 0:
		return InBase, err
	case len(confirmed) > 0:
		return lo.Ternary(h.isTighter(*f), Counts, InBase), err
	case h.budget.Spent():
		return Undecided, err
	}
	return Counts, err
}

// failsMoreOften compares the plain trials of the change with those of the base.
func failsMoreOften(head, base store.Score) bool {
	return base.Trials > 0 && (head.NearlyAlways() && base.Rate() < 0.5 || measure.Exceeds(head, base))
}

// isUnchanged is true under --changed of a test that neither runs changed code, nor might if it were late or not skipped.
func (h *hunter) isUnchanged(t *test) bool {
	return h.base != nil && !h.differs(h.code.Calls(t.Reaches)) && !h.mayHideChange(t)
}

func (h *hunter) differs(keys []string) bool {
	return h.base.outsideDiffers || h.base.code.Digest(keys) != h.code.Digest(keys)
}

// mayHideChange goes by the source, since no trace shows what a skipped test or subtest would have run.
func (h *hunter) mayHideChange(t *test) bool {
	if h.base == nil || !t.neverRan() && len(t.evidence.Skips()) == 0 {
		return false
	}
	ran := t.Reaches
	if start := h.code.At(t.Site.File, t.Site.Line); start != "" && t.neverRan() {
		return h.differs(h.code.MayRun(append(slices.Clone(ran), start)))
	}
	unseen := lo.Without(h.code.MayRun(ran), ran...)
	return len(unseen) > 0 && h.differs(unseen)
}

// isTighter reports whether the change took a race under the threshold, or cut its margin by more than noise can.
func (h *hunter) isTighter(f Failure) bool {
	const severalfold, noiseMS = 3, 5
	was := lo.FromPtr(f.BaseMarginMS)
	return h.IgnoreOverMS > 0 && was > h.IgnoreOverMS && f.stall() <= h.IgnoreOverMS ||
		f.MarginMS != nil && was > severalfold*max(f.stall(), noiseMS)
}

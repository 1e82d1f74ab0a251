package suite

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/racelab/racelab/lab/internal/agent/failure"
	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/describe/plan"
	"github.com/racelab/racelab/lab/internal/experiment"
	"github.com/racelab/racelab/lab/internal/fault"
	"github.com/racelab/racelab/lab/internal/method/hunt"
	"github.com/racelab/racelab/lab/internal/method/suite/counterpart"
	"github.com/racelab/racelab/lab/internal/method/suite/reach"
	"github.com/racelab/racelab/lab/internal/store"
)

// revision is the base of a pull request.
type revision struct {
	tree *reach.Tree
	// These are made when there is a failure to look for.
	made     bool
	subject  *plan.Subject // nil if it has no tests that build
	listed   []string
	to, from *counterpart.Map
	added    []wire.Site // the go statements that it lacks
}

// readBase compiles nothing, since most changes bring no failure.
func (h *hunter) readBase(ctx context.Context) (*revision, error) {
	unbuilt, err := h.lab.Make(ctx, h.written, plan.Source{Revision: h.Base, Unbuilt: true})
	if err != nil {
		return nil, err
	}
	tree, err := reach.Read(unbuilt, store.OpenArchives(h.lab.Out))
	return &revision{tree: tree}, err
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
	own := counterpart.Build{Table: h.Search.Subject.Statements, Text: h.tree.Text}
	theirs := counterpart.Build{Table: subject.Statements, Text: h.base.tree.Text}
	h.base.subject, h.base.to, h.base.from = subject, counterpart.New(own, theirs), counterpart.New(theirs, own)
	h.base.added = h.base.to.AddedGoroutines()
	h.base.listed, err = h.listTests(ctx, plan.NewCell(subject, h.Search.Arm, h.Search.Base).InStage(h.stage("list")))
	if failed, is := errors.AsType[unlisted](err); is {
		h.warn("The base's tests cannot be listed, so every failure counts as new: " + failed.trial.Signature)
		return nil
	}
	return err
}

// noteReordering sees to it that the tests run together when a change only removes or moves some.
func (h *hunter) noteReordering() {
	if h.base == nil || h.Like != nil || slices.ContainsFunc(h.tests, func(t *test) bool { return t.isApart() }) {
		return
	}
	unchanged := lo.Filter(h.tests, func(t *test, _ int) bool { return t.State == Unchanged })
	for _, t := range unchanged {
		if h.tree.LostForerunner(t.Name, h.base.tree) {
			t.State = Waiting
		}
	}
	if files := h.tree.ChangedPythonTests(h.base.tree); len(files) > 0 && len(unchanged) > 0 && h.isPytest() {
		lo.FindOrElse(unchanged, unchanged[0], func(t *test) bool { return t.Name > files[0] }).State = Waiting
	}
}

// compareWhole is for a test whose failure in a trial of all is put down to no change. It may have lost
// what another left for it, or follow another than before. That shows only in the whole command.
func (h *hunter) compareWhole(ctx context.Context, t *test, failed *experiment.Result) error {
	const trials = 5
	failureIn := func(trial *experiment.Result) (failure.Failure, bool) {
		return lo.Find(lo.FromPtr(trial).Failures(), func(f failure.Failure) bool { return t.has(f.Test) })
	}
	seen, fails := failureIn(failed)
	if !fails {
		return nil
	}
	if err := h.makeBase(ctx); err != nil || h.base.subject == nil {
		return err
	}
	var under store.Score
	for range trials {
		former, err := h.once(ctx, single{stage: stageFormer, subject: h.base.subject, limit: h.limitTogether()})
		if err != nil || !passedIn(former, t) {
			return err
		}
		own, err := h.together(ctx, nil, nil)
		if _, fails := failureIn(own); err != nil || !fails {
			return err
		}
		under.Count(store.Fail)
	}
	f := Failure{Unprovoked: true, Standing: Counts}
	f.Finding = hunt.Finding{Test: &seen.Test, Signature: seen.Signature, Failure: seen, Under: under, Confirmed: true}
	t.State = Broken
	if at := slices.IndexFunc(t.Failures, func(old Failure) bool { return old.Unprovoked && failure.Same(old.failure(), seen) }); at >= 0 {
		t.Failures[at] = f
	} else {
		t.Failures = append(t.Failures, f)
	}
	h.warn(seen.Test + " fails when all tests run together, which it does not in the base. Look at the tests that run before it.")
	return h.save()
}

// formerNames lists what a test may have been called in the base. It is empty for a new test.
func (h *hunter) formerNames(name string) []string {
	const most = 3
	if slices.Contains(h.base.listed, name) {
		return []string{name}
	}
	gone := lo.Without(h.base.listed, h.listed...)
	called := lastName(name)
	if !h.isPytest() && len(gone) > 0 {
		called = h.base.to.Test(h.declared[name])
	}
	names := lo.Filter(gone, func(other string, _ int) bool { return lastName(other) == called })
	if file, _, isPython := strings.Cut(name, "::"); isPython {
		names = lo.Union(names, lo.Filter(gone, func(other string, _ int) bool { return strings.HasPrefix(other, file+"::") }))
	}
	return names[:min(len(names), most)]
}

// lookInBase decides whether each confirmed failure of a test is new. One that the base has too no
// longer ends the test's search, or it could hide a new one.
func (h *hunter) lookInBase(ctx context.Context, t *test) error {
	for i := range t.Failures {
		if f := t.Failures[i]; h.base == nil || !f.Confirmed || f.Standing != Undecided || h.budget.Spent() {
			continue
		}
		if err := h.makeBase(ctx); err != nil {
			return err
		}
		decided, err := h.decide(ctx, t, t.Failures[i])
		if err != nil || h.budget.Spent() {
			return err
		}
		h.blame(t, decided)
		t.Failures[i] = decided[0]
		t.Failures = append(t.Failures, decided[1:]...)
		t.State = lo.Ternary(t.isBroken(), Broken, Screened)
		if f := decided[0]; f.Standing == InBase && f.Unprovoked && f.Under.NearlyAlways() && h.whole != nil {
			// Alone, a test that needs another fails in both revisions.
			if err := h.compareWhole(ctx, t, h.whole); err != nil {
				return err
			}
		}
	}
	return nil
}

// blame gives each new failure its edit. The check then has its answer, and only a budget of the user's own is worth
// spending on further races.
func (h *hunter) blame(t *test, decided []Failure) {
	for i, f := range decided {
		if f.Standing != Counts {
			continue
		}
		if decided[i].EditedAt = h.editBehind(t, f); h.Search.Budget == 0 {
			h.answered, h.budget.Limit = true, min(h.budget.Limit, h.budget.Elapsed()+checkTime)
		}
	}
}

// decide gives a failure with its standing, and after an old one any new race that it hid.
func (h *hunter) decide(ctx context.Context, t *test, f Failure) ([]Failure, error) {
	after := lo.FlatMap(f.After, func(name string, _ int) []string { return h.formerNames(name) })
	if len(f.After) > 0 && len(after) == 0 {
		f.Standing = Counts
		return []Failure{f}, nil
	}
	judged := f
	judged.Standing = Counts
	for _, name := range h.formerNames(t.Name) {
		h.notef("running %s in the base%s, in the same way", *f.Test, lo.Ternary(name == t.Name, "", fmt.Sprintf(", as %s", name)))
		p := h.pairOf(ctx, t, f, append(slices.Clone(after), name))
		judged = p.judge(ctx, f)
		var hidden []Failure
		if judged.Standing == InBase && len(f.After) == 0 && !p.hasLookedBehind() {
			hidden, _ = p.lookBehind(ctx)
		}
		if err := p.close(); err != nil || judged.Standing != Counts {
			return append([]Failure{judged}, hidden...), err
		}
	}
	return []Failure{judged}, nil
}

// editBehind gives the edited line that is likeliest to have brought a failure: one of the race's own,
// or else the nearest to the test.
func (h *hunter) editBehind(t *test, f Failure) *wire.Site {
	edits := h.tree.Edits(t.Name, h.base.tree)
	for _, earlier := range f.After {
		edits = append(edits, h.tree.Edits(earlier, h.base.tree)...)
	}
	if len(edits) == 0 {
		return nil
	}
	own := lo.FromSlicePtr([]*wire.Site{siteOf(f.Late), f.CalledAt, siteOf(f.First)})
	own = append(own, lo.Map(f.Failure.Frames, func(frame failure.Frame, _ int) wire.Site { return wire.Site{File: frame.File, Line: frame.Line} })...)
	for _, site := range own {
		if line := (wire.Site{File: site.File, Line: site.Line}); slices.Contains(edits, line) {
			return &line
		}
	}
	return &edits[0]
}

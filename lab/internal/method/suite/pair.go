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
	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/method/hunt"
	"github.com/racelab/racelab/lab/internal/search"
	"github.com/racelab/racelab/lab/internal/search/measure"
	"github.com/racelab/racelab/lab/internal/store"
	"github.com/racelab/racelab/lab/internal/testkind"
	"github.com/racelab/racelab/lab/internal/vary/place"
)

// A race is tighter than in the base if the base needs severalfold its stall. Below noise, a machine's own stalls decide.
const (
	severalfold = 3
	noise       = time.Millisecond
)

// A pair is one test in the change and in the base, with one failure to look for in both.
type pair struct {
	h          *hunter
	t          *test
	head, base *side
	err        error
}

func (h *hunter) pairOf(ctx context.Context, t *test, f Failure, inBase []string) *pair {
	typical := lo.Ternary(len(f.After) > 0, h.suiteTime(), wire.Duration(t.MS))
	open := func(options hunt.Options, isSought func(a, b failure.Failure) bool) *side {
		s := &side{sought: f.failure()}
		options.Observe, options.Want = nil, func(seen failure.Failure) bool { return isSought(s.sought, seen) }
		s.options, s.Runner = options, hunt.NewRunner(ctx, h.lab, options)
		s.quick = s.Calibrate(typical)
		return s
	}
	theirs := h.optionsFor(inBase)
	theirs.Subject = h.base.subject
	own := h.optionsFor(append(slices.Clone(f.After), t.selection))
	head := open(own, sameIn)
	siblings := head.siblings(t)
	return &pair{h: h, t: t, head: head, base: open(theirs, func(sought, seen failure.Failure) bool {
		subtest, _ := below(seen.Test, testkind.ResultName(inBase[len(inBase)-1]))
		return !slices.Contains(siblings, subtest) && h.base.to.Alike(sought, seen)
	})}
}

func (p *pair) close() error {
	for _, s := range []*side{p.head, p.base} {
		answer, err := s.Close()
		p.h.count(answer)
		p.err = errors.Join(p.err, err)
	}
	return p.err
}

// compare runs both revisions in turns, until the change fails clearly more often or the base about as often.
func (p *pair) compare(own, theirs search.Candidate) Standing {
	const block, most, longest = 6, 120, 30 * time.Second
	var head, base store.Score
	for within := p.h.budget.Part(longest); head.Trials < most && (head.Trials <= block || !within.Spent()); {
		more := p.head.score(own, block)
		head.Add(more)
		base.Add(p.base.score(theirs, block))
		switch {
		case more.Trials == 0 || base.Trials == 0:
			return Undecided
		case measure.Exceeds(head, base):
			return Counts
		case base.Failures > 0 && base.Rate() >= 0.75*head.Rate():
			return InBase
		}
	}
	return lo.Ternary(base.Failures > 0, InBase, Undecided)
}

// judge gives a failure its standing, by running its own recipe in both revisions.
func (p *pair) judge(ctx context.Context, f Failure) Failure {
	recipe, err := p.h.recipeOf(f)
	if p.err = errors.Join(p.err, err); f.MarginMS == nil {
		f.MarginMS = p.head.margin(recipe)
	}
	theirs, carried := carry(recipe, p.h.base.to)
	isAdded := p.holdsAnAddedGoroutine(recipe)
	if f.Standing = Counts; carried && !isAdded {
		f.Standing = p.compare(recipe, theirs)
	}
	if f.Standing != InBase && recipe.Length() > 0 && !isAdded {
		if form, fails := p.base.failsNear(p.formsInBase(recipe.Lasting(max(recipe.Length(), p.h.Search.MaxHold)))); fails {
			f.Standing, theirs = InBase, form
		}
	}
	var theirMargin *float64
	switch {
	case f.Standing == InBase && f.MarginMS != nil:
		if theirMargin = p.base.margin(theirs); theirMargin != nil {
			f.BaseMarginMS = new(*theirMargin * f.stall() / *f.MarginMS)
		}
	case f.Standing == Undecided && f.Unprovoked && p.compareLeads() == InBase: // it comes by itself too rarely to compare
		f.Standing = InBase
	case f.Standing == Undecided, f.Standing == Counts && !f.Unprovoked && !f.Shared:
		if old, itsRecipe := p.moved(ctx, f, recipe); old != nil {
			if f.Standing, theirs, theirMargin = InBase, itsRecipe, old.MarginMS; theirMargin != nil {
				f.BaseMarginMS = new(old.stall())
			}
		}
	}
	if theirMargin != nil && p.h.isTighter(f) && (f.MarginMS == nil || p.showsTighter(f, recipe, theirs, *theirMargin)) {
		f.Standing = Counts
	}
	return f
}

// showsTighter runs both revisions in turns, under a stall between their two. The margins alone could mislead, since
// they were measured at different times and move with the machine's load.
func (p *pair) showsTighter(f Failure, own, theirs search.Candidate, theirMargin float64) bool {
	between := (f.stall() + *f.BaseMarginMS) / 2
	own = own.Lasting(wire.Duration(*f.MarginMS * between / f.stall()))
	theirs = theirs.Lasting(wire.Duration(theirMargin * between / *f.BaseMarginMS))
	return p.compare(own, theirs) == Counts
}

// isTighter reports whether the change took a race under the threshold, or cut its margin by more than noise can.
func (h *hunter) isTighter(f Failure) bool {
	was := lo.FromPtr(f.BaseMarginMS)
	return !f.Unprovoked && h.IgnoreOverMS > 0 && was > h.IgnoreOverMS && f.stall() <= h.IgnoreOverMS ||
		f.MarginMS != nil && was > severalfold*max(f.stall(), wire.Milliseconds(noise))
}

// moved searches the base for a race with the same failure whose recipe no longer works. An edit has then moved the
// race from under it. If that recipe still works, the change has that race and another.
func (p *pair) moved(ctx context.Context, f Failure, ownRecipe search.Candidate) (found *Failure, itsRecipe search.Candidate) {
	h, options := p.h, p.base.options
	options.Budget, options.SearchFor = max(h.budget.Left(), time.Nanosecond), lo.Ternary(p.base.quick, shortestVisit/2, p.t.fullVisit())
	options.HoldsOnly, options.NoPatch, options.OneRace = len(f.Holds) > 0, true, true
	options.Prefix, options.Stage = "base.", h.stage("base")
	answer, err := hunt.Search(ctx, h.lab, options)
	h.count(answer)
	p.err = errors.Join(p.err, err)
	for _, finding := range answer.Findings {
		if old := (Failure{Finding: finding}); old.Confirmed && found == nil {
			recipe, err := h.recipeOf(old)
			p.err = errors.Join(p.err, err)
			if own, carried := carry(recipe, h.base.from); f.Standing == Undecided || (!carried || !p.head.mostlyFails(own)) && !p.isOtherWork(ownRecipe, recipe) {
				found, itsRecipe = &old, recipe
			}
		}
	}
	// They would run on the working directory, and not on the base.
	for _, name := range answer.Files() {
		p.err = errors.Join(p.err, os.Remove(filepath.Join(h.lab.Dir(), *name)))
	}
	return found, itsRecipe
}

func (p *pair) hasLookedBehind() bool {
	return slices.ContainsFunc(p.t.Failures, func(f Failure) bool {
		return f.Standing == InBase && failure.Same(f.failure(), p.head.sought)
	})
}

// lookBehind finds a new race that ends in the same failure as an old one, which the search no longer follows.
// It holds each place in turn, and asks the base about those that fail the change. The test is cleared if every
// place got its answer, and none was new.
func (p *pair) lookBehind(ctx context.Context) (hidden []Failure, cleared bool) {
	const longest, mostConfirmed = 30 * time.Second, 3
	h, confirmed := p.h, 0
	if p.head.score(search.Candidate{}, 3).Always() {
		return nil, false
	}
	cleared = true
	within := h.budget.Part(lo.Ternary(p.head.quick, 4*longest, longest))
	for _, at := range p.head.Places() {
		if within.Spent() || confirmed == mostConfirmed {
			return nil, false
		}
		c := search.Candidate{Changes: place.Delays(h.Search.MaxHold, at), Quick: p.head.quick && p.base.quick}
		if !p.head.fails(c) {
			continue
		}
		isAdded := p.holdsAnAddedGoroutine(c)
		failsBase := func(length time.Duration) bool {
			// The margin is over half the length.
			return !isAdded && slices.ContainsFunc(p.formsInBase(c.Lasting(min(severalfold*max(length/2, noise), h.Search.MaxHold))), p.base.fails)
		}
		if failsBase(0) {
			continue
		}
		for c.Length() > noise && p.head.fails(c.Lasting(c.Length()/2)) {
			c = c.Lasting(c.Length() / 2)
		}
		if failsBase(c.Length()) || !p.head.score(c, 3).Always() {
			continue
		}
		confirmed++
		f, err := h.confirm(ctx, p.t, c.Lasting(min(2*c.Length(), h.Search.MaxHold)).InRealTime())
		if p.err = errors.Join(p.err, err); f == nil {
			_, isNear := p.base.failsNear(p.formsInBase(c.Lasting(severalfold * c.Length())))
			cleared = cleared && isNear
		} else if judged := p.judge(ctx, *f); judged.Standing == Counts && h.standingOf(judged) != Generous {
			return []Failure{judged}, false
		}
	}
	return nil, cleared
}

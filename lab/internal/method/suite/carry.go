package suite

import (
	"slices"
	"time"

	"github.com/samber/lo"

	"github.com/racelab/racelab/lab/internal/agent/hook"
	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/method/hunt"
	"github.com/racelab/racelab/lab/internal/method/suite/counterpart"
	"github.com/racelab/racelab/lab/internal/search"
	"github.com/racelab/racelab/lab/internal/vary/place"
)

// carry gives a candidate as it is in another revision.
func carry(c search.Candidate, by *counterpart.Map) (_ search.Candidate, carried bool) {
	for i, change := range c.Changes {
		if d, is := change.(place.Delay); is {
			hold, found := by.Hold(d.Hold)
			if !found {
				return c, false
			}
			c = c.Replacing(i, withHold(d, hold))
		}
	}
	return c, true
}

func withHold(d place.Delay, hold wire.Hold) place.Delay {
	return d.Edited(func(p *place.Place) { p.Hold = hold })
}

// formsInBase lists the ways to make the same goroutine of the base late at the same point of its work. For a hold
// in edited code the source alone is a poor guide, so it is also moved to where that goroutine leaves the edit.
func (p *pair) formsInBase(recipe search.Candidate) (forms []search.Candidate) {
	to, from := p.h.base.to, p.h.base.from
	theirs, carried := carry(recipe, to)
	if carried {
		forms = append(forms, theirs)
	}
	if d, i, found := place.Main(theirs); found && carried {
		for _, hold := range from.Dropped(d.Hold) {
			forms = append(forms, theirs.Replacing(i, withHold(d, hold)))
		}
	}
	d, i, found := place.Main(recipe)
	if !found || !d.Hold.OnStatement() || d.Hold.Kind != 0 || d.Hold.Case != "" || to.Untouched(d.Hold.At) {
		return forms
	}
	course := p.head.wholeCourse(recipe)
	// A goroutine that has run only edited code may be a new one.
	isOld := carried || slices.ContainsFunc(course.UpTo, to.Untouched) || course.StartedAt != nil && !slices.Contains(p.h.base.added, *course.StartedAt)
	if next, found := lo.Find(course.After, to.Untouched); found && isOld {
		moved := d.Edited(func(p *place.Place) { p.Hold.At = next })
		// Other goroutines may come to that statement too, and holding them all can hide the race.
		alone := moved.Edited(func(p *place.Place) { p.Hold.Goroutine = 0 }).Visits(course.Visits[next], course.Visits[next])
		for _, delay := range []place.Delay{moved, alone} {
			if later, carried := carry(recipe.Replacing(i, delay), to); carried {
				forms = append(forms, later)
			}
		}
	}
	return lo.UniqBy(forms, search.Candidate.Key)
}

// wholeCourse goes on past the hold even where the failure ends the program first.
func (s *side) wholeCourse(c search.Candidate) hunt.Course {
	course := s.Course(c)
	if len(course.After) == 0 {
		return s.Course(c.Lasting(time.Microsecond))
	}
	return course
}

// holdsAnAddedGoroutine is true if that alone fails the change. The same hold would catch another goroutine in the base.
func (p *pair) holdsAnAddedGoroutine(recipe search.Candidate) bool {
	if len(p.h.base.added) == 0 || len(recipe.Setting().Holds) == 0 {
		return false
	}
	recipe.Quick = p.head.mayBeQuick(recipe)
	course := p.head.Course(recipe)
	return course.Failed && course.StartedAt != nil && slices.Contains(p.h.base.added, *course.StartedAt)
}

// isOtherWork tells a race of the change from one of the base that the change has mended. Both revisions then have
// both late statements, and the goroutine that is late now does not run the one that was.
func (p *pair) isOtherWork(own, theirs search.Candidate) bool {
	now, _, found := place.Main(own)
	before, _, foundBefore := place.Main(theirs)
	if !found || !foundBefore || !p.h.base.to.HasText(now.Hold.At) || !p.h.base.from.HasText(before.Hold.At) {
		return false
	}
	course := p.head.wholeCourse(own)
	return len(course.UpTo) > 0 && !slices.ContainsFunc(slices.Concat(course.UpTo, course.After), func(s wire.Site) bool { return s.Text == before.Hold.At.Text })
}

// failsNear also holds other visits and goroutines than the forms count. An edit elsewhere, such as a new subtest,
// changes how many come to a statement. Quick trials go first, in which they always come in one order.
func (s *side) failsNear(forms []search.Candidate) (search.Candidate, bool) {
	const furthest = 10
	var near []search.Candidate
	for _, by := range lo.FlatMap(lo.RangeFrom(1, furthest), func(by, _ int) []int { return []int{-by, by} }) {
		for _, c := range forms {
			for i, change := range c.Changes {
				if d, is := recounted(change, by); is {
					near = append(near, c.Replacing(i, d))
				}
			}
		}
	}
	quick := lo.FilterMap(slices.Concat(forms, near), func(c search.Candidate, _ int) (search.Candidate, bool) {
		wasQuick := c.Quick
		c.Quick = true
		return c, !wasQuick && s.mayBeQuick(c)
	})
	screened := func(c search.Candidate) bool { return s.fails(c) && s.mostlyFails(c) }
	if form, fails := lo.Find(quick, screened); fails {
		return form, true
	} else if form, fails = lo.Find(forms, s.mostlyFails); fails {
		return form, true
	}
	return lo.Find(near, screened)
}

func recounted(change search.Change, by int) (_ place.Delay, possible bool) {
	d, is := change.(place.Delay)
	switch {
	case !is:
		return d, false
	case d.Hold.Goroutine > 0:
		return d.Edited(func(p *place.Place) { p.Hold.Goroutine += by }), 0 < d.Hold.Goroutine+by && d.Hold.Goroutine+by <= hook.MaxLikeGoroutines
	case d.Hold.First == 0:
		return d, false
	}
	// A negative count is from the end, and must stay so.
	first, last := d.Hold.First+by, lo.Ternary(d.Hold.Last == 0, 0, d.Hold.Last+by)
	return d.Edited(func(p *place.Place) { p.Hold.First, p.Hold.Last = first, last }), first*d.Hold.First > 0 && (d.Hold.Last == 0 || last*d.Hold.Last > 0)
}

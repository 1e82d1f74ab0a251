package place

import (
	"slices"

	"github.com/racelab/racelab/lab/internal/agent/hook"
	"github.com/racelab/racelab/lab/internal/search"
	"github.com/racelab/racelab/lab/internal/search/measure"
)

// Forms has those of a lead that make sense for any kind of place.
func (l Limits) Forms(goal search.Goal, lead *search.Lead) (forms []search.Candidate) {
	main, i, found := Main(lead.Candidate)
	if !found {
		return nil
	}
	switch goal {
	case search.Finer: // holds that do harm by their sum may give way to one that is longer
		sum := measure.Round(min(lead.Setting().Delay, l.MaxHold))
		if len(lead.Changes) > 1 && main.For >= hook.ShortestSleep && sum > main.For &&
			!slices.ContainsFunc(lead.Changes, func(change search.Change) bool { d, is := change.(Delay); return !is || d.For != main.For }) {
			forms = append(forms, lead.Lasting(sum))
			// A longer hold at the first place may put off the whole race.
			if last := lead.Changes[len(lead.Changes)-1]; !lead.Quick {
				forms = append(forms, lead.With(last).Lasting(min(2*sum, l.MaxHold)), lead.With(lead.Changes[0]).Lasting(min(2*sum, l.MaxHold)))
			}
		}
	case search.Stronger:
		for _, wide := range wider(main) {
			forms = append(forms, lead.Replacing(i, wide))
		}
		// A window can open later, or close again.
		forms = append(forms, lead.Lasting(min(4*main.For, l.MaxHold)))
		if main.For > l.Short() {
			forms = append(forms, lead.Lasting(main.For/4), lead.Lasting(main.For/10))
		}
	case search.Sharper:
		// Trials that run together slow the observer, and that can hide what one hold alone does.
		for other := range slices.Backward(lead.Changes) {
			if len(lead.Changes) > 1 {
				forms = append(forms, lead.With(slices.Delete(slices.Clone(lead.Changes), other, other+1)...))
			}
		}
	}
	return forms
}

// wider holds more occurrences, for a program whose threads do not come there in the same order each time.
func wider(d Delay) []Delay {
	if d.Hold.First == 0 || d.Hold.First != d.Hold.Last {
		return nil
	}
	first := max(d.Hold.First-1, 1)
	if d.Hold.First < 0 || first == 1 && d.Hold.OnCall() {
		return []Delay{d.Visits(0, 0)} // the total ends any other after the same occurrences
	}
	forms := []Delay{d.Visits(0, 0), d.Visits(first, first+holdsInTotal-1)}
	if d.Hold.First > 1 {
		forms = append(forms, d.Visits(d.Hold.First, 0))
	}
	return forms
}

// Later moves a lead's only delay to the last of some later places at which it still works. Any place
// on the way to the one that others depend on would do for a recipe, but only that one names the race.
func (set *Set) Later(lead *search.Lead, later []*Place) (forms []search.Candidate) {
	main, i, _ := Main(lead.Candidate)
	moved := func(n int) search.Candidate { return lead.Replacing(i, Delay{later[n], main.For}) }
	for _, n := range set.Search.LastThatWork(lead, len(later), moved, lead.Hit) {
		last := *later[n]
		last.Last = true
		forms = append(forms, lead.Replacing(i, Delay{&last, main.For}))
	}
	return forms
}

// Movable gives a lead's only delay, unless that has been moved already.
func Movable(lead *search.Lead) (Delay, bool) {
	main, i, found := Main(lead.Candidate)
	others := lead.With(slices.Delete(slices.Clone(lead.Changes), max(i, 0), i+1)...)
	return main, found && !main.Last && others.Main() < 0
}

package hunt

import (
	"slices"
	"time"

	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/vary/place"
)

func (h *hunter) sets() (sets []*place.Set) {
	if h.statements != nil {
		sets = append(sets, h.statements.Set)
	}
	if h.calls != nil {
		sets = append(sets, h.calls.Set)
	}
	return sets
}

// placesCovered counts only a hold that was aimed at a place, and not a schedule that came by.
func (h *hunter) placesCovered() (places, tried, held int) {
	fired := map[*place.Place]bool{}
	for _, set := range h.sets() {
		for p, did := range set.Held {
			fired[p] = fired[p] || did
		}
	}
	for _, set := range h.sets() {
		for _, p := range set.Places {
			did, wasTried := fired[p]
			if places++; did {
				held++
			}
			if wasTried {
				tried++
			}
		}
	}
	if h.calls != nil {
		places += h.calls.Unnamed
	}
	return places, tried, held
}

func (h *hunter) countCoverage() {
	c := &h.answer.Coverage
	c.BudgetMS, c.SpentMS = wire.Milliseconds(h.budget.Limit), wire.Milliseconds(h.budget.Elapsed().Round(time.Millisecond))
	c.BuildsMS = wire.Milliseconds(h.experiment.Paused().Round(time.Millisecond))
	c.MaxHoldMS, c.MaxTotalMS = wire.Milliseconds(h.MaxHold), wire.Milliseconds(h.maxTotal)
	c.OutOfBudget = h.loop.Unfinished && h.failure() == nil || h.budget.Spent()
	c.Trials, c.NoHolds, c.Conditions = h.loop.Tried, h.noHolds, []string{}
	c.Places, c.PlacesTried, c.PlacesHeld = h.placesCovered()
	if h.schedules != nil {
		c.Schedules = h.schedules.Drawn
	}
	if h.shortages != nil && !h.HoldsOnly {
		c.Conditions, c.ConditionsLeftOut = h.shortages.Covered(h.refused)
	}
	h.coverCauses(c)
	h.answer.Tried = nil
	for _, set := range h.sets() {
		h.answer.Tried = slices.Concat(h.answer.Tried, set.Tried)
	}
}

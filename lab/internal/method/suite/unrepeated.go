package suite

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/samber/lo"

	"github.com/racelab/racelab/lab/internal/agent/failure"
	"github.com/racelab/racelab/lab/internal/method/hunt"
	"github.com/racelab/racelab/lab/internal/search"
)

// excuseUnrepeated takes a failure that has no recipe off the record if the base has it too. A search meets such a
// failure in one run and not in the next, so it would otherwise decide a check's exit code by chance.
func (h *hunter) excuseUnrepeated(ctx context.Context) error {
	if h.base == nil || h.Like != nil {
		return nil
	}
	for _, t := range h.tests {
		for _, seen := range slices.Clone(t.Unrepeated) {
			if h.answered || h.budget.Spent() {
				return nil
			}
			isOld, hidden, err := h.baseHasToo(ctx, t, seen)
			switch {
			case err != nil:
				return err
			case len(hidden) > 0:
				h.blame(t, hidden)
				t.Failures, t.State = append(t.Failures, hidden...), Broken
			case isOld:
				h.warn(fmt.Sprintf("%s has an old flake, for which there is no recipe yet: %s. The base fails so too, under the same delays.", cmp.Or(seen.Failure.Test, t.result()), seen.Signature))
			default:
				continue
			}
			t.Unrepeated = slices.DeleteFunc(t.Unrepeated, func(b hunt.Broken) bool { return b.Failure.Key() == seen.Failure.Key() })
			if err := errors.Join(h.save(), h.remember(t)); err != nil {
				return err
			}
		}
	}
	return nil
}

// leadsTo lists the candidates that brought a failure most often.
func (t *test) leadsTo(f failure.Failure) []search.Candidate {
	const most = 3
	same := lo.Filter(t.sightings, func(s hunt.Sighting, _ int) bool { return sameIn(f, s.Failure) })
	byCandidate := lo.PartitionBy(same, func(s hunt.Sighting) string { return s.Key() })
	slices.SortStableFunc(byCandidate, func(a, b []hunt.Sighting) int { return len(b) - len(a) })
	return lo.Map(byCandidate[:min(len(byCandidate), most)], func(s []hunt.Sighting, _ int) search.Candidate { return s[0].Candidate })
}

// baseHasToo also gives any new race that ends in the same failure. Long delays fail both revisions alike, and would hide it.
func (h *hunter) baseHasToo(ctx context.Context, t *test, seen hunt.Broken) (isOld bool, hidden []Failure, _ error) {
	if len(t.leadsTo(seen.Failure)) == 0 {
		return false, nil, nil
	}
	if err := h.makeBase(ctx); err != nil {
		return false, nil, err
	}
	f := Failure{Finding: hunt.Finding{Test: &seen.Failure.Test, Signature: seen.Signature, Failure: seen.Failure}}
	for _, name := range h.formerNames(t.Name) {
		h.notef("running %s in the base, under the delays that failed it", *f.Test)
		p := h.pairOf(ctx, t, f, []string{name})
		standing := p.compareLeads()
		var cleared bool
		hidden, cleared = p.lookBehind(ctx)
		if err := p.close(); err != nil || p.base.hadIt {
			return cleared && standing != Counts, hidden, err
		}
	}
	return false, hidden, nil
}

// compareLeads runs both revisions under the leads to the failure, and goes by the first that tells.
func (p *pair) compareLeads() Standing {
	for _, own := range p.t.leadsTo(p.head.sought) {
		if own.Quick && (!p.head.quick || !p.base.quick) {
			own = own.InRealTime()
		}
		theirs, carried := carry(own, p.h.base.to)
		if !carried {
			return Undecided
		}
		// A seed draws other delays in other code, so a base that passes under it shows nothing.
		switch standing := p.compare(own, theirs); {
		case standing == InBase:
			return InBase
		case standing == Counts && own.Setting().Schedule == nil:
			_, isNear := p.base.failsNear([]search.Candidate{theirs})
			return lo.Ternary(isNear, InBase, Counts)
		}
	}
	return Undecided
}

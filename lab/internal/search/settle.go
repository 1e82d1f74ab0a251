package search

import (
	"cmp"
	"slices"
	"time"

	"github.com/samber/lo"
)

// settleReady confirms the leads that are ready, the shortest delay first. Quick trials get some seconds
// before a slow confirmation: a shorter delay may still turn up, and that is the likelier flake. It
// reports whether there was any lead.
func (s *Search) settleReady(all bool) (settled bool) {
	isDue := func(l *Lead) bool {
		const patience = 6 * time.Second
		if s.mustWait(l.Record) || s.isRemote(l) && s.settlingCost(l) > patience {
			return false
		}
		if !l.Quick || l.isWholeCause() || s.isTheFlake(l.Record) && len(l.Changes) > 0 || l.soonest() < s.MaxDelay/10 && s.settlingCost(l) < patience/2 {
			return true
		}
		// Once each test has a finding, the sources have the first half of the time that is left for others.
		return s.proposing > patience && (s.settledAt == 0 || s.sinceSettling() > afterwards/2)
	}
	for !s.Lab.Stopped() && s.sinceSettling() < 3*afterwards {
		var ready []*Lead
		for _, r := range s.Records {
			// A failure that has no recipe yet is worth more time than a further race of one that has.
			if l := r.ready; l != nil && (all || isDue(l)) && (!s.hasEnough() || len(r.Findings) == 0) {
				ready = append(ready, l)
			}
		}
		if len(ready) == 0 {
			break
		}
		l := slices.MinFunc(ready, func(a, b *Lead) int {
			return cmp.Or(s.handicap(a)-s.handicap(b), cmp.Compare(a.soonest(), b.soonest()))
		})
		started := s.Budget.Elapsed()
		l.Record.ready, settled = nil, true
		s.settle(l)
		l.Record.spent += s.Budget.Elapsed() - started
	}
	return settled
}

// handicap puts back a lead that is less worth the real time that its confirmation takes.
func (s *Search) handicap(l *Lead) int {
	heavy := []bool{s.isRemote(l), !s.isTheFlake(l.Record)}
	light := []bool{l.isUnwieldy(), len(l.Record.Findings) > 0}
	return 2*lo.Count(heavy, true) + lo.Count(light, true)
}

// settleWeak is for the failures that nothing brought about every time.
func (s *Search) settleWeak() {
	for _, r := range s.Records {
		if r.isFound() || len(r.weak) == 0 || s.Lab.Stopped() || s.hasEnough() {
			continue
		}
		l := r.weak[0]
		if len(r.weak) > 1 && s.canAfford(l) {
			l = s.halve(slices.Clone(r.weak))
		}
		own := s.ownRate(l)
		if best := r.Best(); best != nil {
			own = max(own, best.Under.Rate())
		}
		if l.Seen.Failures >= 2 && l.Seen.Rate() > own {
			r.weak = nil
			s.confirmBest(l, true)
		}
	}
}

// Unconfirmed is a failure's best lead that the search has not settled, or nil.
func (s *Search) Unconfirmed(r *Record) *Lead {
	if r.ready == nil && len(r.weak) > 0 {
		return s.likeliestForm(r.weak[0])
	}
	return s.likeliestForm(r.ready)
}

// likeliestForm is a lead as it may fail in real time, without a trial. It is nil for one that no recipe can have.
func (s *Search) likeliestForm(l *Lead) *Lead {
	if l == nil || len(l.Changes) == 0 {
		return nil
	}
	form := *l
	form.Candidate = l.sleeping(s.MaxDelay / 25).InRealTime()
	return &form
}

// settle leaves a lead ready if the hunt stops meanwhile.
func (s *Search) settle(l *Lead) {
	s.confirmBest(l, false)
	if s.Lab.Stopped() && len(l.Record.Findings) == 0 {
		l.Record.ready = l
	}
	if best := l.Record.Best(); best != nil && l.Quick && best.Margin >= time.Millisecond {
		s.suspectSooner(l, best.Margin)
	}
}

// suspectSooner looks before a finding's hold for a race that needs a far shorter delay, and so flakes more.
func (s *Search) suspectSooner(l *Lead, margin time.Duration) {
	const shorter, trials = 4, 4
	forms := s.forms(Sooner, l)
	if l.blunt.Main() >= 0 && l.blunt.Lasting(l.Length()).Key() != l.Key() {
		forms = append(forms, l.blunt)
	}
	for _, form := range forms {
		c := form.Lasting(margin / shorter)
		if tried := s.Trials(l.Request(c, Explore), trials, func(t Trial) bool { return !l.Hit(t) }); l.Score(tried).Always() {
			l.Record.attempts = 0 // so that it is due
			s.Suspect(c, tried[:1])
			return
		}
	}
}

// confirmBest confirms a lead in real time. Unless it is the last chance, one that fails only sometimes is kept for later.
func (s *Search) confirmBest(l *Lead, lastChance bool) {
	const slowTrial = time.Second
	wasQuick := l.Quick
	if wasQuick {
		forms := s.realForms(l)
		// Where each trial is slow, trying a form costs nearly as much as confirming it.
		if first := l.measuredAs(forms[0]); s.isSure(l) && s.Lab.Takes(l.Request(first.Candidate, Explore)) > slowTrial {
			if s.confirm(first, true).Always() {
				return
			}
			forms = slices.Concat(s.likeQuick(forms[0]), forms[1:], forms[:1])
		}
		l = s.realise(l, forms)
	}
	if l.Seen.Failures == 0 || len(l.Changes) == 0 {
		return
	}
	if !s.isSure(l) && !lastChance {
		s.keepWeak(l)
		return
	}
	if l.Margin == 0 && (s.Lab.Takes(l.Request(l.Candidate, Measure)) < slowTrial || !wasQuick) {
		s.findMargin(l)
	}
	forms := []*Lead{l}
	if roomy := s.withRoom(l); roomy.Length() != l.Length() {
		forms = []*Lead{roomy, l}
	}
	for _, form := range forms {
		if seen := s.confirm(form, false); seen.Always() || seen.Failures == 0 && form.Length() >= l.Length() || l.Record.isFound() {
			return
		} else if form == l || form.Length() > l.Length() {
			l = form.under(form.Candidate)
			l.Seen = seen
			break
		}
	}
	if stronger := s.strengthen(l, 1); s.isSure(stronger) {
		s.makeReady(stronger)
	}
}

func (s *Search) settlingCost(l *Lead) time.Duration {
	const rounds = 8
	return s.confirmingCost(l)*3/2 + rounds*s.Lab.Takes(l.Request(l.InRealTime(), Explore))
}

// canAfford is true while there is time to improve a lead, and then to confirm it.
func (s *Search) canAfford(l *Lead) bool {
	const trials = 6
	return !s.Lab.Stopped() && s.Budget.Left() > min(s.confirmingCost(l), s.Budget.Limit/2)+trials*s.Lab.Takes(l.Request(l.Candidate, Explore))
}

package search

import (
	"cmp"
	"slices"
	"time"

	"github.com/racelab/racelab/lab/internal/search/measure"
	"github.com/racelab/racelab/lab/internal/store"
)

// FewestTrials is the fewest in which always against never is significant.
const FewestTrials = 5

// A Finding is a lead that has failed on fresh trials in real time, and more often than the control between them.
type Finding struct {
	*Lead
	Under, Control store.Score
	// Replaces is the finding of the same failure that this one betters, if any.
	Replaces *Finding
}

// settleReady confirms the leads that are ready, the shortest delay first. Quick trials get some seconds
// before a slow confirmation: a shorter delay may still turn up, and that is the likelier flake. It
// reports whether there was any lead.
func (s *Search) settleReady(all bool) (settled bool) {
	isDue := func(l *Lead) bool {
		const patience = 6 * time.Second
		if !l.Quick || l.soonest() < s.MaxDelay/10 && s.settlingCost(l) < patience/2 {
			return true
		}
		// Once each test has a finding, the sources have the first half of the time that is left for others.
		return s.proposing > patience && (s.settledAt == 0 || s.Budget.Elapsed() > s.settledAt+afterwards/2)
	}
	for !s.Lab.Stopped() && !s.hasEnough() {
		var ready []*Lead
		for _, r := range s.Records {
			if l := r.ready; l != nil && (all || isDue(l)) {
				ready = append(ready, l)
			}
		}
		if len(ready) == 0 {
			break
		}
		l := slices.MinFunc(ready, func(a, b *Lead) int { return cmp.Compare(a.soonest(), b.soonest()) })
		started := s.Budget.Elapsed()
		l.Record.ready, settled = nil, true
		s.settle(l)
		l.Record.spent += s.Budget.Elapsed() - started
	}
	return settled
}

// settleWeak is for the failures that nothing brought about every time.
func (s *Search) settleWeak() {
	for _, r := range s.Records {
		if r.isFound() || len(r.weak) == 0 || s.Lab.Stopped() || s.hasEnough() {
			continue
		}
		l := r.weak[0]
		if len(r.weak) > 1 && s.canAfford(l) {
			l = s.halve(r.weak)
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

// Confirm is for a candidate that comes from outside the search. Its failure is the one that a first trial has.
func (s *Search) Confirm(c Candidate) {
	for _, t := range s.Trials(Request{Candidate: c, Purpose: Measure}, 1, nil) {
		if len(t.records) > 0 && !t.CutShort { // running out of time may be mere slowness, which only a search can tell
			l := &Lead{Candidate: c, Record: t.records[0]}
			l.add([]Trial{t})
			s.confirm(l)
		}
	}
}

// settle leaves a lead ready if the hunt stops meanwhile.
func (s *Search) settle(l *Lead) {
	s.confirmBest(l, false)
	if s.Lab.Stopped() && len(l.Record.Findings) == 0 {
		l.Record.ready = l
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
			if s.confirm(first).Always() {
				return
			}
			if s.LikeQuick != nil {
				forms[0] = forms[0].Plus(s.LikeQuick)
			}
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
		if seen := s.confirm(form); seen.Always() || seen.Failures == 0 && form.Length() >= l.Length() || l.Record.isFound() {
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

// measuredAs is a lead of another candidate that keeps this one's margin.
func (l *Lead) measuredAs(c Candidate) *Lead {
	form := l.under(c)
	form.Margin, form.Fired, form.Curve = l.Margin, l.Fired, l.Curve
	return form
}

// roomyLength leaves room above a margin, for a machine that is slower or busier.
func (s *Search) roomyLength(l *Lead) time.Duration {
	room := 50 * time.Millisecond
	if len(l.control().Changes) > 0 {
		room *= 2 // between processes
	}
	return min(measure.Round(max(l.Margin*5/2, l.Margin+room)), s.MaxDelay)
}

// withRoom gives the lead at the length of its recipe, unless the window closes again, or a longer delay trips something else.
func (s *Search) withRoom(l *Lead) *Lead {
	if l.Margin == 0 {
		return l
	}
	roomy := l.measuredAs(l.Lasting(s.roomyLength(l)))
	if roomy.Length() > l.Length() && !l.Score(s.Trials(l.Request(roomy.Candidate, Measure), 2, nil)).Always() {
		return l
	}
	return roomy
}

// realForms are the lengths at which to try a quick lead in real time. Only those that work in quick trials are.
func (s *Search) realForms(l *Lead) (forms []Candidate) {
	const trials = 4
	lengths := []time.Duration{l.Length(), l.Length() / 4, min(4*l.Length(), s.MaxDelay)}
	if l.Margin > 0 {
		lengths = []time.Duration{s.roomyLength(l), l.Length(), min(measure.Round(l.Margin*3/2), s.MaxDelay)}
	} else if l.Length() < s.MaxDelay/10 {
		lengths = []time.Duration{s.MaxDelay / 10, l.Length()}
	}
	for i, length := range lengths {
		if l.Main() < 0 || slices.Index(lengths, length) < i {
			continue
		}
		if c := l.Lasting(length); length == l.Length() || l.Score(s.Trials(l.Request(c, Explore), trials, nil)).Rate() >= min(l.Seen.Rate(), 0.75) {
			forms = append(forms, c.InRealTime())
		}
	}
	if len(forms) == 0 {
		return []Candidate{l.InRealTime()}
	}
	if l.blunt.Main() >= 0 && l.blunt.Lasting(l.Length()).Key() != l.Key() {
		forms = slices.Insert(forms, 1, l.blunt.Lasting(forms[0].Length()).InRealTime())
	}
	return forms
}

// realise finds the form of a quick lead that fails most in real time.
func (s *Search) realise(quick *Lead, forms []Candidate) *Lead {
	const trusted = 5 * time.Millisecond // a shorter margin depends on what runs beside it
	s.Progress(Realising, quick)
	var leads []*Lead
	firstSure := func(forms []Candidate) *Lead {
		for _, c := range forms {
			l := s.repeat(quick, c)
			if quick.Margin >= trusted {
				l.Margin, l.Fired, l.Curve = quick.Margin, quick.Fired, quick.Curve
			}
			if leads = append(leads, l); s.isSure(l) {
				return l
			}
		}
		slices.SortStableFunc(leads, byRate)
		return nil
	}
	// Its own changes make the better recipe, but each try at them takes real time.
	cheap, first := s.Lab.Takes(quick.Request(forms[0], Explore)) < time.Second/2, forms
	if !cheap {
		first = forms[:min(len(forms), 2)]
	}
	if sure := firstSure(first); sure != nil {
		return sure
	}
	if len(quick.Changes) == 0 {
		leads[0].add(quick.Trials) // their traces show how it fails
	}
	if cheap && leads[0].Seen.Rate() > s.ownRate(leads[0]) {
		if leads[0] = s.strengthen(leads[0], 1); s.isSure(leads[0]) {
			return leads[0]
		}
	}
	var rest []Candidate
	for _, c := range first {
		if s.LikeQuick != nil && !slices.Contains(c.Changes, s.LikeQuick) {
			rest = append(rest, c.Plus(s.LikeQuick))
		}
	}
	if sure := firstSure(append(rest, forms[len(first):]...)); sure != nil {
		return sure
	}
	if leads[0].Seen.Rate() > s.ownRate(leads[0]) {
		return s.strengthen(leads[0], 1)
	}
	return leads[0]
}

func (s *Search) confirmation(l *Lead, c Candidate) Request {
	// A long wait has shown that the hang lasts, so it is enough to find a trial stuck in the same place.
	return Request{Candidate: c, Purpose: Confirm, Lasts: l.Lasts, Patient: !l.hangs()}
}

// confirmingCost is the time of a confirmation's trials.
func (s *Search) confirmingCost(l *Lead) time.Duration {
	r := s.confirmation(l, l.InRealTime())
	both := s.Lab.Takes(r) + s.Lab.Takes(Request{})
	return max(both*time.Duration(s.FreshTrials)/time.Duration(s.Lab.Width(r, 2*s.FreshTrials)), both)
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

// confirm runs fresh trials of a lead and of the plain control in turns, and keeps a finding if it stands.
func (s *Search) confirm(l *Lead) store.Score {
	const looks = 3
	s.Progress(Confirming, l)
	l.Record.confirmations++
	if l.hangs() {
		s.byKey[cutKey(l.Record.Failure)] = l.Record
		s.knowWhereCut(l)
	}
	fresh := l.measuredAs(l.Candidate)
	fresh.Slow = false // only the failure itself counts here
	f := &Finding{Lead: fresh}
	var controls []Trial
	for range looks {
		controls = append(controls, s.takeTurns(l, fresh)...)
		f.Under, f.Control = fresh.Seen, fresh.Score(controls)
		if measure.Exceeds(f.Under, f.Control) || f.Under.Failures <= f.Control.Failures+1 {
			break
		}
	}
	fresh.Slow = l.Slow
	if !measure.Exceeds(f.Under, f.Control) || !s.isToBlame(fresh) {
		return f.Under
	}
	s.keep(f)
	s.knowWhereCut(l)
	// Other failures that came in all its trials, as they do through one fixture, have the same recipe.
	for _, r := range fresh.Failing().records {
		other := &Lead{Candidate: l.Candidate, Record: r, Margin: l.Margin, Fired: l.Fired, Curve: l.Curve}
		if other.add(fresh.Trials); !r.isFound() && other.Seen.Always() && measure.Exceeds(other.Seen, other.Score(controls)) && s.isToBlame(other) {
			r.ready = nil
			s.keep(&Finding{Lead: other, Under: other.Seen, Control: other.Score(controls)})
		}
	}
	return f.Under
}

// takeTurns adds one look's trials to fresh, and gives the control's.
func (s *Search) takeTurns(l, fresh *Lead) (controls []Trial) {
	pair := [2]Request{s.confirmation(l, l.Candidate), {Purpose: Confirm, Patient: true}}
	width, turn := s.Lab.Width(pair[0], 2*s.FreshTrials), 1
	if len(l.Setting().Axes) > 0 && width == 1 {
		turn = axisBlock
		s.Lab.Renew(false) // one failure may have left behind what failed all the others
	}
	var order []int
	for done := 0; done < s.FreshTrials; done += turn {
		order = append(order, s.Random.Perm(len(pair))...)
	}
	best, started := l.Record.Best(), 0
	isHopeless := func() bool {
		passes := fresh.Seen.Trials - fresh.Seen.Failures
		return best != nil && passes >= max(best.Under.Trials-best.Under.Failures, 1) || fresh.Seen.Failures == 0 && passes > FewestTrials
	}
	s.stream(width, func() (Request, bool) {
		// Near the budget's end, fewer trials and a whole answer are worth more than a cut-off one.
		pressed := len(controls) > FewestTrials && s.Budget.Left() < time.Duration(turn+4)*s.Lab.Takes(pair[0])/time.Duration(min(width, 3))
		if started == len(order) || started%2 == 0 && (isHopeless() || pressed) {
			return Request{}, false
		}
		r := pair[order[started]]
		r.Count, started = min(turn, s.FreshTrials-started/2*turn), started+1
		return r, true
	}, func(i int, _ Request, trials []Trial) {
		if order[i] == 0 {
			fresh.add(trials)
		} else {
			controls = append(controls, trials...)
		}
	})
	return controls
}

// isToBlame sets a lead against its changes' machinery alone, which the plain control does not have.
func (s *Search) isToBlame(l *Lead) bool {
	const block = 3
	control := Request{Candidate: l.control(), Purpose: Measure, Patient: true}
	stands := func() bool {
		return len(control.Changes) == 0 || measure.Exceeds(l.Seen, s.Control(l.Candidate, l.Record))
	}
	for !stands() && s.Control(l.Candidate, l.Record).Trials < l.Seen.Trials && len(s.Trials(control, block, nil)) > 0 { //nolint:revive // the work is in the condition
	}
	return stands()
}

// keep adds a further race of a failure, or betters one that did not fail every time.
func (s *Search) keep(f *Finding) {
	r := f.Record
	switch best := r.Best(); {
	case best == nil:
	case best.Under.Always() && best.Main() >= 0 && f.Under.Always() && f.Main() >= 0 && best.Lasting(time.Second).Key() != f.Lasting(time.Second).Key():
	case shrunk(f.Under) > shrunk(best.Under) || f.Under.Always():
		f.Replaces, r.Findings = best, slices.DeleteFunc(r.Findings, func(other *Finding) bool { return other == best })
	default:
		return
	}
	r.Findings = append(r.Findings, f)
	if s.Found(f); s.settledAt == 0 && s.Settled((*Record).isFound) {
		s.settledAt = s.Budget.Elapsed()
	}
}

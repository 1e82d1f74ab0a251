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

// Confirm is for a candidate that comes from outside the search. Its failure is the one that a first trial has.
func (s *Search) Confirm(c Candidate) {
	for _, t := range s.Trials(Request{Candidate: c, Purpose: Measure}, 1, nil) {
		if len(t.records) > 0 && !t.CutShort { // running out of time may be mere slowness, which only a search can tell
			l := &Lead{Candidate: c, Record: t.records[0]}
			l.add([]Trial{t})
			s.confirm(l, false)
		}
	}
}

func (s *Search) confirmation(l *Lead, c Candidate) Request {
	// A Patient trial has shown that the hang lasts, so it is enough to find a trial stuck in the same place.
	return Request{Candidate: c, Purpose: Confirm, Lasts: l.Lasts, Patient: !l.hangs()}
}

// confirmingCost is the time of a confirmation's trials.
func (s *Search) confirmingCost(l *Lead) time.Duration {
	r := s.confirmation(l, l.InRealTime())
	both := s.Lab.Takes(r) + s.Lab.Takes(Request{})
	return max(both*time.Duration(s.FreshTrials)/time.Duration(s.Lab.Width(r, 2*s.FreshTrials)), both)
}

// confirm runs fresh trials of a lead and of the plain control in turns, and keeps a finding if it stands.
// An untried lead has other forms to fall back on, so it is given up at its second pass.
func (s *Search) confirm(l *Lead, untried bool) store.Score {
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
		controls = append(controls, s.takeTurns(l, fresh, untried)...)
		if untried && !fresh.Seen.NearlyAlways() {
			return fresh.Seen
		}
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
func (s *Search) takeTurns(l, fresh *Lead, untried bool) (controls []Trial) {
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
		return untried && passes > 1 || best != nil && passes >= max(best.Under.Trials-best.Under.Failures, 1) || fresh.Seen.Failures == 0 && passes > FewestTrials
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
	if best := r.Best(); best != nil && !f.isAnotherRaceThan(best) {
		if !f.Under.Always() && shrunk(f.Under) <= shrunk(best.Under) {
			return
		}
		f.Replaces, r.Findings = best, slices.DeleteFunc(r.Findings, func(other *Finding) bool { return other == best })
	}
	r.Findings, s.first = append(r.Findings, f), cmp.Or(s.first, f)
	if s.Found(f); s.settledAt == 0 && s.isSettled((*Record).isFound) {
		s.settledAt = s.Budget.Elapsed()
	}
}

// isAnotherRaceThan is true if both fail every time, by delays that differ in more than their length.
func (f *Finding) isAnotherRaceThan(other *Finding) bool {
	isSureDelay := func(f *Finding) bool { return f.Under.Always() && f.Main() >= 0 }
	return isSureDelay(f) && isSureDelay(other) && f.Lasting(time.Second).Key() != other.Lasting(time.Second).Key()
}

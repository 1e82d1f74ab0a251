package search

import "slices"

// waitOut gives Patient trials to a lead whose others are cut short. Then it fails, hangs, or turns out to be
// merely slow. It gives the lead of the failure that showed, or nil.
func (s *Search) waitOut(brief, suspect *Lead) *Lead {
	const waits = 3
	patient := Request{Candidate: brief.Candidate, Patient: true}
	if brief.Seen.Failures < 2 || s.Budget.Left() < 2*s.Lab.Takes(patient) {
		s.noteTimeout(brief, suspect)
		return nil
	}
	s.Progress(Waiting, brief)
	trials := s.Trials(patient, waits, nil)
	for _, t := range trials {
		if len(t.records) == 0 || t.CutShort {
			continue
		}
		l := &Lead{Candidate: brief.Candidate, Record: t.records[0], Slow: true}
		l.add(slices.Concat(brief.Trials, trials))
		if !s.isWorthFollowing(l) {
			s.knowWhereCut(l)
			return nil
		}
		return l
	}
	slow := slices.IndexFunc(trials, func(t Trial) bool { return !t.CutShort && t.Duration() > brief.Lasts })
	if slow < 0 { // it is rare, or even a Patient trial's limit is too short to tell
		s.noteTimeout(brief)
		return nil
	}
	// The other suspects most likely have the same slowness, or the same failure that is not wanted.
	s.Lab.Slower(brief.Candidate, trials[slow].Duration())
	s.cutShort.suspects = slices.DeleteFunc(s.cutShort.suspects, func(l *Lead) bool {
		again := s.repeat(l, l.Candidate)
		return again.Seen.Trials > 0 && again.Seen.Failures == 0
	})
	return nil
}

// knowWhereCut counts from now on a trial that is cut short where this lead's were as one of its failure.
func (s *Search) knowWhereCut(l *Lead) {
	for _, t := range l.Trials {
		for _, f := range t.Wanted {
			if t.CutShort {
				s.byKey[cutKey(f)] = l.Record
			}
		}
	}
}

// noteTimeout keeps the first of the leads that had a trial cut short.
func (s *Search) noteTimeout(leads ...*Lead) {
	if i := slices.IndexFunc(leads, func(l *Lead) bool { return l.Record == s.cutShort && l.Seen.Failures > 0 }); i >= 0 {
		s.timeouts = append(s.timeouts, leads[i])
	}
}

// Timeouts are the leads whose trials were cut short, and that no Patient trial has explained. The likeliest is first.
func (s *Search) Timeouts() (leads []*Lead) {
	for _, l := range slices.SortedStableFunc(slices.Values(slices.Concat(s.timeouts, s.cutShort.suspects)), byRate) {
		if form := s.likeliestForm(l); form != nil {
			leads = append(leads, form)
		}
	}
	return leads
}

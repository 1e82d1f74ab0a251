package search

import (
	"slices"
	"time"

	"github.com/racelab/racelab/lab/internal/search/measure"
)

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
		rest = append(rest, s.likeQuick(c)...)
	}
	if sure := firstSure(append(rest, forms[len(first):]...)); sure != nil {
		return sure
	}
	if leads[0].Seen.Rate() > s.ownRate(leads[0]) {
		return s.strengthen(leads[0], 1)
	}
	return leads[0]
}

// likeQuick gives the form of a candidate that is nearer to a quick trial, if it has one.
func (s *Search) likeQuick(c Candidate) []Candidate {
	if s.LikeQuick == nil || slices.Contains(c.Changes, s.LikeQuick) {
		return nil
	}
	return []Candidate{c.Plus(s.LikeQuick)}
}

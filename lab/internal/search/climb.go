package search

import (
	"slices"
	"time"

	"github.com/samber/lo"
)

// fairRate is the lowest at which a lead can be cut down without many repeats.
const fairRate = 0.7

// strengthen climbs from a lead that fails only sometimes to the form of it that fails most.
func (s *Search) strengthen(l *Lead, rounds int) *Lead {
	for round := 0; round < rounds && !s.isSure(l) && !s.isPressed(); round++ {
		s.Progress(Strengthening, l)
		// What sets the failing trials apart from the others shows in their traces.
		request := l.Request(l.Candidate, Explore)
		request.Trace = true
		most := lo.Ternary(l.Quick, 40, 8)
		l.add(s.Trials(request, lo.Clamp(s.affordable(request, time.Second/2), 6, most), nil))
		if l.Seen.Failures == 0 || s.isSure(l) {
			break
		}
		forms := s.forms(Stronger, l)
		// Once a confirmation has fallen short, one processor is the likeliest cure.
		if one := s.likeQuick(l.Candidate); !l.Quick && l.Main() >= 0 {
			forms = slices.Insert(forms, lo.Ternary(l.Record.confirmations > 0, 0, len(forms)), one...)
		}
		best := s.bestOf(l, forms)
		if l.Quick && !s.betters(best, l) {
			best = s.bestOf(l, s.forms(Luckier, l))
		}
		if !s.betters(best, l) {
			break
		}
		l = best
	}
	return l
}

func (s *Search) betters(form, l *Lead) bool {
	return form != nil && (s.isSure(form) || form.Seen.Rate() >= l.Seen.Rate()+0.15)
}

// affordable is about how many trials of a request can be had in some time.
func (s *Search) affordable(r Request, within time.Duration) int {
	const many = 50
	return s.Lab.Width(r, many) * int(within/s.Lab.Takes(r))
}

// bestOf gives nil unless some form has the lead's failure.
func (s *Search) bestOf(l *Lead, forms []Candidate) *Lead {
	best := s.halve(lo.Map(forms, func(c Candidate, _ int) *Lead { return l.under(c) }))
	if best == nil || best.Seen.Failures == 0 {
		return nil
	}
	return best
}

// halve gives all leads some trials side by side, drops the worse half, and does so again. The first lead that
// fails every time wins at once. It gives nil for no leads.
func (s *Search) halve(leads []*Lead) *Lead {
	const finalists, mostEach = 4, 12
	for round := 0; len(leads) > 0; round++ {
		fewest := lo.Ternary(len(leads) > finalists || round == 0, 1, 4)
		each := lo.Clamp(s.affordable(leads[0].Request(leads[0].Candidate, Explore), time.Second/2)/len(leads), fewest, mostEach)
		var requests []Request
		for range each {
			for _, l := range leads {
				requests = append(requests, l.Request(l.Candidate, Explore))
			}
		}
		for i, trials := range s.Each(requests, func(Trial) bool { return s.isPressed() }) {
			leads[i%len(leads)].add(trials)
		}
		for _, l := range leads {
			if l.Seen.Always() && !s.isPressed() && s.isSure(s.prove(l)) {
				return l
			}
		}
		slices.SortStableFunc(leads, byRate)
		if leads[0].Seen.Failures == 0 || s.isPressed() || len(leads) <= 2 && round > 0 {
			return leads[0]
		}
		leads = slices.DeleteFunc(leads[:max((len(leads)+1)/2, min(len(leads), 2))], func(l *Lead) bool { return l.Seen.Failures == 0 })
	}
	return nil
}

// prove repeats a lead that was chosen among many. Where trials are cheap it gets more than usual, so that luck adds no change.
func (s *Search) prove(l *Lead) *Lead {
	count := s.repeats(l)
	if l.Quick || l.Record.confirmations > 0 && s.Lab.Takes(l.Request(l.Candidate, Explore)) < time.Second {
		count *= 2
	}
	return s.extend(l, count-l.Seen.Trials)
}

// steady fixes what the test leaves to chance, if a quick lead then fails every time. The order of a table of
// subtests, for one, changes what each visit's number means.
func (s *Search) steady(l *Lead) *Lead {
	const mostTries = 2
	if r := l.Record; !l.Quick || l.Seen.Rate() > fairRate || r.unsteady >= mostTries || r == s.cutShort {
		return l
	}
	forms := s.forms(Luckier, l)
	for i, form := range forms {
		forms[i] = Candidate{l.Changes, true, form.Changes[len(l.Changes):]}
	}
	if best := s.bestOf(l, forms); best != nil && best.Seen.Rate() > fairRate && best.Seen.Trials >= FewestTrials {
		return best
	}
	l.Record.unsteady++
	return l
}

// withNeededLuck makes changes of what a lead needs of its luck.
func (s *Search) withNeededLuck(l *Lead) *Lead {
	if l.luck == nil {
		return l
	}
	// A hold on every visit, for one, needs no order of the subtests.
	unlucky := l.under(Candidate{Changes: l.Changes, Quick: l.Quick})
	if best := s.bestOf(l, append([]Candidate{unlucky.Candidate}, s.forms(Stronger, unlucky)...)); best != nil && s.isSure(best) {
		return best
	}
	for _, some := range lo.Chunk(l.luck, 1) {
		if form := s.prove(l.under(Candidate{l.Changes, l.Quick, some}.withLuck())); s.isSure(form) {
			return form
		}
	}
	l.Candidate = l.withLuck()
	return l
}

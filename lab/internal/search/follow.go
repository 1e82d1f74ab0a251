package search

import (
	"cmp"
	"slices"
	"time"

	"github.com/racelab/racelab/lab/internal/agent/hook"
	"github.com/racelab/racelab/lab/internal/search/measure"
	"github.com/racelab/racelab/lab/internal/search/reduce"
	"github.com/racelab/racelab/lab/internal/store"
)

// mostChanges is the most that a recipe has. More do harm only by their sum, which one longer delay will show.
const mostChanges = 6

// follow takes a suspect as far as it can without confirming it.
func (s *Search) follow(l *Lead) {
	const climbs = 4
	suspect := l
	s.Progress(CuttingDown, l)
	if s.runControls(l); len(l.Changes) > 0 {
		isNew := l.Seen.Trials == 1 || s.ownRate(l) > rareRate && l.Seen.Trials < s.repeats(l)
		if isNew && (l.Quick || s.ownRate(l) > rareRate) {
			l = s.replay(l)
		}
		if l != nil && isNew {
			if l = s.steady(l); s.putOff(l) {
				return
			}
		}
		if l != nil {
			l = s.cutDown(l)
		}
		if l == nil {
			s.noteTimeout(suspect)
			return
		}
		l = s.withNeededLuck(s.asSleeps(l))
	}
	if l.Seen.Failures > 0 || len(l.Changes) < len(suspect.Changes) {
		l = s.strengthen(l, climbs)
	}
	if l.Record == s.cutShort {
		if l = s.waitOut(l, suspect); l == nil {
			return
		}
	}
	switch r := l.Record; {
	case s.isSure(l):
		sharp := s.sharpen(l)
		sharp.blunt = l.Candidate
		s.makeReady(sharp)
	case len(l.Changes) == 0 && l.Quick && l.Seen.NearlyAlways():
		r.ready = l // it may be what quick trials have in common
	case l.Seen.Failures > 0 && len(l.Changes) > 0:
		s.keepWeak(l)
	}
}

// putOff keeps for later a large lead that fails only some of its replays.
func (s *Search) putOff(l *Lead) bool {
	const trialsToWait = 100
	r := l.Record
	if !l.Quick || l.Seen.Rate() > fairRate || len(l.Changes) <= 2 && l.Setting().Schedule == nil || r == s.cutShort || s.isOver() {
		return false
	}
	if r.doubtful = append(r.doubtful, l); r.doubtUntil == 0 {
		r.doubtUntil = s.proposing + trialsToWait*s.Lab.Takes(l.Request(l.Candidate, Explore))
	}
	return true
}

// asSleeps repeats a lead. Lazy delays first become the sleeps that fail most, since a recipe can have only those.
func (s *Search) asSleeps(l *Lead) *Lead {
	if len(l.lengths(hook.ShortestSleep)) == 0 {
		return s.repeat(l, l.Candidate)
	}
	lengths := []time.Duration{s.MaxDelay / 10, s.MaxDelay / 50, s.MaxDelay / 250, s.MaxDelay * 2 / 5, s.MaxDelay}
	if longest := l.Length(); longest >= hook.ShortestSleep {
		lengths = []time.Duration{longest / 4, longest / 20, min(longest*4, s.MaxDelay)}
	}
	var forms []*Lead
	for _, length := range lengths {
		form := s.repeat(l, l.sleeping(length))
		if s.isSure(form) {
			return form
		}
		forms = append(forms, form)
	}
	return s.halve(forms)
}

func (s *Search) keepWeak(l *Lead) {
	const mostKept = 4
	r := l.Record
	r.weak = append(slices.DeleteFunc(r.weak, func(other *Lead) bool { return other.Key() == l.Key() }), l)
	slices.SortStableFunc(r.weak, byRate)
	r.weak = r.weak[:min(len(r.weak), mostKept)]
}

// makeReady measures a quick lead's margin at once. That costs little, and says how soon it is to be confirmed.
func (s *Search) makeReady(l *Lead) {
	if l.Quick {
		l.Slow = l.hangs() || l.Lasts > s.Lab.Takes(l.Request(l.InRealTime(), Explore))
		lazy := s.repeat(l, l.Lazy())
		if s.isSure(lazy) && l.Length() > s.MaxDelay/10 {
			if shorter := s.asSleeps(lazy); s.isSure(shorter) {
				shorter.blunt, l = l.blunt, shorter
			}
		}
		if l.anyLength = s.isSure(lazy); !l.anyLength {
			s.findMargin(l)
		}
	}
	if r := l.Record; r.ready == nil || len(r.ready.Changes) == 0 || l.isBetterThan(r.ready) {
		r.ready = l
	}
	// Other failures that came in all its trials will be confirmed with it.
	for _, r := range l.Failing().records {
		other := l.measuredAs(l.Candidate)
		other.Record = r
		if other.add(l.Trials); !r.isExplained() && r != s.cutShort && s.isSure(other) {
			r.ready = other
		}
	}
}

// isUnwieldy is true of holds that seldom fall the same way in real time: there are many, or they need a seed.
func (l *Lead) isUnwieldy() bool {
	setting := l.Setting()
	return len(setting.Holds) > 2 || len(setting.Holds) > 0 && len(setting.Pins) > 0
}

func (l *Lead) isBetterThan(other *Lead) bool {
	if l.isUnwieldy() != other.isUnwieldy() {
		return other.isUnwieldy()
	}
	return l.soonest() < other.soonest()
}

// soonest is the shortest delay at which the lead is known to fail.
func (l *Lead) soonest() time.Duration {
	if l.Margin > 0 || l.anyLength {
		return l.Margin
	}
	return l.Length()
}

// runControls learns how often a failure comes with no change, in trials like the lead's. It also finds
// out whether a failure leaves something behind, such as a lock file, that fails the trials after it.
func (s *Search) runControls(l *Lead) {
	const telling = 3
	control := l.Request(l.control(), Explore)
	if l.Record.attempts > 1 && s.Control(l.Candidate, l.Record).Trials >= s.repeats(l)+l.Record.attempts {
		return
	}
	count := max(s.Lab.Width(control, s.repeats(l)), telling)
	failsByItself := slices.ContainsFunc(s.Records, func(r *Record) bool { return s.Control(Candidate{}, r).Failures > 0 })
	var after store.Score // of the controls that came after a failure
	for round := 0; round < telling && after.Failures == after.Trials && after.Trials < telling; round++ {
		for _, t := range s.Trials(control, count, nil) {
			if t.AfterFailure {
				after.Count(t.Status)
			}
		}
		if after.Trials == 0 || s.Isolated || failsByItself {
			return
		}
	}
	if !after.Always() {
		return
	}
	s.Lab.Renew(false)
	if s.Isolated = !slices.ContainsFunc(s.Trials(control, count+telling, nil), Trial.Failed); s.Isolated {
		s.Lab.Renew(true)
		for _, r := range s.Records {
			r.suspects = slices.DeleteFunc(r.suspects, func(l *Lead) bool { return l.Failing().AfterFailure })
			if r.Seen = r.seenClean; r.Seen == 0 {
				s.Forget(r)
			}
		}
		for _, row := range s.controls {
			clear(row.failures)
		}
	}
}

// cutDown finds the fewest and finest changes that still fail. It gives nil if the failure does not come again.
func (s *Search) cutDown(l *Lead) (best *Lead) {
	const rounds = 5
	tries, mostTried := 1, 36
	if l.Quick {
		tries, mostTried = min(int(2/l.Seen.Rate()), 8)-1, 120
	}
	// Short holds often fail a trial only by their sum, which is slow to cut down in real time.
	if longer := 4 * l.Length(); !l.Quick && len(l.Setting().Holds) > 1 && l.Length() < s.MaxDelay/10 && l.Setting().Delay <= s.MaxDelay {
		_, found := s.firstFailing(l, []Candidate{l.Lasting(longer)}, 1)
		l = cmp.Or(found, l)
	}
	for range rounds {
		request := l.Request(l.Candidate, Explore)
		atOnce := s.Lab.Width(request, len(l.Changes))
		reduce.Fewest(l.Changes, atOnce, mostTried, func(lists [][]Change) int {
			if s.isPressed() {
				return -1
			}
			var candidates []Candidate
			for _, list := range lists {
				candidates = append(candidates, l.With(list...))
			}
			// A part that fails half the time gets what chances there is room for.
			i, found := s.firstFailing(l, candidates, max(tries, s.Lab.Width(request, 2*len(lists))/len(lists)))
			if found != nil {
				l = found
			}
			return i
		})
		if len(l.Changes) <= mostChanges && l.Setting().Schedule == nil && (best == nil || len(l.Changes) <= len(best.Changes)) {
			best = l
		}
		finer := s.finer(l, tries+1)
		if finer == nil {
			break
		}
		l = finer
	}
	return best
}

// replay gives nil unless the failure comes again, and more often than by chance.
func (s *Search) replay(l *Lead) *Lead {
	const trials = 4
	if s.ownRate(l) > rareRate {
		if l = s.repeat(l, l.Candidate); !l.Seen.NearlyAlways() {
			return nil
		}
		return l
	}
	l = l.under(l.Candidate)
	if l.add(s.Trials(l.Request(l.Candidate, Explore), trials, nil)); !l.Seen.Always() {
		l.add(s.Trials(l.Request(l.Candidate, Explore), trials, nil))
	}
	if l.Seen.Failures == 0 {
		return nil
	}
	return l
}

func (s *Search) finer(l *Lead, tries int) *Lead {
	forms := s.forms(Finer, l)
	if !l.Quick {
		_, found := s.firstFailing(l, forms, 1)
		return found
	}
	for _, c := range forms {
		if _, found := s.firstFailing(l, []Candidate{c}, tries); found != nil {
			return found
		}
	}
	return nil
}

func (s *Search) forms(goal Goal, l *Lead) (forms []Candidate) {
	seen := map[string]bool{l.Key(): true}
	for _, refiner := range s.Refiners {
		for _, c := range refiner.Forms(goal, l) {
			if !seen[c.Key()] {
				seen[c.Key()], forms = true, append(forms, c)
			}
		}
	}
	return forms
}

// sharpen takes, again and again, the first form that names the race better and is as sure.
func (s *Search) sharpen(l *Lead) *Lead {
	rounds := 3 + len(l.Changes)
	tried := map[string]bool{l.Key(): true}
	for round, sharper := 0, true; round < rounds && sharper && s.canAfford(l); round++ {
		sharper = false
		for _, c := range s.forms(Sharper, l) {
			if tried[c.Key()] {
				continue
			}
			tried[c.Key()] = true
			if form := s.repeat(l, c); s.isSure(form) {
				l, sharper = form, true
				break
			}
		}
	}
	return l
}

// LastThatWork gives the indexes of the last two of some candidates, of which mostly the first few work.
func (s *Search) LastThatWork(l *Lead, count int, candidate func(i int) Candidate, works func(Trial) bool) []int {
	if count == 0 {
		return nil
	}
	const atOnce = 6
	rounds := 4
	if candidate(0).Quick {
		rounds = 8
	}
	found := reduce.LastThatWork(count, atOnce, rounds, func(indexes []int) (worked []bool) {
		var requests []Request
		for _, i := range indexes {
			requests = append(requests, l.Request(candidate(i), Explore))
		}
		for _, trials := range s.Each(requests, nil) {
			worked = append(worked, slices.ContainsFunc(trials, works))
		}
		return worked
	})
	return found[:min(len(found), 2)]
}

// findMargin bisects the lead's length, for as long as that leaves time to confirm it.
func (s *Search) findMargin(l *Lead) {
	if l.Main() < 0 || l.Seen.Rate() < 0.5 || s.ownRate(l) >= 0.5 {
		return
	}
	s.Progress(Measuring, l)
	failing := map[time.Duration]Trial{l.Length(): l.Failing()}
	l.Margin, l.Curve = measure.Margin(l.Length(), func(length time.Duration, trials int) store.Score {
		if !s.canAfford(l) {
			return store.Score{}
		}
		probe := l.under(l.Lasting(length))
		if probe.add(s.Trials(l.Request(probe.Candidate, Measure), trials, nil)); probe.Seen.Failures > 0 {
			failing[length] = probe.Failing()
		}
		return probe.Seen
	})
	// A longer delay may fire less often, since a deadline ends the test sooner.
	l.Fired = 1
	if held, main := failing[l.Margin].Held, len(l.With(l.Changes[:l.Main()]...).Setting().Holds); main < len(held) {
		l.Fired = max(held[main], 1)
	}
}

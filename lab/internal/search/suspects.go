package search

import (
	"cmp"
	"math/bits"
	"slices"
	"time"

	"github.com/samber/lo"

	"github.com/racelab/racelab/lab/internal/agent/failure"
)

// Suspect keeps the failures of some trials for following. It reports whether one is due at once.
func (s *Search) Suspect(c Candidate, trials []Trial) (due bool) {
	const mostKept = 16
	for _, t := range trials {
		for _, r := range t.records {
			l := &Lead{Candidate: c, Record: r}
			if l.add(trials); r.isFound() {
				l.says = r.newWording(l)
			}
			if r == s.following || !s.isWorthFollowing(l) || slices.ContainsFunc(r.suspects, func(other *Lead) bool { return other.Key() == c.Key() }) {
				continue
			}
			// Of those with one length, the first have the likeliest places.
			alike := lo.Filter(r.suspects, func(other *Lead, _ int) bool { return other.Length() == l.Length() })
			if len(alike) < mostKept {
				r.suspects = append(r.suspects, l)
			} else if largest := slices.MaxFunc(alike, bySize); bySize(l, largest) < 0 {
				r.suspects = append(lo.Without(r.suspects, largest), l)
			}
			due = due || s.isDue(r)
		}
	}
	return due
}

// isWorthFollowing is true of a failure that is not explained, or only by a far longer delay.
func (s *Search) isWorthFollowing(l *Lead) bool {
	const farShorter, mostRaces = 3, 3
	r := l.Record
	if len(l.Changes) > 0 && s.Control(l.Candidate, r).NearlyAlways() && r != s.cutShort {
		return false // nothing could stand out
	}
	if slices.ContainsFunc(s.Records, func(other *Record) bool { return other != r && other.isExplained() && other.Like(r) }) {
		return false
	}
	if !r.isExplained() {
		return true
	}
	if best := r.Best(); s.hasEnough() || r.ready != nil && r.ready.isWholeCause() || best != nil && best.isWholeCause() {
		return false
	} else if l.isWholeCause() {
		return r.confirmations < mostRaces
	}
	if l.says != "" {
		return l.Quick && r.ready == nil && r.confirmations < mostRaces && !r.hasWording(l.says)
	}
	known := []*Lead{r.ready}
	for _, f := range r.Findings {
		known = append(known, f.Lead)
	}
	return l.Quick && len(r.Findings) < mostRaces && r.confirmations < mostRaces && !slices.ContainsFunc(known, func(other *Lead) bool {
		return other != nil && other.Main() >= 0 && (other != r.ready || !other.isUnwieldy()) && (other.Margin < time.Millisecond || farShorter*l.Length() > other.Margin)
	})
}

// newWording is a lead's signature, if it has come often enough to be no random id, and no finding has it.
func (r *Record) newWording(l *Lead) string {
	const often = 3
	signature := l.Failure().Signature
	if r.wordings == nil {
		r.wordings = map[string]int{}
	}
	if r.wordings[signature]++; r.Kind != failure.Assertion || r.wordings[signature] < often || r.hasWording(signature) {
		return ""
	}
	return signature
}

func (r *Record) hasWording(signature string) bool {
	return slices.ContainsFunc(r.Findings, func(f *Finding) bool {
		return slices.ContainsFunc(f.Trials, (&Lead{Record: r, says: signature}).Hit)
	})
}

// isDue keeps a failure that is hard to repeat from taking the time that a better lead could be found in.
func (s *Search) isDue(r *Record) bool {
	allowed := s.proposing / 2
	if s.isTheFlake(r) {
		allowed = 2 * s.proposing
	}
	return len(r.suspects) > 0 && !s.mustWait(r) && (r.attempts == 0 || r.spent <= allowed)
}

// isTheFlake is true of a failure that the command has now and then by itself, and that is not explained yet.
func (s *Search) isTheFlake(r *Record) bool {
	plain := s.Control(Candidate{}, r)
	return plain.Failures > 0 && !plain.NearlyAlways() && !r.isFound() && r != s.cutShort
}

// mustWait gives such a failure the first sixth of the time, since it is the one that the user has seen.
func (s *Search) mustWait(r *Record) bool {
	return !s.isTheFlake(r) && r != s.cutShort && s.Budget.Elapsed() < s.Budget.Limit/6 && slices.ContainsFunc(s.Records, s.isTheFlake)
}

func (s *Search) allRecords() []*Record { return append(slices.Clone(s.Records), s.cutShort) }

// followSuspects follows those that are due. In the end, each failure that is not explained has a few more tries.
func (s *Search) followSuspects(last bool) {
	const lastTries = 12
	for _, r := range s.allRecords() {
		if len(r.doubtful) > 0 && (last || s.proposing > r.doubtUntil) {
			best := slices.MinFunc(r.doubtful, byRate)
			r.suspects, r.doubtful = append(r.suspects, best), lo.Without(r.doubtful, best)
		}
		for try := 0; len(r.suspects) > 0 && !s.isPressed() && (s.isDue(r) || last && try < lastTries && !r.isExplained()); {
			l, started := r.nextSuspect(), s.Budget.Elapsed()
			if s.isWorthFollowing(l) {
				r.attempts, r.followed, try = r.attempts+1, append(r.followed, l.Length()), try+1
				s.following = r
				s.follow(l)
				s.following = nil
				r.spent += s.Budget.Elapsed() - started
				s.settleReady(false)
			}
		}
	}
}

// bySize puts first the suspect that is far quicker to cut down. Among like ones, the order of arrival stands.
func bySize(a, b *Lead) int {
	rounds := func(l *Lead) int {
		size := len(l.Changes)
		if skipping := l.Failing().Skipping; skipping != nil {
			size = max(size, 4*len(skipping.Steps))
		}
		return bits.Len(uint(size)) / 3
	}
	return rounds(a) - rounds(b)
}

// nextSuspect takes the lengths in turns. It begins with the shortest, which a busy machine is likeliest to cause.
func (r *Record) nextSuspect() *Lead {
	next := slices.MinFunc(r.suspects, func(a, b *Lead) int {
		turns := lo.Count(r.followed, a.Length()) - lo.Count(r.followed, b.Length())
		return cmp.Or(turns, cmp.Compare(a.Length(), b.Length()), b.Seen.Failures-a.Seen.Failures, bySize(a, b))
	})
	r.suspects = lo.Without(r.suspects, next)
	return next
}

// HasUnrepeated reports whether a failure has been followed in vain, as one is that only chance brings about.
func (s *Search) HasUnrepeated() bool {
	return slices.ContainsFunc(s.Records, func(r *Record) bool {
		return r.attempts > 0 && r.ready == nil && len(r.Findings)+len(r.weak)+len(r.doubtful) == 0
	})
}

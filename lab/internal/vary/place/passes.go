package place

import (
	"cmp"
	"slices"
	"time"

	"github.com/racelab/racelab/lab/internal/search"
	"github.com/racelab/racelab/lab/internal/search/measure"
)

// Likeliest is how many places get a second look, and meet in mixtures.
const Likeliest = 24

// Pass holds each place once for as long, and then looks again at some. Given a brief length, it
// also tries the likeliest places that briefly: a window can close again before a long hold ends.
func (set *Set) Pass(length, brief time.Duration, quick bool) []func() []search.Candidate {
	var groups []search.Candidate
	return []func() []search.Candidate{
		func() []search.Candidate {
			groups = set.Groups(set.Places, length, quick)
			return groups
		},
		func() []search.Candidate { return set.secondLooks(groups, brief) },
	}
}

// group is the holds of one trial.
type group struct {
	places []*Place
	delay  time.Duration
}

// Groups packs places into trials, likeliest first. In real time holds add up, so sharing a trial only
// saves the command's own time, and is not worth its risks for a quick command.
func (set *Set) Groups(places []*Place, length time.Duration, quick bool) []search.Candidate {
	const mostOpen, mostHolds = 64, 48
	room := set.Room(length)
	share := room
	if !quick && 2*set.Typical < length {
		share = length
	} else if !quick {
		share = min(length+4*set.Typical, room)
	}
	var groups, open []*group
	for _, p := range places {
		own := min(Delay{p, length}.inAll(), set.MaxTotal)
		if set.Skips(keyOf(p, length, quick)) {
			set.Held[p] = true
			continue
		}
		if length < set.MaxHold && own > max(room, length) {
			continue
		}
		i := slices.IndexFunc(open, func(g *group) bool {
			return g.delay+own <= share && !slices.ContainsFunc(g.places, func(q *Place) bool { return canMask(p, q, length) })
		})
		if i < 0 {
			groups, open = append(groups, new(group)), open[max(0, len(open)-mostOpen):]
			i, open = len(open), append(open, groups[len(groups)-1])
		}
		g := open[i]
		if g.places, g.delay = append(g.places, p), g.delay+own; g.delay+length > share || len(g.places) == mostHolds {
			open = slices.Delete(open, i, i+1)
		}
	}
	candidates := make([]search.Candidate, len(groups))
	for i, g := range groups {
		candidates[i] = search.Candidate{Changes: Delays(length, g.places...), Quick: quick}
	}
	return candidates
}

// canMask reports whether one hold could delay the observer of the other, and so hide its race.
// Holds on one thread cannot, nor can two so far apart that the first is over before the second.
func canMask(p, q *Place, length time.Duration) bool {
	const shortestWindow = 20 * time.Millisecond // a lazy hold lasts while others run
	return p.Task != q.Task && (p.At-q.At).Abs() < max(2*length, shortestWindow) || p.Hold.OnStatement() && p.Hold.At == q.Hold.At
}

// secondLooks tries alone what did not fire in its group, or could have been masked there.
func (set *Set) secondLooks(groups []search.Candidate, brief time.Duration) (again []search.Candidate) {
	var delays []Delay
	shared := map[*Place]bool{}
	for _, group := range groups {
		for _, change := range group.Changes {
			d := change.(Delay)
			delays, shared[d.Place] = append(delays, d), len(group.Changes) > 1
		}
	}
	slices.SortStableFunc(delays, func(a, b Delay) int { return cmp.Compare(b.Score, a.Score) })
	for i, d := range delays {
		if shared[d.Place] && (i < Likeliest || !set.Held[d.Place]) || i < Likeliest && !set.Held[d.Place] {
			again = append(again, groups[0].With(d))
		}
	}
	for i, d := range delays {
		if brief > 0 && i < Likeliest {
			again = append(again, groups[0].With(d.Lasting(measure.Round(brief))))
		}
	}
	return again
}

// Mixtures are for races in which two or three steps must be late, each by another length.
func (set *Set) Mixtures(length time.Duration, most int, quick bool) []func() []search.Candidate {
	const key = "mixtures"
	draw := func() (mixtures []search.Candidate) {
		if set.Skips(key) {
			return nil
		}
		places := slices.DeleteFunc(slices.Clone(set.Places), func(p *Place) bool { return p.Times > 0 })
		places = places[:min(len(places), 2*Likeliest)]
		seen := map[string]bool{}
		for range min(len(places)*len(places), most) {
			if c, mixed := set.mixture(places, length, quick); mixed && !seen[c.Key()] {
				seen[c.Key()], mixtures = true, append(mixtures, c)
			}
		}
		return mixtures
	}
	done := func() []search.Candidate {
		set.Tried = append(set.Tried, key)
		return nil
	}
	return []func() []search.Candidate{draw, done}
}

// mixture is false if its holds are all on one task.
func (set *Set) mixture(places []*Place, length time.Duration, quick bool) (c search.Candidate, mixed bool) {
	var chosen []*Place
	for range 3 {
		skew := set.Search.Random.Float64() // its square favours the likelier places
		p := places[int(skew*skew*float64(len(places)))]
		if !slices.ContainsFunc(chosen, func(q *Place) bool {
			return p == q || p.Hold.OnStatement() && p.Hold.At == q.Hold.At && p.Hold.First == q.Hold.First
		}) {
			chosen, mixed = append(chosen, p), mixed || len(chosen) > 0 && p.Task != chosen[0].Task
		}
	}
	for i, shorter := range set.Search.Random.Perm(len(chosen)) {
		c.Changes = append(c.Changes, Delay{chosen[i], measure.Round(length / []time.Duration{1, 3, 10}[shorter])})
	}
	c.Quick = quick
	return c, mixed
}

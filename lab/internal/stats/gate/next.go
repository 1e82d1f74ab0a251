package gate

import (
	"cmp"
	"math"
	"slices"

	"github.com/samber/lo"

	"github.com/racelab/racelab/lab/internal/stats"
)

const fewestInRound = 5

// RoundSize is how many trials each side of a full round has, for a cell of so many planned trials.
func RoundSize(planned int) int { return min(max(planned/4, fewestInRound), 50) }

const (
	// wave is how many cells get a round at a time, and may share its containers.
	wave = 8
	// looksReal is the urgency from which a suspect runs alone.
	looksReal = 1.5
)

// Next gives, for each cell that should get one more round, the suspect that it is for. One that looks real
// runs alone until it is settled, since a short budget that is spread over several settles none.
// Moves for the better wait until no move for the worse is pending.
func Next(suspects []Suspect) []Suspect {
	pending := lo.Filter(suspects, func(s Suspect, _ int) bool { return s.Status == Pending })
	if slices.ContainsFunc(pending, func(s Suspect) bool { return s.Worse }) {
		pending = slices.DeleteFunc(pending, func(s Suspect) bool { return !s.Worse })
	}
	slices.SortStableFunc(pending, func(a, b Suspect) int {
		return cmp.Or(cmp.Compare(b.urgency(), a.urgency()), cmp.Compare(a.screenP, b.screenP))
	})
	if len(pending) > 0 && pending[0].urgency() >= looksReal {
		return pending[:1]
	}
	return lo.Take(lo.UniqBy(pending, func(s Suspect) string { return s.Cell.ID }), wave)
}

// urgency begins as the screen's clarity, and then follows the rounds.
func (s Suspect) urgency() float64 { return s.clarity + s.gained }

// RoundSize is how many trials each side of the suspect's next round should have. A large move shows in
// few, and more trials in the same two containers would be no more evidence.
func (s Suspect) RoundSize(planned int) int {
	full := RoundSize(planned)
	switch {
	case s.Cell.Band != nil:
		return full
	case s.Measure.Tail:
		return max(full, tailRound)
	}
	now, before := s.Cell.Tonight, s.Cell.Stored
	by, _ := s.shift(now, before)
	if s.Measure == Rate {
		by = now.Value(Rate) - before.Value(Rate)
	}
	const deviations = 3
	enough := deviations * deviations * (now.spread(s.Measure) + before.spread(s.Measure)) / (by * by)
	// The screen may have overstated a move that its first rounds do not bear out.
	if !(enough < float64(full)) || s.gained < 0 {
		return full
	}
	return max(fewestInRound, int(math.Ceil(enough)))
}

// spread is the variance of a rate, or of a median's logarithm, times the number of trials. It is not finite
// for a latency of which a quarter timed out.
func (s Sample) spread(m Measure) float64 {
	if m == Rate {
		return s.Value(Rate) * (1 - s.Value(Rate))
	}
	sorted := s.sorted(m)
	// A median's standard error is 0.93 of the range between the quartiles, over the root of the count.
	quartiles := 0.93 * math.Log((stats.Quantile(sorted, 0.75)+noiseMS)/(stats.Quantile(sorted, 0.25)+noiseMS))
	return quartiles * quartiles
}

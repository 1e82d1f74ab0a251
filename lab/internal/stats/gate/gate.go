package gate

import (
	"cmp"
	"slices"

	"github.com/racelab/racelab/lab/internal/stats"
)

// Alpha bounds the chance that a sweep confirms any move that is not real.
const Alpha = 0.01

// Cell is what is known of a cell that the baseline has too.
type Cell struct {
	ID      string
	Stored  Sample
	Tonight Sample  // the screen's trials
	Rounds  []Round // finished ones, in order
	Band    *Band   // set when the baseline's own build cannot be run
}

// Pooled is all the cell's rounds together.
func (c *Cell) Pooled() Round {
	var pooled Round
	for _, round := range c.Rounds {
		pooled.Tonight.Add(round.Tonight)
		pooled.Baseline.Add(round.Baseline)
	}
	return pooled
}

// Status is what became of a suspect.
type Status string

// The statuses.
const (
	Confirmed    Status = "confirmed"
	HostChanged  Status = "host-changed" // the baseline's own build moved as well
	NotConfirmed Status = "not-confirmed"
	Pending      Status = "pending" // it needs more rounds
)

// Suspect is a move that the screen saw.
type Suspect struct {
	Cell *Cell
	Move
	Status Status
	// Rounds were counted before it was settled, and Agreed of them voted for it.
	Rounds, Agreed int
	// P is corrected by Holm's method for all the measures of the sweep.
	P float64

	screenP, promise float64
}

// Red tells whether the suspect turns the gate red.
func (s Suspect) Red() bool { return s.Status == Confirmed && s.Worse }

// Judge screens the cells and weighs their rounds. The correction is for a sweep of so many measures,
// of which these cells may be one shard's part.
func Judge(cells []*Cell, measures int) []Suspect {
	var suspects []Suspect
	for _, cell := range cells {
		for _, move := range moves(cell.Stored) {
			if p, moved := move.screen(cell.Tonight, cell.Stored); moved {
				suspects = append(suspects, Suspect{Cell: cell, Move: move, screenP: p})
			}
		}
	}
	if len(suspects) == 0 {
		return nil
	}
	// A measure that the screen let pass counts with a p-value of 1.
	family := slices.Repeat([]float64{1}, max(measures, len(suspects)))
	for i := range suspects {
		family[i] = suspects[i].weigh(Alpha / float64(len(family)))
	}
	corrected := stats.Holm(family)
	for i := range suspects {
		if suspects[i].P = corrected[i]; corrected[i] <= Alpha {
			suspects[i].Status = Confirmed
		}
	}
	return suspects
}

// weigh counts votes until the suspect is settled, and returns its p-value. It is enough at Holm's
// strictest step, so what one shard confirms stays confirmed whatever the others find.
func (s *Suspect) weigh(enough float64) float64 {
	var votes tally
	s.Status = Pending
	for _, round := range s.Cell.Rounds {
		if s.Status != Pending {
			break
		}
		if band := s.Cell.Band; band != nil {
			votes.count(s.outside(*band, round.Tonight, s.Cell.Stored))
		} else {
			votes.count(s.beside(round))
		}
		s.Rounds++
		switch {
		case votes.p() <= enough:
			s.Status = Confirmed
		case votes.promise() <= hopeless || s.Rounds >= MaxRounds:
			s.Status = NotConfirmed
		}
	}
	s.Agreed, s.promise = votes.agreed, votes.promise()
	if s.Status == NotConfirmed && s.bothMoved() {
		s.Status = HostChanged
	}
	return votes.p()
}

func (s *Suspect) bothMoved() bool {
	pooled := s.Cell.Pooled()
	return s.beyondChance(pooled.Baseline, s.Cell.Stored) && s.beyondChance(pooled.Tonight, s.Cell.Stored)
}

// wave is how many cells get a round at a time. With a short budget it is better to settle the
// likeliest suspects than to begin on all.
const wave = 8

// Next lists the cells that should each get one more round. Moves for the better wait until no move
// for the worse is pending.
func Next(suspects []Suspect) []*Cell {
	pending := slices.DeleteFunc(slices.Clone(suspects), func(s Suspect) bool { return s.Status != Pending })
	if slices.ContainsFunc(pending, func(s Suspect) bool { return s.Worse }) {
		pending = slices.DeleteFunc(pending, func(s Suspect) bool { return !s.Worse })
	}
	slices.SortStableFunc(pending, func(a, b Suspect) int {
		return cmp.Or(cmp.Compare(b.promise, a.promise), cmp.Compare(a.screenP, b.screenP))
	})
	var cells []*Cell
	for _, s := range pending {
		if len(cells) < wave && !slices.Contains(cells, s.Cell) {
			cells = append(cells, s.Cell)
		}
	}
	return cells
}

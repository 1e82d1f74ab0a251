package gate

import (
	"slices"

	"github.com/samber/lo"

	"github.com/racelab/racelab/lab/internal/stats"
)

// Alpha bounds the chance that a sweep confirms any move that is not real.
const Alpha = 0.01

// Rule is a version of the rule. A sweep stores its own, since its rounds suffice for no other.
type Rule int

// The rules.
const (
	// FirstRule screens every rate strictly, gives each round a whole vote, and does not look at tests.
	FirstRule Rule = iota
	// SecondRule does not tell failures apart, passes over what it has too few values to screen, and
	// times passes and failures together.
	SecondRule
	// ThirdRule weighs votes alone, in rounds of one size, treats all suspects alike, and watches no tail.
	ThirdRule
	CurrentRule
)

// maxRounds is the most rounds that one cell gets.
func (r Rule) maxRounds() int {
	switch r {
	case FirstRule:
		return 40
	case SecondRule, ThirdRule:
		return 60
	}
	return 120
}

// Cell is what is known of a cell that the baseline has too.
type Cell struct {
	ID      string
	Shard   int // the same for cells that ran together
	Stored  Sample
	Tonight Sample  // the screen's trials
	Rounds  []Round // finished ones, in order
	Band    *Band   // set when the baseline's own build cannot be run
	// StandIn says that what ran beside tonight's build is not known to be the very build that was accepted.
	StandIn bool
}

// narrowed is the cell with only a part of each sample.
func (c *Cell) narrowed(part func(Sample) Sample) *Cell {
	one := *c
	one.Stored, one.Tonight, one.Rounds = part(c.Stored), part(c.Tonight), nil
	for _, round := range c.Rounds {
		one.Rounds = append(one.Rounds, Round{part(round.Tonight), part(round.Baseline)})
	}
	return &one
}

// ofTest is the cell as if it had only one test.
func (c *Cell) ofTest(name string) *Cell {
	one := c.narrowed(func(s Sample) Sample { return s.ofTest(name) })
	if c.Stored.Failed == nil {
		// The test failed at most as often as the cell did.
		one.Stored.Failures = c.Stored.Failures
	}
	return one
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
	OutsideBand  Status = "outside-band" // it moved, and nothing tells whether the code or the host did it
	Unjudged     Status = "unjudged"     // it moved, and the build beside it does not show that this is harmless
	NotConfirmed Status = "not-confirmed"
	Pending      Status = "pending" // it needs more rounds
)

// Suspect is a move that the screen saw.
type Suspect struct {
	Cell *Cell
	// Test is set for the failure rate of one test. Cell then counts only that test's failures.
	Test string
	// Kind is set for one of Sample.Kinds. Cell then counts only the failures of that kind.
	Kind string
	Move
	Status Status
	// Rounds were counted before it was settled, and Agreed of them voted for it.
	Rounds, Agreed int
	// P is corrected by Holm's method for all the measures of the sweep.
	P float64

	screenP  float64
	clarity  float64 // of the screen's move
	gained   float64 // the promise that its rounds added
	mayBeOld bool    // a kind that is no news once the baseline's own build shows it
}

// Red tells whether the suspect turns the gate red. A kind does not, since it can be an old failure in new words.
func (s Suspect) Red() bool { return s.Status == Confirmed && s.Worse && s.Kind == "" }

// Size is that of a whole sweep, over which the error rate is shared. With no Shards, no suspect is favoured.
type Size struct{ Measures, Shards int }

// Judge screens the cells and weighs their rounds. They may be one shard's part of the sweep.
func Judge(rule Rule, cells []*Cell, sweep Size) []Suspect {
	var moved, kinds []Suspect
	for _, cell := range cells {
		moved, kinds = append(moved, cell.suspects(rule)...), append(kinds, cell.kindSuspects(rule)...)
	}
	// Kinds are a family of their own, and so take nothing from the power to find a red.
	suspects := slices.Concat(weighAll(rule, moved, sweep), weighAll(rule, kinds, sweep))

	// A red test explains a rise in its cell's rate, and any red rate a kind, so those need no further rounds.
	redTest, redRate := map[string]bool{}, map[string]bool{}
	for _, s := range suspects {
		if s.Red() && s.Measure == Rate {
			redRate[s.Cell.ID], redTest[s.Cell.ID] = true, redTest[s.Cell.ID] || s.Test != ""
		}
	}
	return slices.DeleteFunc(suspects, func(s Suspect) bool {
		if s.Kind != "" {
			return redRate[s.Cell.ID]
		}
		open := s.Status == Pending || rule > ThirdRule && s.Status == NotConfirmed
		return redTest[s.Cell.ID] && s.Test == "" && s.Move == rise && open
	})
}

// weighAll settles one family of suspects, which share an error rate.
func weighAll(rule Rule, suspects []Suspect, sweep Size) []Suspect {
	if len(suspects) == 0 {
		return nil
	}
	for i := range suspects {
		suspects[i].clarity = suspects[i].screenClarity()
	}
	// The rounds are fresh trials, so the screen may say who gets most of the error rate. Half goes to the
	// clearest suspect of each shard, and all measures share the rest.
	leads, shares := map[int]bool{}, 1.0
	if rule > ThirdRule {
		leads, shares = clearest(suspects, sweep), 2
	}
	// A measure that the screen let pass counts with a p-value of 1.
	family := slices.Repeat([]float64{1}, max(sweep.Measures, len(suspects)))
	for i := range suspects {
		among := len(family)
		if leads[i] {
			among = min(among, sweep.Shards)
		}
		family[i] = suspects[i].weigh(rule, Alpha/shares/float64(among))
	}
	corrected := stats.Holm(family)
	for i := range suspects {
		if leads[i] {
			corrected[i] = min(corrected[i], family[i]*float64(sweep.Shards))
		}
		if suspects[i].P = min(1, shares*corrected[i]); suspects[i].P <= Alpha {
			suspects[i].Status = Confirmed
		}
	}
	return suspects
}

// clearest marks, by its index, the move for the worse that each shard's screen showed most clearly.
func clearest(suspects []Suspect, sweep Size) map[int]bool {
	best := map[int]int{}
	for i, s := range suspects {
		at, found := best[s.Cell.Shard]
		if s.Worse && sweep.Shards > 0 && (!found || s.clarity > suspects[at].clarity) {
			best[s.Cell.Shard] = i
		}
	}
	return lo.Associate(lo.Values(best), func(i int) (int, bool) { return i, true })
}

// weigh counts rounds until the suspect is settled, and returns its p-value. It is enough at Holm's
// strictest step, so what one shard confirms stays confirmed whatever the others find.
func (s *Suspect) weigh(rule Rule, enough float64) float64 {
	votes, p := newTally(), 1.0
	var order ranks
	bySize := rule > ThirdRule && s.Cell.Band == nil
	promise := 0.0
	if s.Status = Pending; bySize {
		promise = s.firstPromise()
	}
	for _, round := range s.Cell.Rounds {
		if s.Status != Pending {
			break
		}
		var v vote
		if band := s.Cell.Band; band != nil {
			v = s.alone(rule, *band, round.Tonight, s.Cell.Stored)
		} else {
			round, _ = round.LikeWithLike(rule, s.Measure)
			round = round.evened(s.Measure)
			v = s.beside(rule, round)
		}
		votes.count(v)
		s.Rounds++
		if p = votes.p(); bySize {
			order.add(s.Move, round)
			p = min(1, 2*p, 2*order.p())
			s.gained += s.promiseOf(round, v)
		} else {
			s.gained += v.promise()
		}
		switch {
		case s.mayBeOld && round.Baseline.Failures > 0:
			s.Status = NotConfirmed
			return 1
		case p <= enough:
			s.Status = Confirmed
		case promise+s.gained <= hopeless || s.Rounds >= rule.maxRounds():
			s.Status = NotConfirmed
		}
	}
	s.Agreed = votes.agreed
	if s.Status == NotConfirmed {
		s.Status = s.explain(rule, 2*votes.abstained > s.Rounds)
	}
	return p
}

// explain gives the status of a suspect that its rounds did not confirm.
func (s *Suspect) explain(rule Rule, mostlyAbstained bool) Status {
	pooled, stored := s.Cell.Pooled(), s.Cell.Stored
	small := s.Cell.small(rule, s.Move)
	if band := s.Cell.Band; band != nil {
		_, moved := s.screen(pooled.Tonight, stored)
		if moved && s.outside(*band, pooled.Tonight, stored) || small && s.aboveSmall(*band, pooled.Tonight, stored) {
			return OutsideBand
		}
		return NotConfirmed
	}
	moved := s.beyondChance(pooled.Tonight, stored)
	bothMoved := moved && s.beyondChance(pooled.Baseline, stored)
	// A baseline's build that hardly passes any more leaves no room to show a difference.
	noRoom := s.Move == rise && pooled.Baseline.Value(Rate) >= 0.9 && stored.Value(Rate) < 0.5 &&
		(moved || pooled.Tonight.Value(Rate) >= 0.9)
	slower := s.Worse && s.Measure != Rate &&
		(pooled.Tonight.Count(s.Measure) == 0 || screenChange.exceeds(pooled.Tonight, stored, s.Measure))
	// The rounds of a split latency abstain after a fix too, since only one build passes.
	_, isSplit := s.Cell.Tonight.Split[s.Measure.Latency]
	unreached := min(pooled.Tonight.Count(s.Measure), pooled.Baseline.Count(s.Measure)) == 0
	unseen := slower && mostlyAbstained && (!isSplit || unreached)
	// A median that was a failure's and is now a pass's, or the reverse, moved with the code whatever the host did.
	unlike := rule > ThirdRule && isSplit && (stored.Value(Rate) >= 0.5) != (pooled.Tonight.Value(Rate) >= 0.5)
	switch {
	// Too few values cannot show that both builds moved, so the size of the move has to.
	case noRoom, unseen, bothMoved && s.Kind != "", s.Cell.StandIn && (bothMoved || small && slower):
		return Unjudged
	case bothMoved && !unlike:
		return HostChanged
	}
	return NotConfirmed
}

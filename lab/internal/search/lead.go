package search

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/racelab/racelab/lab/internal/agent/failure"
	"github.com/racelab/racelab/lab/internal/search/measure"
	"github.com/racelab/racelab/lab/internal/store"
)

// A Lead is a candidate under which a failure has been seen.
type Lead struct {
	Candidate
	Record *Record
	// Trials are its own, and Seen counts the failure in them.
	Trials []Trial
	Seen   store.Score
	// Lasts is how long its last failing trial took. Slow says that only a Patient request waits so long. Outside
	// of the confirmation, a trial that is cut short then stands for one that failed.
	Lasts time.Duration
	Slow  bool

	// Margin is zero where it was not measured. Fired is how often the main delay fires at that length.
	Margin time.Duration
	Fired  int
	Curve  []measure.Point
	// anyLength says that, in quick trials, a delay fails that lasts only until nothing else can run.
	anyLength bool
	// says, if set, is a signature that the failure must have. Another message at one assertion can be another race.
	says string
	// blunt is the candidate before it was sharpened, which may depend less on the order of one processor.
	blunt Candidate
}

// Hit reports whether a trial had the lead's failure.
func (l *Lead) Hit(t Trial) bool {
	saysIt := l.says == "" || slices.ContainsFunc(t.Wanted, func(f failure.Failure) bool { return f.Signature == l.says })
	return slices.Contains(t.records, l.Record) && saysIt || l.Slow && t.CutShort
}

// Stall is how long a machine must stall to fail the test: the margin, each time that the delay fires.
func (l *Lead) Stall() time.Duration { return l.Margin * time.Duration(l.Fired) }

// Failing is its latest trial that had the failure, or the zero Trial.
func (l *Lead) Failing() Trial {
	for _, t := range slices.Backward(l.Trials) {
		if l.Hit(t) {
			return t
		}
	}
	return Trial{}
}

// Failure is as its latest trial had it.
func (l *Lead) Failure() failure.Failure {
	for _, f := range l.Failing().Wanted {
		if f.Key() == l.Record.Key() {
			return f
		}
	}
	return l.Record.Failure
}

// Request asks for a trial of a candidate, for this lead's failure.
func (l *Lead) Request(c Candidate, purpose Purpose) Request {
	return Request{Candidate: c, Purpose: purpose, Lasts: l.Lasts}
}

// Score counts the trials that had its failure.
func (l *Lead) Score(trials []Trial) (seen store.Score) {
	for _, t := range trials {
		if seen.Trials++; l.Hit(t) {
			seen.Failures++
		}
	}
	return seen
}

func (l *Lead) add(trials []Trial) {
	l.Trials = append(l.Trials, trials...)
	l.Seen.Add(l.Score(trials))
	if failing := l.Failing(); failing.Failed() && (!failing.CutShort || !l.Slow) {
		l.Lasts = failing.Duration()
	}
}

// under is a lead for the same failure that has had no trial yet.
func (l *Lead) under(c Candidate) *Lead {
	return &Lead{Candidate: c, Record: l.Record, Lasts: l.Lasts, Slow: l.Slow, says: l.says}
}

func (l *Lead) hangs() bool { return l.Record.Kind == failure.Hang }

func byRate(a, b *Lead) int {
	return cmp.Or(cmp.Compare(shrunk(b.Seen), shrunk(a.Seen)), len(a.Changes)-len(b.Changes))
}

// repeats is how many failures in a row make a lead sure. They must stand out from the failure's own rate,
// and from a race that ends in the toss of a coin.
func (s *Search) repeats(l *Lead) int {
	const most, chance, longRun = 15, 0.005, 4 * time.Second
	fewest := 6
	switch takes := s.Lab.Takes(l.Request(l.Candidate, Explore)); {
	case l.Quick:
		fewest = 10
	case l.Main() < 0 && !l.isWholeCause(): // a change that aims at nothing often fails most trials, and not all
		return min(max(int(longRun/max(takes, time.Millisecond)), 2*axisBlock), 4*most)
	}
	return min(max(int(math.Ceil(math.Log(chance)/math.Log(min(s.ownRate(l), 0.99)))), fewest), most)
}

// isSure lets a quick lead miss once: its clock runs on while the machine is busy, and real time has the last word.
func (s *Search) isSure(l *Lead) bool {
	return (l.Seen.Always() || l.Quick && l.Seen.NearlyAlways() && s.ownRate(l) < 0.5) && l.Seen.Trials >= s.repeats(l) && len(l.Changes) > 0
}

// repeat gives a candidate fresh trials, until it is sure or cannot be.
func (s *Search) repeat(l *Lead, c Candidate) *Lead {
	l = l.under(c)
	return s.extend(l, s.repeats(l))
}

// extend gives a lead so many further trials, unless it misses too often to be sure.
func (s *Search) extend(l *Lead, trials int) *Lead {
	misses := 0
	l.add(s.Trials(l.Request(l.Candidate, Explore), max(trials, 0), func(t Trial) bool {
		if !l.Hit(t) {
			misses++
		}
		return misses > 1 || misses > 0 && !l.Quick
	}))
	return l
}

// firstFailing gives a lead of the first of the candidates that has the failure within so many tries, or nil.
// A failure that comes by chance too must come every time.
func (s *Search) firstFailing(l *Lead, candidates []Candidate, tries int) (int, *Lead) {
	var requests []Request
	for range tries {
		for _, c := range candidates {
			requests = append(requests, l.Request(c, Explore))
		}
	}
	byChance := s.ownRate(l) > rareRate
	for i, trials := range s.Each(requests, func(t Trial) bool { return !byChance && l.Hit(t) }) {
		found := l.under(requests[i].Candidate)
		if found.add(trials); byChance && found.Seen.Failures > 0 {
			found = s.repeat(l, found.Candidate)
		} else if found.Seen.Failures > 0 && l.Record.doubtUntil > 0 && len(found.Changes) < len(l.Changes) {
			// The failure has come under leads that did not repeat it, so once is not enough.
			if found.add(s.Trials(requests[i], 3, nil)); found.Seen.Rate() >= 0.5+l.Seen.Rate()/8 {
				return i % len(candidates), found
			}
			continue
		}
		if found.Seen.NearlyAlways() {
			return i % len(candidates), found
		}
	}
	return -1, nil
}

// rareRate is the highest at which failures by chance are no hindrance.
const rareRate = 0.03

// Package search is the one loop of a hunt:
//
//	propose -> run -> count by failure -> cut down -> confirm
//
// It knows nothing of Docker, of words, or of what is varied. A Source proposes candidates, a Refiner
// offers other forms of one that failed, and a Lab runs them.
package search

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/samber/lo"

	"github.com/racelab/racelab/lab/internal/agent/failure"
	"github.com/racelab/racelab/lab/internal/experiment"
)

// A Source proposes trials.
type Source interface {
	// Begin is called before its first turn, and may run trials of its own.
	Begin()
	// Next is false once it has no more. Saw may give it more again.
	Next() (Request, bool)
	Saw(Request, []Trial)
}

// Again is a source of candidates that have failed before. Each gets a few tries.
type Again struct {
	Candidates []Candidate
	tried      int
}

// Begin has nothing to do.
func (a *Again) Begin() {}

// Next goes round the candidates.
func (a *Again) Next() (Request, bool) {
	const tries = 3
	if a.tried++; a.tried > tries*len(a.Candidates) {
		return Request{}, false
	}
	return Request{Candidate: a.Candidates[a.tried%len(a.Candidates)]}, true
}

// Saw has nothing to do.
func (a *Again) Saw(Request, []Trial) {}

// A Line is a source's claim on the time. The one that has had least for its share goes next.
type Line struct {
	Source
	Share float64
	Wait  time.Duration // counts as time that it has had
	// Afterwards is how much more time it gets once each test has a finding, to look for their other races.
	Afterwards time.Duration

	begun                bool
	spent, sinceSettling time.Duration
}

// Goal says what another form of a lead is wanted for.
type Goal int

// The goals, in the order in which a lead meets them.
const (
	Finer    Goal = iota // it has parts that can be left out one by one. It is taken if it fails at all
	Stronger             // it may fail more often
	Sharper              // it names the race better. It is taken if it fails every time
)

// A Refiner offers other forms of the leads whose changes it knows, the likeliest first.
type Refiner interface {
	Forms(Goal, *Lead) []Candidate
}

// Step is what the search is about to do with a lead.
type Step int

// The steps.
const (
	Proposing Step = iota // the lead has only a candidate
	CuttingDown
	Strengthening
	Waiting
	Realising
	Measuring
	Confirming
)

// Options are what a search works with.
type Options struct {
	Lab    Lab
	Budget *experiment.Budget
	Random *rand.Rand
	// ProposeFor, if set, ends the proposing. A lead found by then has the whole Budget.
	ProposeFor time.Duration
	MaxDelay   time.Duration
	// FreshTrials confirm a finding.
	FreshTrials int
	// LikeQuick, if set, brings a trial in real time nearer to a quick one.
	LikeQuick Change
	// Settled says whether every test has a failure of which the function is true.
	Settled func(has func(*Record) bool) bool
	// Saw, if set, sees every attempt.
	Saw      func(Request, []Trial)
	Found    func(*Finding)
	Progress func(Step, *Lead)
}

// Search is one hunt's loop.
type Search struct {
	Options
	table
	Refiners []Refiner
	// Unfinished says that the time ended before the sources did.
	Unfinished bool
	// Isolated says that a failure leaves something in its container that fails later trials.
	Isolated bool

	proposing time.Duration // the time that the sources have had
	settledAt time.Duration // when each test had a finding
	timeouts  []*Lead
}

// New has run nothing yet.
func New(options Options) *Search {
	return &Search{Options: options, table: table{byKey: map[string]*Record{}, cutShort: &Record{}, controls: map[string]*controlRow{}}}
}

// Run searches until the sources have no more, or the time is up.
func (s *Search) Run(lines []*Line) {
	for {
		s.followSuspects(false)
		s.settleReady(false)
		settled := s.Settled((*Record).isExplained)
		open := slices.DeleteFunc(slices.Clone(lines), func(l *Line) bool { return settled && l.sinceSettling >= l.Afterwards })
		if len(open) == 0 && s.settleReady(true) {
			continue // what was not confirmed opens them again
		}
		if s.Unfinished = len(open) > 0 && s.isOver() && !s.hasEnough(); s.isOver() || len(open) == 0 {
			break
		}
		line := slices.MinFunc(open, func(a, b *Line) int { return cmp.Compare(a.claim(), b.claim()) })
		started := s.Budget.Elapsed()
		if !s.turn(line) {
			lines = slices.DeleteFunc(slices.Clone(lines), func(l *Line) bool { return l == line })
		}
		took := s.Budget.Elapsed() - started
		if line.spent, s.proposing = line.spent+took, s.proposing+took; settled {
			line.sinceSettling += took
		}
	}
	s.settleReady(true)
	s.followSuspects(true)
	s.followSuspects(true) // those that it has just put off
	s.settleReady(true)
	s.settleWeak()
}

func (l *Line) claim() float64 { return float64(l.Wait) + float64(l.spent)/l.Share }

// turn runs a source's trials for a while, or until one gives a new lead. It is false once the source has no more.
func (s *Search) turn(line *Line) (more bool) {
	if !line.begun {
		line.begun = true
		line.Begin()
	}
	first, more := line.Next()
	if !more {
		return false
	}
	s.Progress(Proposing, &Lead{Candidate: first.Candidate})
	const many = 200
	length, width := max(time.Second/2, 3*s.Lab.Takes(first)), s.Lab.Width(first, many)
	part, pending, hasLead := s.Budget.Part(length), &first, false
	s.stream(width, func() (Request, bool) {
		if r := pending; r != nil {
			pending = nil
			return *r, true
		}
		if hasLead || part.Spent() {
			return Request{}, false
		}
		return line.Next()
	}, func(_ int, r Request, trials []Trial) {
		line.Saw(r, trials)
		hasLead = s.Suspect(r.Candidate, trials) || hasLead
	})
	return true
}

// Suspect keeps the failures of some trials for following. It reports whether one is due at once.
func (s *Search) Suspect(c Candidate, trials []Trial) (due bool) {
	const mostKept = 16
	for _, t := range trials {
		for _, r := range t.records {
			l := &Lead{Candidate: c, Record: r}
			if l.add(trials); r.isFound() {
				l.says = r.newWording(l)
			}
			if !s.isWorthFollowing(l) || slices.ContainsFunc(r.suspects, func(other *Lead) bool { return other.Key() == c.Key() }) {
				continue
			}
			// Of those with one length, the first have the likeliest places.
			if lo.CountBy(r.suspects, func(other *Lead) bool { return other.Length() == l.Length() }) < mostKept {
				r.suspects = append(r.suspects, l)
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
	if best := r.Best(); r.ready != nil && r.ready.isWholeCause() || best != nil && best.isWholeCause() {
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
		return other != nil && other.Main() >= 0 && (other.Margin < time.Millisecond || farShorter*l.Length() > other.Margin)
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
	return len(r.suspects) > 0 && (r.attempts == 0 || r.spent <= s.proposing/2)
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
				s.follow(l)
				r.spent += s.Budget.Elapsed() - started
				s.settleReady(false)
			}
		}
	}
}

// nextSuspect takes the lengths in turns. It begins with the shortest, which a busy machine is likeliest to cause.
func (r *Record) nextSuspect() *Lead {
	next := slices.MinFunc(r.suspects, func(a, b *Lead) int {
		return cmp.Or(lo.Count(r.followed, a.Length())-lo.Count(r.followed, b.Length()), cmp.Compare(a.Length(), b.Length()))
	})
	r.suspects = lo.Without(r.suspects, next)
	return next
}

// isOver ends the proposing.
func (s *Search) isOver() bool {
	return s.isPressed() || s.ProposeFor > 0 && s.Budget.Elapsed() > s.ProposeFor
}

// isPressed keeps back the time that it takes to confirm what has been found.
func (s *Search) isPressed() bool {
	var needed time.Duration
	for _, r := range s.allRecords() {
		if best := r.Best(); best != nil && !best.Under.Always() {
			needed += s.confirmingCost(best.Lead) // for what the caller then makes of it
		}
		if r.ready != nil {
			needed += s.settlingCost(r.ready)
		} else if len(r.weak) > 0 && r.weak[0].Seen.Rate() >= 0.5 && !r.isFound() {
			needed += s.settlingCost(r.weak[0])
		}
	}
	return s.Lab.Stopped() || s.hasEnough() || s.Budget.Left() <= min(needed, s.Budget.Limit/2)
}

const afterwards = 30 * time.Second

// hasEnough ends the search some time after each test got a finding. A large test has a deadline at
// every turn, and those that there was no time for are still listed.
func (s *Search) hasEnough() bool {
	return s.settledAt > 0 && s.Budget.Elapsed() > s.settledAt+afterwards
}

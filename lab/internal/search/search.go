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
	// While, if set, keeps it closed unless it is true.
	While func() bool

	begun                bool
	spent, sinceSettling time.Duration
}

// Goal says what another form of a lead is wanted for.
type Goal int

// The goals, in the order in which a lead meets them.
const (
	Finer    Goal = iota // it has parts that can be left out one by one. It is taken if it fails at all
	Stronger             // it may fail more often
	Luckier              // it also fixes what the test leaves to chance, by further changes after its own
	Sharper              // it names the race better. It is taken if it fails every time
	Sooner               // it may be another race of that failure. It is followed if a far shorter delay fails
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
	// IsRemote, if set, is true of a candidate that is seldom the flake which the user has seen. It ends no search.
	IsRemote func(Candidate) bool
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
	first     *Finding
	following *Record // whose suspect is being followed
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
		settled := s.isSettled((*Record).isExplained)
		open := slices.DeleteFunc(slices.Clone(lines), func(l *Line) bool {
			return settled && l.sinceSettling >= l.Afterwards || l.While != nil && !l.While()
		})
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

func (s *Search) isSettled(has func(*Record) bool) bool {
	return s.Settled(func(r *Record) bool {
		best := r.Best()
		return has(r) && (r.ready != nil && !s.isRemote(r.ready) || best != nil && !s.isRemote(best.Lead) || r.ready == nil && best == nil)
	})
}

func (s *Search) isRemote(l *Lead) bool { return s.IsRemote != nil && s.IsRemote(l.Candidate) }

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
	// A try has the trials that its request has had before, each of which may have failed by chance.
	type try struct {
		Request
		streak []Trial
	}
	part, pending, hasLead := s.Budget.Part(length), []try{{Request: first}}, false
	var started []try
	s.stream(width, func() (Request, bool) {
		if len(pending) == 0 && !hasLead && !part.Spent() {
			if r, more := line.Next(); more {
				pending = append(pending, try{Request: r})
			}
		}
		if len(pending) == 0 {
			return Request{}, false
		}
		started, pending = append(started, pending[0]), pending[1:]
		return started[len(started)-1].Request, true
	}, func(i int, r Request, trials []Trial) {
		if started[i].streak == nil {
			line.Saw(r, trials)
		}
		if streak := slices.Concat(started[i].streak, trials); len(trials) > 0 && s.mayBeChance(r.Candidate, streak) {
			pending = append(pending, try{r, streak})
			return
		} else if slices.ContainsFunc(trials, Trial.Failed) {
			trials = streak
		}
		hasLead = s.Suspect(r.Candidate, trials) || hasLead
	})
	return true
}

// mayBeChance is true if each trial had only failures that come by themselves too, and too few have to tell.
// One pass clears the candidate at far less cost than following it.
func (s *Search) mayBeChance(c Candidate, trials []Trial) bool {
	const most, unlikely = 5, 0.1
	chance := 1.0
	for _, t := range trials {
		rarest := 0.0
		for i, r := range t.records {
			if rate := s.ownRate(&Lead{Candidate: c, Record: r}); i == 0 || rate < rarest {
				rarest = rate
			}
		}
		if chance *= rarest; t.FailedAsKnown() || rarest > 0.9 {
			return false
		}
	}
	return len(c.Changes) > 0 && len(trials) < most && chance > unlikely
}

// isOver ends the proposing.
func (s *Search) isOver() bool {
	return s.isPressed() || s.hasEnough() || s.ProposeFor > 0 && s.Budget.Elapsed() > s.ProposeFor
}

// isPressed keeps back the time that it takes to confirm what has been found.
func (s *Search) isPressed() bool {
	var needed time.Duration
	for _, r := range s.allRecords() {
		if best := r.Best(); best != nil && (!best.Under.Always() || best != s.first) {
			needed += s.confirmingCost(best.Lead) // for what the caller then makes of it
		}
		if r.ready != nil {
			needed += s.settlingCost(r.ready)
		} else if len(r.weak) > 0 && r.weak[0].Seen.Rate() >= 0.5 && !r.isFound() {
			needed += s.settlingCost(r.weak[0])
		}
	}
	return s.Lab.Stopped() || s.sinceSettling() > 2*afterwards || s.Budget.Left() <= min(needed, s.Budget.Limit/2)
}

const afterwards = 30 * time.Second

// hasEnough ends the search some time after each test got a finding, since a large test has a deadline at every
// turn. A failure that has been seen and has no recipe gets as long again to be followed, and again to be confirmed.
func (s *Search) hasEnough() bool { return s.sinceSettling() > afterwards }

func (s *Search) sinceSettling() time.Duration {
	if s.settledAt == 0 {
		return 0
	}
	return s.Budget.Elapsed() - s.settledAt
}

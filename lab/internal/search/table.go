package search

import (
	"slices"
	"time"

	"github.com/racelab/racelab/lab/internal/agent/failure"
	"github.com/racelab/racelab/lab/internal/store"
)

// A Record is all that is known of one failure.
type Record struct {
	failure.Failure
	// Seen is the number of trials that had it.
	Seen     int
	Findings []*Finding

	seenClean int     // in a container where no trial had failed before
	suspects  []*Lead // failed once, and not looked at again yet
	doubtful  []*Lead // failed only some of their replays, so that cutting them down would take long
	weak      []*Lead // fail only sometimes
	ready     *Lead   // fails every time, and awaits its confirmation
	// varies says that its text is different each time, so that it stands for every such failure of its test.
	varies bool

	wordings                map[string]int  // how often suspects had each signature, since it was found
	followed                []time.Duration // the length of each suspect that has been followed
	attempts, confirmations int
	unsteady                int           // how many leads still failed only sometimes with seeds pinned
	doubtUntil              time.Duration // the sources' time until which the doubtful leads wait for a better one
	spent                   time.Duration
}

// controlRow counts the trials of one control.
type controlRow struct {
	trials   int
	failures map[*Record]int
}

// table has the outcomes of all trials.
type table struct {
	// Records are in the order in which they were first seen.
	Records []*Record
	// Tried is the number of trials.
	Tried int

	byKey    map[string]*Record
	cutShort *Record // stands for the trials that were cut short, until a Patient one shows why
	controls map[string]*controlRow
}

// Count enters trials into the table. It is for those that the caller has run itself.
func (s *Search) Count(c Candidate, trials []Trial) []Trial {
	var row *controlRow
	if c.isControl() {
		if row = s.controls[c.Key()]; row == nil {
			row = &controlRow{failures: map[*Record]int{}}
			s.controls[c.Key()] = row
		}
	}
	for i := range trials {
		t := &trials[i]
		if isError(*t) {
			continue
		}
		if s.Tried++; row != nil {
			row.trials++
		}
		t.records = s.recordsOf(*t)
		for _, r := range t.records {
			if r.Seen++; !t.AfterFailure {
				r.seenClean++
			}
			if row != nil {
				row.failures[r]++
			}
		}
	}
	return trials
}

func cutKey(f failure.Failure) string { return "cut short\x00" + f.Key() }

func (s *Search) recordsOf(t Trial) (records []*Record) {
	if t.CutShort {
		for _, f := range t.Wanted {
			if known := s.byKey[cutKey(f)]; known != nil {
				return []*Record{known}
			}
		}
		return []*Record{s.cutShort}
	}
	for _, f := range t.Wanted {
		if r := s.recordOf(f); !slices.Contains(records, r) {
			records = append(records, r)
		}
	}
	return records
}

func (s *Search) recordOf(f failure.Failure) *Record {
	const unrepeatedTexts = 2
	if known := s.byKey[f.Key()]; known != nil {
		return known
	}
	var once []*Record
	for _, r := range s.Records {
		if len(f.Frames) == 0 && len(r.Frames) == 0 && r.Test == f.Test && r.Kind == f.Kind && (r.varies || r.Seen == 1) {
			if once = append(once, r); r.varies {
				return r
			}
		}
	}
	if len(once) >= unrepeatedTexts {
		for _, other := range once[1:] {
			once[0].Seen, s.byKey[other.Key()] = once[0].Seen+1, once[0]
			s.Forget(other)
		}
		once[0].varies = true
		return once[0]
	}
	r := &Record{Failure: f}
	s.byKey[f.Key()], s.Records = r, append(s.Records, r)
	return r
}

// Forget drops a failure that the lab brought about.
func (s *Search) Forget(r *Record) {
	if s.byKey[r.Key()] == r {
		delete(s.byKey, r.Key())
	}
	s.Records = slices.DeleteFunc(slices.Clone(s.Records), func(other *Record) bool { return other == r })
}

// Control is how often a failure came in the trials of a candidate's control.
func (s *Search) Control(c Candidate, r *Record) store.Score {
	row := s.controls[c.control().Key()]
	if row == nil {
		return store.Score{}
	}
	return store.Score{Trials: row.trials, Failures: row.failures[r]}
}

// FailsAnew leaves aside the failures that nearly every plain trial has.
func (s *Search) FailsAnew(t Trial) bool {
	return slices.ContainsFunc(t.records, func(r *Record) bool { return !s.Control(Candidate{}, r).NearlyAlways() })
}

// ownRate is that of a lead's failure without its changes.
func (s *Search) ownRate(l *Lead) float64 {
	return max(s.Control(l.Candidate, l.Record).Rate(), s.Control(Candidate{Quick: l.Quick}, l.Record).Rate())
}

// Best is the finding that fails most, or nil.
func (r *Record) Best() (best *Finding) {
	for _, f := range r.Findings {
		if best == nil || shrunk(f.Under) > shrunk(best.Under) {
			best = f
		}
	}
	return best
}

// isFound is true of a failure whose recipe cannot be bettered, or that has had all its chances.
// One that failed 19 of 20 could well fail only 17 of the user's next 20.
func (r *Record) isFound() bool {
	const mostConfirmations = 5
	return r.Best() != nil && r.Best().Under.Always() || r.confirmations >= mostConfirmations
}

func (r *Record) isExplained() bool { return r.ready != nil || r.isFound() }

// Like reports whether two failures differ only in their subtest or in a table's row.
func (r *Record) Like(other *Record) bool {
	family := func(f failure.Failure) string {
		f.Test, f.Variant = failure.TopLevel(f.Test), ""
		return f.Key()
	}
	return len(r.Frames) > 0 && family(r.Failure) == family(other.Failure)
}

// shrunk is a rate with two more trials that passed, which keeps 6/6 from beating 19/20.
func shrunk(seen store.Score) float64 { return float64(seen.Failures) / float64(seen.Trials+2) }

package sweep

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/samber/lo"

	"github.com/racelab/racelab/lab/internal/agent/failure"
	"github.com/racelab/racelab/lab/internal/experiment"
	"github.com/racelab/racelab/lab/internal/store/privacy"
)

// KnownFailure is a way in which an accepted cell failed, with or without --match.
type KnownFailure struct {
	failure.Failure
	Trials int `json:"trials"`
}

// BaselineFailures are a cell's failures, told apart by failure.Same.
type BaselineFailures struct {
	Known []KnownFailure `json:"known,omitempty"`
	// Rare counts, by test, those that were seen once or are not listed. So many that were never seen
	// can be expected of an unchanged build, as when a script's message has a random word.
	Rare map[string]int `json:"rare,omitempty"`
}

// mostKnown is how many failures a baseline lists for one cell.
const mostKnown = 200

func failuresOf(ways experiment.Ways, private *privacy.Filter) *BaselineFailures {
	all := &BaselineFailures{Rare: map[string]int{}}
	for i, way := range ways.Sorted() {
		f := public(way.Failure, private)
		if i < mostKnown {
			all.Known = append(all.Known, KnownFailure{f, way.Count()})
		}
		if i >= mostKnown || way.Count() == 1 {
			all.Rare[f.Test] += way.Count()
		}
	}
	return all
}

// public keeps what identifies a failure, fit to commit.
func public(f failure.Failure, private *privacy.Filter) failure.Failure {
	f.Message = ""
	return f.Rewritten(private.Name)
}

// sorter turns a cell's failures into the tests and kinds that the gate counts.
type sorter struct {
	accepted BaselineCell
	private  *privacy.Filter
	// known are the baseline's failures. An older baseline has none, and tonight's frequent ones stand in.
	known   []KnownFailure
	renamed map[string]string // the baseline's name of a test, by tonight's
	kinds   map[string]string // kindOf, by a failure's key
}

func newSorter(accepted BaselineCell, tonight *experiment.CellTally, private *privacy.Filter) *sorter {
	s := &sorter{accepted: accepted, private: private, renamed: map[string]string{}, kinds: map[string]string{}}
	if accepted.Kinds != nil {
		s.known = accepted.Kinds.Known
		s.findRenamed(tonight)
		return s
	}
	const mostAsked = 10
	for _, way := range tonight.Ways.Sorted() {
		if way.Count() > 1 && len(s.known) < mostAsked {
			s.known = append(s.known, KnownFailure{Failure: public(way.Failure, private)})
		}
	}
	return s
}

// findRenamed pairs a new test with one that is gone and failed in the same words. The night is still
// not green, since a test is missing, but an old flake is not called new.
func (s *sorter) findRenamed(tonight *experiment.CellTally) {
	var gone []KnownFailure
	for _, known := range s.known {
		if known.Test != "" && tonight.Evidence.Tests[known.Test] == nil {
			gone = append(gone, known)
		}
	}
	if len(gone) == 0 {
		return
	}
	before := s.accepted.evidence().Tests
	had, needed := lo.Keyify(before.names()), lo.Keyify(before.steady())
	for _, way := range tonight.Ways.Sorted() {
		f := public(way.Failure, s.private)
		if f.Test == "" || s.renamed[f.Test] != "" || lo.HasKey(had, f.Test) {
			continue
		}
		for _, old := range gone {
			taken := slices.Contains(slices.Collect(maps.Values(s.renamed)), old.Test)
			if !taken && lo.HasKey(needed, old.Test) && failure.SameIfRenamed(f, old.Failure) {
				s.renamed[f.Test] = old.Test
				break
			}
		}
	}
}

// unknownKind pools a test's failures that the baseline never saw, which may each read differently.
func unknownKind(test string) string { return "new " + test }

func knownKind(f failure.Failure) string { return "known " + f.Key() }

// kindOf is "" for a failure whose rise would show in its test's rate, or its cell's.
func (s *sorter) kindOf(raw failure.Failure) string {
	key := raw.Key()
	kind, sorted := s.kinds[key]
	if !sorted {
		kind = s.sort(public(raw, s.private))
		s.kinds[key] = kind
	}
	return kind
}

func (s *sorter) sort(f failure.Failure) string {
	c := s.accepted
	wasClean := c.Failures == 0 || f.Test != "" && c.knowsTests() && c.Tests.Failures[f.Test] == 0
	if wasClean && c.evidence().Other == 0 || s.renamed[f.Test] != "" {
		return ""
	}
	at := slices.IndexFunc(s.known, func(k KnownFailure) bool { return failure.Same(k.Failure, f) })
	switch {
	case c.Kinds == nil && at >= 0:
		return knownKind(s.known[at].Failure)
	case c.Kinds == nil:
		return ""
	case at < 0:
		return unknownKind(f.Test)
	}
	for i, rival := range s.known {
		if i != at && (f.Test == "" || rival.Test == f.Test) {
			return knownKind(s.known[at].Failure)
		}
	}
	return ""
}

// stored is nil for a baseline that does not tell failures apart.
func (s *sorter) stored() map[string]int {
	if s.accepted.Kinds == nil {
		return nil
	}
	counts := map[string]int{}
	for _, known := range s.known {
		counts[knownKind(known.Failure)] += known.Trials
	}
	for test, trials := range s.accepted.Kinds.Rare {
		counts[unknownKind(test)] = min(trials, s.accepted.Trials)
	}
	return counts
}

// count stays within the trials, though one may have several failures of a kind.
func (s *sorter) count(ways experiment.Ways, trials int) map[string]int {
	counts := map[string]int{}
	for _, way := range ways {
		if kind := s.kindOf(way.Failure); kind != "" {
			counts[kind] = min(counts[kind]+way.Count(), trials)
		}
	}
	return counts
}

// tests gives failures by test the baseline's names.
func (s *sorter) tests(failures map[string]int) map[string]int {
	named := map[string]int{}
	for test, trials := range failures {
		name := s.private.Name(test)
		named[cmp.Or(s.renamed[name], name)] += trials
	}
	return named
}

// example is tonight's most frequent failure of a kind.
func (s *sorter) example(kind string, ways experiment.Ways) (f failure.Failure) {
	for _, way := range ways.Sorted() {
		if s.kindOf(way.Failure) == kind {
			return public(way.Failure, s.private)
		}
	}
	return f
}

// risen is the failure, of a move's test if it has one, that tonight has most of beyond the baseline's share.
func (l logbook) risen(m Move) (most failure.Failure) {
	by, lead := l.sorter(m.Cell), math.Inf(-1)
	tonight := l.tally.Cell(m.Cell)
	for _, way := range tonight.Ways.Sorted() {
		f := public(way.Failure, l.private)
		if way.Matched == 0 || m.Test != "" && cmp.Or(by.renamed[f.Test], f.Test) != m.Test {
			continue
		}
		rise := float64(way.Matched) / float64(tonight.Trials)
		for _, known := range by.known {
			if failure.Same(known.Failure, f) {
				rise -= float64(known.Trials) / float64(by.accepted.Trials)
			}
		}
		if rise > lead {
			most, lead = way.Failure, rise
		}
	}
	return most
}

package suite

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/bounded"
	"github.com/racelab/racelab/lab/internal/method/hunt"
	"github.com/racelab/racelab/lab/internal/method/verdict"
	"github.com/racelab/racelab/lab/internal/store"
	"github.com/racelab/racelab/lab/internal/testkind"
	"github.com/racelab/racelab/lab/internal/vary/testorder"
)

// write stores the hunt, and the same in the form of any hunt. The files of its worst finding are
// there a second time, under the names that a single finding's have.
func (s *Stored) write(dir string) error {
	answer := s.asHunt()
	if len(answer.Findings) > 0 {
		worst := &answer.Findings[0]
		if worst.Patch != nil {
			worst.Patch = new(*worst.Patch)
		}
		for _, name := range worst.Files() {
			_, plain, _ := strings.Cut(*name, ".")
			if err := copyFile(filepath.Join(dir, *name), filepath.Join(dir, plain)); err != nil {
				return err
			}
			*name = plain
		}
	}
	return errors.Join(store.WriteFile(filepath.Join(dir, File), s), store.WriteFile(filepath.Join(dir, hunt.File), answer))
}

func copyFile(from, to string) error {
	text, err := bounded.ReadFile(from, bounded.Patch)
	if err != nil {
		return err
	}
	return os.WriteFile(to, text, 0o644)
}

// asHunt leaves out the failures that the user asked not to count.
func (s *Stored) asHunt() *hunt.Hunt {
	answer := &hunt.Hunt{Format: store.Format, Findings: []hunt.Finding{}, Plain: s.Plain, Warnings: s.Warnings}
	answer.Gaps, answer.Skipped = s.gaps(), s.skipped()
	for _, f := range s.failures() {
		switch {
		case f.Standing == InBase, f.Standing == Generous:
		case f.Unprovoked:
			answer.Unprovoked = append(answer.Unprovoked, hunt.Broken{Test: f.Test, Score: f.Under, Signature: f.Signature, Failure: f.Failure})
		default:
			answer.Findings = append(answer.Findings, f.Finding)
		}
	}
	covered := hunt.Coverage{
		BudgetMS: s.BudgetMS, SpentMS: s.SpentMS, MaxHoldMS: s.MaxHoldMS, MaxTotalMS: 4 * s.MaxHoldMS, Trials: s.Trials, Tests: len(s.Tests),
		NoHolds: s.NoHolds, Conditions: append([]string{}, s.Conditions...), OutOfBudget: s.unfinished(),
	}
	for _, t := range s.Tests {
		answer.Timeouts, answer.Unrepeated = append(answer.Timeouts, t.Timeouts...), append(answer.Unrepeated, t.Unrepeated...)
		answer.WatchingBreaks = append(answer.WatchingBreaks, t.WatchingBreaks...)
		answer.LeftOut = append(answer.LeftOut, t.LeftOut...)
		covered.Places += max(t.Places, t.PlacesTried)
		covered.PlacesTried, covered.PlacesHeld = covered.PlacesTried+t.PlacesTried, covered.PlacesHeld+t.PlacesHeld
	}
	answer.Coverage = covered
	return answer
}

// Answer is a stored hunt of a suite, as a report takes it.
type Answer struct {
	hunt.Answer
	Suite Ranking `json:"suite"`
}

// Ranking is the races, worst first, and how far the hunt got with each test.
type Ranking struct {
	Question
	Races []Race `json:"races"`
	Tests []Test `json:"tests"` // without their failures
	Effort

	stored *Stored
}

// Race is one cause, and every test that it breaks.
type Race struct {
	Standing     Standing     `json:"standing"`
	Kind         string       `json:"kind"`
	MarginMS     *float64     `json:"margin_ms"`
	BaseMarginMS *float64     `json:"base_margin_ms,omitempty"`
	Late         *wire.Site   `json:"late,omitempty"`
	First        *wire.Site   `json:"first,omitempty"`
	CalledAt     *wire.Site   `json:"called_at,omitempty"`
	EditedAt     *wire.Site   `json:"edited_at,omitempty"`
	Where        []hunt.End   `json:"where,omitempty"`
	Plain        *store.Score `json:"plain,omitempty"`
	After        []string     `json:"after,omitempty"`
	Cause        string       `json:"cause"`
	Recipe       string       `json:"recipe"`
	Patch        string       `json:"patch,omitempty"`
	Breaks       []Break      `json:"breaks"`

	failures []Failure // the worst first
}

// Break is one test that a race breaks.
type Break struct {
	Test      string      `json:"test"`
	Signature string      `json:"signature,omitempty"`
	Entry     string      `json:"entry"` // for --accepted
	Recipe    string      `json:"recipe"`
	Under     store.Score `json:"under"`
	Control   store.Score `json:"control"`
}

func (f Failure) kind() string {
	switch {
	case len(f.After) > 0:
		return string(testorder.Kind)
	case len(f.Pins) > 0 && f.Kind != "":
		return string(f.Kind)
	case f.Hang:
		return "hang"
	case len(f.Holds) == 0:
		return "CPU"
	}
	return lo.CoalesceOrEmpty(string(f.Kind), "unknown")
}

func siteOf(end *hunt.End) *wire.Site {
	if end == nil {
		return nil
	}
	return &end.Site
}

func (s *Stored) races() []Race {
	provoked := lo.Filter(s.failures(), func(f Failure, _ int) bool { return !f.Unprovoked })
	return lo.Map(lo.PartitionBy(provoked, func(f Failure) string { return string(f.Standing) + f.race() }), func(failures []Failure, _ int) Race {
		// One that was searched for has the ends, which those that share its recipe lack.
		slices.SortStableFunc(failures, func(a, b Failure) int { return lo.Ternary(a.Shared, 1, 0) - lo.Ternary(b.Shared, 1, 0) })
		f := failures[0]
		race := Race{
			Standing: f.Standing, Kind: f.kind(), MarginMS: f.MarginMS, Late: siteOf(f.Late), First: siteOf(f.First), CalledAt: f.CalledAt,
			BaseMarginMS: f.BaseMarginMS, EditedAt: f.EditedAt, After: f.After, Cause: f.Cause, Recipe: f.Recipe, failures: failures,
			Breaks: lo.Map(failures, func(f Failure, _ int) Break {
				return Break{*f.Test, f.Signature, f.failure().Entry(), f.Recipe, f.Under, f.Control}
			}),
		}
		if race.Where, race.Plain = f.Where, f.Plain; len(f.After) == 0 && len(f.Tests) > 0 {
			race.After = lo.TakeWhile(f.Tests, func(test string) bool { return !testkind.IsResultOf(*f.Test, test) })
		}
		if f.Patch != nil {
			race.Patch = f.Patch.File
		}
		return race
	})
}

// Judge reads what any hunt found.
func Judge(r *verdict.Result) (verdict.Answer, int, error) {
	single, exit, err := hunt.Judge(r)
	stored := new(Stored)
	if missing := r.Stored.ReadFile(File, stored); err != nil || errors.Is(missing, fs.ErrNotExist) {
		return single, exit, err
	} else if missing != nil {
		return nil, 0, missing
	}
	ranking := Ranking{Question: stored.Question, Effort: stored.Effort, Tests: []Test{}, stored: stored}
	for _, t := range stored.Tests {
		for _, name := range t.files() {
			*name = filepath.Join(r.Run, *name)
		}
		bare := *t
		bare.Failures, bare.Timeouts, bare.Unrepeated, bare.WatchingBreaks = nil, nil, nil, nil
		bare.LeftOut, bare.Gaps, bare.Skipped = nil, nil, nil
		ranking.Tests = append(ranking.Tests, bare)
	}
	ranking.Races = stored.races()
	return Answer{single.(hunt.Answer), ranking}, stored.exit(r.Stored), nil
}

// triedNoHold is true of a hunt that had tests to hold, and no time to.
func (s *Stored) triedNoHold() bool { return !s.TriedHolds && s.count(Waiting) > 0 }

// leftApart is true of a change's check that did not see whether one test now breaks another.
func (s *Stored) leftApart() bool { return s.Base != "" && s.apart() > 0 }

func (s *Stored) exit(run *store.Run) int {
	has := func(standing Standing) bool {
		return slices.ContainsFunc(s.failures(), func(f Failure) bool { return f.Standing == standing })
	}
	switch {
	case has(Counts):
		return verdict.ExitBroken
	case has(Undecided), s.triedNoHold(), s.leftApart(), run.Manifest.Ending == "", run.MissingShards() != "":
		return verdict.ExitInconclusive
	case s.asHunt().Unsettled() != "":
		return verdict.ExitInconclusive
	}
	return verdict.ExitOK
}

// Join is the store.Join of a hunt's shards.
func Join(merged *store.Writer, shards []*store.Run) error {
	var joined Stored
	for _, shard := range shards {
		var s Stored
		if err := shard.ReadFile(File, &s); err != nil {
			return err
		}
		for _, t := range s.Tests {
			for _, name := range t.files() {
				*name = filepath.Base(*name)
				if err := copyFile(filepath.Join(shard.Dir, *name), filepath.Join(merged.Dir(), *name)); err != nil {
					return err
				}
			}
		}
		joined = Stored{
			Format: store.Format, Question: s.Question, Tests: append(joined.Tests, s.Tests...),
			Effort: joined.plus(s.Effort), Gaps: s.Gaps, Warnings: lo.Union(joined.Warnings, s.Warnings),
		}
	}
	return joined.write(merged.Dir())
}

func (e Effort) plus(other Effort) Effort {
	e.Plain.Add(other.Plain)
	return Effort{
		BudgetMS: e.BudgetMS + other.BudgetMS, SpentMS: e.SpentMS + other.SpentMS, MaxHoldMS: other.MaxHoldMS, CheapPassMS: e.CheapPassMS + other.CheapPassMS,
		CheapRestMS: e.CheapRestMS + other.CheapRestMS, RestMS: e.RestMS + other.RestMS, Trials: e.Trials + other.Trials, Plain: e.Plain,
		TriedHolds: e.TriedHolds || other.TriedHolds, NoHolds: lo.CoalesceOrEmpty(e.NoHolds, other.NoHolds), Conditions: lo.Union(e.Conditions, other.Conditions),
	}
}

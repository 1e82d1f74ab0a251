package suite

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"

	"github.com/racelab/racelab/lab/internal/agent/failure"
	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/experiment/shard"
	"github.com/racelab/racelab/lab/internal/method/hunt"
	"github.com/racelab/racelab/lab/internal/search"
	"github.com/racelab/racelab/lab/internal/store"
	"github.com/racelab/racelab/lab/internal/testkind"
)

// A visit to a test is at least this long, since each starts with plain and watched trials.
const (
	shortestVisit = 8 * time.Second
	trialsInVisit = 30
)

func (t *test) fullVisit() time.Duration {
	return max(shortestVisit, trialsInVisit*wire.Duration(t.MS))
}

// checkTime is how long a pull request's check searches on after the cheap pass, unless it is given a budget.
const checkTime = 20 * time.Second

// followSuspects searches the tests that failed in the cheap pass, the quickest first.
func (h *hunter) followSuspects(ctx context.Context) error {
	suspects := lo.Filter(h.tests, func(t *test, _ int) bool { return t.suspicion != nil })
	slices.SortStableFunc(suspects, func(a, b *test) int { return cmp.Compare(a.MS, b.MS) })
	for _, t := range suspects {
		if t.suspicion == nil || h.budget.Spent() {
			continue
		}
		h.notef("%s failed in the cheap pass; searching it", t.Name)
		old := t.countInBase()
		if err := h.visit(ctx, t, 0); err != nil {
			return err
		}
		if t.countInBase() > old && !t.isBroken() { // its cheap pass ended at a race that is beside the question
			t.State, t.Rounds = Waiting, 0
		}
	}
	return nil
}

func (t *test) countInBase() int {
	return lo.CountBy(t.Failures, func(f Failure) bool { return f.Standing == InBase })
}

// searchTheRest deals the time that is left to the tests that are furthest behind, again and again.
func (h *hunter) searchTheRest(ctx context.Context) error {
	within, least := h.budget, (*test).fullVisit
	if h.base != nil && h.Search.Budget == 0 {
		within, least = h.budget.Part(checkTime), func(*test) time.Duration { return shortestVisit / 4 }
	}
	for !within.Spent() && !h.budget.Spent() {
		turn := lo.Filter(h.tests, func(t *test, _ int) bool { return t.State == Screened })
		if len(turn) == 0 {
			turn = h.open()
		}
		if len(turn) == 0 {
			break
		}
		slices.SortStableFunc(turn, func(a, b *test) int {
			return cmp.Or(a.distance-b.distance, a.PlacesTried-b.PlacesTried, cmp.Compare(a.MS, b.MS))
		})
		for i, t := range turn {
			if !t.State.isOpen() || within.Spent() || h.budget.Spent() {
				continue
			}
			h.notef("searching %s, %d of %d", t.Name, i+1, len(turn))
			// Half its share, so that what is found last can still be confirmed.
			if err := h.visit(ctx, t, max(within.Left()/time.Duration(2*(len(turn)-i)), least(t))); err != nil {
				return err
			}
		}
	}
	return nil
}

var awkward = regexp.MustCompile(`[^A-Za-z0-9_]+`)

// prefix starts the names of the files of a test's next failure.
func (t *test) prefix() string {
	name, _, _ := strings.Cut(t.Name, "[")
	words := awkward.Split(name, -1)
	return fmt.Sprintf("%.60s-%.6s.", cmp.Or(words[len(words)-1], "test"), shard.Hash(fmt.Sprint(t.Name, len(t.Failures))))
}

// visit searches one test for about that long, and then confirms whatever it has found.
func (h *hunter) visit(ctx context.Context, t *test, length time.Duration) error {
	why := lo.FromPtr(t.suspicion)
	t.suspicion, t.Failures = nil, lo.Filter(t.Failures, func(f Failure, _ int) bool { return f.Confirmed })
	before, known, tried := t.State, slices.Clip(t.Failures), lo.Keyify(t.Tried)
	// Shortages of CPU are tried one at a time, and would take all of a short visit.
	holdsOnly := t.State != Held && (length < time.Minute || t.hasGenerous())
	options := h.optionsFor(append(slices.Clone(why.after), t.selection))
	if t.hasGenerous() {
		options.MaxHold = min(options.MaxHold, wire.Duration(h.IgnoreOverMS))
	}
	options.SearchFor = cmp.Or(length, t.fullVisit())
	options.Suspects, options.First, options.Want, options.Prefix, options.HoldsOnly = why.candidates, why.holds, h.wanted(t), t.prefix(), holdsOnly
	if h.base != nil { // what is found is run again, beside the base
		options.OneRace, options.Trials = true, cmp.Or(options.Trials, hunt.DefaultTrials/2)
	}
	options.Skip = func(key string) bool { return lo.HasKey(tried, key) }
	if len(why.after) > 0 {
		options.Skip = nil
		options.Want = func(f failure.Failure) bool { return t.has(f.Test) && h.wanted(t)(f) }
	}
	options.Save = func(answer *hunt.Hunt) error {
		if !slices.ContainsFunc(answer.Findings, func(f hunt.Finding) bool { return f.Confirmed }) {
			return nil
		}
		t.Failures = slices.Concat(known, h.failuresOf(t, answer, why.after))
		t.State = lo.Ternary(t.isBroken(), Broken, before)
		return errors.Join(h.remember(t), h.save())
	}
	watch := h.lab.Budget(0)
	answer, err := hunt.Search(ctx, h.lab, options)
	found := h.failuresOf(t, answer, why.after)
	t.Failures, t.State = known, before
	t.add(found)
	h.absorb(t, answer, why, holdsOnly, err != nil)
	if len(found) == 0 {
		h.costs.search, h.costs.places = h.costs.search+watch.Elapsed(), h.costs.places+answer.Coverage.PlacesTried
	}
	if err == nil && len(found) > 0 {
		err = h.followUp(ctx, t, len(known))
	}
	return errors.Join(err, h.remember(t), h.save())
}

// add keeps a race over the threshold once. Short holds that add up can find it again, and from then
// on its failure is passed over.
func (t *test) add(found []Failure) {
	known := t.Failures
	for _, f := range found {
		same := func(old Failure) bool {
			return old.Standing == Generous && failure.Same(old.failure(), f.failure())
		}
		if f.Standing == Generous && f.Confirmed && slices.ContainsFunc(known, same) {
			t.PassedOver = append(t.PassedOver, acceptanceOf(f.failure()))
		} else {
			t.Failures = append(t.Failures, f)
		}
	}
}

// has reports whether a result is the test's, or a subtest's.
func (t *Test) has(result string) bool {
	return testkind.IsPartOf(result, testkind.ResultName(t.Name))
}

func (h *hunter) failuresOf(t *test, answer *hunt.Hunt, after []string) (failures []Failure) {
	for _, f := range answer.Findings {
		failures = append(failures, Failure{Finding: f, After: after})
	}
	for _, b := range answer.Unprovoked {
		failures = append(failures, Failure{Unprovoked: true, After: after, Finding: hunt.Finding{Test: b.Test, Signature: b.Signature, Failure: b.Failure, Under: b.Score, Confirmed: true}})
	}
	for i := range failures {
		failures[i].Test = cmp.Or(failures[i].Test, new(testkind.ResultName(t.Name)))
		failures[i].Standing = h.standingOf(failures[i])
	}
	return failures
}

func (h *hunter) standingOf(f Failure) Standing {
	switch {
	case h.IgnoreOverMS > 0 && f.MarginMS != nil && f.stall() > h.IgnoreOverMS:
		return Generous
	case !f.Confirmed || h.base != nil:
		return Undecided
	}
	return Counts
}

var holdLength = regexp.MustCompile(`,for=[^,]*$`)

// absorb moves a test on by what a search of it has tried.
func (h *hunter) absorb(t *test, answer *hunt.Hunt, why suspicion, holdsOnly, interrupted bool) {
	covered, triedBefore := answer.Coverage, len(t.Tried)
	h.count(answer)
	h.answer.Plain.Add(answer.Plain)
	if len(why.after) == 0 {
		t.sightings = append(t.sightings, answer.Sightings...)
	}
	if t.MS == 0 && t.group != nil && len(why.after) == 0 {
		t.MS = wire.Milliseconds(answer.Typical)
		t.group.ms = cmp.Or(t.group.ms, t.MS)
	}
	h.answer.Conditions = lo.Union(h.answer.Conditions, covered.Conditions)
	if covered.PlacesTried > 0 {
		h.triedHolds.Store(true)
	}
	for _, warning := range answer.Warnings {
		h.warn(lo.Ternary(strings.Contains(warning, t.Name), warning, t.Name+": "+warning))
	}
	if len(answer.WatchingBreaks) > 0 {
		t.WatchingBreaks = answer.WatchingBreaks
	}
	for i := range t.WatchingBreaks {
		t.WatchingBreaks[i].Test = cmp.Or(t.WatchingBreaks[i].Test, new(t.result()))
	}
	if len(answer.Timeouts) > 0 {
		t.Timeouts = answer.Timeouts
	}
	for i := range t.Timeouts {
		t.Timeouts[i].Test = cmp.Or(t.Timeouts[i].Test, new(t.result()))
	}
	if len(why.after) == 0 && covered.Places > 0 {
		t.Tried = lo.Union(t.Tried, answer.Tried)
		places := lo.UniqMap(t.Tried, func(key string, _ int) string { return holdLength.ReplaceAllString(key, "") })
		t.PlacesTried = max(len(places), covered.PlacesTried)
		t.Places = max(covered.Places, t.PlacesTried)
		t.PlacesHeld = min(t.PlacesTried, t.PlacesHeld+covered.PlacesHeld)
	}
	// A visit that tried nothing new would do no better the next time.
	exhausted := !covered.OutOfBudget || len(t.Tried) == triedBefore && !h.budget.Spent() && len(why.holds)+len(why.candidates) == 0
	switch {
	case t.isBroken():
		t.State = Broken
	case (interrupted || h.budget.Spent()) && t.State == Waiting, len(why.after) > 0:
	case slices.ContainsFunc(answer.Findings, func(f hunt.Finding) bool { return f.Confirmed }): // it stopped at one that does not count
		t.State, t.Rounds = Screened, hunt.ScreenRounds
	case interrupted:
	case exhausted && !holdsOnly:
		t.State = Searched
	case exhausted:
		t.State, t.Rounds = Held, hunt.ScreenRounds
	case t.State == Waiting:
		t.State, t.Rounds = Screened, hunt.ScreenRounds
	}
}

// followUp checks and spreads the failures that a search has just added to a test's.
func (h *hunter) followUp(ctx context.Context, t *test, from int) error {
	if err := h.checkFitness(ctx, t, from); err != nil {
		return err
	}
	if err := h.lookInBase(ctx, t); err != nil {
		return err
	}
	for i := from; i < len(t.Failures); i++ {
		f := &t.Failures[i]
		if f.Unprovoked || !f.Confirmed {
			continue
		}
		h.notef("%s %s", *f.Test, f.Cause)
		if err := h.findCaller(ctx, t, f); err != nil {
			return err
		}
		if f.Standing == Counts && len(f.Holds) > 0 && len(f.After) == 0 {
			if err := h.share(ctx, t, *f); err != nil {
				return err
			}
		}
	}
	return nil
}

// checkFitness clears a test that keeps failing only because it is run alone, or where others ran before.
func (h *hunter) checkFitness(ctx context.Context, t *test, from int) error {
	const fresh = 3
	if !slices.ContainsFunc(t.Failures[from:], func(f Failure) bool { return f.Unprovoked && len(f.After) == 0 && 2*f.Under.Failures > f.Under.Trials }) {
		return nil
	}
	var alone store.Score
	for range fresh {
		trial, err := h.together(ctx, []string{t.selection}, nil)
		if trial == nil {
			return err
		}
		alone.Count(trial.Status)
	}
	h.lab.Retire(h.cell(stageOrder, []string{t.selection}))
	always := !slices.ContainsFunc(t.Failures[from:], func(f Failure) bool { return !f.Unprovoked || f.Under.Trials-f.Under.Failures > 1 })
	switch whole, err := h.wholeTrial(ctx); {
	case err != nil || !always:
		return err
	case alone.Failures == 0:
		t.Why = "it passes in a new container, and fails where a trial has run before; try --fresh-copy, or keep its files in a temporary directory"
	case alone.Always() && passedIn(whole, t):
		f, err := h.confirmNeed(ctx, t)
		if f != nil && err == nil {
			f.Standing = h.standingOf(*f)
			t.Failures = append(t.Failures[:from], *f)
			t.forget()
			return nil
		} else if err != nil {
			return err
		}
		t.Why = "it passes among the other tests, and fails alone"
	default:
		return nil
	}
	t.State, t.Failures = Unfit, t.Failures[:from]
	t.forget()
	return nil
}

// share tries a race's recipe on the other tests that reach its place.
func (h *hunter) share(ctx context.Context, from *test, race Failure) error {
	const most = 48
	others := lo.Filter(h.open(), func(t *test, _ int) bool { return t.group != nil && !t.hasGenerous() && h.comesTo(t, from, race) })
	slices.SortStableFunc(others, func(a, b *test) int {
		return lo.Ternary(a.suspicion == nil, 1, 0) - lo.Ternary(b.suspicion == nil, 1, 0)
	})
	spare := h.budget.Part(h.budget.Left() / 10) // for the tests that it does not break
	for _, t := range others[:min(len(others), most)] {
		if spare.Spent() && t.suspicion == nil {
			break
		}
		started := spare.Elapsed()
		f, err := h.confirm(ctx, t, given{holds: race.Holds, words: "under the holds that break " + *race.Test}.candidate())
		if f != nil && err == nil {
			spare.Limit += spare.Elapsed() - started
			f.Shared, f.Kind, f.CalledAt = true, race.Kind, race.CalledAt
			if race.Late != nil {
				f.Late = new(*race.Late)
				f.Late.From = nil // that is a line of the other test
			}
			err = h.adopt(ctx, t, *f)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// comesTo reports whether a test ran the held statements. Calls are known only by group, so for them
// it takes a failure in the cheap pass.
func (h *hunter) comesTo(t, from *test, race Failure) bool {
	for _, hold := range race.Holds {
		if hold.OnCall() {
			onCall := func(c search.Candidate) bool { return slices.ContainsFunc(c.Setting().Holds, wire.Hold.OnCall) }
			if t.suspicion == nil || !slices.ContainsFunc(t.suspicion.candidates, onCall) {
				return false
			}
		} else if s, err := h.Search.Subject.Statements.Find(hold.At); err != nil || t.group.statements[s.ID] == 0 {
			return false
		}
	}
	return t != from
}

// adopt gives a test a failure that was confirmed without a search.
func (h *hunter) adopt(ctx context.Context, t *test, f Failure) error {
	f.Standing = h.standingOf(f)
	h.notef("%s %s", *f.Test, f.Cause)
	t.Failures, t.State, t.suspicion, t.Earlier = append(t.Failures, f), Broken, nil, ""
	return errors.Join(h.lookInBase(ctx, t), h.remember(t), h.save())
}

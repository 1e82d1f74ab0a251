package verdict

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/racelab/racelab/lab/internal/experiment/summary"
	"github.com/racelab/racelab/lab/internal/stats"
	"github.com/racelab/racelab/lab/internal/store"
)

// byChance bounds how often one thing that comes and goes as it always did is called a gap.
const byChance = 0.001

// Question is what trials must show before "no failure seen" is good news. Its zero value asks only
// that there were trials, that some test ran in each, and that none was spoiled or failed in another way.
type Question struct {
	// Named are tests as a user or a listing spells them, without a package or parameters. Each must run in every trial.
	Named     []string `json:"named,omitempty"`
	Tests     []Need   `json:"tests,omitempty"`
	Latencies []Need   `json:"latencies,omitempty"`
	// Counted is that of a base or baseline whose runner only counted some tests. No fewer may run now, and no more be skipped.
	Counted summary.Counted `json:"counted,omitzero"`
	// Before is the base or the baseline. Failures that miss --match are no gap while they are as rare as there.
	Before store.Score `json:"before"`
	// OthersCounted says that the caller has allowed for failures that miss --match.
	OthersCounted bool `json:"-"`
	// Strict says that a test with a Least cannot be taken to have run where the output neither names nor counts passes.
	Strict bool `json:"-"`
}

// Reword passes the names of the tests that ran before through text.
func (q *Question) Reword(text func(string) string) {
	for i := range q.Tests {
		q.Tests[i].Name = text(q.Tests[i].Name)
	}
}

// AddSubtest asks for a subtest too, if its test is named. A recipe selects a whole test, of which one subtest had the race.
func (q *Question) AddSubtest(name string) {
	if slices.ContainsFunc(q.Named, func(test string) bool { return strings.HasPrefix(name, test+"/") }) {
		q.Named = append(slices.Clip(q.Named), name)
	}
}

// Need is a test or a latency in question, by its stored name. It must be seen in every trial that passes,
// since a failure can end a trial before its turn.
type Need struct {
	Name string `json:"name"`
	// Ran is in how many, Of the trials of the base or baseline, it was seen. It must not be clearly rarer now.
	Ran int `json:"ran"`
	Of  int `json:"of"`
	// Sometimes says that passing trials went without it there too, so that they may now.
	Sometimes bool `json:"sometimes,omitempty"`
	// Quiet says that the output named it only when it failed.
	Quiet bool `json:"quiet,omitempty"`
	// Least is in how many trials it must be seen, whatever else holds.
	Least int `json:"least,omitempty"`
	// OtherNight says that Ran may have drifted with the failures that end a trial early, so it must halve to be rarer.
	OtherNight bool `json:"-"`
}

// Why is the kind of a gap.
type Why string

// The kinds.
const (
	NoTrials      Why = "no-trials"
	Skipped       Why = "skipped"
	Missing       Why = "missing" // deleted, renamed or never reached
	Seldom        Why = "seldom"
	Unobserved    Why = "unobserved" // of a latency
	OtherFailures Why = "other-failures"
	Spoiled       Why = "spoiled"
	Unfired       Why = "unfired"      // a hold or a shim
	NewFailure    Why = "new-failure"  // not the failure that is being compared or followed
	NotRepeated   Why = "not-repeated" // a failure in a log
)

// Gap is something that good news would need, and that the trials did not show.
type Gap struct {
	Cell    string `json:"cell,omitempty"`
	Test    string `json:"test,omitempty"`
	Latency string `json:"latency,omitempty"`
	Why     Why    `json:"why"`
	Text    string `json:"text"` // a sentence without its full stop, which names the test
}

// AsBefore asks for all that ran in a base. What failed there must be seen at least once.
func AsBefore(base *summary.Evidence) Question {
	needs := func(seen map[string]*summary.Sighting) (all []Need) {
		for _, name := range slices.Sorted(maps.Keys(seen)) {
			// A latency, or a fixture that a runner lists as a test, can exist only in the trials that fail.
			s := seen[name]
			if onlyInFailures := s.InPasses == 0 && base.Passes() > 0 && s.Skips == 0 && !base.Quiet(*s); s.Trials > 0 && !onlyInFailures {
				all = append(all, NeedOf(name, *s, base))
			}
		}
		return all
	}
	q := Question{Tests: needs(base.Tests), Latencies: needs(base.Latencies), Before: base.Score}
	if base.Unnamed || base.Passes() == 0 {
		q.Counted = base.Counted
	}
	return q
}

// NeedOf asks for a test or a latency as a base saw it.
func NeedOf(name string, s summary.Sighting, base *summary.Evidence) Need {
	s.Quiet = base.Quiet(s)
	absent := s.InPasses < base.Passes() || base.Passes() == 0 && s.Trials < base.Trials
	return Need{Name: name, Ran: s.Trials, Of: base.Trials, Sometimes: s.Skips > 0 || absent && !s.Quiet, Quiet: s.Quiet, Least: min(s.Failures, 1)}
}

// Gaps is the one rule for good news: there is none unless this is empty. It does not weigh failures
// that count, which are bad news or not by each method's own statistics.
func (q Question) Gaps(e *summary.Evidence) []Gap {
	var gaps []Gap
	if e.Spoiled > 0 {
		text := fmt.Sprintf("the command spoiled %d of %d trials, and those are not passes (%s)", e.Spoiled, e.Spoiled+e.Trials, e.SpoiledBy)
		gaps = append(gaps, Gap{Why: Spoiled, Text: text})
	}
	if e.Trials == 0 {
		return append(gaps, Gap{Why: NoTrials, Text: "no trial ran"})
	}
	asBefore := q.Before.Other > 0 && stats.FisherGreater(e.Other, e.Trials, q.Before.Other, q.Before.Trials) > byChance
	if e.Other > 0 && !q.OthersCounted && (!asBefore || e.Other == e.Trials) {
		text := fmt.Sprintf("%d of %d trials failed in a way that --match leaves out, and those are not passes (%s)", e.Other, e.Trials, e.OtherFailure)
		gaps = append(gaps, Gap{Why: OtherFailures, Text: text})
	}
	tests := q.testGaps(e)
	if len(tests) == 0 && e.Empty > 0 && (len(q.Tests) == 0 || e.Empty == e.Passes()) {
		tests = []Gap{allSkipped(e)}
	}
	if len(tests) == 0 {
		tests = q.countGaps(e)
	}
	gaps = append(gaps, tests...)
	for _, need := range q.Latencies {
		if seen := lo.FromPtr(e.Latencies[need.Name]); !need.met(seen, e) {
			text := fmt.Sprintf("the latency %s was observed in %s", need.Name, need.share(seen, e))
			gaps = append(gaps, Gap{Latency: need.Name, Why: Unobserved, Text: text + ", so its step was not reached"})
		}
	}
	return gaps
}

// testGaps leaves out a subtest whose parent has a gap.
func (q Question) testGaps(e *summary.Evidence) (gaps []Gap) {
	needs := slices.Clone(q.Tests)
	names := respelled(q.Tests, e)
	for _, name := range q.Named {
		needs = append(needs, namedNeeds(name, e)...)
	}
	slices.SortStableFunc(needs, func(a, b Need) int { return strings.Compare(a.Name, b.Name) })
	told := map[string]bool{}
	for _, need := range needs {
		need.Name = cmp.Or(names[need.Name], need.Name)
		if told[need.Name] || slices.ContainsFunc(summary.Parents(need.Name), func(parent string) bool { return told[parent] }) {
			continue
		}
		if gap, found := q.testGap(need, e); found {
			gaps, told[need.Name] = append(gaps, gap), true
		}
	}
	return gaps
}

func (q Question) testGap(need Need, e *summary.Evidence) (gap Gap, found bool) {
	seen := e.Test(need.Name)
	onlyCounted := e.Unnamed && !e.NamesPasses && q.Counted.Ran > 0
	if need.Quiet && (!e.NamesPasses || e.Unnamed) || onlyCounted || e.Quiet(seen) || e.Partial && e.Tests[need.Name] == nil {
		if q.Strict && need.Least > 0 && seen.Trials+seen.Skips == 0 && !e.Unnamed {
			text := need.Name + " is not shown to have run, since the output names no test that passes; make the runner verbose, as with -v"
			return Gap{Test: need.Name, Why: Missing, Text: text}, true
		}
		// Only a skip, or the counts, would show that it did not run.
		seen.Trials, seen.InPasses = e.Trials-seen.Skips, e.Passes()
	}
	// Where every trial also has a failure that counts, only the test itself shows one that does not.
	if seen.Other > 0 && seen.Other == seen.Trials && e.Other+q.Before.Other == 0 && !q.OthersCounted {
		text := fmt.Sprintf("%s failed in all its %d trials, in a way that --match leaves out", need.Name, seen.Trials)
		return Gap{Test: need.Name, Why: OtherFailures, Text: text}, true
	}
	if need.met(seen, e) {
		return Gap{}, false
	}
	return need.gap(seen, e), true
}

// countGaps cannot say which test it is. A trial that fails may have ended early, so only passes are short of tests.
func (q Question) countGaps(e *summary.Evidence) []Gap {
	const which = "; a verbose runner, as with -v, would say which"
	switch before, now := q.Counted, e.Counted; {
	case before == summary.Counted{}:
	case now.Skipped > before.Skipped:
		return []Gap{{Why: Skipped, Text: fmt.Sprintf("the skipped tests of a trial rose from %d to %d%s", before.Skipped, now.Skipped, which)}}
	case now.Ran < before.Ran && e.Passes() > 0:
		return []Gap{{Why: Missing, Text: fmt.Sprintf("the tests that a trial ran fell from %d to %d%s", before.Ran, now.Ran, which)}}
	}
	return nil
}

func (n Need) met(seen summary.Sighting, e *summary.Evidence) bool {
	drift := 1
	if n.OtherNight {
		drift = 2
	}
	switch {
	case seen.Trials < n.Least:
		return false
	case n.Of > 0 && drift*seen.Trials*n.Of < n.Ran*e.Trials && stats.FisherGreater(n.Ran, n.Of, seen.Trials, e.Trials) <= byChance:
		return false
	}
	return n.Sometimes || seen.Trials > 0 && seen.Skips == 0 && seen.InPasses >= e.Passes()
}

func (n Need) gap(seen summary.Sighting, e *summary.Evidence) Gap {
	switch {
	case seen.Skips > 0:
		text := fmt.Sprintf("%s was skipped in %d of %d trials%s", n.Name, seen.Skips, e.Trials, because(seen.Reason))
		return Gap{Test: n.Name, Why: Skipped, Text: text}
	case seen.Trials == 0:
		return Gap{Test: n.Name, Why: Missing, Text: n.Name + " did not run: it was deleted, renamed or never reached"}
	}
	return Gap{Test: n.Name, Why: Seldom, Text: fmt.Sprintf("%s ran in only %s", n.Name, n.share(seen, e))}
}

func (n Need) share(seen summary.Sighting, e *summary.Evidence) string {
	text := fmt.Sprintf("%d of %d trials", seen.Trials, e.Trials)
	if n.Of > 0 {
		text += fmt.Sprintf(", against %d of %d before", n.Ran, n.Of)
	}
	return text
}

func allSkipped(e *summary.Evidence) Gap {
	gap := Gap{Why: Skipped, Text: fmt.Sprintf("every test was skipped in %d of %d trials", e.Empty, e.Trials)}
	if skips := e.Skips(); len(skips) > 0 {
		gap.Test = skips[0].Name
		gap.Text += ", such as " + skips[0].Name + because(skips[0].Reason)
	}
	return gap
}

func because(reason string) string {
	if reason == "" {
		return ""
	}
	return " (" + reason + ")"
}

package verdict

import (
	"fmt"
	"maps"
	"slices"
	"strings"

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
	Named            []string
	Tests, Latencies []Need
	// Before is the base or the baseline. Failures that miss --match are no gap while they are as rare as there.
	Before store.Score
	// OthersCounted says that the caller has allowed for failures that miss --match.
	OthersCounted bool
}

// Need is a test or a latency in question, by its stored name. It must be seen in every trial that passes,
// since a failure can end a trial before its turn.
type Need struct {
	Name string
	// Ran is in how many, Of the trials of the base or baseline, it was seen. It must not be clearly rarer now.
	Ran, Of int
	// Sometimes says that passing trials went without it there too, so that they may now.
	Sometimes bool
	// Quiet says that the output named it only when it failed.
	Quiet bool
	// Least is in how many trials it must be seen, whatever else holds.
	Least int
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
			if s := seen[name]; s.Trials > 0 {
				sometimes := s.Skips > 0 || !s.Quiet && s.InPasses < base.Passes()
				all = append(all, Need{Name: name, Ran: s.Trials, Of: base.Trials, Sometimes: sometimes, Quiet: s.Quiet, Least: min(s.Failures, 1)})
			}
		}
		return all
	}
	return Question{Tests: needs(base.Tests), Latencies: needs(base.Latencies), Before: base.Score}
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
	gaps = append(gaps, tests...)
	for _, need := range q.Latencies {
		if seen := seenAs(e.Latencies, need.Name); !need.met(seen, e) {
			text := fmt.Sprintf("the latency %s was observed in %s", need.Name, need.share(seen, e))
			gaps = append(gaps, Gap{Latency: need.Name, Why: Unobserved, Text: text + ", so its step was not reached"})
		}
	}
	return gaps
}

// testGaps leaves out a subtest whose parent has a gap.
func (q Question) testGaps(e *summary.Evidence) (gaps []Gap) {
	needs := slices.Clone(q.Tests)
	for _, name := range q.Named {
		needs = append(needs, namedNeeds(name, e)...)
	}
	slices.SortStableFunc(needs, func(a, b Need) int { return strings.Compare(a.Name, b.Name) })
	told := map[string]bool{}
	for _, need := range needs {
		seen := seenAs(e.Tests, need.Name)
		unnamed := (need.Quiet || seen.Quiet) && (!e.NamesPasses || seen.Quiet) || e.Partial && e.Tests[need.Name] == nil
		if unnamed {
			// Only a skip would show that it did not run.
			seen.Trials, seen.InPasses = e.Trials-seen.Skips, e.Passes()
		}
		if need.met(seen, e) || told[need.Name] || slices.ContainsFunc(summary.Parents(need.Name), func(p string) bool { return told[p] }) {
			continue
		}
		told[need.Name] = true
		gaps = append(gaps, need.gap(seen, e))
	}
	return gaps
}

// namedNeeds finds a name among the stored ones. Of a test with parameters, some may be skipped.
func namedNeeds(name string, e *summary.Evidence) (needs []Need) {
	var cases []string
	for stored := range e.Tests {
		plain, _, hasCases := strings.Cut(stored, "[")
		switch {
		case Spells(name, stored):
			needs = append(needs, Need{Name: stored})
		case hasCases && Spells(name, plain), strings.HasPrefix(stored, name+"::"):
			cases = append(cases, stored)
		}
	}
	switch {
	case len(needs) > 0:
		return needs
	case len(cases) > 0:
		slices.Sort(cases)
		return []Need{{Name: slices.MaxFunc(cases, func(a, b string) int { return e.Tests[a].Trials - e.Tests[b].Trials })}}
	}
	return []Need{{Name: name, Quiet: true}}
}

// Spells tells whether a name is a stored test's, with or without its package or file.
func Spells(name, stored string) bool {
	before, found := strings.CutSuffix(stored, name)
	return found && (before == "" || strings.ContainsAny(before[len(before)-1:], ".: "))
}

func seenAs(all map[string]*summary.Sighting, name string) summary.Sighting {
	if seen := all[name]; seen != nil {
		return *seen
	}
	return summary.Sighting{}
}

func (n Need) met(seen summary.Sighting, e *summary.Evidence) bool {
	switch {
	case seen.Trials < n.Least:
		return false
	case n.Of > 0 && seen.Trials*n.Of < n.Ran*e.Trials && stats.FisherGreater(n.Ran, n.Of, seen.Trials, e.Trials) <= byChance:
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

package summary

import (
	"cmp"
	"maps"
	"slices"

	"github.com/samber/lo"

	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/store"
)

// Limits on what one cell keeps apart, for programs whose every failure or test name is different.
const (
	maxSignatures = 200
	maxTests      = 50_000
)

// Overflow is the text of the signature that counts the failures past a cell's first 200 signatures.
const Overflow = "(further signatures, not kept apart)"

// tally gathers one cell's records. What needs no finishing goes straight into the Cell.
type tally struct {
	Cell
	counter

	others, causes, unstarted, commands, notes groups

	latencies    map[string]*timings
	tests        map[string]*counter
	testsDropped bool
	blockIndex   map[int]int
	containers   map[int]bool
	passLeft     bool // a trial left a process running, and passed
	shimFired    int
	held         map[int]int
	usage        usage
}

// counter counts the trials of a cell, or of one test in it.
type counter struct {
	score      store.Score
	masked     int
	signatures groups
	quiet      bool
}

func (c *counter) count(status store.Status, masked bool, signature, output string) {
	c.score.Count(status)
	if status == store.Fail && masked {
		c.masked++
	}
	if status == store.Fail && signature != "" {
		c.signatures.add(signature, output)
	}
}

func (c *counter) counts() Counts {
	return Counts{Trials: c.score.Trials, Failures: c.score.Failures, OtherFailures: c.score.Other, Masked: c.masked}
}

func newTally(cell store.Cell) *tally {
	return &tally{
		Cell:       Cell{ID: cell.ID, Scenario: cell.Scenario, Arm: cell.Arm, Condition: cell.Condition.Without(), Stored: cell, Outcomes: map[string]int{}, Named: map[string]map[string]int{}},
		latencies:  map[string]*timings{TrialLatency: {}},
		tests:      map[string]*counter{},
		blockIndex: map[int]int{},
		containers: map[int]bool{},
		held:       map[int]int{},
	}
}

// entry is what a map has for a key, which it is given if it had nothing.
func entry[V any](byName map[string]*V, name string) *V {
	if byName[name] == nil {
		byName[name] = new(V)
	}
	return byName[name]
}

func (t *tally) add(trial store.Trial) {
	t.containers[trial.Container] = true
	t.Evidence.Add(trial)
	for _, note := range trial.Warnings {
		t.notes.add(note, "")
	}
	text := cmp.Or(trial.Signature, trial.Outcome)
	switch trial.Status {
	case store.Error:
		t.Errors++
		t.causes.add(text, trial.Output)
		return
	case store.Fail:
		t.addFailure(trial, text)
	case store.Other:
		t.others.add(text, trial.Output)
	}
	t.count(trial.Status, trial.Masked, text, trial.Output)
	t.Outcomes[trial.Outcome]++
	t.addName(trial, text)
	t.TotalMS += trial.MS
	t.Course = append(t.Course, Moment{Seconds: float32(trial.AtMS / 1000), Failed: trial.Status == store.Fail})
	if _, known := t.blockIndex[trial.Block]; !known {
		t.blockIndex[trial.Block] = len(t.Blocks)
		t.Blocks = append(t.Blocks, store.Score{})
	}
	t.Blocks[t.blockIndex[trial.Block]].Count(trial.Status)
	t.latencies[TrialLatency].add(store.Latency{MS: trial.MS, TimedOut: trial.TimedOut})
	for _, latency := range trial.Latencies {
		entry(t.latencies, latency.Name).add(latency)
	}
	for _, result := range trial.Tests {
		test := t.test(result.Name)
		test.count(store.StatusOf(result), result.Masked, result.Signature, trial.Output)
		test.quiet = test.quiet || result.Quiet
	}
	if len(trial.Leftovers) > 0 {
		t.Leftovers++
		t.passLeft = t.passLeft || trial.Status == store.Pass
	}
	for _, command := range trial.Leftovers {
		t.commands.add(command, "")
	}
	t.shimFired += trial.ShimFired
	for hold, fired := range trial.Held {
		t.held[hold] += fired
	}
}

// addName notes the scenario's own name for a failure whose signature is kept apart.
func (t *tally) addName(trial store.Trial, signature string) {
	if trial.Status != store.Fail || t.signatures[signature] == nil || trial.Outcome == "" || wire.IsAgentsOutcome(trial.Outcome) {
		return
	}
	if t.Named[signature] == nil {
		t.Named[signature] = map[string]int{}
	}
	t.Named[signature][trial.Outcome]++
}

func (t *tally) addFailure(trial store.Trial, signature string) {
	if shellCannotRun(trial.Outcome) && len(trial.Tests) == 0 {
		t.Unstarted++
		t.unstarted.add(signature, trial.Output)
	}
	if t.Ended == nil {
		t.Ended = &Ended{LimitMS: t.Stored.TimeoutMS}
	}
	if len(trial.Stuck) > 0 {
		t.Ended.Stuck++
	}
	if trial.TimedOut {
		t.Ended.add(Ended{AtLimit: 1})
	} else {
		t.Ended.add(Ended{Early: 1, SlowestEarlyMS: new(trial.MS), LimitMS: t.Stored.TimeoutMS})
	}
}

// test is a test's counter. Past maxTests it is one that is thrown away.
func (t *tally) test(name string) *counter {
	if len(t.tests) == maxTests && t.tests[name] == nil {
		t.testsDropped = true
		return &counter{}
	}
	return entry(t.tests, name)
}

// shareQuietTests gives every cell of an arm the tests that its output named only where they failed.
func shareQuietTests(tallies []*tally) {
	for _, arm := range lo.PartitionBy(tallies, func(t *tally) [2]string { return [2]string{t.Stored.Subject, t.Stored.StepsFrom} }) {
		quiet := lo.FlatMap(arm, func(t *tally, _ int) []string {
			return lo.FilterKeys(t.tests, func(_ string, test *counter) bool { return test.quiet })
		})
		for _, name := range lo.Uniq(quiet) {
			for _, t := range arm {
				if t.tests[name] == nil {
					t.test(name).quiet = true
				}
			}
		}
	}
}

// finish completes the Cell.
func (t *tally) finish(sequential bool, containers map[int]store.Container) {
	t.Counts = t.counts().withRate(sequential)
	t.Skipped = t.Evidence.Skips()
	t.Signatures, t.OtherSignatures = t.signatures.sorted(), t.others.sorted()
	t.ErrorCauses, t.UnstartedCauses, t.LeftoverCommands = t.causes.sorted(), t.unstarted.sorted(), t.commands.sorted()
	if t.Ended != nil {
		t.Ended = new(EndedOver([]Cell{t.Cell}))
	}
	t.Latency = lo.MapValues(t.latencies, func(values *timings, _ string) Latency { return values.describe() })
	// Most tests of a suite have the same counts, and an interval is slow to find.
	rated := map[Counts]Counts{}
	for _, name := range slices.Sorted(maps.Keys(t.tests)) {
		test := t.tests[name]
		counts := test.counts()
		if test.quiet {
			counts.Trials = t.Trials
		}
		if _, known := rated[counts]; !known {
			rated[counts] = counts.withRate(sequential)
		}
		t.Tests = append(t.Tests, Test{Name: name, Quiet: test.quiet, Counts: rated[counts], Signatures: test.signatures.sorted()})
	}
	for _, number := range slices.Sorted(maps.Keys(t.containers)) {
		if container, known := containers[number]; known {
			t.Containers = append(t.Containers, container)
		}
	}
	t.Observed = observe(t.Containers, t.usage)
}

// groups counts equal texts, and keeps one example of each.
type groups map[string]*Signature

func (g *groups) add(text, output string) {
	if *g == nil {
		*g = groups{}
	}
	if (*g)[text] == nil && len(*g) >= maxSignatures {
		text, output = Overflow, ""
	}
	group := entry(*g, text)
	*group = Signature{Text: text, Count: group.Count + 1, Output: cmp.Or(group.Output, output)}
}

func (g *groups) sorted() []Signature {
	list := make([]Signature, 0, len(*g))
	for text, group := range *g {
		if text != Overflow {
			list = append(list, *group)
		}
	}
	slices.SortFunc(list, func(a, b Signature) int { return cmp.Or(b.Count-a.Count, cmp.Compare(a.Text, b.Text)) })
	if rest := (*g)[Overflow]; rest != nil {
		list = append(list, *rest)
	}
	return list
}

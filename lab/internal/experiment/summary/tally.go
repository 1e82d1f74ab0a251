package summary

import (
	"maps"
	"slices"

	"github.com/samber/lo"

	"github.com/racelab/racelab/lab/internal/store"
)

// maxTests bounds the names that one cell keeps, for programs whose every test name is different.
const maxTests = 50_000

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

// count gives the group of a failure, or nil.
func (c *counter) count(status store.Status, masked bool, signature Signature) *Signature {
	c.score.Count(status)
	if status == store.Fail && masked {
		c.masked++
	}
	if status == store.Fail && (signature.Text != "" || signature.Failure != nil) {
		return c.signatures.add(signature)
	}
	return nil
}

func (c *counter) counts() Counts {
	return Counts{Trials: c.score.Trials, Failures: c.score.Failures, OtherFailures: c.score.Other, Masked: c.masked}
}

func newTally(cell store.Cell) *tally {
	return &tally{
		Cell:       Cell{ID: cell.ID, Scenario: cell.Scenario, Arm: cell.Arm, Condition: cell.Condition.Without(), Stored: cell, Outcomes: map[string]int{}},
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
		t.notes.addText(note, "")
	}
	signature := SignatureOf(trial)
	switch trial.Status {
	case store.Error:
		t.Errors++
		t.causes.add(signature)
		return
	case store.Fail:
		t.addFailure(trial, signature.Text)
	case store.Other:
		t.others.add(signature)
	}
	if group := t.count(trial.Status, trial.Masked, signature); group != nil {
		group.name(trial.Outcome)
	}
	t.Outcomes[trial.Outcome]++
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
		test.count(store.StatusOf(result), result.Masked, Signature{Text: result.Signature, Failure: result.Failure, Output: trial.Output})
		test.quiet = test.quiet || result.Quiet
	}
	if len(trial.Leftovers) > 0 {
		t.Leftovers++
		t.passLeft = t.passLeft || trial.Status == store.Pass
	}
	for _, command := range trial.Leftovers {
		t.commands.addText(command, "")
	}
	t.shimFired += trial.ShimFired
	for hold, fired := range trial.Held {
		t.held[hold] += fired
	}
}

func (t *tally) addFailure(trial store.Trial, signature string) {
	if shellCannotRun(trial.Outcome) && len(trial.Tests) == 0 {
		t.Unstarted++
		t.unstarted.addText(signature, trial.Output)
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

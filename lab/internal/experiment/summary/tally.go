package summary

import (
	"cmp"
	"maps"
	"slices"

	"github.com/racelab/racelab/lab/internal/describe/condition"
	"github.com/racelab/racelab/lab/internal/store"
)

// Limits on what one cell keeps apart, for programs whose every failure or test name is different.
const (
	maxSignatures = 200
	maxTests      = 50_000
)

// Overflow is the text of the signature that counts the failures past a cell's first 200 signatures.
const Overflow = "(further signatures, not kept apart)"

// tally gathers one cell's records.
type tally struct {
	stored    store.Cell
	counts    Counts
	errors    int
	leftovers int
	passLeft  bool // a trial left a process running, and passed
	totalMS   float64
	ended     Ended
	outcomes  map[string]int

	signatures, others, causes, commands, notes groups

	latencies    map[string]*timings
	tests        map[string]*testTally
	testsDropped bool
	blocks       []Block
	blockIndex   map[int]int
	containers   map[int]bool
	course       []Moment
	shimFired    int
	held         map[int]int
	cannotRun    int // failures with a shell's "not found" or "not executable"
	usage        usage
}

type testTally struct {
	counts     Counts
	signatures groups
	quiet      bool
}

func newTally(cell store.Cell) *tally {
	return &tally{
		stored:     cell,
		outcomes:   map[string]int{},
		latencies:  map[string]*timings{TrialLatency: {}},
		tests:      map[string]*testTally{},
		blockIndex: map[int]int{},
		containers: map[int]bool{},
		held:       map[int]int{},
	}
}

func (t *tally) add(trial store.Trial) {
	t.containers[trial.Container] = true
	for _, note := range trial.Warnings {
		t.notes.add(note, "")
	}
	text := cmp.Or(trial.Signature, trial.Outcome)
	switch trial.Status {
	case store.Error:
		t.errors++
		t.causes.add(text, trial.Output)
		return
	case store.Fail:
		t.addFailure(trial)
		t.signatures.add(text, trial.Output)
	case store.Other:
		t.counts.OtherFailures++
		t.others.add(text, trial.Output)
	}
	t.counts.Trials++
	t.outcomes[trial.Outcome]++
	t.totalMS += trial.MS
	t.course = append(t.course, Moment{Seconds: float32(trial.AtMS / 1000), Failed: trial.Status == store.Fail})
	t.addToBlock(trial)
	t.addLatencies(trial)
	t.addTests(trial)
	if len(trial.Leftovers) > 0 {
		t.leftovers++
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

func (t *tally) addFailure(trial store.Trial) {
	t.counts.Failures++
	if trial.Masked {
		t.counts.Masked++
	}
	if trial.Outcome == "exit 126" || trial.Outcome == "exit 127" {
		t.cannotRun++
	}
	if trial.TimedOut {
		t.ended.AtLimit++
		return
	}
	t.ended.Early++
	if t.ended.SlowestEarlyMS == nil || trial.MS > *t.ended.SlowestEarlyMS {
		t.ended.SlowestEarlyMS = new(trial.MS)
	}
}

func (t *tally) addToBlock(trial store.Trial) {
	index, known := t.blockIndex[trial.Block]
	if !known {
		index = len(t.blocks)
		t.blockIndex[trial.Block] = index
		t.blocks = append(t.blocks, Block{Number: trial.Block, Container: trial.Container, Round: trial.Round})
	}
	t.blocks[index].Trials++
	if trial.Status == store.Fail {
		t.blocks[index].Failures++
	}
}

func (t *tally) addLatencies(trial store.Trial) {
	t.latencies[TrialLatency].add(store.Latency{MS: trial.MS, TimedOut: trial.TimedOut})
	for _, latency := range trial.Latencies {
		if t.latencies[latency.Name] == nil {
			t.latencies[latency.Name] = &timings{}
		}
		t.latencies[latency.Name].add(latency)
	}
}

func (t *tally) addTests(trial store.Trial) {
	for _, result := range trial.Tests {
		test := t.tests[result.Name]
		if test == nil {
			if len(t.tests) == maxTests {
				t.testsDropped = true
				continue
			}
			test = &testTally{}
			t.tests[result.Name] = test
		}
		test.counts.Trials++
		test.quiet = test.quiet || result.Quiet
		if result.Other {
			test.counts.OtherFailures++
		}
		if result.Masked {
			test.counts.Masked++
		}
		if result.Failed {
			test.counts.Failures++
			if result.Signature != "" {
				test.signatures.add(result.Signature, trial.Output)
			}
		}
	}
}

// shareQuietTests gives every cell of an arm the tests that its output named only where they failed.
func shareQuietTests(tallies []*tally) {
	type arm struct{ subject, name string }
	quiet := map[arm]map[string]bool{}
	for _, t := range tallies {
		key := arm{t.stored.Subject, t.stored.StepsFrom}
		if quiet[key] == nil {
			quiet[key] = map[string]bool{}
		}
		for name, test := range t.tests {
			if test.quiet {
				quiet[key][name] = true
			}
		}
	}
	for _, t := range tallies {
		for name := range quiet[arm{t.stored.Subject, t.stored.StepsFrom}] {
			if t.tests[name] == nil && len(t.tests) < maxTests {
				t.tests[name] = &testTally{quiet: true}
			}
		}
	}
}

func (t *tally) cell(sequential bool, containers map[int]store.Container) Cell {
	cell := Cell{
		ID: t.stored.ID, Scenario: t.stored.Scenario, Arm: t.stored.Arm, Condition: t.stored.Condition,
		Counts: t.counts.withRate(sequential), Errors: t.errors, Outcomes: t.outcomes,
		Signatures: t.signatures.sorted(), OtherSignatures: t.others.sorted(), ErrorCauses: t.causes.sorted(),
		Leftovers: t.leftovers, LeftoverCommands: t.commands.sorted(),
		Latency: make(map[string]Latency, len(t.latencies)),
		Stored:  t.stored, Blocks: t.blocks, Course: t.course, TotalMS: t.totalMS,
	}
	if cell.Condition == nil {
		cell.Condition = condition.Condition{}
	}
	if cell.Failures > 0 {
		cell.Ended = new(t.ended)
		cell.Ended.LimitMS = t.stored.TimeoutMS
	}
	for name, values := range t.latencies {
		cell.Latency[name] = values.describe()
	}
	// Most tests of a suite have the same counts, and an interval is slow to find.
	rated := map[Counts]Counts{}
	for _, name := range slices.Sorted(maps.Keys(t.tests)) {
		test := t.tests[name]
		if test.quiet {
			test.counts.Trials = t.counts.Trials
		}
		if _, known := rated[test.counts]; !known {
			rated[test.counts] = test.counts.withRate(sequential)
		}
		cell.Tests = append(cell.Tests, Test{Name: name, Quiet: test.quiet, Counts: rated[test.counts], Signatures: test.signatures.sorted()})
	}
	for _, number := range slices.Sorted(maps.Keys(t.containers)) {
		if container, known := containers[number]; known {
			cell.Containers = append(cell.Containers, container)
		}
	}
	cell.Observed = observe(cell.Containers, t.usage)
	return cell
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
	group := (*g)[text]
	if group == nil {
		group = &Signature{Text: text}
		(*g)[text] = group
	}
	group.Count++
	group.Output = cmp.Or(group.Output, output)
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

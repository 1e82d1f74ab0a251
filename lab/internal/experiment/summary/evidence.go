package summary

import (
	"cmp"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/store"
)

// OutcomeLost is the outcome of a trial whose container, or the connection to it, went away.
const OutcomeLost = "container lost"

// allSkippedWarning starts the only trace that skips left in a run of the first release.
const allSkippedWarning = "every test was skipped"

// Evidence is what some trials showed of what ran. Package verdict says whether that is enough for
// good news. Its zero value is ready to use.
type Evidence struct {
	store.Score
	Tests     map[string]*Sighting
	Latencies map[string]*Sighting
	// Empty counts the trials that passed with every test skipped.
	Empty int
	// Spoiled counts the attempts that are no trials by the command's own doing.
	Spoiled int
	// SpoiledBy and OtherFailure describe the first spoiled attempt, and the first failure that missed --match.
	SpoiledBy, OtherFailure string
	// NamesPasses says that the output names a test that passes, so one that it does not name did not run.
	NamesPasses bool
	// Unnamed says that the runner only counted some of its tests, so that Counted is all there is to go by.
	Unnamed bool
	Counted Counted
	// Shimmed counts the trials in which the shim fired, and Held those in which each hold did.
	Shimmed int
	Held    []int
	// Partial says that there were too many names to keep all.
	Partial bool
}

// Counted is how many tests a trial had.
type Counted struct {
	Ran     int `json:"ran,omitempty"`     // the fewest in a trial that passed, or in any trial if none did
	Skipped int `json:"skipped,omitempty"` // the most in any trial
}

// Sighting counts the trials in which a test ran, or a latency was observed.
type Sighting struct {
	store.Score
	InPasses int // of those, the ones that passed as a whole
	Skips    int
	Reason   string // of the first skip that gave one
	Quiet    bool   // the output names the test only when it fails
}

// Passes counts the trials that passed.
func (e *Evidence) Passes() int { return e.Trials - e.NotPassed() }

// Test is zero for one that was never seen.
func (e *Evidence) Test(name string) Sighting { return lo.FromPtr(e.Tests[name]) }

// Quiet reports whether the output names a test only when it fails. A runner that counts its passes cannot
// show that in a trial where none passed.
func (e *Evidence) Quiet(test Sighting) bool {
	return test.Quiet || e.Unnamed && test.Trials > 0 && test.Trials == test.NotPassed()
}

// Spoiled tells an attempt that the command kept from being a trial, as by running out of memory, from one that the lab lost.
func Spoiled(trial store.Trial) bool {
	return trial.Status == store.Error && (trial.Outcome != OutcomeLost || strings.Contains(trial.Signature, "memory"))
}

// Add counts an attempt.
func (e *Evidence) Add(trial store.Trial) {
	switch {
	case Spoiled(trial):
		e.Spoiled++
		e.SpoiledBy = cmp.Or(e.SpoiledBy, trial.Signature, trial.Outcome)
		return
	case trial.Status == store.Error:
		return
	case trial.Status == store.Other:
		e.OtherFailure = cmp.Or(e.OtherFailure, trial.Signature, trial.Outcome)
	}
	counted := Counted{Ran: trial.Unnamed.Passed + len(trial.Tests), Skipped: trial.Unnamed.Skipped}
	e.Unnamed = e.Unnamed || trial.Unnamed != wire.Unnamed{}
	e.addCounted(counted, trial.Status == store.Pass)
	e.Count(trial.Status)
	for i, latency := range trial.Latencies {
		if !slices.ContainsFunc(trial.Latencies[:i], func(l store.Latency) bool { return l.Name == latency.Name }) {
			e.sighting(&e.Latencies, latency.Name).see(store.Pass, trial.Status)
		}
	}
	e.addTests(trial)
	e.Shimmed += min(trial.ShimFired, 1)
	for hold, times := range trial.Held {
		e.addHeld(hold, min(times, 1))
	}
}

func (e *Evidence) addHeld(hold, trials int) {
	if hold == len(e.Held) {
		e.Held = append(e.Held, 0)
	}
	e.Held[hold] += trials
}

// addCounted takes the counts of trials that Score does not have yet.
func (e *Evidence) addCounted(c Counted, passed bool) {
	e.Counted.Skipped = max(e.Counted.Skipped, c.Skipped)
	switch hadPass := e.Passes() > 0; {
	case passed && !hadPass, !passed && e.Trials == 0:
		e.Counted.Ran = c.Ran
	case passed == hadPass:
		e.Counted.Ran = min(e.Counted.Ran, c.Ran)
	}
}

func (e *Evidence) addTests(trial store.Trial) {
	skipped, ran := skipsOf(trial), trial.Unnamed.Passed > 0
	for name, reason := range skipped {
		test := e.sighting(&e.Tests, name)
		test.Skips++
		test.Reason = cmp.Or(test.Reason, reason)
	}
	for _, result := range trial.Tests {
		status := store.StatusOf(result)
		if _, is := skipped[result.Name]; is && status == store.Pass {
			continue
		}
		test := e.sighting(&e.Tests, result.Name)
		test.see(status, trial.Status)
		test.Quiet, e.NamesPasses, ran = test.Quiet || result.Quiet, e.NamesPasses || status == store.Pass, true
	}
	warned := slices.ContainsFunc(trial.Warnings, func(text string) bool { return strings.HasPrefix(text, allSkippedWarning) })
	if trial.Status == store.Pass && !ran && (warned || len(skipped)+trial.Unnamed.Skipped > 0) {
		e.Empty++
	}
}

// skipsOf gives a trial's skipped tests their reasons. Go passes a test whose every subtest was skipped,
// which shows nothing, so that is a skipped test too.
func skipsOf(trial store.Trial) map[string]string {
	if len(trial.Skipped) == 0 {
		return nil
	}
	skipped, parents := map[string]string{}, map[string]string{}
	for _, skip := range trial.Skipped {
		skipped[skip.Name] = cmp.Or(skipped[skip.Name], skip.Reason)
		for _, parent := range Parents(skip.Name) {
			parents[parent] = cmp.Or(parents[parent], skip.Reason)
		}
	}
	var ran []string
	for _, test := range trial.Tests {
		if _, isParent := parents[test.Name]; !isParent || store.StatusOf(test) != store.Pass {
			ran = append(append(ran, test.Name), Parents(test.Name)...)
		}
	}
	for _, name := range ran {
		delete(parents, name)
	}
	for _, test := range trial.Tests {
		if reason, hollow := parents[test.Name]; hollow {
			skipped[test.Name] = reason
		}
	}
	return skipped
}

// Parents lists the names that a subtest's name begins with, the outermost first.
func Parents(test string) (parents []string) {
	for i := range len(test) {
		if test[i] == '/' {
			parents = append(parents, test[:i])
		}
	}
	return parents
}

func (s *Sighting) see(own, trial store.Status) {
	s.Count(own)
	if trial == store.Pass {
		s.InPasses++
	}
}

// sighting is thrown away past maxTests names.
func (e *Evidence) sighting(byName *map[string]*Sighting, name string) *Sighting {
	if *byName == nil {
		*byName = map[string]*Sighting{}
	}
	if len(*byName) >= maxTests && (*byName)[name] == nil {
		e.Partial = true
		return &Sighting{}
	}
	return entry(*byName, name)
}

// Pool adds up the evidence of several cells.
func Pool(parts ...*Evidence) *Evidence {
	all := &Evidence{}
	for _, part := range parts {
		if part.Trials > 0 {
			all.addCounted(part.Counted, part.Passes() > 0)
		}
		all.Score.Add(part.Score)
		all.Unnamed = all.Unnamed || part.Unnamed
		all.Shimmed += part.Shimmed
		for hold, trials := range part.Held {
			all.addHeld(hold, trials)
		}
		all.Empty += part.Empty
		all.Spoiled += part.Spoiled
		all.SpoiledBy, all.OtherFailure = cmp.Or(all.SpoiledBy, part.SpoiledBy), cmp.Or(all.OtherFailure, part.OtherFailure)
		all.NamesPasses, all.Partial = all.NamesPasses || part.NamesPasses, all.Partial || part.Partial
		for name, seen := range part.Tests {
			all.sighting(&all.Tests, name).add(seen)
		}
		for name, seen := range part.Latencies {
			all.sighting(&all.Latencies, name).add(seen)
		}
	}
	return all
}

func (s *Sighting) add(other *Sighting) {
	s.Add(other.Score)
	s.InPasses += other.InPasses
	s.Skips += other.Skips
	s.Reason, s.Quiet = cmp.Or(s.Reason, other.Reason), s.Quiet || other.Quiet
}

// Skip is a test that was skipped in some of a cell's trials.
type Skip struct {
	Name   string `json:"name"`
	Reason string `json:"reason,omitempty"`
	Trials int    `json:"trials"`
}

// Skips lists the skipped tests by name.
func (e *Evidence) Skips() (skips []Skip) {
	for name, test := range e.Tests {
		if test.Skips > 0 {
			skips = append(skips, Skip{name, test.Reason, test.Skips})
		}
	}
	slices.SortFunc(skips, func(a, b Skip) int { return cmp.Compare(a.Name, b.Name) })
	return skips
}

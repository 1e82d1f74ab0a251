package truth

import (
	"fmt"

	"github.com/racelab/racelab/lab/internal/backend/sim"
	"github.com/racelab/racelab/lab/internal/experiment"
	"github.com/racelab/racelab/lab/internal/store"
)

var (
	skipped = []sim.Test{sim.Skipped("TestRace", "no database")}
	gone    = []sim.Test{}
	typo    = sim.Assertion("TestSteady", 20, `t.Fatal("typo")`, "typo")
)

var circumstances = []circumstance{
	{name: "nothing else", change: func(*trial) {}},
	{name: "another test is always skipped", always: true, change: func(t *trial) { t.add(sim.Skipped("TestWindows", "not Windows")) }},
	{name: "another test is often skipped", always: true, change: func(t *trial) {
		if t.Number%3 == 1 {
			t.add(sim.Skipped("TestPort", "the port is taken"))
		} else {
			t.add(sim.Passed("TestPort"))
		}
	}},
	{name: "a subtest has a random name", always: true, change: func(t *trial) {
		t.add(sim.Passed("TestDial"), sim.Passed(fmt.Sprintf("TestDial/%d-%d", t.Container.Number, t.Number)))
	}},
	{name: "a test is added", change: func(t *trial) { t.add(sim.Passed("TestNew")) }},
	{name: "a skipped test is added", change: func(t *trial) { t.add(sim.Skipped("TestLater", "not written yet")) }},
	{name: "the assertion moves", change: func(t *trial) { t.failure.Frames[0].Line += 7 }},
	{name: "the assertion prints a random id", always: true, change: func(t *trial) {
		t.failure.Message = fmt.Sprintf("lost job %d-%d", t.Container.Number, t.Number)
		t.failure.Signature = t.failure.Message
	}},
	{name: "a second package puts packages in the names", needsBase: true, change: func(t *trial) { t.after(inPackage) }},
	{name: "the runner only counts its passes", always: true, change: func(t *trial) { t.after(onlyCounts) }},

	{name: "the lab loses a container", effect: masks, always: true, change: func(t *trial) {
		if t.Number == 7 {
			t.err = &experiment.LostError{Why: "the engine restarted"}
		}
	}},
	{name: "the test skips where it would fail", effect: masks, change: func(t *trial) {
		if t.lost {
			t.race = skipped
		}
	}},
	{name: "the race now runs out of memory", effect: masks, change: func(t *trial) {
		if t.lost && t.Number%2 == 0 {
			t.after(func(result *experiment.Result) { *result = sim.OutOfMemory() })
		}
	}},
	{name: "the race now fails a hook", effect: masks, change: func(t *trial) {
		if t.lost && t.Number%2 == 0 {
			t.after(func(result *experiment.Result) { *result = sim.Spoiled() })
		}
	}},
	{name: "the race now misses --match", effect: masks, change: func(t *trial) {
		if t.lost {
			t.race = []sim.Test{sim.FailedOtherwise(t.failure)}
		}
	}},
	{name: "the assertion is reworded", effect: masks, change: func(t *trial) {
		t.failure = sim.Assertion(t.failure.Test, 10, `t.Fatal("too late")`, "too late")
	}},
	{name: "another test always fails", effect: masks, always: true, needsBase: true, change: func(t *trial) {
		t.add(sim.Failed(sim.Assertion("TestRed", 30, `t.Fatal("known")`, "known")))
	}},

	{name: "the test is skipped", effect: blinds, change: func(t *trial) { t.race = skipped }},
	{name: "the test is skipped, and another added", effect: blinds, change: func(t *trial) {
		t.race = skipped
		t.add(sim.Passed("TestUnrelated"))
	}},
	{name: "the test is deleted", effect: blinds, change: func(t *trial) { t.race = gone }},
	{name: "the test is renamed", effect: blinds, change: func(t *trial) { t.failure.Test = "TestOrder" }},
	{name: "the test is seldom reached", effect: blinds, needsBase: true, change: func(t *trial) {
		if t.lost || t.Number%10 != 1 {
			t.race = gone
		}
	}},
	{name: "its subtests are all skipped", effect: blinds, change: func(t *trial) {
		t.race = []sim.Test{sim.Passed("TestRace"), sim.Skipped("TestRace/postgres", "no database")}
	}},
	{name: "every test is skipped", effect: blinds, change: func(t *trial) {
		t.race, t.others = skipped, []sim.Test{sim.Skipped("TestSteady", "no database")}
	}},
	{name: "the command exits before its tests", effect: blinds, needsBase: true, change: func(t *trial) { t.race, t.others = gone, nil }},
	{name: "a runner that only counts skips the test", effect: blinds, always: true, needsBase: true, change: func(t *trial) {
		if t.after(onlyCounts); t.changed {
			t.race = skipped
		}
	}},
	{name: "a runner that only counts loses the test", effect: blinds, always: true, needsBase: true, change: func(t *trial) {
		if t.after(onlyCounts); t.changed {
			t.race = gone
		}
	}},
	{name: "the hold no longer fires", effect: blinds, needsHold: true, change: func(t *trial) {
		t.lost = false
		t.after(func(result *experiment.Result) { clear(result.Held) })
	}},

	{name: "another test breaks", effect: breaks, change: func(t *trial) { t.others[0] = sim.Failed(typo) }},
	{name: "another test breaks, and misses --match", effect: breaks, change: func(t *trial) { t.others[0] = sim.FailedOtherwise(typo) }},
	{name: "the test fails earlier, in the same words", effect: breaks, change: func(t *trial) {
		earlier := sim.Assertion("TestRace", 5, `require.NoError(t, err, "lost the race")`, "lost the race")
		t.race = []sim.Test{sim.Failed(earlier)}
	}},
	{name: "every trial crashes, and misses --match", effect: breaks, change: func(t *trial) {
		t.after(func(result *experiment.Result) {
			result.Trial = store.Trial{Status: store.Other, Outcome: "exit 139", Signature: "Segmentation fault", Held: result.Held}
		})
	}},
	{name: "a hook fails in some trials", effect: breaks, change: func(t *trial) {
		if t.Number%5 == 1 {
			t.after(func(result *experiment.Result) { *result = sim.Spoiled() })
		}
	}},
	{name: "some trials run out of memory", effect: breaks, change: func(t *trial) {
		if t.Number%5 == 1 {
			t.after(func(result *experiment.Result) { *result = sim.OutOfMemory() })
		}
	}},
}

package pins_test

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/racelab/racelab/lab/internal/agent/failure"
	"github.com/racelab/racelab/lab/internal/agent/pin"
	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/backend/sim"
	"github.com/racelab/racelab/lab/internal/experiment"
	"github.com/racelab/racelab/lab/internal/search"
	"github.com/racelab/racelab/lab/internal/store"
	"github.com/racelab/racelab/lab/internal/vary/clock"
	"github.com/racelab/racelab/lab/internal/vary/collector"
	"github.com/racelab/racelab/lab/internal/vary/pins"
	"github.com/racelab/racelab/lab/internal/vary/random"
	"github.com/racelab/racelab/lab/internal/vary/testorder"
)

var today = time.Date(2031, time.May, 5, 9, 0, 0, 0, time.UTC)

// program is a lab with one test, TestIt, that fails as a function of its pins and of the round in its process.
type program struct {
	search.Lab
	uses   []pin.Event
	fails  func(pins []wire.Pin, round int64) bool
	trials int
}

func (*program) Prepare(search.Request)        {}
func (*program) Width(search.Request, int) int { return 1 }
func (*program) Stopped() bool                 { return false }

func (p *program) Run(r search.Request) []search.Trial {
	p.trials++
	var t search.Trial
	set := r.Setting().Pins
	t.Status, t.Tests, t.Events = store.Pass, []store.Test{{Name: "TestIt"}}, slices.Clone(p.uses)
	repeat, _ := wire.FindPin(set, pin.Repeat)
	for round := range max(repeat.Number(), 1) {
		if p.fails(set, round) {
			t.Status, t.Wanted = store.Fail, []failure.Failure{{Test: "TestIt", Signature: "wrong"}}
			t.Events = append(t.Events, pin.Event{Kind: pin.Round, N: int(round)})
			return []search.Trial{t}
		}
	}
	t.Events = append(t.Events, pin.Event{Kind: pin.Finished, N: int(repeat.Number())})
	return []search.Trial{t}
}

// leads are the failing candidates that the search would hear of.
func (p *program) leads(cause pins.Cause, brief bool) (leads []search.Candidate, bench *pins.Bench) {
	budget := experiment.New(sim.New(1), experiment.Options{}).Budget(time.Minute)
	loop := search.New(search.Options{Lab: p, Budget: &budget, Random: rand.New(rand.NewPCG(1, 2))})
	bench = &pins.Bench{
		Search: loop, Library: true, Brief: brief, Now: today, Tests: []string{"TestIt"}, Neighbours: !brief,
		IsGiven: func(pin.Kind) bool { return false },
	}
	loop.Drain(&pins.Queue{Cause: cause, Bench: bench}, func(r search.Request, t search.Trial) bool {
		if !r.Tentative && t.Failed() {
			leads = append(leads, r.Candidate)
		}
		return true
	})
	return leads, bench
}

func number(set []wire.Pin, kind pin.Kind) (int64, bool) {
	p, found := wire.FindPin(set, kind)
	return p.Number(), found
}

var (
	draw     = []pin.Event{{Kind: pin.Random, Place: pin.Place{File: "a.go", Line: 3}, N: 1}}
	readings = []pin.Event{{Kind: pin.Clock, Place: pin.Place{File: "a.go", Line: 3}, N: 1}, {Kind: pin.Clock, Place: pin.Place{File: "a.go", Line: 9}, N: 1}}
)

func TestARareValueIsFoundByRepeatsAndBlamedOnItsOwnKind(t *testing.T) {
	p := &program{uses: draw, fails: func(set []wire.Pin, round int64) bool {
		seed, pinned := number(set, pin.Random)
		return pinned && (seed+round)%256 == 77
	}}
	leads, _ := p.leads(random.Cause{}, true)
	require.Len(t, leads, 1)
	set := leads[0].Setting().Pins
	require.Len(t, set, 1)
	assert.Equal(t, pin.Random, set[0].Kind)
	assert.EqualValues(t, 77, set[0].Number()%256)
}

func TestASoundTestCostsOneTrial(t *testing.T) {
	p := &program{uses: draw, fails: func([]wire.Pin, int64) bool { return false }}
	leads, _ := p.leads(random.Cause{}, true)
	assert.Empty(t, leads)
	assert.Equal(t, 1, p.trials)
}

func TestATestThatCannotRunTwiceInAProcessIsNotAccusedAndGetsAProcessForEachSeed(t *testing.T) {
	leads, _ := (&program{uses: draw, fails: func(_ []wire.Pin, round int64) bool { return round > 0 }}).leads(random.Cause{}, false)
	assert.Empty(t, leads)
	leads, _ = (&program{uses: draw, fails: func(set []wire.Pin, round int64) bool {
		seed, _ := number(set, pin.Random)
		return round > 0 || seed%256 == 77
	}}).leads(random.Cause{}, false)
	assert.NotEmpty(t, leads)
}

func TestAMomentIsBlamedOnlyIfTheDaysAroundItPass(t *testing.T) {
	for name, c := range map[string]struct {
		fails  func(time.Time) bool
		blamed bool
	}{
		"the 31st":      {func(at time.Time) bool { return at.Day() == 31 }, true},
		"another clock": {func(at time.Time) bool { return at.Sub(today) > time.Hour }, false},
		"it expires":    {func(at time.Time) bool { return at.After(today.AddDate(0, 7, 20)) }, false},
	} {
		leads, bench := (&program{uses: readings, fails: func(set []wire.Pin, _ int64) bool {
			moment, pinned := number(set, pin.Clock)
			return pinned && c.fails(time.Unix(0, moment).UTC())
		}}).leads(clock.Cause{}, false)
		assert.Equal(t, c.blamed, len(leads) > 0, name)
		assert.Equal(t, !c.blamed, len(bench.Notes) > 0, name)
	}
}

func TestTheFewestTestsAreNamedAlsoWhereAnotherCleansUp(t *testing.T) {
	listed := []pin.Event{{Kind: pin.Test, Value: "TestIt TestA TestB TestC TestD TestE"}}
	for want, fails := range map[string]func(before string) bool{
		"TestB TestD TestIt": func(before string) bool {
			return strings.Contains(before, "TestB") && strings.Contains(before, "TestD")
		},
		"TestC TestIt": func(before string) bool {
			return strings.Contains(before, "TestC") && !strings.Contains(before, "TestE")
		},
	} {
		leads, _ := (&program{uses: listed, fails: func(set []wire.Pin, _ int64) bool {
			order, _ := wire.FindPin(set, pin.Order)
			return fails(order.Value)
		}}).leads(testorder.Cause{Along: collector.Cause{}}, false)
		require.Len(t, leads, 1, want)
		assert.Equal(t, want, leads[0].Setting().Pins[0].Value)
	}
}

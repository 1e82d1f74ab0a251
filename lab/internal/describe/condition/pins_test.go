package condition

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/racelab/racelab/lab/internal/agent/pin"
	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/fault"
)

func TestPinsHaveOneSpelling(t *testing.T) {
	for typed, want := range map[string]string{
		" map-order = 3 ;zone=Asia/Kolkata;": "map-order=3; zone=Asia/Kolkata",
		"order=TestB   TestA":                `order="TestB TestA"`,
		"data-race":                          "data-race",
		"None":                               "none",
		`collect, nth=2, text="a, b := f()", at=./x.go:4`: `collect,at=x.go:4,text="a, b := f()",nth=2`,
		"clock=2030-12-31T23:59:59.9+05:30,within=0.05s":  "clock=2030-12-31T23:59:59.9+05:30,within=50ms",
	} {
		got, err := Parse(Pin, typed)
		require.NoError(t, err, typed)
		assert.Equal(t, want, got)
		assert.Equal(t, want, wire.FormatPins(Condition{Pin: got}.Pins()))
	}
}

func TestABadPinIsRefusedWithItsCause(t *testing.T) {
	for typed, want := range map[string]string{
		"maporder=3":                 "the kinds are clock, collect, data-race, hash-seed, map-order",
		"random":                     "as in random=7",
		"random=-1":                  "as in random=7",
		"collect=3":                  "as in collect,at=",
		"hash-seed=4294967296":       "at most 4294967295",
		"clock=tomorrow":             "as in clock=2030",
		"clock=3000-01-01T00:00:00Z": "the year must be",
		"zone=Mars/Olympus":          "a zone's name",
		"zone=UTC,at=a.go:1":         `zone takes no key "at"`,
		"random=1,zone=UTC":          "put a semicolon between two pins",
		"random=1; random=2":         "given twice",
		"port,func=Serve":            "say which statement",
	} {
		_, err := Parse(Pin, typed)
		require.ErrorContains(t, err, want, typed)
		assert.True(t, fault.IsInput(err), typed)
	}
}

func TestAPinnedOrderChoosesTheTestsAndTheRaceDetectorABuild(t *testing.T) {
	c := Condition{Test: "TestA", Pin: "random=1; data-race"}.WithPins(wire.Pin{Kind: pin.Order, Value: "TestB TestA"}, wire.Pin{Kind: pin.Random, Value: "2"})
	assert.Equal(t, `pin=order="TestB TestA"; random=2; data-race,test=TestA`, c.String())
	assert.Equal(t, []string{"TestB", "TestA"}, c.Tests())
	assert.Equal(t, []string{RaceVariable + "=1"}, c.Env())
}

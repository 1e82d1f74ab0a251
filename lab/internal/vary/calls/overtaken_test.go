package calls

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/vary/place"
)

func TestTheCallThatCameLateInFailingTrialsGoesFirst(t *testing.T) {
	trace := func(files ...string) (calls Trace) {
		for i, file := range files {
			calls = append(calls, wire.Call{Name: "open", On: file, At: time.Duration(i)})
		}
		return calls
	}
	first := func(failed, passed []Trace) string {
		var places []*place.Place
		for i, file := range []string{"/log", "/local", "/defaults"} {
			places = append(places, &place.Place{Hold: wire.Hold{Call: "open", On: file}, Score: float64(9 - i)})
		}
		return favourOvertaken(places, failed, passed)[0].Hold.On
	}
	usual, swapped := trace("/log", "/defaults", "/local"), trace("/log", "/local", "/defaults")
	assert.Equal(t, "/defaults", first([]Trace{swapped, swapped}, []Trace{usual, usual}))
	assert.Equal(t, "/log", first([]Trace{usual, swapped}, []Trace{swapped, usual}), "an order that both have says nothing")
	assert.Equal(t, "/log", first([]Trace{swapped}, []Trace{usual}), "nor does one trial")
}

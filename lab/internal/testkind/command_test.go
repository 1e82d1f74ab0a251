package testkind

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/racelab/racelab/lab/internal/agent/wire"
)

func TestAPlainCommandStandsForThePinsThatItCan(t *testing.T) {
	for _, c := range []struct{ command, tests, pins, want string }{
		{"go test -count 1 -run Table ./cli", "", "count=70", "go test -run Table ./cli -count=70"},
		{"go test ./... -run=Old -args -x", "m/cli.TestB m/cli.TestA", "shuffle=2; gogc=1", "GOGC=1 go test ./... -run '^TestB$|^TestA$' -shuffle=2 -args -x"},
		{"go test .", "", "data-race; zone=Asia/Kolkata", "TZ=Asia/Kolkata go test . -race"},
		{"pytest -q tests", "tests/a.py::test_b tests/a.py::test_a", "hash-seed=1", "PYTHONHASHSEED=1 pytest -q tests/a.py::test_b tests/a.py::test_a"},
		{"go test .", "", "random=7", ""},
	} {
		pins, err := wire.ParsePins(c.pins)
		require.NoError(t, err)
		assert.Equal(t, c.want, Command(strings.Fields(c.command), strings.Fields(c.tests), pins))
	}
}

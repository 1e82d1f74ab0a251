package calls

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/racelab/racelab/lab/internal/agent/wire"
)

func TestArgumentsThatWereCutKeepNoStartOfAPrivateValue(t *testing.T) {
	trace := Trace{{Process: wire.Process{Program: "curl", Args: "login madeupLONG"}}}
	assert.Equal(t, "login *", learn([]Trace{trace}, []string{"madeupLONGvalue"}).mask("login madeupLONG"))
}

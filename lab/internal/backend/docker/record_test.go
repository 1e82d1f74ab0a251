package docker

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/describe/scenario"
)

func TestAValuePassedOnFromTheHostIsNeverStored(t *testing.T) {
	t.Setenv("TOKEN", "tok-abcdef")
	record := recorder(&scenario.Scenario{PrivateEnv: []string{"TOKEN"}})
	result := record(&wire.Trial{Status: wire.Fail, Signature: "refused tok-abcdef", Output: []byte("refused tok-abcdef\n")})
	assert.Equal(t, "refused $TOKEN", result.Signature)
	assert.Equal(t, "refused $TOKEN\n", string(result.Text))
}

package cli

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestHuntRefusesJobs(t *testing.T) {
	inProject(t, nil)
	said, err := invoke(t, "hunt --jobs 2 -- true")
	require.ErrorContains(t, err, "takes no --jobs")
	assert.Empty(t, said)
}

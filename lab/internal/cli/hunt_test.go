package cli

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestHuntAcceptsJobsAndSaysThatItIgnoresThem(t *testing.T) {
	inProject(t, nil)
	said, err := invoke(t, "hunt --jobs 2 missing.yaml")
	require.ErrorContains(t, err, "missing.yaml")
	assert.Contains(t, said, "ignores --jobs")
	said, _ = invoke(t, "hunt missing.yaml")
	assert.Empty(t, said)
}

package library

import (
	"bytes"
	"go/build"
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/racelab/racelab/lab/internal/agent"
)

func TestEveryEditFitsThisGoAndKeepsItsLines(t *testing.T) {
	files, err := Files(agent.Source(), build.Default.GOROOT, runtime.Version())
	require.NoError(t, err)
	for _, e := range changes() {
		original, err := os.ReadFile(filepath.Join(build.Default.GOROOT, "src", e.file))
		require.NoError(t, err)
		assert.NotEqual(t, original, files[e.file], e.file)
		assert.Equal(t, bytes.Count(original, []byte("\n")), bytes.Count(files[e.file], []byte("\n")), e.file)
	}
	assert.Contains(t, files, "racelab/pin/settings.go")
}

func TestAnotherGoIsLeftAsItIs(t *testing.T) {
	_, err := Files(agent.Source(), build.Default.GOROOT, "go1.25.3")
	require.ErrorContains(t, err, "this is go1.25.3")
	_, err = Apply(build.Default.GOROOT, []Edit{Replace("time/time.go", "Now", "noSuchCall", "other")})
	require.ErrorContains(t, err, "Now in time/time.go has changed")
}

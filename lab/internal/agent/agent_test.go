package agent_test

import (
	"debug/elf"
	"io/fs"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/racelab/racelab/lab/internal/agent"
	"github.com/racelab/racelab/lab/internal/labtest"
)

func TestSourceIsAModuleWithoutTests(t *testing.T) {
	names, err := fs.Glob(agent.Source(), "*/*")
	require.NoError(t, err)
	assert.Contains(t, names, "wire/wire.go")
	for _, name := range names {
		assert.NotContains(t, name, "_test.go")
	}
	_, err = fs.Stat(agent.Source(), "go.mod")
	assert.NoError(t, err)
}

func TestBinaryIsStaticAndStripped(t *testing.T) {
	path, err := agent.Binary(t.Context(), runtime.GOARCH, labtest.CacheDir(t))
	require.NoError(t, err)
	program, err := elf.Open(path)
	require.NoError(t, err)
	defer program.Close()
	assert.Nil(t, program.Section(".interp"))
	assert.Nil(t, program.Section(".symtab"))
}

package prepare

import (
	"debug/buildinfo"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/racelab/racelab/lab/internal/describe/scenario"
	"github.com/racelab/racelab/lab/internal/store"
	"github.com/racelab/racelab/lab/internal/testkind/gotest"
)

func TestAProgramIsBuiltAndRecordedWithTheFlagsInForce(t *testing.T) {
	t.Setenv("GOFLAGS", "-tags=host")
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "go.mod"), []byte("module p\n\ngo 1.26\n"), 0o644))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "p.go"), []byte("package main\n\nfunc main() {}\n"), 0o644))
	for tag, env := range map[string]string{"host": "env: {A: b}", "own": "env: {GOFLAGS: -tags=own}", "given": "private_env: [GOFLAGS=-tags=given]"} {
		written, err := scenario.Parse("race.yaml", []byte("{command: p, files: $PWD, programs: {p: .}, "+env+"}"))
		require.NoError(t, err)
		bin, m := t.TempDir(), &Maker{Arch: runtime.GOARCH}
		require.NoError(t, m.buildPrograms(t.Context(), written, &gotest.Inputs{}, nil, dir, bin))

		info, err := buildinfo.ReadFile(filepath.Join(bin, "p"))
		require.NoError(t, err)
		assert.Contains(t, info.Settings, debug.BuildSetting{Key: "-tags", Value: tag})
		record, err := os.ReadFile(filepath.Join(bin, "p"+store.BuildSuffix))
		require.NoError(t, err)
		assert.Contains(t, string(record), `"GOFLAGS=-tags=`+tag+`"`)
	}
}

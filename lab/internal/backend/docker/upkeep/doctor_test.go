package upkeep

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/backend/docker/engine"
	"github.com/racelab/racelab/lab/internal/store"
)

// machine applies every limit, but for what lacks takes away.
type machine struct {
	lacks func(*wire.Observed, wire.Setup) error
}

func (machine) Host() store.Host                          { return store.Host{Engine: "26.1", CPUs: 2, Cgroup: "2"} }
func (machine) Describe(context.Context) string           { return "Docker 26.1" }
func (machine) BaseRoute(context.Context) (string, error) { return "the engine has it", nil }

func (m machine) Probe(_ context.Context, spec engine.Spec, setup wire.Setup) (wire.Observed, error) {
	seen := wire.Observed{CPUs: &spec.CPUs, CPUSet: []int{2, 3}, Processes: new(int64(100)), MemoryBytes: &spec.Memory}
	if spec.CPUSet != nil {
		seen.CPUSet = spec.CPUSet
	}
	if m.lacks == nil {
		return seen, nil
	}
	err := m.lacks(&seen, setup)
	return seen, err
}

func examined(t *testing.T, m machine, unreached error) (text string, fit bool) {
	t.Helper()
	var out strings.Builder
	fit = Doctor(t.Context(), &out, m, unreached)
	return out.String(), fit
}

func TestDoctorFailsOnlyForWhatTheRacesNeed(t *testing.T) {
	text, fit := examined(t, machine{}, nil)
	assert.True(t, fit, text)
	assert.Contains(t, text, "ok    cpuset")

	text, fit = examined(t, machine{func(seen *wire.Observed, _ wire.Setup) error {
		seen.CPUs = nil
		return nil
	}}, nil)
	assert.False(t, fit)
	assert.Contains(t, text, "FAIL  quota       the engine accepted a quota and did not apply it")

	text, fit = examined(t, machine{func(seen *wire.Observed, _ wire.Setup) error {
		seen.Processes = nil
		return nil
	}}, nil)
	assert.False(t, fit, "every run is refused without a process limit")
	assert.Contains(t, text, "FAIL  processes")

	text, fit = examined(t, machine{func(_ *wire.Observed, setup wire.Setup) error {
		if setup.Filtered {
			return errors.New("no seccomp")
		}
		return nil
	}}, nil)
	assert.True(t, fit)
	assert.Contains(t, text, "warn  holds       no seccomp")

	text, fit = examined(t, machine{}, errors.New("nobody answers"))
	assert.False(t, fit)
	assert.Contains(t, text, "FAIL  engine      nobody answers")
}

package experiment

import (
	"errors"
	"fmt"
	"math"

	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/describe/condition"
)

var errNotApplied = errors.New("the engine did not apply a limit")

// LimitError says that the engine cannot give a cell its quota or its cores. Cells without that limit can still run.
type LimitError struct{ Err error }

func (e *LimitError) Error() string { return e.Err.Error() }
func (e *LimitError) Unwrap() error { return e.Err }

func fitsEngine(under condition.Condition, cpus int) error {
	if under.Cores() > cpus {
		return fmt.Errorf("--cores %d needs more CPUs than the engine's %d; ask for at most %d, or use a larger machine", under.Cores(), cpus, cpus)
	}
	if under.CPUs() > float64(cpus) {
		return fmt.Errorf("--cpus %v is more than the engine's %d CPUs; ask for at most %d, or use a larger machine", under.CPUs(), cpus, cpus)
	}
	return nil
}

// applied compares what was asked with what the agent read, since Docker drops a limit with only a warning.
func applied(under condition.Condition, observed wire.Observed) error {
	dropped := func(controller, format string, args ...any) error {
		return fmt.Errorf("%w: %s. Use an engine that runs as root, or delegate the cgroup controller `%s` to a rootless one; `racelab doctor` checks it",
			errNotApplied, fmt.Sprintf(format, args...), controller)
	}
	if quota := under.CPUs(); quota > 0 {
		if observed.CPUs == nil {
			return &LimitError{dropped("cpu", "asked for --cpus %v, and the container has no quota", quota)}
		}
		if math.Abs(*observed.CPUs-quota) > 0.01*quota {
			return &LimitError{dropped("cpu", "asked for --cpus %v, and the container has %v", quota, *observed.CPUs)}
		}
	}
	if cores := under.Cores(); cores > 0 && len(observed.CPUSet) != cores {
		return &LimitError{dropped("cpuset", "asked for --cores %d, and the container may run on %v", cores, observed.CPUSet)}
	}
	if observed.Processes == nil {
		return dropped("pids", "the container has no process limit")
	}
	return nil
}

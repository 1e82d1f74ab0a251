package experiment

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/describe/condition"
)

var errNotApplied = errors.New("the engine did not apply a limit")

func fitsEngine(under condition.Condition, cpus int) error {
	if under.Cores() > cpus {
		return fmt.Errorf("--cores %d needs more CPUs than the engine's %d; ask for at most %d, or use a larger machine", under.Cores(), cpus, cpus)
	}
	if under.CPUs() > float64(cpus) {
		return fmt.Errorf("--cpus %v is more than the engine's %d CPUs; ask for at most %d, or use a larger machine", under.CPUs(), cpus, cpus)
	}
	return nil
}

// applied holds what was asked against what the agent read, since Docker drops a limit with only a warning.
func applied(under condition.Condition, cpuset []int, observed wire.Observed) error {
	dropped := func(controller, format string, args ...any) error {
		return fmt.Errorf("%w: %s. Use an engine that runs as root, or delegate the cgroup controller `%s` to a rootless one; `racelab doctor` checks it",
			errNotApplied, fmt.Sprintf(format, args...), controller)
	}
	if quota := under.CPUs(); quota > 0 {
		if observed.CPUs == nil {
			return dropped("cpu", "asked for --cpus %v, and the container has no quota", quota)
		}
		if math.Abs(*observed.CPUs-quota) > 0.01*quota {
			return dropped("cpu", "asked for --cpus %v, and the container has %v", quota, *observed.CPUs)
		}
	}
	if cpuset != nil && !slices.Equal(cpuset, observed.CPUSet) {
		return dropped("cpuset", "asked for --cores %d as CPUs %v, and the container may run on %v", len(cpuset), cpuset, observed.CPUSet)
	}
	if observed.Processes == nil {
		return dropped("pids", "the container has no process limit")
	}
	return nil
}

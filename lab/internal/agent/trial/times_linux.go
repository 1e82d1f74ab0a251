package trial

import (
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/racelab/racelab/lab/internal/agent/wire"
)

const wholeTrial = "trial"

// times has a job's latencies by name.
type times map[string]endings

// endings are in milliseconds, and a wait that timed out is +Inf. What failed before any time limit is timed apart,
// as racelab does when it compares two revisions.
type endings struct{ passed, failed []float64 }

func (t times) add(trial *wire.Trial) {
	whole := wire.Latency{Name: wholeTrial, Duration: trial.Duration, TimedOut: trial.TimedOut}
	whole.Failed = trial.Status != wire.Pass && !trial.TimedOut
	for _, latency := range append(slices.Clip(trial.Latencies), whole) {
		ms := wire.Milliseconds(latency.Duration)
		if latency.TimedOut {
			ms = math.Inf(1)
		}
		ended := t[latency.Name]
		if latency.Failed {
			ended.failed = append(ended.failed, ms)
		} else {
			ended.passed = append(ended.passed, ms)
		}
		t[latency.Name] = ended
	}
}

// named lists the latencies that steps measured.
func (t times) named() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(t)), func(name string) bool { return name == wholeTrial })
}

func (t times) median(name string) string {
	values := t[name].passed
	if 9*len(values) < len(t[name].failed) { // under a tenth passed
		values, name = t[name].failed, "failed "+name
	}
	if len(values) == 0 {
		return name + " was never measured"
	}
	slices.Sort(values)
	median := (values[(len(values)-1)/2] + values[len(values)/2]) / 2
	if math.IsInf(median, 1) {
		return "median " + name + " timed out"
	}
	return fmt.Sprintf("median %s %.2f ms", name, median)
}

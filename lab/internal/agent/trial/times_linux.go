package trial

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/racelab/racelab/lab/internal/agent/wire"
)

// Trials that failed early are timed apart, as racelab does when it compares two revisions.
const (
	wholeTrial  = "trial"
	failedTrial = ""
)

// times has a job's latencies in milliseconds, by name. A wait that timed out is +Inf.
type times map[string][]float64

func (t times) add(trial *wire.Trial) {
	whole := wire.Latency{Name: wholeTrial, Duration: trial.Duration, TimedOut: trial.TimedOut}
	if trial.Status != wire.Pass && !trial.TimedOut {
		whole.Name = failedTrial
	}
	for _, latency := range append(slices.Clip(trial.Latencies), whole) {
		ms := float64(latency.Duration) / float64(time.Millisecond)
		if latency.TimedOut {
			ms = math.Inf(1)
		}
		t[latency.Name] = append(t[latency.Name], ms)
	}
}

// named lists the latencies that steps measured.
func (t times) named() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(t)), func(name string) bool { return name == wholeTrial || name == failedTrial })
}

func (t times) median(name string) string {
	values := t[name]
	if name == wholeTrial && len(t[failedTrial]) > len(values) {
		values, name = t[failedTrial], "failed trial"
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

package paired

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/racelab/racelab/lab/internal/describe/scenario"
	"github.com/racelab/racelab/lab/internal/experiment"
	"github.com/racelab/racelab/lab/internal/experiment/summary"
	"github.com/racelab/racelab/lab/internal/fault"
	"github.com/racelab/racelab/lab/internal/method/verdict"
	"github.com/racelab/racelab/lab/internal/report/page"
	"github.com/racelab/racelab/lab/internal/stats"
)

// finestMS is the shortest time that the agent's clock tells from none.
const finestMS = 0.05

// Timing picks one latency out of a round.
type Timing struct {
	Name string `json:"name"`
	// OfFailures says that the times are of trials, or of a step, that failed. Otherwise those passed or timed out.
	OfFailures bool `json:"of_failures,omitempty"`
	// Tail keeps only the slowest tenth of each round, whose median is the p95.
	Tail bool `json:"tail,omitempty"`
}

// TimingOf sets like against like, since a trial or a step that fails often ends early.
func TimingOf(name string, first, second *experiment.CellTally) Timing {
	t := Timing{Name: name}
	t.OfFailures = t.share(first) < 0.5 && t.share(second) < 0.5
	return t
}

// Passes is the timing of what did not fail. Enough says that a tenth or more of each cell's times are such.
func (t Timing) Passes(first, second *experiment.CellTally) (passes Timing, enough bool) {
	t.OfFailures = false
	return t, min(t.share(first), t.share(second)) >= 0.1
}

// share is how many of the times that a cell measured count, and NaN without any.
func (t Timing) share(cell *experiment.CellTally) float64 {
	counted, all := 0, 0
	for _, round := range cell.Rounds {
		counted, all = counted+len(t.like(round)), all+len(round.Latencies[t.Name])
	}
	return float64(counted) / float64(all)
}

// MostlyFails does not count a timeout, which is a slow trial.
func MostlyFails(cell *experiment.CellTally) bool {
	return 2*(cell.NotPassed()-cell.TimedOut) > cell.Trials
}

func (t Timing) like(round experiment.RoundTally) []float64 {
	failed := slices.Clone(round.FailedMS[t.Name])
	if t.OfFailures {
		return failed
	}
	return append(slices.DeleteFunc(failed, func(ms float64) bool { return !math.IsInf(ms, 1) }), round.PassedMS[t.Name]...)
}

// In gives a round's values, sorted. A wait that timed out is +Inf.
func (t Timing) In(round experiment.RoundTally) []float64 {
	values := t.like(round)
	slices.Sort(values)
	if t.Tail {
		return values[len(values)*9/10:]
	}
	return values
}

// Figure names what is taken of the values.
func (t Timing) Figure() string {
	if t.Tail {
		return "p95"
	}
	return "median"
}

// Values gives all of a cell's, sorted.
func (t Timing) Values(cell *experiment.CellTally) (values []float64) {
	for _, round := range cell.Rounds {
		values = append(values, t.In(round)...)
	}
	slices.Sort(values)
	return values
}

// Unobserved is the gap of a cell whose trials gave no value.
func (t Timing) Unobserved(cell *experiment.CellTally) verdict.Gap {
	text := fmt.Sprintf("%s was measured in none of %s", t.Name, page.Quantity(cell.Trials, "trial"))
	switch share := t.share(cell); {
	case t.OfFailures && share == 0:
		text = fmt.Sprintf("%s never failed, and its times cannot be set against those of failures", t.Name)
	case share == 0:
		text = fmt.Sprintf("all %s failed, and their times cannot be set against those of passes", page.Quantity(cell.Trials, "trial"))
	}
	return verdict.Gap{Latency: t.Name, Why: verdict.Unobserved, Text: text}
}

// LatencyNames lists what either cell measured, with the whole trial last.
func LatencyNames(first, second *experiment.CellTally) []string {
	names := slices.AppendSeq(slices.Collect(maps.Keys(first.Evidence.Latencies)), maps.Keys(second.Evidence.Latencies))
	slices.Sort(names)
	return append(slices.Compact(names), summary.TrialLatency)
}

// CheckMeasure refuses a name that no step of a scenario's one arm measures.
func CheckMeasure(written *scenario.Scenario, name string) error {
	arm := written.Arms[0]
	names := append(measuresIn(slices.Concat(written.BeforeEach, arm.BeforeEach, arm.Steps, arm.AfterEach, written.AfterEach)), summary.TrialLatency)
	if slices.Contains(names, name) {
		return nil
	}
	return fault.Inputf("--measure: %s has no latency `%s`; it has %s", written.Name, name, strings.Join(slices.Compact(names), ", "))
}

func measuresIn(steps []scenario.Step) (names []string) {
	for _, step := range steps {
		if names = append(names, measuresIn(slices.Concat(step.Together...))...); step.Measure != "" {
			names = append(names, step.Measure)
		}
	}
	return names
}

// Number is null in JSON where it is unknown, or rests on a wait that timed out.
type Number float64

// MarshalJSON implements json.Marshaler.
func (n Number) MarshalJSON() ([]byte, error) {
	if math.IsNaN(float64(n)) || math.IsInf(float64(n), 0) {
		return []byte("null"), nil
	}
	return json.Marshal(float64(n))
}

// Ratio is the second cell's median over the first's, in the rounds in which both have a value.
type Ratio struct {
	Timing
	FirstMS  Number `json:"base_median_ms"`
	SecondMS Number `json:"head_median_ms"`
	Ratio    Number `json:"ratio"`
	// Low and High are 0 and +Inf while there are too few rounds.
	Low    Number `json:"ratio_low"`
	High   Number `json:"ratio_high"`
	Rounds int    `json:"rounds"`
}

// Ratio takes its interval from the rounds' own ratios. Neither what a container's trials share nor a host that
// drifts can favour a cell there.
func (t Timing) Ratio(first, second *experiment.CellTally, alpha float64, sequential bool) Ratio {
	var firsts, seconds, ratios []float64
	for round, other := range Together(first, second) {
		if a, b := t.In(round), t.In(other); len(a) > 0 && len(b) > 0 {
			firsts, seconds, ratios = append(firsts, a...), append(seconds, b...), append(ratios, over(stats.Median(b), stats.Median(a)))
		}
	}
	for _, values := range [][]float64{firsts, seconds, ratios} {
		slices.Sort(values)
	}
	a, b := stats.Median(firsts), stats.Median(seconds)
	r := Ratio{Timing: t, FirstMS: Number(a), SecondMS: Number(b), Ratio: Number(over(b, a)), High: Number(math.Inf(1)), Rounds: len(ratios)}
	// Two waits that both timed out may have been any length.
	if interval, ok := stats.MedianIntervalAt(ratios, alpha, sequential); ok && !r.BothTimedOut() {
		// Where values lie in two clumps, small rounds can all miss what the whole shows.
		r.Low, r.High = min(Number(interval.Low), r.Ratio), max(Number(interval.High), r.Ratio)
	}
	return r
}

func over(a, b float64) float64 {
	if a == b || math.Abs(a-b) < finestMS {
		return 1
	}
	return max(a, finestMS/2) / max(b, finestMS/2)
}

// BothTimedOut reports whether neither median is known.
func (r Ratio) BothTimedOut() bool {
	return math.IsInf(float64(r.FirstMS), 1) && math.IsInf(float64(r.SecondMS), 1)
}

// Fold is the larger median over the smaller, and 1 without any.
func (r Ratio) Fold() float64 {
	if r.Rounds == 0 {
		return 1
	}
	return float64(max(r.Ratio, 1/r.Ratio))
}

// Direction is 1 if the second is shown to be the slower, -1 if the faster, and else 0.
func (r Ratio) Direction() int {
	switch {
	case r.Low > 1:
		return 1
	case r.High < 1:
		return -1
	}
	return 0
}

// Moved reports whether the medians are shown to differ, and seem to by more than a margin such as 0.1.
func (r Ratio) Moved(margin float64) bool { return r.Direction() != 0 && r.Fold() > 1+margin }

// Within reports whether neither median can be above the other by more than the margin.
func (r Ratio) Within(margin float64) bool { return float64(max(r.High, 1/r.Low)) <= 1+margin }

//go:build soak

package agent_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/backend/docker/image"
)

func median[T ~int64 | ~float64](values []T) T {
	return slices.Sorted(slices.Values(values))[len(values)/2]
}

// It needs an idle machine with two cores. The subject times its window by its own clock too.
func TestPlantedWindowsReadTrue(t *testing.T) {
	c := start(t, options{})
	for _, window := range []time.Duration{500 * time.Microsecond, 5 * time.Millisecond, 50 * time.Millisecond} {
		var read, own, resolutions []time.Duration
		for _, trial := range c.trials(t, wire.Block{
			Count:      101,
			BeforeEach: steps(sh("subject window $TRIAL_DIR/s "+window.String()+" &"), until(exists("${TRIAL_DIR}/s")), wire.Step{Pause: 5 * time.Millisecond}),
			Steps: steps(
				with(connect("${TRIAL_DIR}/s"), func(s *wire.Step) { s.Mark = "opened" }),
				with(until(refused("${TRIAL_DIR}/s")), func(s *wire.Step) { s.Measure, s.From = "window", "opened" }),
			),
		}) {
			require.Equal(t, wire.Pass, trial.Status, trial.Message)
			lasted, err := time.ParseDuration(strings.TrimSpace(string(trial.Output)))
			require.NoError(t, err)
			read, own, resolutions = append(read, trial.Latencies[0].Duration), append(own, lasted), append(resolutions, trial.Latencies[0].Resolution)
		}
		t.Logf("planted %v: lasted %v, read %v, resolution %v", window, median(own), median(read), median(resolutions))
		assert.InDelta(t, median(own), median(read), float64(max(100*time.Microsecond, window/50)), window)
	}
}

// BenchmarkTrueAgainstHyperfine alternates the two in one container, and reports the median ratio.
func BenchmarkTrueAgainstHyperfine(b *testing.B) {
	c := start(b, options{image: image.Spec{Packages: []string{"hyperfine"}}})
	var ratios []float64
	for b.Loop() {
		began := time.Now()
		c.trials(b, wire.Block{Count: 5000, Steps: steps(run("true"))})
		own := time.Since(began)
		peer := c.trial(b, run("hyperfine", "-N", "--style=none", "--runs=5000", "true"))
		require.Equal(b, wire.Pass, peer.Status, string(peer.Output))
		ratios = append(ratios, float64(own)/float64(peer.Duration))
	}
	b.ReportMetric(median(ratios), "x-hyperfine")
}

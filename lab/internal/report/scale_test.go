package report

import (
	"fmt"
	"io"
	"runtime"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/racelab/racelab/lab/internal/describe/condition"
	"github.com/racelab/racelab/lab/internal/experiment/summary/testdata/summarytest"
	"github.com/racelab/racelab/lab/internal/store"
)

// BenchmarkReport reads, judges and writes a large run in which every failure has a signature of its own.
// MB is all that the process has ever taken from the system, so it is an upper bound.
func BenchmarkReport(b *testing.B) {
	const blockSize = 10
	for _, size := range []int{100_000, 1_000_000} {
		run := summarytest.New(b, store.Manifest{})
		for block := range size / blockSize {
			trials := summarytest.Trials(block%4, blockSize)
			for i := range trials {
				trials[i].Signature = strconv.Itoa(block*blockSize + i)
				trials[i].Latencies = []store.Latency{{Name: "window", MS: float64(block*7919%1000+i) / 10, ResolutionMS: 0.1}}
			}
			run.Add(summarytest.Cell("race", "naive", condition.Condition{condition.Load: strconv.Itoa(block % 2)}), trials...)
		}
		require.NoError(b, run.Close(store.Finished))
		for _, format := range Formats() {
			b.Run(fmt.Sprintf("%s/%d", format, size), func(b *testing.B) {
				for b.Loop() {
					stored, err := store.Open(run.Dir())
					require.NoError(b, err)
					require.NoError(b, Write(io.Discard, format, summarytest.Judge(b, stored)))
				}
				var memory runtime.MemStats
				runtime.ReadMemStats(&memory)
				b.ReportMetric(float64(memory.Sys)/1e6, "MB")
			})
		}
	}
}

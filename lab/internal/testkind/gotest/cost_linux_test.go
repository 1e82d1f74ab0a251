package gotest

import (
	"path"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/racelab/racelab/lab/internal/labtest"
)

// hotLoop is the worst case: its statements are a few instructions each, and it waits for nothing.
const hotLoop = `package m

import "testing"

func TestSieve(t *testing.T) {
	const size = 1 << 16
	for range 200 {
		composite, primes := make([]bool, size), 0
		for n := 2; n < size; n++ {
			if composite[n] {
				continue
			}
			primes++
			for multiple := n * n; multiple < size; multiple += n {
				composite[multiple] = true
			}
		}
		if primes != 6542 {
			t.Fatal(primes)
		}
	}
}
`

// BenchmarkHookCost gives the time of a rewritten test as a multiple of its plain time.
func BenchmarkHookCost(b *testing.B) {
	dir := labtest.Write(b, b.TempDir(), files{"go.mod": "module m\n\ngo 1.22\n", "m_test.go": hotLoop})
	runs, out, err := compile(b, dir, "go test")
	require.NoError(b, err)
	rewritten := buildHooked(b, dir, "go test")
	plain := *rewritten
	plain.binary = path.Join(out, path.Base(runs[0].Args[0]))
	timed := func(h *hooked, trace bool) float64 {
		start := time.Now()
		require.True(b, h.run("TestSieve", "none", trace).passed)
		return time.Since(start).Seconds()
	}
	var base, unheld, traced float64
	for b.Loop() {
		base, unheld, traced = base+timed(&plain, false), unheld+timed(rewritten, false), traced+timed(rewritten, true)
	}
	b.ReportMetric(unheld/base, "unheld/plain")
	b.ReportMetric(traced/base, "traced/plain")
}

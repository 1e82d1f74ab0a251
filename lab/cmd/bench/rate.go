package main

import (
	"context"
	"errors"
	"fmt"
	"os"
)

const timersDir = "lab/cmd/bench/testdata/timers"

// rates gives the trials a second of a search, on correct tests that wait for timers, against another revision's.
func (b *bench) rates() table {
	const target = 10
	var ratios []float64
	t := table{columns: []string{"trials a second", "the peer's", "ratio"}}
	for _, test := range []string{"TestHeartbeats", "TestRetriesWithBackoff", "TestLeaseExpires", "TestSlowServer", "TestBatchesByTime"} {
		t.rows = append(t.rows, row{name: test, measure: func(ctx context.Context) ([]string, bool, error) {
			if err := b.buildPeer(ctx); err != nil {
				return nil, false, err
			}
			var rates []float64
			for _, program := range []string{"racelab", "peer"} {
				a, err := b.ask(ctx, program, b.path("timers"), "hunt", "--budget", "15s", "--", "go", "test", "-run", "^"+test+"$", ".")
				if err != nil {
					return nil, false, err
				}
				rates = append(rates, float64(a.Hunt.Coverage.Trials)/a.Hunt.Coverage.SpentMS*1000)
			}
			ratios = append(ratios, rates[0]/rates[1])
			return []string{fmt.Sprintf("%.1f", rates[0]), fmt.Sprintf("%.1f", rates[1]), fmt.Sprintf("%.1fx", rates[0]/rates[1])}, true, nil
		}})
	}
	t.total = func() (string, bool) {
		if len(ratios) == 0 {
			return "Nothing was measured.", false
		}
		return fmt.Sprintf("Median ratio: %.1fx. The target is %dx.", median(ratios), target), median(ratios) >= target
	}
	return t
}

func (b *bench) buildPeer(ctx context.Context) error {
	if b.peer == "" {
		return errors.New("give -peer, the revision to measure against")
	}
	if _, err := os.Stat(b.path("peer")); err == nil {
		return nil
	}
	source := b.path("peer-source")
	return errors.Join(
		os.CopyFS(b.path("timers"), os.DirFS(timersDir)),
		tool(ctx, ".", nil, "git", "clone", "--quiet", "--no-checkout", ".", source),
		tool(ctx, source, nil, "git", "checkout", "--quiet", "--detach", b.peer),
		tool(ctx, source, nil, "go", "build", "-o", b.path("peer"), "./lab/cmd/racelab"),
	)
}

package summary

import (
	"github.com/racelab/racelab/lab/internal/stats"
	"github.com/racelab/racelab/lab/internal/store"
)

// Of reads a run's trials once, keeping a few numbers of each, and summarises them.
func Of(run *store.Run) (*Summary, error) {
	tallies := make(map[string]*tally, len(run.Cells))
	var ordered []*tally
	for _, cell := range run.Cells {
		if tallies[cell.ID] == nil {
			tallies[cell.ID] = newTally(cell)
			ordered = append(ordered, tallies[cell.ID])
		}
	}
	err := run.Trials(func(trial store.Trial) error {
		tallies[trial.Cell].add(trial)
		return nil
	})
	if err != nil {
		return nil, err
	}

	shareQuietTests(ordered)

	containers := make(map[int]store.Container, len(run.Containers))
	for _, container := range run.Containers {
		containers[container.Number] = container
	}
	for _, block := range run.Blocks {
		if t := tallies[block.Cell]; t != nil {
			t.usage.add(block.Usage, containers[block.Container].Observed)
		}
	}

	sum := &Summary{Format: store.Format, Run: run.Dir, Cells: []Cell{}, Warnings: runWarnings(run), Intervals: ClopperPearson}
	if run.Manifest.Sequential {
		sum.Intervals = Robbins
	}
	for _, t := range ordered {
		cell := t.cell(run.Manifest.Sequential, containers)
		cell.Doubts = doubts(t, &cell, run.Manifest, len(ordered))
		cell.Warnings = make([]string, len(cell.Doubts))
		for i, doubt := range cell.Doubts {
			cell.Warnings[i] = doubt.String()
		}
		if cell.Stored.Stage == "" {
			sum.Cells = append(sum.Cells, cell)
		} else {
			sum.Staged = append(sum.Staged, cell)
		}
	}
	return sum, nil
}

// Count gives failures of trials their rate and interval. Sequential says that the results could
// decide when the trials stopped.
func Count(failures, trials int, sequential bool) Counts {
	return Counts{Trials: trials, Failures: failures}.withRate(sequential)
}

func (c Counts) withRate(sequential bool) Counts {
	if c.Trials == 0 {
		return c
	}
	method := stats.ClopperPearson
	if sequential {
		method = stats.Robbins
	}
	interval := method(c.Failures, c.Trials)
	c.Rate, c.RateLow, c.RateHigh = new(float64(c.Failures)/float64(c.Trials)), &interval.Low, &interval.High
	return c
}

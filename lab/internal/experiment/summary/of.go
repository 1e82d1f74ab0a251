package summary

import (
	"slices"

	"github.com/samber/lo"

	"github.com/racelab/racelab/lab/internal/stats"
	"github.com/racelab/racelab/lab/internal/store"
)

// Of reads a run's trials once, keeping a few numbers of each, and summarises them.
func Of(run *store.Run) (*Summary, error) {
	cells := lo.UniqBy(run.Cells, func(cell store.Cell) string { return cell.ID })
	ordered := lo.Map(cells, func(cell store.Cell, _ int) *tally { return newTally(cell) })
	tallies := lo.KeyBy(ordered, func(t *tally) string { return t.ID })
	err := run.Trials(func(trial store.Trial) error {
		tallies[trial.Cell].add(trial)
		return nil
	})
	if err != nil {
		return nil, err
	}
	shareQuietTests(ordered)

	containers := lo.KeyBy(run.Containers, func(c store.Container) int { return c.Number })
	var whole usage
	for _, block := range run.Blocks {
		whole.add(block.Usage, containers[block.Container].Observed)
		if t := tallies[block.Cell]; t != nil {
			t.usage.add(block.Usage, containers[block.Container].Observed)
		}
	}

	sum := &Summary{Format: store.Format, Run: run.Dir, Cells: []Cell{}, Warnings: runWarnings(run), Intervals: ClopperPearson, Origin: originOf(run)}
	if run.Manifest.Sequential {
		sum.Intervals = Robbins
	}
	for _, t := range ordered {
		t.usage.fillFrom(whole)
		t.finish(run.Manifest.Sequential, containers)
		t.Doubts = slices.Concat(t.lostTrials(run.Manifest.Ending), t.unfired(), t.suspectFailures(), t.disturbances(len(ordered)), t.coarseLatencies())
		t.Warnings = lo.Map(t.Doubts, func(d Doubt, _ int) string { return d.String() })
		if t.Stored.Stage == "" {
			sum.Cells = append(sum.Cells, t.Cell)
		} else {
			sum.Staged = append(sum.Staged, t.Cell)
		}
	}
	// A page shows no warning of a staged cell, and a search can have no others.
	if cause := BrokenEnvironment(sum.Staged); cause != "" && len(sum.Cells) == 0 {
		sum.Warnings = append(sum.Warnings, brokenDoubt(cause).String())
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
	interval := stats.RateInterval(c.Failures, c.Trials, sequential)
	c.Rate, c.RateLow, c.RateHigh = new(float64(c.Failures)/float64(c.Trials)), &interval.Low, &interval.High
	return c
}

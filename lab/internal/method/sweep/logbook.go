package sweep

import (
	"github.com/samber/lo"

	"github.com/racelab/racelab/lab/internal/experiment"
	"github.com/racelab/racelab/lab/internal/experiment/summary"
	"github.com/racelab/racelab/lab/internal/stats/gate"
	"github.com/racelab/racelab/lab/internal/store"
	"github.com/racelab/racelab/lab/internal/store/privacy"
)

// logbook sorts a sweep's trials into what the gate needs. A running sweep and its verdict both ask
// a logbook, so the two cannot differ.
type logbook struct {
	stored   *Stored
	baseline *Baseline // nil on the first night
	accepted map[string]BaselineCell
	run      *store.Run // for a running sweep, as it stood at the start
	tally    *experiment.Tally
	private  *privacy.Filter // a baseline has names only as this masks them
}

func openLogbook(run *store.Run, tally *experiment.Tally) (logbook, error) {
	stored, baseline, err := readStored(run)
	return logbook{stored: stored, baseline: baseline, accepted: baseline.ByID(), run: run, tally: tally, private: privacy.Of(run.Manifest)}, err
}

// sample is one round of a cell or of its stage. The screen is round 0.
func (l logbook) sample(id string, round int, by *sorter) gate.Sample {
	r := l.tally.Cell(id).Round(round)
	split := map[string]gate.Split{summary.TrialLatency: {}}
	for name := range r.Latencies {
		if name == summary.TrialLatency || l.stored.Rule > gate.ThirdRule {
			split[name] = gate.Split{Passed: r.PassedMS[name], Failed: r.FailedMS[name]}
		}
	}
	return gate.Sample{
		Trials: r.Trials, Failures: r.Failures, Latency: r.Latencies, Failed: by.tests(r.TestFailures), Kinds: by.count(r.Ways, r.Trials),
		Split: split,
	}
}

func (l logbook) sorter(id string) *sorter {
	return newSorter(l.accepted[id], l.tally.Cell(id), l.private)
}

// screened counts a cell's trials before any confirmation.
func (l logbook) screened(id string) int { return l.tally.Score(id).Trials }

func staged(id, stage string) string { return id + "#" + stage }

// owed is how many trials one side of a round still lacks.
func (l logbook) owed(cell *PlannedCell, stage string, round int) int {
	if stage == StageBaseline && cell.Rebuilt.From == FromNowhere {
		return 0
	}
	return max(0, cell.roundSize(round)-l.tally.Cell(staged(cell.ID, stage)).Round(round).Trials)
}

func (l logbook) planned(id string) *PlannedCell {
	cell, _ := lo.Find(l.stored.Cells, func(c *PlannedCell) bool { return c.ID == id })
	return cell
}

// suspects applies the gate's rule to the trials so far.
func (l logbook) suspects() []gate.Suspect {
	var cells []*gate.Cell
	otherImage := l.otherImages()
	// Each shard of a merged run has a host of its own.
	shardOf := lo.Associate(l.run.Cells, func(cell store.Cell) (string, int) { return cell.ID, cell.Host })
	for _, planned := range l.stored.Cells {
		accepted, known := l.accepted[planned.ID]
		if !known || planned.Recipe != "" {
			continue
		}
		by := l.sorter(planned.ID)
		cell := &gate.Cell{ID: planned.ID, Shard: shardOf[planned.ID], Stored: accepted.sample(), Tonight: l.sample(planned.ID, 0, by)}
		cell.Stored.Kinds, cell.StandIn = by.stored(), planned.Rebuilt.Differs != "" || otherImage[planned.ID]
		if planned.Rebuilt.From == FromNowhere {
			cell.Band = &l.stored.Band
		}
		for round := 1; l.owed(planned, StageConfirm, round)+l.owed(planned, StageBaseline, round) == 0; round++ {
			cell.Rounds = append(cell.Rounds, gate.Round{
				Tonight:  l.sample(staged(cell.ID, StageConfirm), round, by),
				Baseline: l.sample(staged(cell.ID, StageBaseline), round, by),
			})
		}
		cells = append(cells, cell)
	}
	// Every shard has the whole baseline, so all correct for the same number of measures.
	size := gate.Size{Shards: max(lo.FromPtr(l.run.Manifest.Shards).Of, 1)}
	for _, accepted := range l.accepted {
		size.Measures += accepted.measures(l.stored.Rule)
	}
	return gate.Judge(l.stored.Rule, cells, size)
}

package trial

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"

	"github.com/racelab/racelab/lab/internal/agent/hold"
	"github.com/racelab/racelab/lab/internal/agent/hook"
	"github.com/racelab/racelab/lab/internal/agent/wire"
)

// readTable gives nil for a build that was not rewritten.
func readTable() (*wire.Table, error) {
	text, err := os.ReadFile(path.Join(wire.BinDir, wire.TableFile))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	var table wire.Table
	err = json.Unmarshal(text, &table)
	table.Index()
	return &table, err
}

// aimAtStatements prepares the block's statement holds and its trace.
func (b *block) aimAtStatements() error {
	if !b.Trace && b.Skipping == nil && b.Pinning == nil && !slices.ContainsFunc(b.Holds, wire.Hold.OnStatement) {
		return nil
	}
	table, err := b.lab.table()
	if table == nil || err != nil {
		return err
	}
	b.statements = hold.NewStatements(table, b.Holds, b.Trace, b.Skipping)
	if b.statements.CountsFromEnd() && b.habit.counts == nil {
		unheld, request := *b, *b.Block
		request.Holds, request.Watch = nil, false
		unheld.Block, unheld.statements = &request, hold.NewStatements(table, nil, true, b.Skipping)
		trial, err := unheld.runTrial(b.First)
		if err != nil {
			return err
		}
		if trial.Trace != nil {
			b.habit.counts = trial.Trace.Counts
		}
	}
	b.statements.Counts = b.habit.counts
	return nil
}

// beginHolds starts the trial's holds of both kinds on one clock. end puts what they did in the trial.
func (b *block) beginHolds(trial *wire.Trial) (end func(v *verdict), err error) {
	clock := new(hook.Clock)
	clock.Start()
	var shared *hold.Shared
	if b.statements != nil {
		if shared, err = b.statements.Begin(hook.File); err != nil {
			return nil, fmt.Errorf("set up the holds on statements: %w", err)
		}
		clock = &shared.Clock
	}
	holder := b.lab.holder
	if holder != nil {
		holder.Begin(b.Holds, b.Watch, clock)
	}
	return func(v *verdict) {
		trial.Held = make([]int, len(b.Holds))
		if holder != nil {
			trial.Held, trial.Calls = holder.End()
		}
		if shared != nil {
			shared.End(trial, v.failed)
		}
		if trial.Skipping != nil && trial.Skipping.OutOfTime {
			*v = verdict{failed: true, timedOut: true, outcome: wire.OutcomeTimeout, message: "the time limit came"}
		}
	}, nil
}

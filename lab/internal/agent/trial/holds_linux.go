package trial

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/racelab/racelab/lab/internal/agent/hold"
	"github.com/racelab/racelab/lab/internal/agent/hook"
	"github.com/racelab/racelab/lab/internal/agent/jvm"
	"github.com/racelab/racelab/lab/internal/agent/lines"
	"github.com/racelab/racelab/lab/internal/agent/node"
	"github.com/racelab/racelab/lab/internal/agent/wire"
)

// readTable gives nil for a project that has no statements to hold.
func readTable() (*wire.Table, error) {
	text, err := os.ReadFile(path.Join(wire.BinDir, wire.TableFile))
	if errors.Is(err, fs.ErrNotExist) {
		table, _ := lines.Read(os.DirFS(wire.WorkDir))
		return table, nil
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
	if !b.Trace && b.Skipping == nil && (b.Pinning == nil || !b.memo.runsGoTests) && !slices.ContainsFunc(b.Holds, wire.Hold.OnStatement) {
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
		unheld.Block, unheld.statements = &request, b.statements.Counting()
		trial, err := unheld.runTrial(b.First)
		if err != nil {
			return err
		}
		if trial.Trace != nil {
			if table.Lines {
				lines.Adopt(table, trial.Trace)
			}
			b.habit.counts = trial.Trace.Counts
		}
	}
	b.statements.Counts = b.habit.counts
	return nil
}

// beginHolds starts the trial's holds of both kinds on one clock. end puts what they did in the trial.
func (b *block) beginHolds(a *attempt, trial *wire.Trial) (end func(v *verdict), err error) {
	clock := new(hook.Clock)
	clock.Start()
	var shared *hold.Shared
	endLines := func() {}
	if b.statements != nil {
		if onLines := b.statements.OnLines(clock); onLines != nil {
			endLines, err = beginLines(a, onLines, trial)
		} else if shared, err = b.statements.Begin(hook.File); err == nil {
			clock = &shared.Clock
		}
	}
	if err != nil {
		return nil, fmt.Errorf("set up the holds on statements: %w", err)
	}
	if b.Skipping != nil { // the race detector's sleep at exit is idle time too, and out of the runtime's sight
		own, _ := a.environment().get("GORACE")
		a.setEnv("GORACE=" + strings.TrimSpace("atexit_sleep_ms=0 "+own))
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
		if endLines(); shared != nil {
			shared.End(trial, v.failed)
		}
		if trial.Skipping != nil && trial.Skipping.OutOfTime {
			*v = verdict{failed: true, timedOut: true, outcome: wire.OutcomeTimeout, message: "the time limit came"}
		}
	}, nil
}

// beginLines has the trial's JVMs and Node processes heed its holds.
func beginLines(a *attempt, onLines *lines.Trial, trial *wire.Trial) (end func(), err error) {
	plain := a.environment()
	ofJVM, endJVM, err := jvm.Begin(onLines, plain.get)
	if err != nil {
		return nil, err
	}
	ofNode, endNode, err := node.Begin(onLines, plain.get)
	if err != nil {
		endJVM()
		return nil, err
	}
	a.setEnv(slices.Concat(ofJVM, ofNode)...)
	return func() {
		endJVM()
		endNode()
		onLines.End(trial)
		// A JVM of after_each would find nobody to connect to.
		for _, entry := range ofJVM {
			key, _, _ := strings.Cut(entry, "=")
			own, _ := plain.get(key)
			a.setEnv(key + "=" + own)
		}
	}, nil
}

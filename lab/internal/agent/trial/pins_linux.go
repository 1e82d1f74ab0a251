package trial

import (
	"fmt"

	"github.com/racelab/racelab/lab/internal/agent/hold"
	"github.com/racelab/racelab/lab/internal/agent/wire"
)

// aimPins finds the places of the block's pins in this build.
func (b *block) aimPins() error {
	if b.Pinning == nil {
		return nil
	}
	var table *wire.Table
	var err error
	if b.memo.runsGoTests {
		table, err = b.lab.table()
	}
	if table != nil && b.lab.ownFiles == nil {
		b.lab.ownFiles = hold.OwnFiles(table)
	}
	b.pins = hold.NewPins(b.Pinning, table, b.lab.ownFiles)
	return err
}

// beginPins gives the pins to the trial's steps. end puts what they did in the trial.
func (b *block) beginPins(a *attempt, trial *wire.Trial) (end func(), err error) {
	if b.pins == nil {
		return func() {}, nil
	}
	env, err := b.pins.Begin(a.environment().get)
	if err != nil {
		return nil, fmt.Errorf("set up the pins: %w", err)
	}
	a.setEnv(env...)
	return func() { b.pins.End(trial) }, nil
}

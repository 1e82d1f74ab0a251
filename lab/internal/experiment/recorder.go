package experiment

import "github.com/racelab/racelab/lab/internal/store"

// recorder is a store.Writer, or discard.
type recorder interface {
	Dir() string
	Update(change func(*store.Manifest)) error
	Cell(cell store.Cell) error
	Container(container store.Container) error
	Block(block store.Block) error
	Trial(trial store.Trial) error
	Output(text []byte) (string, error)
	Close(ending store.Ending) error
}

// discard lets a simulation run millions of trials without a disk.
type discard struct{}

func (discard) Dir() string                        { return "" }
func (discard) Update(func(*store.Manifest)) error { return nil }
func (discard) Cell(store.Cell) error              { return nil }
func (discard) Container(store.Container) error    { return nil }
func (discard) Block(store.Block) error            { return nil }
func (discard) Trial(store.Trial) error            { return nil }
func (discard) Output([]byte) (string, error)      { return "", nil }
func (discard) Close(store.Ending) error           { return nil }

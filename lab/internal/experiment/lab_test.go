package experiment_test

import (
	"context"
	"encoding/json"
	"net"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/describe/plan"
	"github.com/racelab/racelab/lab/internal/experiment"
	"github.com/racelab/racelab/lab/internal/store"
)

// scriptedLab speaks the agent's protocol, with trials that a test decides.
type scriptedLab struct {
	// trial gives nil to end the container.
	trial      func(cpuset []int, block wire.Block, number int) *wire.Trial
	dropLimits bool
	spentAfter int // the trial after which a container is given up

	mu            sync.Mutex
	started, open int
	insides       []net.Conn
}

type scriptedStream struct {
	net.Conn
	lab *scriptedLab
}

func (s scriptedStream) Why(context.Context) string { return "it was killed" }

func (s scriptedStream) Close() error {
	s.lab.mu.Lock()
	defer s.lab.mu.Unlock()
	s.lab.open--
	return s.Conn.Close()
}

func (*scriptedLab) CPUs() int                                 { return 2 }
func (*scriptedLab) Prepare(context.Context, *plan.Cell) error { return nil }

func (l *scriptedLab) Start(_ context.Context, cell *plan.Cell, cpuset []int) (*experiment.Started, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.started++
	l.open++
	observed := wire.Observed{CPUSet: []int{0, 1}, Processes: new(int64(100))}
	if !l.dropLimits {
		if cpuset != nil {
			observed.CPUSet = cpuset
		}
		if quota := cell.Condition.CPUs(); quota > 0 {
			observed.CPUs = &quota
		}
	}
	host, inside := net.Pipe()
	l.insides = append(l.insides, inside)
	go l.serve(inside, observed)
	return &experiment.Started{Stream: scriptedStream{host, l}}, nil
}

func (l *scriptedLab) serve(conn net.Conn, observed wire.Observed) {
	defer conn.Close()
	requests := make(chan wire.Request, 16)
	go func() {
		defer close(requests)
		for decoder := json.NewDecoder(conn); ; {
			var request wire.Request
			if decoder.Decode(&request) != nil {
				return
			}
			requests <- request
		}
	}()
	events := json.NewEncoder(conn)
	for request := range requests {
		if request.Setup != nil {
			_ = events.Encode(wire.Event{Ready: &observed})
		}
		if block := request.Block; block != nil {
			for number := block.First; number < block.First+block.Count; number++ {
				trial := l.trial(observed.CPUSet, *block, number)
				if trial == nil {
					return
				}
				_ = events.Encode(wire.Event{Trial: trial})
				if number == l.spentAfter {
					_ = events.Encode(wire.Event{Done: &wire.Usage{}, Spent: true})
					return
				}
			}
			_ = events.Encode(wire.Event{Done: &wire.Usage{}})
		}
	}
}

func always(trial wire.Trial) *scriptedLab {
	return &scriptedLab{trial: func([]int, wire.Block, int) *wire.Trial { return &trial }}
}

var passing = wire.Trial{Status: wire.Pass, Outcome: wire.OutcomePass}

type fixture struct {
	*experiment.Runner
	writer *store.Writer
	cells  []*plan.Cell
}

func setUp(t *testing.T, lab experiment.Lab, jobs int, scenario string) fixture {
	t.Helper()
	subject, err := plan.Load(store.Subject{ID: "s", Name: "race", AsRun: "format: 1\nname: race\ncommand: [x]\n" + scenario})
	require.NoError(t, err)
	var f fixture
	f.cells, err = plan.Cells(subject)
	require.NoError(t, err)
	f.writer, err = store.Create(t.TempDir(), "race", store.Manifest{})
	require.NoError(t, err)
	f.Runner, err = experiment.New(lab, f.writer, jobs)
	require.NoError(t, err)
	t.Cleanup(f.Close)
	return f
}

func (f fixture) runAll(t *testing.T) error {
	return f.Run(t.Context(), plan.Blocks(f.cells, nil, 1), nil)
}

func (f fixture) stored(t *testing.T) (*store.Run, []store.Trial) {
	t.Helper()
	run, err := store.Open(f.writer.Dir())
	require.NoError(t, err)
	var trials []store.Trial
	require.NoError(t, run.Trials(func(trial store.Trial) error {
		trials = append(trials, trial)
		return nil
	}))
	return run, trials
}

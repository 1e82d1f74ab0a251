// Package trial is the agent's work: it prepares a container, and runs blocks of trials in it.
package trial

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/racelab/racelab/lab/internal/agent/wire"
)

// Events of quick trials travel together, since each write wakes the engine and racelab, which then
// compete with the next trial.
const batchTime = 25 * time.Millisecond

// errStopped unwinds a block that racelab has abandoned.
var errStopped = errors.New("stopped")

// faultError ends a setup or a block. Any other error spoils only one trial.
type faultError struct{ wire.Fault }

func (f *faultError) Error() string { return f.Message }

func faultf(kind wire.FaultKind, format string, args ...any) error {
	return &faultError{wire.Fault{Kind: kind, Message: fmt.Sprintf(format, args...)}}
}

// spentError ends a container in which later trials would fail for what an earlier one did.
type spentError struct{ error }

func isFault(err error) bool { return errors.As(err, new(*faultError)) }

func faultEvent(err error) wire.Event {
	if fault, ok := errors.AsType[*faultError](err); ok {
		return wire.Event{Fault: &fault.Fault}
	}
	return wire.Event{Fault: &wire.Fault{Kind: wire.BadSetup, Message: err.Error()}}
}

type order struct {
	wire.Request
	stop *atomic.Bool
}

// Serve answers requests, and exits the process as soon as they end. It must run on the first thread.
func Serve(in io.Reader, out io.Writer) error {
	l, err := newLab()
	if err != nil {
		return err
	}
	l.catchSignals(false)
	orders := make(chan order, 1024)
	go l.read(in, orders)
	events := newSender(out)
	idle := time.NewTicker(5 * tick)
	for {
		select {
		case <-idle.C:
			l.children.Reap()
		case next := <-orders:
			idle.Stop()
			if err := l.answer(next, events.send); err != nil {
				l.killDescendants()
				return err
			}
			idle.Reset(5 * tick)
		}
	}
}

func (l *lab) read(in io.Reader, orders chan<- order) {
	stop := new(atomic.Bool)
	for decoder := json.NewDecoder(in); ; {
		var request wire.Request
		switch err := decoder.Decode(&request); {
		case errors.Is(err, io.EOF):
			l.exit(0)
		case err != nil:
			fmt.Fprintln(os.Stderr, "racelab agent: read a request:", err)
			l.exit(4)
		case request.Stop:
			stop.Store(true)
		default:
			stop = new(atomic.Bool)
			orders <- order{request, stop}
		}
	}
}

// answer returns an error when the container can serve no further request.
func (l *lab) answer(next order, send func(wire.Event)) error {
	var last wire.Event
	var err error
	switch {
	case next.Setup != nil && l.setup == nil:
		last.Ready, err = l.prepare(next.Setup)
	case next.Block != nil && l.ready:
		last.Done, err = l.runBlock(next.Block, next.stop, func(t *wire.Trial) { send(wire.Event{Trial: t}) })
	default:
		err = errors.New("the agent takes one setup that succeeds, and then blocks")
	}
	if last.Spent = errors.As(err, new(spentError)); last.Spent {
		send(last)
		return err
	}
	if err != nil {
		last = faultEvent(err)
	}
	send(last)
	return nil
}

// sender ignores errors from writing: racelab has gone then, and stdin is about to close.
type sender struct {
	mu      sync.Mutex
	out     *bufio.Writer
	encoder *json.Encoder
	flushed time.Time
	overdue *time.Timer // flushes during a trial that turns out to be long
}

func newSender(out io.Writer) *sender {
	s := &sender{out: bufio.NewWriterSize(out, 1<<16)}
	s.encoder = json.NewEncoder(s.out)
	s.overdue = time.AfterFunc(batchTime, s.flush)
	return s
}

func (s *sender) flush() {
	s.mu.Lock()
	defer s.mu.Unlock()
	_ = s.out.Flush()
}

func (s *sender) send(event wire.Event) {
	s.mu.Lock()
	defer s.mu.Unlock()
	first := s.out.Buffered() == 0
	_ = s.encoder.Encode(event)
	if event.Trial == nil || time.Since(s.flushed) >= batchTime {
		s.overdue.Stop()
		_ = s.out.Flush()
		s.flushed = time.Now()
	} else if first {
		s.overdue.Reset(4 * batchTime)
	}
}

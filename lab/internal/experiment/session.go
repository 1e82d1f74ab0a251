package experiment

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/describe/plan"
)

// A connection that was cut often comes back.
const (
	startAttempts = 4
	startBackoff  = time.Second
)

// session is the conversation with one container's agent.
type session struct {
	key    key
	number int
	stream Stream
	events chan wire.Event // closed when the stream ends
	closed chan struct{}
	close  func()
}

// lostError says that the agent can no longer be heard.
type lostError struct{ why string }

func (e *lostError) Error() string { return "lost the container: " + e.why }

func newSession(key key, stream Stream) *session {
	s := &session{key: key, stream: stream, events: make(chan wire.Event, 4), closed: make(chan struct{})}
	s.close = sync.OnceFunc(func() {
		close(s.closed)
		// The engine removes what is left when racelab ends, so a failure here loses nothing.
		_ = stream.Close()
	})
	go s.listen()
	return s
}

func (s *session) listen() {
	defer close(s.events)
	decoder := json.NewDecoder(s.stream)
	for {
		var event wire.Event
		if decoder.Decode(&event) != nil {
			return
		}
		select {
		case s.events <- event:
		case <-s.closed:
			return
		}
	}
}

// endedIdle is for a session between blocks, whose agent has nothing to say.
func (s *session) endedIdle() bool {
	select {
	case <-s.events:
		return true
	default:
		return false
	}
}

// send gives up on a stalled connection. A failure shows in the next receive.
func (s *session) send(request wire.Request) {
	line, _ := json.Marshal(request) // plain data always encodes
	written := make(chan struct{})
	go func() {
		defer close(written)
		_, _ = s.stream.Write(append(line, '\n'))
	}()
	select {
	case <-written:
	case <-time.After(5 * time.Second):
	}
}

// receive waits long enough for a trial and both its hooks to reach their time limit.
func (s *session) receive(ctx context.Context, timeout time.Duration) (wire.Event, error) {
	patience := 3*timeout + time.Minute
	silence := time.NewTimer(patience)
	defer silence.Stop()
	select {
	case <-ctx.Done():
		return wire.Event{}, ctx.Err()
	case <-silence.C:
		return wire.Event{}, &lostError{fmt.Sprintf("the agent said nothing for %v", patience)}
	case event, open := <-s.events:
		switch {
		case ctx.Err() != nil:
			return wire.Event{}, ctx.Err()
		case !open:
			return wire.Event{}, &lostError{s.stream.Why(ctx)}
		case event.Fault != nil:
			return wire.Event{}, &Fault{*event.Fault}
		}
		return event, nil
	}
}

// startSession tries again only once the engine has been seen to work, and never after a refusal.
func (r *Runner) startSession(ctx context.Context, cell *plan.Cell, key key, cpuset []int) (*session, error) {
	if err := r.lab.Prepare(ctx, cell); err != nil {
		return nil, err
	}
	for attempt := 1; ; attempt++ {
		s, err := r.startOnce(ctx, cell, key, cpuset)
		r.mu.Lock()
		hasWorked := r.lastContainer > 0
		r.mu.Unlock()
		refused := errors.As(err, new(*Fault)) || errors.Is(err, errNotApplied)
		if err == nil || refused || !hasWorked || attempt == startAttempts {
			return s, err
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(startBackoff):
		}
	}
}

func (r *Runner) startOnce(ctx context.Context, cell *plan.Cell, key key, cpuset []int) (*session, error) {
	started, err := r.lab.Start(ctx, cell, cpuset)
	if err != nil {
		return nil, err
	}
	s := newSession(key, started.Stream)
	started.Setup.Filtered = key.filtered
	s.send(wire.Request{Setup: &started.Setup})
	event, err := s.receive(ctx, started.Setup.Timeout)
	if err == nil && event.Ready == nil {
		err = errors.New("the agent did not answer its setup")
	}
	if err == nil {
		err = applied(cell.Condition, cpuset, *event.Ready)
	}
	if err == nil {
		r.mu.Lock()
		r.lastContainer++
		s.number = r.lastContainer
		r.mu.Unlock()
		started.Made.Number, started.Made.Observed = s.number, *event.Ready
		err = r.writer.Container(started.Made)
	}
	if err != nil {
		s.close()
		return nil, err
	}
	return s, nil
}

package docker

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/backend/docker/engine"
	"github.com/racelab/racelab/lab/internal/describe/plan"
	"github.com/racelab/racelab/lab/internal/experiment"
	"github.com/racelab/racelab/lab/internal/fault"
)

// session is the conversation with one container's agent.
type session struct {
	stream *engine.Container
	events chan wire.Event // closed when the stream ends
	closed chan struct{}
}

func newSession(stream *engine.Container) *session {
	s := &session{stream: stream, events: make(chan wire.Event, 4), closed: make(chan struct{})}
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

// Ended is for a session between blocks, whose agent has nothing to say.
func (s *session) Ended() bool {
	select {
	case <-s.events:
		return true
	default:
		return false
	}
}

// send gives up on a connection that is stuck. A failure shows in the next receive.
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
		return wire.Event{}, &experiment.LostError{Why: fmt.Sprintf("the agent said nothing for %v", patience)}
	case event, open := <-s.events:
		switch {
		case ctx.Err() != nil:
			return wire.Event{}, ctx.Err()
		case !open:
			return wire.Event{}, &experiment.LostError{Why: s.stream.Why(ctx)}
		case event.Fault != nil && event.Fault.Kind == wire.BadInput:
			return wire.Event{}, fault.Inputf("%s", event.Fault.Message)
		case event.Fault != nil:
			return wire.Event{}, &experiment.Fault{Fault: *event.Fault}
		}
		return event, nil
	}
}

// setUp gives what the agent found in its container.
func (s *session) setUp(ctx context.Context, setup wire.Setup) (wire.Observed, error) {
	s.send(wire.Request{Setup: &setup})
	event, err := s.receive(ctx, setup.Timeout)
	if err != nil {
		return wire.Observed{}, err
	}
	if event.Ready == nil {
		return wire.Observed{}, errors.New("the agent did not answer its setup")
	}
	return *event.Ready, nil
}

// Run has the agent run a block.
func (s *session) Run(ctx context.Context, block plan.Block, first int, each func(experiment.Result) bool) (experiment.Done, error) {
	request, err := block.Request()
	if err != nil {
		return experiment.Done{}, err
	}
	request.First = first
	s.send(wire.Request{Block: &request})
	for wanted, left := true, request.Count; ; {
		event, err := s.receive(ctx, request.Timeout)
		switch lost, _ := errors.AsType[*experiment.LostError](err); {
		case lost != nil && wanted && left > 0 && strings.HasPrefix(lost.Why, engine.OutOfMemory):
			// The kernel took the agent along with the trial, which is still the command's doing.
			each(resultOf(&wire.Trial{Status: wire.Fail, Outcome: wire.OutcomeOutOfMemory, Signature: wire.OutOfMemory}))
			return experiment.Done{Spent: true}, nil
		case err != nil:
			return experiment.Done{}, err
		case event.Done != nil:
			return experiment.Done{Usage: *event.Done, Spent: event.Spent}, nil
		case event.Trial != nil && wanted:
			left--
			if wanted = each(resultOf(event.Trial)); !wanted {
				s.send(wire.Request{Stop: true})
			}
		}
	}
}

// Close removes the container.
func (s *session) Close() {
	close(s.closed)
	// The engine removes what is left when racelab ends, so a failure here loses nothing.
	_ = s.stream.Close()
}

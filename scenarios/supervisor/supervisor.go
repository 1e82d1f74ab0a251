package main

import "time"

// limit is how long one worker may run.
const limit = 30 * time.Second

type outcome string

const (
	outcomeDone       outcome = "done"
	outcomeParked     outcome = "parked"
	outcomeUnfinished outcome = "ran and did not finish"
	outcomeOverran    outcome = "ran out of time"
)

// wakeRule says when a child no longer keeps its parent parked.
type wakeRule func(child *task) bool

// rowIsDone has the fault: booking the child's result may still add work under the parent.
func rowIsDone(child *task) bool { return child.done }

// resultIsBooked is the fix.
func resultIsBooked(child *task) bool { return child.status == booked }

type result struct {
	task    *task
	outcome outcome
}

type supervisor struct {
	store   store
	wakes   wakeRule
	results chan result
	added   chan struct{} // a worker has added a task
	running int

	signal, answer chan struct{} // from the child to the root, and back
}

// supervise books one result at a time, with a scheduling pass after each, and gives the root's outcome.
func supervise(wakes wakeRule) outcome {
	s := &supervisor{
		wakes:   wakes,
		results: make(chan result, 8),
		added:   make(chan struct{}, 1),
		signal:  make(chan struct{}, 1),
		answer:  make(chan struct{}, 1),
	}
	root := s.store.add("root", nil)
	var last outcome
	for s.schedule(); s.running > 0; s.schedule() {
		select {
		case <-s.added:
		case r := <-s.results:
			if r.outcome == outcomeOverran {
				return r.outcome
			}
			s.book(r)
			if r.task == root {
				last = r.outcome
			}
		}
	}
	return last
}

func (s *supervisor) book(r result) {
	s.running--
	if r.outcome == outcomeParked {
		s.store.setStatus(r.task, parked)
		return
	}
	s.store.writeReport(r.task)
	if r.task.name == "child" {
		s.store.add("review", r.task.parent)
	}
	s.store.setStatus(r.task, booked)
}

func (s *supervisor) schedule() {
	fresh, woken := s.store.claim(s.wakes)
	for _, t := range fresh {
		s.start(t, s.begin)
	}
	for _, t := range woken {
		s.start(t, s.finish)
	}
}

// start runs a worker, and a watchdog that reports it if it overruns.
func (s *supervisor) start(t *task, work func(*task) outcome) {
	s.running++
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		s.results <- result{t, work(t)}
	}()
	go func() {
		select {
		case <-ended:
		case <-time.After(limit):
			s.results <- result{t, outcomeOverran}
		}
	}()
}

func (s *supervisor) begin(t *task) outcome {
	switch t.name {
	case "root":
		s.store.add("child", t)
		s.added <- struct{}{}
		<-s.signal
		s.answer <- struct{}{}
		return outcomeParked
	case "child":
		ended := s.finish(t)
		s.signal <- struct{}{}
		<-s.answer
		return ended
	default:
		return s.finish(t)
	}
}

func (s *supervisor) finish(t *task) outcome {
	if !s.store.finish(t) {
		return outcomeUnfinished
	}
	return outcomeDone
}

package hold

import (
	"errors"
	"fmt"
	"sync"
	"syscall"
	"time"

	"github.com/racelab/racelab/lab/internal/agent/hook"
	"github.com/racelab/racelab/lab/internal/agent/wire"
)

// Supervisor starts programs under the filter and answers their calls for as long as any of their
// descendants lives. Between trials it lets every call go at once.
type Supervisor struct {
	killable bool // ask the kernel not to let signals interrupt a held call
	calls    map[uint32]familyCall

	mu        sync.Mutex
	processes processes
	trial     *trial
	// waiting has the calls that are held, and those that a signal interrupted and that will come again.
	waiting map[restart]*heldCall
	tooOld  bool // the kernel can hand a call over, but cannot let it go on
}

type familyCall struct {
	*watchedCall
	family string
}

type restart struct {
	thread uint32
	entry
}

type heldCall struct {
	listener listener
	id       uint64
	timer    *time.Timer // nil once the time is up
}

// Start checks that calls can be held here; the error says why not.
func Start() (*Supervisor, error) { return start(true) }

func start(killable bool) (*Supervisor, error) {
	s := &Supervisor{killable: killable, calls: map[uint32]familyCall{}, processes: processes{}, waiting: map[restart]*heldCall{}}
	for i := range watchedCalls {
		family, _ := wire.CallFamily(watchedCalls[i].name)
		s.calls[watchedCalls[i].number] = familyCall{&watchedCalls[i], family}
	}
	// An exec that must fail tries every part: the filter, the handover, and an answer.
	_, err := s.Spawn("", []string{""}, nil)
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.tooOld:
		return nil, errors.New("the kernel cannot let a held call go on; that needs Linux 5.5 or later")
	case !errors.Is(err, syscall.ENOENT):
		return nil, fmt.Errorf("calls cannot be held: %w", err)
	}
	return s, nil
}

// Owns reports whether pid is a helper of the supervisor. It has none that outlives Spawn.
func (s *Supervisor) Owns(int) bool { return false }

// Begin starts a trial: occurrences and the time held count from the start of the clock.
func (s *Supervisor) Begin(holds []wire.Hold, watch bool, clock *hook.Clock) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.processes.forgetTheDead()
	s.trial = newTrial(holds, watch, clock)
}

// requested lists the calls that the current trial holds.
func (s *Supervisor) requested() (calls []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.trial != nil {
		for _, h := range s.trial.holds {
			calls = append(calls, h.Call)
		}
	}
	return calls
}

// End lets go of what is still held. It says how often each hold fired, and gives the calls of a watched trial.
func (s *Supervisor) End() (held []int, calls []wire.Call) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for key, call := range s.waiting {
		if call.timer != nil {
			s.release(key, call)
		}
	}
	clear(s.waiting)
	ended := s.trial
	if s.trial = nil; ended == nil {
		return nil, nil
	}
	return ended.fired, ended.calls
}

func (s *Supervisor) serve(l listener) {
	l.wakeOnSameCPU()
	var n notification
	for goOn := true; goOn; {
		goOn = l.receive(&n) == nil && s.answer(l, &n)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for key, call := range s.waiting {
		if call.listener == l {
			delete(s.waiting, key) // the descriptor's number is about to mean something else
		}
	}
	syscall.Close(int(l))
}

func (s *Supervisor) answer(l listener, n *notification) (goOn bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	key := restart{n.thread, n.entry}
	if call := s.waiting[key]; call != nil {
		// A signal restarted it. It has been counted, and only waits out the rest of its time.
		if call.id = n.id; call.timer == nil {
			s.release(key, call)
		}
		return true
	}

	if until := s.consider(n); time.Now().Before(until) {
		call := &heldCall{listener: l, id: n.id}
		s.waiting[key] = call
		call.timer = time.AfterFunc(time.Until(until), func() {
			s.mu.Lock()
			defer s.mu.Unlock()
			if s.waiting[key] == call {
				s.release(key, call)
			}
		})
		return true
	}
	errno := l.letGo(n.id)
	if errno == syscall.ENOENT && s.trial != nil {
		s.waiting[key] = &heldCall{listener: l}
	}
	s.tooOld = s.tooOld || errno == syscall.EINVAL
	return !s.tooOld
}

func (s *Supervisor) release(key restart, call *heldCall) {
	if call.timer != nil {
		call.timer.Stop()
		call.timer = nil
	}
	if call.listener.letGo(call.id) != syscall.ENOENT {
		delete(s.waiting, key)
	}
}

// consider keeps track of the caller, and says until when to hold its call.
func (s *Supervisor) consider(n *notification) (until time.Time) {
	thread, call := int(n.thread), s.calls[n.number]
	p := s.processes.of(thread)
	switch {
	case call.number == retitle.number:
		if thread == p.pid {
			p.changedBy = thread
		}
		return until
	case call.family == "execve":
		p.changedBy = thread
	case call.family == "exit_group":
		delete(s.processes, p.pid)
	}
	if s.trial == nil || p.launcher || !s.trial.wants(call.family, p) {
		return until
	}
	c := wire.Call{Process: p.Process, PID: p.pid, ParentPID: p.parentPID, Name: call.family}
	if thread != p.pid {
		c.Thread = thread
	}
	// A rewritten test opens the hook's file, and must count its calls as the plain one does.
	if !describe(&c, call.watchedCall, n) || c.On == hook.File {
		return until
	}
	return s.trial.admit(c, time.Now())
}

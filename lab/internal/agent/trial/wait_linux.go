package trial

import (
	"io"
	"os"
	"slices"
	"sync/atomic"
	"syscall"
	"time"
	"unsafe"

	"github.com/racelab/racelab/lab/internal/agent/process"
)

const (
	// tick is the longest sleep, and so how late a Stop is noticed.
	tick = 20 * time.Millisecond
	// blindTick is how often a child is looked at where the kernel has no descriptor for it.
	blindTick = 100 * time.Microsecond
	// timerSlack is what Linux adds to a sleep. It is not lowered, since children would inherit that.
	timerSlack = 50 * time.Microsecond
	never      = 100 * 365 * 24 * time.Hour

	pollIn, pollOut = 0x1, 0x4
)

type pollFD struct {
	fd               int32
	events, happened int16
}

// ppoll sleeps on the same fine timer as nanosleep; time.Sleep would round up to a millisecond.
func ppoll(fds []pollFD, span time.Duration) (interrupted bool) {
	timeout := syscall.NsecToTimespec(int64(max(span, 0)))
	_, _, errno := syscall.Syscall6(syscall.SYS_PPOLL, uintptr(unsafe.Pointer(unsafe.SliceData(fds))), uintptr(len(fds)), uintptr(unsafe.Pointer(&timeout)), 0, 0, 0)
	return errno != 0
}

// stream is the reading end of a program's output.
type stream struct {
	fd      int // -1 once closed
	to      *output
	capture *output // a second copy, or nil
	framed  bool    // by a Go test binary, with a control character that is of no use to a reader
}

// newStream also returns the writing end, which blocks as programs expect.
func newStream(to, capture *output) (*stream, int, error) {
	var ends [2]int
	if err := syscall.Pipe2(ends[:], syscall.O_CLOEXEC); err != nil {
		return nil, -1, os.NewSyscallError("pipe", err)
	}
	_, _, _ = syscall.RawSyscall(syscall.SYS_FCNTL, uintptr(ends[0]), syscall.F_SETFL, syscall.O_NONBLOCK)
	return &stream{fd: ends[0], to: to, capture: capture}, ends[1], nil
}

// read reads once, and tells whether there may be more.
func (s *stream) read(buffer []byte) bool {
	if s.fd < 0 {
		return false
	}
	n, err := syscall.Read(s.fd, buffer)
	switch {
	case n > 0:
		text := s.to.writeFramed(buffer[:n], s.framed)
		if s.capture != nil {
			s.capture.write(text)
		}
	case err != syscall.EAGAIN:
		_ = syscall.Close(s.fd)
		s.fd = -1
	}
	return n > 0
}

// drain reads what the pipe contains, and no more than a pipe can take: a daemon may never stop writing.
func (s *stream) drain(buffer []byte) {
	const largestPipe = 1 << 20
	for reads := 0; reads < largestPipe/len(buffer) && s.read(buffer); {
		reads++
	}
}

// waiter is how one thread waits. While it does, it reads output and reaps orphans.
type waiter struct {
	children *process.Children
	stop     *atomic.Bool
	streams  []*stream
	fds      []pollFD
	buffer   []byte
}

func newWaiter(children *process.Children, stop *atomic.Bool) *waiter {
	return &waiter{children: children, stop: stop}
}

func (w *waiter) watch(streams ...*stream) {
	if w.buffer == nil {
		w.buffer = make([]byte, 1<<16)
	}
	w.streams = append(w.streams, streams...)
}

// doze sleeps once: for span at most, or until a descriptor is ready or a signal comes. It returns
// when it woke, and whether fd is ready. An fd of -1 never is.
func (w *waiter) doze(fd int, events int16, span time.Duration) (woke time.Time, ready bool) {
	w.streams = slices.DeleteFunc(w.streams, func(s *stream) bool { return s.fd < 0 })
	w.fds = append(w.fds[:0], pollFD{fd: int32(fd), events: events})
	for _, s := range w.streams {
		w.fds = append(w.fds, pollFD{fd: int32(s.fd), events: pollIn})
	}
	interrupted := ppoll(w.fds, min(span, tick))
	woke = time.Now()
	if w.fds[0].happened != 0 {
		return woke, true
	}
	for i, s := range w.streams {
		if w.fds[i+1].happened != 0 {
			s.read(w.buffer)
		}
	}
	// SIGCHLD interrupts the sleep. One that came just before it is made up for by the next long sleep.
	if interrupted || span >= time.Millisecond {
		w.children.Reap()
	}
	return woke, false
}

func (w *waiter) sleepUntil(end time.Time) error {
	for !w.stop.Load() {
		left := time.Until(end)
		if left <= 0 {
			return nil
		}
		w.doze(-1, 0, max(left-timerSlack, 1))
	}
	return errStopped
}

func (w *waiter) sleep(span time.Duration) error { return w.sleepUntil(time.Now().Add(span)) }

// awaitFD tells whether fd became ready by the deadline.
func (w *waiter) awaitFD(fd int, events int16, deadline time.Time) (bool, error) {
	for !w.stop.Load() {
		left := time.Until(deadline)
		if _, ready := w.doze(fd, events, left); ready || left <= 0 {
			return ready, nil
		}
	}
	return false, errStopped
}

// awaitExit returns the moment at which the child was seen to end, or the wait gave up.
func (w *waiter) awaitExit(child *process.Child, deadline time.Time) (at time.Time, ended bool, err error) {
	at = time.Now()
	for late := false; ; {
		if _, ended := child.Status(); ended || late {
			return at, ended, nil
		}
		if w.stop.Load() {
			return at, false, errStopped
		}
		span := deadline.Sub(at)
		late = span <= 0 // one more look, in case it was the agent that was stalled
		if child.FD < 0 {
			span = min(span, blindTick)
		}
		var ready bool
		if at, ready = w.doze(child.FD, pollIn, span); ready || child.FD < 0 {
			w.children.Reap()
		}
	}
}

func (w *waiter) drain() {
	for _, s := range w.streams {
		s.drain(w.buffer)
	}
}

// release lets go of the streams. One that a lasting daemon still has open is read until it closes it,
// so that the daemon neither blocks nor gets SIGPIPE.
func (w *waiter) release() {
	w.drain()
	for _, s := range w.streams {
		if s.fd >= 0 {
			go func(pipe *os.File) {
				_, _ = io.Copy(io.Discard, pipe)
				_ = pipe.Close()
			}(os.NewFile(uintptr(s.fd), "daemon's output"))
		}
	}
	w.streams = w.streams[:0]
}

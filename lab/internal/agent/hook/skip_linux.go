package hook

import (
	"sync/atomic"
	"syscall"
	"time"
)

// Runtime is what the runtime of a search's build offers. It is zero in any other build.
var Runtime struct {
	SkipIdleTime func(skipped *int64, forked *uint32)
	Hold         func(length int64, lazy bool) (overtaken bool)

	// For a copier.
	BeforeMain   *func()
	Freeze       func() bool
	Thaw, Resume func()
}

// skipping says that this process skips idle time.
var skipping bool

// skipIdleTime leaves a child of the test alone: their clocks would part.
func skipIdleTime() {
	s := &memory.Skipping
	if s.Limit == 0 || Runtime.SkipIdleTime == nil || atomic.LoadUint32(&s.Forked) != 0 {
		return
	}
	Runtime.SkipIdleTime(&s.Skipped, &s.Forked)
	skipping = true
	// The agent's own limit is in real time, of which a stuck test uses next to none.
	// A test's own deadline may be just as long. In real time that comes second, so it must not speak first here.
	time.AfterFunc(s.Limit-s.Limit/100-memory.Clock.Now(), func() {
		s.OutOfTime = true
		// The signal prints the goroutines. Sent to this thread, it arrives before any more time is skipped.
		_ = syscall.Tgkill(pid, syscall.Gettid(), syscall.SIGABRT)
	})
	// On a busy machine one probe can pass in real time.
	const probe, probes = 50 * time.Millisecond, 20
	for try := 0; memory.Trace && !s.Works && try < probes; try++ {
		before := atomic.LoadInt64(&s.Skipped)
		overtaken := Runtime.Hold(1, true)
		time.Sleep(probe)
		s.Works = !overtaken && atomic.LoadInt64(&s.Skipped) > before
		s.Probed += time.Duration(atomic.LoadInt64(&s.Skipped) - before)
	}
}

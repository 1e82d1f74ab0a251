package hook

import (
	"time"
	"unsafe"
)

const (
	waitStep = time.Millisecond // an idle Go program sleeps no less
	// A statement that blocks, or is its goroutine's last, is taken to have run this long after it began.
	longestPassage = 25 * time.Millisecond
	// A function that was inlined is no deeper in the stack than its caller, and needs this long to end.
	settling = time.Millisecond
)

func (p *passage) isOver() bool {
	overAt := time.Duration(p.overAt.Load())
	return overAt > 0 && memory.Clock.Now() >= overAt
}

// wait polls, since anything that wakes one goroutine from another would order them for the race detector.
func (r *Rule) wait() time.Duration {
	start := memory.Clock.Now()
	for first := true; !r.passage.isOver(); first = false {
		step := r.grant(min(waitStep, start+r.For-memory.Clock.Now()))
		if step == 0 {
			break
		}
		if first {
			r.Fired.Add(1)
		}
		r.sleep(step)
	}
	return memory.Clock.Now() - start
}

//go:noinline
func startPassages(id int, nth int64) {
	for i := range memory.Rules {
		if r := &memory.Rules[i]; r.UntilNth == nth && r.Until == id {
			r.passage.depth.Store(stackDepth())
			r.passage.goroutine.Store(goroutineKey())
			r.passage.overAt.Store(int64(memory.Clock.Now() + longestPassage))
		}
	}
}

//go:noinline
func finishPassages() {
	const frameSlack = 48 // this function's frame and that of startPassages may differ
	for i := range memory.Rules {
		p := &memory.Rules[i].passage
		if g := p.goroutine.Load(); g != 0 && g == goroutineKey() && stackDepth() <= p.depth.Load()+frameSlack {
			p.goroutine.Store(0)
			p.overAt.Store(min(p.overAt.Load(), int64(memory.Clock.Now()+settling)))
		}
	}
}

// stackDepth measures from the top of the stack, which is the second word of a goroutine's record.
//
//go:noinline
//go:norace
//go:nocheckptr
func stackDepth() int64 {
	g := (*[2]uintptr)(currentG())
	return int64(g[1] - uintptr(unsafe.Pointer(&g)))
}

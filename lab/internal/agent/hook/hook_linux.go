package hook

import (
	"syscall"
	"time"
	"unsafe"
)

// On says, by statement, whether to call At. It is an array, so that the test is one instruction.
var On [MaxStatements]bool

// These are set only while no rewritten code runs.
var (
	memory   Memory
	pid      int
	currentG func() unsafe.Pointer
	ready    = make(chan struct{})
)

// Attach joins the trial whose Memory is in file. Without that file, every hook stays off.
// g gives the runtime's record of the calling goroutine.
func Attach(file string, g func() unsafe.Pointer) {
	if currentG = g; !join(file) {
		return
	}
	close(ready)
	if isCopier() {
		countInit(file)
	} else {
		begin()
	}
}

func join(file string) bool {
	fd, err := syscall.Open(file, syscall.O_RDWR|syscall.O_CLOEXEC, 0)
	if err != nil {
		return false
	}
	defer syscall.Close(fd)
	size, _ := syscall.Seek(fd, 0, 2)
	shared, err := syscall.Mmap(fd, 0, int(size), syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_SHARED)
	if err != nil {
		return false
	}
	memory, pid = View(unsafe.Pointer(&shared[0])), syscall.Getpid()
	return true
}

func begin() {
	skipIdleTime()
	copy(On[:], memory.Armed)
}

// Before is called at each visit, if package pin has set it.
var Before func(id int)

// At is called before a statement whose On is set.
func At(id int) { visit(id) }

// Select is called before every select.
func Select(id int) Choice {
	if On[id] {
		return visit(id)
	}
	return Choice{}
}

func visit(id int) (choice Choice) {
	if Before != nil {
		Before(id)
	}
	slot := &memory.Slots[id]
	choice.nth = slot.Count.Add(1)
	if memory.Waits {
		finishPassages()
	}
	if memory.Scheduled && skipping {
		follow(id, choice.nth)
	}
	var delay time.Duration
	var waiting, sleeping *Rule
	for _, aim := range memory.Aims[slot.FirstAim:slot.EndAim] {
		rule := &memory.Rules[aim.Rule]
		if nth := rule.count(choice.nth); nth < aim.First || nth > aim.Last {
			continue
		}
		if rule.UntilNth > 0 {
			waiting = rule
		} else if granted := rule.grant(rule.For); granted > 0 || rule.For == 0 {
			rule.Fired.Add(1)
			delay, sleeping = max(delay, granted), rule
		}
		if rule.Case > 0 {
			choice.preferred = rule.Case
		}
	}
	if waiting != nil && waiting.passage.isOver() {
		waiting = nil
	}
	if memory.Trace {
		choice.hit = record(id, choice.nth, delay, delay > 0 || waiting != nil)
	}
	if delay > 0 {
		sleeping.sleep(delay)
	}
	if waiting != nil {
		if waited := waiting.wait(); choice.hit != nil {
			choice.hit.Held += waited
		}
	}
	if memory.Waits {
		startPassages(id, choice.nth)
	}
	return choice
}

// count gives a visit's number as the rule counts them, which is zero for a goroutine that it is not for.
func (r *Rule) count(nth int64) int64 {
	if r.Goroutine == 0 {
		return nth
	}
	key := goroutineKey()
	for i := range r.arrivals[:r.Goroutine] {
		if r.arrivals[i].CompareAndSwap(0, key) || r.arrivals[i].Load() == key {
			if i == r.Goroutine-1 {
				return r.visits.Add(1)
			}
			break
		}
	}
	return 0
}

func (r *Rule) grant(length time.Duration) time.Duration {
	return memory.Clock.Grant(memory.Clock.Now(), length, r.Allowance)
}

// sleep passes real time. In a synctest bubble time.Sleep would move the fake clock instead, which no
// stall does, so there it blocks the thread. Elsewhere that would cost a thread for each held goroutine.
func (r *Rule) sleep(length time.Duration) {
	if skipping {
		Runtime.Hold(int64(length), length < ShortestSleep)
		return
	}
	var wall syscall.Timeval
	_ = syscall.Gettimeofday(&wall)
	if skew := time.Now().Unix() - wall.Sec; -60 < skew && skew < 60 {
		time.Sleep(length)
		return
	}
	r.Bubbled = true
	for left := syscall.NsecToTimespec(int64(length)); syscall.Nanosleep(&left, &left) == syscall.EINTR; { //nolint:revive,errorlint // the loop's work is its condition
	}
}

// Choice steers one run of a select. While it prefers a case, the rewritten select has only that case
// and Retry to choose from. Go takes either with equal chance if the case is ready, and otherwise Retry.
// After enough retries the select runs as it was written. So it only ever takes a case that is ready.
type Choice struct {
	preferred, retries int
	nth                int64
	hit                *Hit
}

const maxRetries = 40 // a ready case is missed once in 2^40 times

// Shuts reports whether a case, from 1, is to be left out for now.
func (c *Choice) Shuts(number int) bool { return c.preferred != 0 && c.preferred != number }

// Retry gives a channel that is ready while a case is preferred, and otherwise nil.
func (c *Choice) Retry() <-chan struct{} {
	if c.preferred == 0 {
		return nil
	}
	return ready
}

// Missed is called when the select took Retry.
func (c *Choice) Missed() {
	if c.retries++; c.retries == maxRetries {
		c.preferred = 0
	}
}

// Took is called when the select took one of its own cases.
func (c *Choice) Took(number int64) {
	if c.hit != nil {
		c.hit.choice.Store(c.nth<<16 | number)
	}
}

package hook

import (
	"math/bits"
	"runtime"
	"syscall"
	"time"
	"unsafe"
)

// What is kept of one statement. Beyond lastTimed it is only counted, so that a hot loop stays fast.
const (
	firstLogged     = 8
	handoversLogged = 24
	lastTimed       = 20000
)

func record(id int, nth int64, delay time.Duration, held bool) *Hit {
	if nth > lastTimed && !held {
		return nil
	}
	now, slot, goroutine := memory.Clock.Now(), &memory.Slots[id], enrol()
	handover := slot.lastGoroutine.Swap(goroutine) != goroutine
	hit := &memory.Latest[id][nth%int64(len(memory.Latest[id]))]
	if held || nth <= firstLogged || handover && slot.handovers.Add(1) <= handoversLogged {
		// Repeats get only half the log, so that a statement which first runs late still has room.
		if nth == 1 || memory.Logged.Load() < maxLog/2 {
			if i := memory.Logged.Add(1) - 1; i < maxLog {
				hit = &memory.Log[i]
			}
		}
	}
	if hit.Nth.Swap(-1) < 0 {
		return nil // another goroutine is writing it
	}
	hit.Statement, hit.Goroutine, hit.At, hit.Held = int32(id), goroutine, now, delay
	hit.Nth.Store(nth)
	return hit
}

// enrol gives the caller's index in Memory.Goroutines, or -1 if there is no room.
func enrol() int32 {
	key := goroutineKey()
	for probe := range int64(64) {
		i := (key + key>>idBits*509 + probe*probe) % maxGoroutines
		g := &memory.Goroutines[i]
		if g.key.Load() == key {
			return int32(i)
		}
		if g.key.CompareAndSwap(0, key) {
			withStack(func(text []byte) { copy(g.StackEnd[:], text[max(0, len(text)-len(g.StackEnd)):]) })
			return int32(i)
		}
	}
	return -1
}

func goroutineKey() int64 { return int64(pid)<<idBits | goroutineID() }

// goroutineID reads the id from the runtime's record. Which word that is depends on the version of Go,
// so wherever the words that remain disagree, a stack dump, which is far slower, rules some out.
//
//go:norace
//go:nocheckptr
func goroutineID() (id int64) {
	words := (*[32]int64)(currentG())
	candidates := ^memory.notID.Load()
	agreed := candidates != 0
	for rest := candidates; rest != 0 && agreed; rest &= rest - 1 {
		id = words[bits.TrailingZeros32(rest)]
		agreed = id == words[bits.TrailingZeros32(candidates)]
	}
	if agreed {
		return id
	}
	id = 0
	withStack(func(text []byte) {
		for i := len("goroutine "); i < len(text) && text[i] != ' '; i++ {
			id = 10*id + int64(text[i]-'0')
		}
	})
	for i, word := range words {
		if word != id && id != 0 {
			candidates &^= 1 << i
		}
	}
	memory.notID.Store(^candidates)
	return id
}

// withStack maps its buffer by hand: one from the heap would count as an allocation, and syscall.Mmap takes a lock.
//
//go:nocheckptr
func withStack(use func(text []byte)) {
	const size = 1 << 18 // a dump has at most 100 frames
	address, _, errno := syscall.RawSyscall6(syscall.SYS_MMAP, 0, size, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_PRIVATE|syscall.MAP_ANON, ^uintptr(0), 0)
	if errno != 0 {
		return
	}
	buffer := unsafe.Slice(*(**byte)(unsafe.Pointer(&address)), size)
	use(buffer[:runtime.Stack(buffer, false)])
	_, _, _ = syscall.RawSyscall(syscall.SYS_MUNMAP, address, size, 0)
}

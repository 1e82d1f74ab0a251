// Package hook is what a rewritten Go test calls before each statement, and the memory that it shares
// with the agent. It is compiled twice: into the agent, and by the user's toolchain into their tests.
// So it imports only the standard library, and uses nothing newer than Go 1.22.
//
// All that changes during a trial is in one mapped file. That outlives a panic or a kill, serves every
// process of the trial, and lies outside Go's heap, where the race detector takes no atomic operation
// for synchronisation. In real time the hook starts no goroutine and allocates nothing.
package hook

import (
	"sync/atomic"
	"time"
	"unsafe"
)

// File is where the agent puts the Memory of a trial that holds or traces statements.
const File = "/dev/shm/racelab-statements"

// MaxStatements is how many places one subject can have.
const MaxStatements = 1 << 21

// MaxLikeGoroutines is how many goroutines a hold can tell apart.
const MaxLikeGoroutines = 64

const (
	maxLog        = 1 << 17
	maxGoroutines = 1 << 13
)

// Memory is a view of the mapped file.
type Memory struct {
	*Header
	Armed      []bool // by statement: whether to call the hook
	Slots      []Slot // by statement
	Rules      []Rule // by hold
	Aims       []Aim
	Log        []Hit
	Latest     [][4]Hit // by statement: those that were not logged
	Goroutines []Goroutine
	Walkers    []Walker // by goroutine id
	Marks      []uint8  // by statement
}

// Shape is what the agent decides before a trial, and what the size of the file follows from.
type Shape struct {
	Statements, Rules, Aims int
	Trace                   bool
	Waits                   bool // some rule has an Until
	Scheduled               bool // Header.Schedule applies
}

// Header starts the file.
type Header struct {
	Shape
	Clock    Clock
	Schedule Schedule
	Skipping Skipping
	Logged   atomic.Int64
	// notID has a bit for each word of the runtime's goroutine that has been seen not to be its id.
	notID atomic.Uint32
}

// Slot is the state of one statement.
type Slot struct {
	Count            atomic.Int64
	FirstAim, EndAim int32
	lastGoroutine    atomic.Int32
	handovers        atomic.Int32
	starts           int32 // how many goroutines began here
}

// Aim applies a rule to some occurrences of one statement.
type Aim struct {
	Rule        int
	First, Last int64
}

// Rule is one hold.
type Rule struct {
	For, Allowance time.Duration
	Case           int
	Fired          atomic.Int64
	// Bubbled says that it fired in a synctest bubble.
	Bubbled bool

	// With a Goroutine, the rule is only for the one that was that many-th to come, and counts its visits alone.
	Goroutine int
	arrivals  [MaxLikeGoroutines]atomic.Int64
	visits    atomic.Int64

	// With an UntilNth, the hold ends once that occurrence of the statement Until has run.
	Until    int
	UntilNth int64
	passage  passage
}

// passage follows one goroutine through a statement that another waits for. Hooks come before
// statements, so it is through once it reaches a hook that is no deeper in its stack.
type passage struct {
	goroutine, depth atomic.Int64
	overAt           atomic.Int64 // by the trial's clock; zero until it begins
}

// Hit is one arrival at a statement. It is complete once Nth is above zero.
type Hit struct {
	Nth                  atomic.Int64
	Statement, Goroutine int32
	At, Held             time.Duration
	choice               atomic.Int64 // Nth, then the case in 16 bits: by then the record may be another arrival's
}

// Case is the one that a select took, from 1, or else zero.
func (h *Hit) Case() int {
	if choice := h.choice.Load(); choice>>16 == h.Nth.Load() {
		return int(uint16(choice))
	}
	return 0
}

// Goroutine is one that reached a statement.
type Goroutine struct {
	key      atomic.Int64 // the process, and then the id
	StackEnd [504]byte    // of its stack dump, which says what created it
}

const idBits = 40

// Name gives the process and the goroutine's id in it. Both are zero for a record that is not in use.
func (g *Goroutine) Name() (pid, id int) {
	key := g.key.Load()
	return int(key >> idBits), int(key & (1<<idBits - 1))
}

// Size is the length of the file. Most of it is never touched, and takes no room.
func (s Shape) Size() int {
	_, size := s.layOut(nil)
	return size
}

// View reads the memory at base, which starts with its Shape.
func View(base unsafe.Pointer) Memory {
	m, _ := (*Shape)(base).layOut(base)
	return m
}

func (s Shape) layOut(base unsafe.Pointer) (m Memory, size int) {
	m.Header, size = (*Header)(base), int(unsafe.Sizeof(Header{}))
	m.Slots = carve[Slot](base, &size, s.Statements)
	m.Rules = carve[Rule](base, &size, s.Rules)
	m.Aims = carve[Aim](base, &size, s.Aims)
	if s.Trace || s.Scheduled {
		m.Log = carve[Hit](base, &size, maxLog)
	}
	if s.Trace {
		m.Latest = carve[[4]Hit](base, &size, s.Statements)
		m.Goroutines = carve[Goroutine](base, &size, maxGoroutines)
	}
	if s.Scheduled {
		m.Walkers = carve[Walker](base, &size, maxGoroutines)
		m.Marks = carve[uint8](base, &size, s.Statements) // bytes come last, since they would leave the next part unaligned
	}
	m.Armed = carve[bool](base, &size, s.Statements)
	return m, size
}

func carve[T any](base unsafe.Pointer, offset *int, count int) (part []T) {
	if base != nil && count > 0 {
		part = unsafe.Slice((*T)(unsafe.Add(base, *offset)), count)
	}
	*offset += count * int(unsafe.Sizeof(*new(T)))
	return part
}

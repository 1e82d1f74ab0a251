package pin

import (
	"encoding/json"
	"os"
	"sync"
	"syscall"
	"time"
)

// Hooks are called by the changed library, whose runtime has a variable with these very fields. Each may be nil.
type Hooks struct {
	Walks     func() (start uint64, pinned bool)
	Draws     func() (value uint64, pinned bool)
	Fills     func(length int) (seed uint64, pinned bool)
	Gave      func(value any)
	Seeds     func(seed int64) int64
	Reads     func() (exactly int64)
	FindsZone func()
	Finalizes func()
	Pools     func()
	Binds     func(fd, port int) (after func())
	Starts    func()
	Orders    func(tests []string) []string
	Pauses    func(test string)
	Repeats   func(passed bool) (again bool)
	Ends      func()
}

// Runtime is what the changed runtime offers.
type Runtime struct {
	HashMaps func(seed uint64)
	Wall     func() int64
	SetWall  func(int64)
	Collect  func() (finalized uint64)
}

// process is the state of a test binary that has pins.
type process struct {
	Settings
	Runtime
	log     int
	began   time.Time
	watches bool
	frames  sync.Map // by program counter

	mu        sync.Mutex
	counts    map[counter]int
	fired     map[int]bool
	logged    int
	finalizer *Event // the first that the user's code set
	round     int64  // is added to each seed
	draws
	clock
	ports
	repeats
}

// counter counts what a rule for one place sees, or what happens at one place.
type counter struct {
	kind Kind
	rule int
	Place
}

// Attach gives no hooks to a process of a trial without pins. Nor does a child of the test get any, since it
// would draw its parent's values again. It arms the statements before which before is to be called.
func Attach(runtime Runtime, armed []bool) (hooks Hooks, before func(statement int)) {
	text, err := os.ReadFile(SettingsFile)
	if err != nil {
		return hooks, nil
	}
	p := &process{Runtime: runtime, began: time.Now(), counts: map[counter]int{}, fired: map[int]bool{}}
	if p.log, err = syscall.Open(LogFile, syscall.O_WRONLY|syscall.O_APPEND|syscall.O_CLOEXEC, 0); err != nil {
		return hooks, nil
	}
	if syscall.Flock(p.log, syscall.LOCK_EX|syscall.LOCK_NB) != nil || json.Unmarshal(text, &p.Settings) != nil {
		_ = syscall.Close(p.log)
		return hooks, nil
	}
	p.moveLogAside()
	p.watches = p.first(Watch) != nil
	p.hookDraws(&hooks)
	p.hookClock(&hooks)
	p.hookPorts(&hooks)
	p.hookTests(&hooks)
	return hooks, p.hookCollector(&hooks, armed)
}

// moveLogAside leaves the test the descriptors that it would have had.
func (p *process) moveLogAside() {
	const farUp = 900
	if moved, _, errno := syscall.Syscall(syscall.SYS_FCNTL, uintptr(p.log), syscall.F_DUPFD_CLOEXEC, farUp); errno == 0 {
		_ = syscall.Close(p.log)
		p.log = int(moved)
	}
}

func (p *process) first(kind Kind) *Rule {
	for i := range p.Rules {
		if p.Rules[i].Kind == kind {
			return &p.Rules[i]
		}
	}
	return nil
}

func (p *process) needs(kind Kind) bool { return p.watches || p.first(kind) != nil }

const noRule = -1

// ruleAt prefers a rule for the place to one for everywhere.
func (p *process) ruleAt(kind Kind, at Place) int {
	found := noRule
	for i := range p.Rules {
		switch r := &p.Rules[i]; {
		case r.Kind != kind:
		case r.File == "":
			found = i
		case r.File == at.File && r.First <= at.Line && at.Line <= r.Last:
			return i
		}
	}
	return found
}

// The caller of each method below holds the lock.

func (p *process) count(c counter) int {
	p.counts[c]++
	return p.counts[c]
}

func (p *process) fire(rule int) {
	if !p.fired[rule] {
		p.fired[rule] = true
		p.write(Event{Kind: Fired, N: rule})
	}
}

// note logs the first few events of each place, in the first round.
func (p *process) note(e Event) {
	const most = 2000
	if p.watches && p.round == 0 && e.N <= MostAtOnePlace && p.logged < most {
		p.logged, e.At = p.logged+1, time.Since(p.began)
		p.write(e)
	}
}

func (p *process) write(e Event) {
	line, _ := json.Marshal(e) // plain data always encodes
	_, _ = syscall.Write(p.log, append(line, '\n'))
}

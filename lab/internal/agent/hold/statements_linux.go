package hold

import (
	"cmp"
	"errors"
	"math"
	"os"
	"path"
	"slices"
	"strings"
	"syscall"
	"unsafe"

	"github.com/racelab/racelab/lab/internal/agent/hook"
	"github.com/racelab/racelab/lab/internal/agent/lines"
	"github.com/racelab/racelab/lab/internal/agent/stack"
	"github.com/racelab/racelab/lab/internal/agent/wire"
)

// Statements holds and traces the statements of a rewritten build, for the trials of one block.
type Statements struct {
	table    *wire.Table
	holds    []wire.Hold
	aims     []wire.Aim // by hold; empty for a system call, and for a statement that this build lacks
	trace    bool
	skipping *wire.Skipping // nil for real time
	// Counts says how often each statement runs with no hold. It is needed if CountsFromEnd.
	Counts map[int]int
	exact  map[int]bool
}

// NewStatements ignores the holds on system calls.
func NewStatements(table *wire.Table, holds []wire.Hold, trace bool, skipping *wire.Skipping) *Statements {
	s := &Statements{table: table, holds: holds, aims: make([]wire.Aim, len(holds)), trace: trace, skipping: skipping}
	for i, h := range holds {
		if h.OnStatement() {
			s.aims[i], _ = table.Aim(h) // racelab has refused those that had to be found
		}
	}
	return s
}

// CountsFromEnd reports whether a hold counts back from a total that it does not give.
func (s *Statements) CountsFromEnd() bool {
	return slices.ContainsFunc(s.holds, func(h wire.Hold) bool { return h.First < 0 && h.Of == 0 })
}

// Counting holds nothing, and traces.
func (s *Statements) Counting() *Statements {
	counting := NewStatements(s.table, nil, true, s.skipping)
	counting.exact = map[int]bool{}
	for _, aim := range s.aims {
		for _, id := range aim.Statements {
			counting.exact[id] = true
		}
	}
	return counting
}

// rules has one for each statement that a hold covers.
func (s *Statements) rules() (rules []lines.Rule) {
	for i, aim := range s.aims {
		for _, id := range aim.Statements {
			first, last := s.holds[i].Occurrences(s.Counts[id])
			rule := lines.Rule{Hold: s.holds[i], Index: i, Statement: id, From: first, To: cmp.Or(last, math.MaxInt32)}
			if aim.Until >= 0 {
				rule.Until, rule.Nth = aim.Until, int(s.awaited(aim.Until))
			}
			if first > 0 {
				rules = append(rules, rule)
			}
		}
	}
	return rules
}

// OnLines gives a trial for the JVM and Node, or nil if the statements are Go's.
func (s *Statements) OnLines(clock *hook.Clock) *lines.Trial {
	if !s.table.Lines {
		return nil
	}
	return &lines.Trial{Table: s.table, Rules: s.rules(), Trace: s.trace, Exact: s.exact, Clock: clock}
}

// awaited is the occurrence of a statement that an until waits for.
func (s *Statements) awaited(id int) int64 {
	for i, h := range s.holds {
		if h.For > 0 && s.aims[i].Until < 0 && slices.Contains(s.aims[i].Statements, id) {
			first, _ := h.Occurrences(s.Counts[id])
			return int64(max(first, 1))
		}
	}
	return 1
}

// Shared is the memory of one trial.
type Shared struct {
	hook.Memory
	table  *wire.Table
	file   string
	mapped []byte
}

// Begin puts a trial's memory in file, where the programs that start from now on find it.
func (s *Statements) Begin(file string) (*Shared, error) {
	shape := hook.Shape{Statements: len(s.table.Statements), Rules: len(s.holds), Trace: s.trace}
	shape.Scheduled = s.skipping != nil && s.skipping.Schedule != nil
	aimed := map[int][]hook.Aim{}
	for _, r := range s.rules() {
		aimed[r.Statement] = append(aimed[r.Statement], hook.Aim{Rule: r.Index, First: int64(r.From), Last: int64(r.To)})
		shape.Aims, shape.Waits = shape.Aims+1, shape.Waits || r.Nth > 0
	}
	mapped, err := mapNew(file, shape.Size())
	if err != nil {
		return nil, err
	}
	base := unsafe.Pointer(&mapped[0])
	*(*hook.Shape)(base) = shape
	m := hook.View(base)
	for i, aim := range s.aims {
		rule := &m.Rules[i]
		rule.For, rule.Allowance, rule.Case = s.holds[i].For, s.holds[i].Allowance(), aim.Case
		rule.Goroutine = s.holds[i].Goroutine
		if aim.Statements != nil && aim.Until >= 0 {
			rule.Until, rule.UntilNth = aim.Until, s.awaited(aim.Until)
		}
	}
	next := 0
	for id, aims := range aimed {
		m.Slots[id].FirstAim = int32(next)
		next += copy(m.Aims[next:], aims)
		m.Slots[id].EndAim, m.Armed[id] = int32(next), true
	}
	if s.skipping != nil {
		s.beginSkipping(m)
	}
	if shape.Trace || shape.Waits || shape.Scheduled {
		for id := range m.Armed {
			m.Armed[id] = true
		}
	}
	m.Clock.Start()
	return &Shared{m, s.table, file, mapped}, nil
}

func mapNew(name string, size int) ([]byte, error) {
	file, err := os.OpenFile(name, os.O_RDWR|os.O_CREATE|os.O_TRUNC, 0o666)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	// A test may start itself as another user.
	if err := errors.Join(file.Chmod(0o666), file.Truncate(int64(size))); err != nil {
		return nil, err
	}
	return syscall.Mmap(int(file.Fd()), 0, size, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_SHARED)
}

// End adds to the trial what its holds did, and what else was asked for.
func (s *Shared) End(trial *wire.Trial, failed bool) {
	_ = os.Remove(s.file) // the trial may have emptied the directory
	defer func() { _ = syscall.Munmap(s.mapped) }()
	for i := range s.Rules {
		trial.Held[i] += int(s.Rules[i].Fired.Load())
		trial.Bubbled = trial.Bubbled || s.Rules[i].Bubbled
	}
	if s.Skipping.Limit > 0 {
		trial.Skipping = s.skipped(failed)
	}
	if s.Trace {
		trial.Trace = s.trace()
	}
}

func (s *Shared) trace() *wire.Trace {
	trace := &wire.Trace{Counts: map[int]int{}}
	var goStatements []wire.Statement
	for id := range s.Slots {
		if count := s.Slots[id].Count.Load(); count > 0 {
			trace.Counts[id] = int(count)
			trace.Hits = appendHits(trace.Hits, s.Latest[id][:])
			if s.table.Statements[id].Kind.Has(wire.KindGo) {
				goStatements = append(goStatements, s.table.Statements[id])
			}
		}
	}
	trace.Hits = appendHits(trace.Hits, s.Log[:min(int(s.Logged.Load()), len(s.Log))])
	slices.SortFunc(trace.Hits, func(a, b wire.Hit) int { return cmp.Compare(a.At, b.At) })
	indexes := map[int]int{-1: -1}
	for i, hit := range trace.Hits {
		if _, seen := indexes[hit.Goroutine]; !seen {
			indexes[hit.Goroutine] = len(trace.Goroutines)
			trace.Goroutines = append(trace.Goroutines, describeGoroutine(&s.Goroutines[hit.Goroutine], goStatements))
		}
		trace.Hits[i].Goroutine = indexes[hit.Goroutine]
	}
	return trace
}

func appendHits(hits []wire.Hit, records []hook.Hit) []wire.Hit {
	for i := range records {
		if r := &records[i]; r.Nth.Load() > 0 {
			hits = append(hits, wire.Hit{
				Statement: int(r.Statement), Goroutine: int(r.Goroutine), At: r.At, Nth: int(r.Nth.Load()), Case: r.Case(), Held: r.Held,
			})
		}
	}
	return hits
}

func describeGoroutine(record *hook.Goroutine, goStatements []wire.Statement) wire.Goroutine {
	g := wire.Goroutine{CreatedAt: -1}
	g.PID, g.ID = record.Name()
	stacks := stack.Parse(strings.Split(strings.TrimRight(string(record.StackEnd[:]), "\x00"), "\n"))
	if len(stacks) == 0 || stacks[len(stacks)-1].Parent == 0 {
		return g
	}
	last := stacks[len(stacks)-1]
	g.Creator, g.Parent = last.Creator.Function, last.Parent
	for _, s := range goStatements {
		if path.Base(s.File) == path.Base(last.Creator.File) && s.Line == last.Creator.Line {
			g.CreatedAt = s.ID
		}
	}
	return g
}

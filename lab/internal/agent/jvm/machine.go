package jvm

import (
	"net"
	"slices"
	"strings"
	"sync"

	"github.com/racelab/racelab/lab/internal/agent/lazy"
	"github.com/racelab/racelab/lab/internal/agent/lines"
	"github.com/racelab/racelab/lab/internal/agent/wire"
)

// A machine is one JVM.
type machine struct {
	*link
	*holds
	number int

	guard       sync.Mutex
	breakpoints map[location]int // to statements
	prepared    map[uint64]bool  // classes
	firstThread uint64
}

type location struct{ class, method, index uint64 }

func newMachine(conn net.Conn, number int, h *holds) *machine {
	return &machine{link: &link{Conn: conn, waiting: map[uint32]chan packet{}}, holds: h, number: number, breakpoints: map[location]int{}, prepared: map[uint64]bool{}}
}

// serve ends when the JVM does, or is let go.
func (m *machine) serve() { _ = m.listen(m.event) }

// event reads only the first of a set, since the others are of the same class or breakpoint.
func (m *machine) event(p packet) {
	suspended, _, kind, request := p.byte(), p.int(), p.byte(), p.int()
	thread := p.id()
	resume := func() {
		switch suspended {
		case suspendThread:
			m.send(resumeThread, packet{}.ids(thread))
		case suspendAll:
			m.send(resumeAll, nil)
		}
	}
	switch kind {
	case vmStart:
		go m.start(resume)
	case classPrepare:
		_, class, signature := p.byte(), p.id(), p.text()
		go func() {
			m.prepare(class, signature)
			resume()
		}()
	case breakpoint:
		p.byte()
		m.guard.Lock()
		statement := m.breakpoints[location{p.id(), p.id(), p.id()}]
		if m.firstThread == 0 {
			m.firstThread = thread
		}
		m.guard.Unlock()
		if !m.arrive(statement, lines.Thread{Process: m.number, ID: int(thread), RunsTests: thread == m.firstThread}, resume) {
			m.send(clearRequest, packet{breakpoint}.count(request))
		}
	case vmDeath: // a JVM that is still connected takes 0.3 s longer to exit
		resume()
		_ = m.Close()
	default:
		resume()
	}
}

var buildTool = lazy.Regexp(`plexus-classworlds|maven-wrapper\.jar|gradle-(launcher|wrapper|daemon-main|gradle-cli-main)`)

// start asks to hear of the project's classes. A build tool's own JVM is let go.
func (m *machine) start(resume func()) {
	sizes, paths := <-m.send(idSizes, nil), <-m.send(classPaths, nil)
	_, _, first := paths.text(), paths.int(), paths.text()
	if _, method, object := sizes.int(), sizes.int(), sizes.int(); method != idSize || object != idSize || buildTool().MatchString(first) {
		<-m.send(dispose, nil)
		_ = m.Close()
		return
	}
	for _, narrowed := range m.classFilters() {
		m.send(setRequest, append(packet{classPrepare, suspendThread}, narrowed...))
	}
	resume()
}

var libraries = strings.Fields("java. javax. jdk. sun. com.sun. kotlin. scala. picocli. junit. org.junit. org.opentest4j. org.apache.maven. org.gradle.")

// classFilters has the modifiers of each request. No pattern fits only the classes that have no package.
func (m *machine) classFilters() (filters []packet) {
	var packages []string
	for file := range m.watched {
		packages = append(packages, file[0]+".")
	}
	slices.Sort(packages)
	if slices.Contains(packages, ".") {
		excluded, count := packet{}, 0
		for _, library := range libraries {
			if !slices.ContainsFunc(packages, func(name string) bool { return strings.HasPrefix(name, library) }) {
				excluded, count = excluded.bytes(classExclude).string(library+"*"), count+1
			}
		}
		return []packet{append(packet{}.count(count), excluded...)}
	}
	outer := "."
	for _, name := range packages {
		if !strings.HasPrefix(name, outer) {
			outer, filters = name, append(filters, packet{}.count(1).bytes(classMatch).string(name+"*"))
		}
	}
	return filters
}

// prepare sets the breakpoints of a class, before any of its code runs.
func (m *machine) prepare(class uint64, signature string) {
	const isBridge = 0x40
	m.guard.Lock()
	known := m.prepared[class]
	m.prepared[class] = true
	m.guard.Unlock()
	if known || strings.Contains(signature, "$$Lambda") {
		return
	}
	owner := strings.TrimPrefix(signature[:max(strings.LastIndexByte(signature, '/'), 0)], "L")
	file := <-m.send(sourceFile, packet{}.ids(class))
	statements := m.watched[[2]string{strings.ReplaceAll(owner, "/", "."), file.text()}]
	if statements == nil {
		return
	}
	var tables []func()
	methods := <-m.send(listMethods, packet{}.ids(class))
	for range methods.int() {
		method, name, _, flags := methods.id(), methods.text(), methods.text(), methods.int()
		if flags&isBridge == 0 && !strings.HasPrefix(name, "access$") {
			table := m.send(lineTable, packet{}.ids(class, method))
			tables = append(tables, func() { m.setBreakpoints(location{class: class, method: method}, name, <-table, statements) })
		}
	}
	// The JVM takes commands in order, so these come before the thread is resumed.
	for _, set := range tables {
		set()
	}
}

func (m *machine) setBreakpoints(at location, method string, table packet, statements []wire.Statement) {
	const classTag = 1
	table.take(2 * idSize)
	seen := map[int]bool{}
	for range table.int() {
		at.index = table.id()
		line := table.int()
		s, found := lines.At(statements, line, lines.Lambda)
		if !found || !strings.HasPrefix(method, "lambda$") {
			s, found = lines.At(statements, line, lines.Whole)
		}
		// A call that spans lines comes back to its first. A finally block has a copy for each way out, and a for its step.
		if !found || !m.watches(s) || seen[line] && !s.Kind.Has(wire.KindDeferred|wire.KindLoop) {
			continue
		}
		seen[line] = true
		m.guard.Lock()
		m.breakpoints[at] = s.ID
		m.guard.Unlock()
		suspends := suspendNone
		if m.rules[s.ID] != nil {
			suspends = suspendThread
		}
		m.send(setRequest, packet{breakpoint, suspends}.count(1).bytes(locationOnly, classTag).ids(at.class, at.method, at.index))
	}
}

package pin

import (
	"slices"
	"strings"
	"syscall"
	"time"
)

// repeats runs the tests again in their process, which costs far less than a new one.
type repeats struct {
	rounds int
	over   bool
	since  time.Duration
}

func (p *process) hookTests(hooks *Hooks) {
	if p.needs(Order) {
		hooks.Orders = p.order
	}
	if p.watches {
		hooks.Pauses = func(test string) {
			p.mu.Lock()
			defer p.mu.Unlock()
			if p.round == 0 && !strings.Contains(test, "/") {
				p.write(Event{Kind: Parallel, Value: test})
			}
		}
	}
	if p.first(Repeat) != nil {
		hooks.Repeats = p.repeat
	}
}

// order puts the tests that the rule names first. A name there may begin with an import path.
func (p *process) order(tests []string) []string {
	var first []string
	if r := p.first(Order); r != nil {
		for _, name := range r.Tests {
			name, _, _ = strings.Cut(name[strings.Index(name, ".Test")+1:], "/")
			if slices.Contains(tests, name) && !slices.Contains(first, name) {
				first = append(first, name)
			}
		}
	}
	if p.watches {
		p.write(Event{Kind: Test, Value: strings.Join(tests, " ")})
	}
	return append(first, slices.DeleteFunc(tests, func(name string) bool { return slices.Contains(first, name) })...)
}

// realTime goes on evenly while a search skips idle time.
func realTime() time.Duration {
	var now syscall.Timeval
	_ = syscall.Gettimeofday(&now)
	return time.Duration(now.Nano())
}

// repeat is called before each round. A test that leaves little to chance gets only a part of the rounds.
func (p *process) repeat(passed bool) (again bool) {
	const longestSkipped = 10 * time.Second
	p.mu.Lock()
	defer p.mu.Unlock()
	r, part := p.first(Repeat), 1
	if !p.drew && !p.walked {
		part = 20
	}
	most := int(r.Number) / part
	if len(p.found) > 0 { // each round may leave a port that is not free for a minute
		most = min(most, 100)
	}
	switch {
	case p.over || !passed:
		p.over = true
		return false
	case p.rounds == 0:
		p.since = realTime()
	case p.rounds >= most || realTime()-p.since > r.Within/time.Duration(part) || time.Since(p.began) > longestSkipped:
		p.over = true
		p.write(Event{Kind: Finished, N: p.rounds})
		return false
	default:
		p.round++
		clear(p.counts)
		clear(p.fromClock)
		p.layOutMaps()
	}
	p.write(Event{Kind: Round, N: p.rounds})
	p.rounds++
	return true
}

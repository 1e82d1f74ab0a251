package pin

import (
	"cmp"
	"strings"
)

// hookCollector gives what is to be called before the statements that it arms.
func (p *process) hookCollector(hooks *Hooks, armed []bool) (before func(statement int)) {
	if p.watches {
		hooks.Finalizes, hooks.Ends, hooks.Pools = p.keepFinalizer, p.noteFinalizer, p.notePool
	}
	rules := map[int]int{}
	for i, r := range p.Rules {
		for _, id := range r.Statements {
			rules[id], armed[id] = i, true
		}
	}
	if len(rules) == 0 {
		return nil
	}
	return func(statement int) {
		if i, found := rules[statement]; found && p.isDue(i, statement) {
			p.Collect()
		}
	}
}

// isDue keeps a loop from collecting without end.
func (p *process) isDue(rule, statement int) bool {
	const atOnePlace, atEach, inAll = 32, 2, 600
	p.mu.Lock()
	defer p.mu.Unlock()
	r, nth := p.Rules[rule], p.count(counter{Collect, rule, Place{Line: statement}})
	if r.Nth > 0 && nth != r.Nth || r.Nth == 0 && (nth > atOnePlace || nth > atEach && r.File == "") || p.count(counter{kind: Collect, rule: noRule}) > inAll {
		return false
	}
	p.fire(rule)
	return true
}

// notePool logs a pool or a weak pointer that is not the standard library's.
func (p *process) notePool() {
	if isStandard(p.poolsOwner()) {
		return
	}
	if c, _ := p.callerOutside(); c.File != "" {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.note(Event{Kind: Collect, Place: c.Place, Via: c.via, N: p.count(counter{Collect, noRule, c.Place})})
	}
}

func (p *process) keepFinalizer() {
	if c, _ := p.callerOutside(); c.File != "" {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.finalizer = cmp.Or(p.finalizer, &Event{Kind: Collect, Place: c.Place, Via: c.via})
	}
}

// noteFinalizer logs one only if any can run. Most are those of files, and end when the file is closed.
func (p *process) noteFinalizer() {
	p.mu.Lock()
	first := p.finalizer
	p.mu.Unlock()
	if first != nil && p.Collect() > 0 {
		p.write(*first)
	}
}

// isStandard goes by the go command's rule, that only other packages have a dot in their first element.
func isStandard(f *frame) bool {
	first, _, nested := strings.Cut(f.function, "/")
	return f.Place == Place{} && (!nested || !strings.Contains(first, "."))
}

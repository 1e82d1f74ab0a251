package pin

import "time"

// clock sets the wall clock so that one reading gives exactly the rule's moment. The process starts Within
// before that, and the reading waits for what is left. The monotonic clock stays as it is.
type clock struct {
	latest int64 // of the readings so far
}

func (p *process) hookClock(hooks *Hooks) {
	if r := p.first(Clock); r != nil {
		p.SetWall(r.Number - int64(r.Within))
	}
	if p.needs(Clock) {
		hooks.Reads = p.read
	}
	if p.watches {
		hooks.FindsZone = func() {
			p.mu.Lock()
			defer p.mu.Unlock()
			p.note(Event{Kind: Zone})
		}
	}
}

// read gives zero where the clock is to be read as it stands.
func (p *process) read() (exactly int64) {
	// These want only the monotonic clock, or print the time.
	c, found := p.callerOutside("context.", "net.", "log.", "log/slog.")
	if !found || c.Place == (Place{}) {
		return 0
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if i := p.ruleAt(Clock, c.Place); i != noRule && p.count(counter{kind: Clock, rule: i}) == max(p.Rules[i].Nth, 1) {
		moment := p.Rules[i].Number
		p.mu.Unlock()
		time.Sleep(time.Duration(moment - p.Wall()))
		// The clock must not be seen to go back.
		if p.mu.Lock(); p.latest < moment {
			exactly = moment
			p.fire(i)
		}
	}
	if p.latest = exactly; exactly == 0 {
		p.latest = p.Wall()
	}
	if p.watches && p.round == 0 {
		shown := time.Unix(0, p.latest).UTC().Format(time.RFC3339Nano)
		p.note(Event{Kind: Clock, Place: c.Place, Via: c.via, N: p.count(counter{Clock, noRule, c.Place}), Value: shown})
	}
	return exactly
}

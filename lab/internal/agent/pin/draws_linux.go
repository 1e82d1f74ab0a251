package pin

import (
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"strconv"
	"time"
)

// draws gives each place a stream of its own, so that an edit elsewhere leaves its values as they are. Every
// value is as likely as any other: only what the generator could well have drawn is tried.
type draws struct {
	drew      bool // a random value, since the process began
	walked    bool // a map
	lastDraw  Event
	fromClock map[int64]int64 // a seed that was read off the clock, and the one that stands for it
}

// layoutBits are those of a map-order seed that decide where a large map keeps its keys. The seeds of single
// places have them from the seed for everywhere that they were split from.
const layoutBits = 1<<16 - 1

func (p *process) hookDraws(hooks *Hooks) {
	if p.needs(MapOrder) {
		p.layOutMaps()
		hooks.Walks = p.walk
	}
	if p.needs(Random) {
		p.fromClock = map[int64]int64{}
		hooks.Draws, hooks.Fills, hooks.Seeds = p.drawNumber, p.fill, p.seed
	}
	if p.watches {
		hooks.Gave = p.gave
	}
}

func (p *process) layOutMaps() {
	if r := p.first(MapOrder); r != nil {
		p.HashMaps(mix(uint64(r.Number+p.round)&layoutBits) | 1)
	}
}

// mix is SplitMix64's step.
func mix(x uint64) uint64 {
	x += golden
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}

const golden = 0x9e3779b97f4a7c15

// seedAt splits a seed for everywhere.
func seedAt(kind Kind, seed int64, at Place) int64 {
	own := mix(mix(uint64(seed)) + uint64(at.Line))
	for _, b := range []byte(at.File) {
		own = own*31 + uint64(b)
	}
	if own = mix(own); kind == MapOrder {
		return int64(own>>33)&^layoutBits | seed&layoutBits
	}
	return int64(own >> 11)
}

// next gives the caller's next value, and the event for it. The caller holds the lock.
func (p *process) next(kind Kind, c caller) (value uint64, pinned bool, e Event) {
	e = Event{Kind: kind, Place: c.Place, Via: c.via, N: p.count(counter{kind, noRule, c.Place})}
	i, nth := p.ruleAt(kind, c.Place), e.N
	if i == noRule {
		return 0, false, e
	}
	if e.Seed = p.Rules[i].Number + p.round; p.Rules[i].File == "" {
		e.Seed = seedAt(kind, e.Seed, c.Place)
	} else {
		nth = p.count(counter{kind: kind, rule: i})
	}
	p.fire(i)
	return mix(mix(uint64(e.Seed)) + uint64(nth)*golden), true, e
}

// draw logs the value as show spells it.
func (p *process) draw(kind Kind, show func(value uint64) string) (uint64, bool) {
	c, found := p.callerOutside()
	if !found {
		return 0, false
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	value, pinned, e := p.next(kind, c)
	if p.drew, p.walked = p.drew || kind == Random, p.walked || kind == MapOrder; p.watches && p.round == 0 {
		if pinned && show != nil {
			e.Value = show(value)
		}
		if p.note(e); kind == Random {
			p.lastDraw = e
		}
	}
	return value, pinned
}

func (p *process) walk() (uint64, bool)       { return p.draw(MapOrder, nil) }
func (p *process) drawNumber() (uint64, bool) { return p.draw(Random, nil) }

// fill gives the seed from which the library makes the bytes, as this does for the log.
func (p *process) fill(length int) (uint64, bool) {
	const shown = 32
	return p.draw(Random, func(seed uint64) string {
		var bytes []byte
		for ; len(bytes) < shown; seed += golden {
			bytes = binary.LittleEndian.AppendUint64(bytes, mix(seed))
		}
		if length > shown {
			return "0x" + hex.EncodeToString(bytes) + "..."
		}
		return "0x" + hex.EncodeToString(bytes[:length])
	})
}

// gave logs the last draw again, with what the function made of it.
func (p *process) gave(value any) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if e := p.lastDraw; e.Kind != "" {
		e.Value, p.lastDraw = fmt.Sprintf("%.60s", fmt.Sprint(value)), Event{}
		p.note(e)
	}
}

// seed leaves a seed alone unless it is the present time, which is as good as drawn.
func (p *process) seed(given int64) int64 {
	isNow := false
	for _, unit := range []time.Duration{time.Nanosecond, time.Microsecond, time.Millisecond, time.Second} {
		now, near := p.Wall()/int64(unit), int64(time.Minute/unit)
		isNow = isNow || now-near < given && given < now+near
	}
	p.mu.Lock()
	known, found := p.fromClock[given]
	p.mu.Unlock()
	if found {
		return known // two generators with one seed must agree
	} else if !isNow {
		return given
	}
	asTime := func(value uint64) int64 { return int64(value>>34) + 1_700_000_000 }
	value, pinned := p.draw(Random, func(value uint64) string { return "the seed " + strconv.FormatInt(asTime(value), 10) })
	if !pinned {
		return given
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.fromClock[given] = asTime(value)
	return asTime(value)
}

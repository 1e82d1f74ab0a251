package hook

import "time"

// Of a statement's visits, a schedule draws among the first hotVisits, and then among one in coolerBy.
const (
	hotVisits = 100
	coolerBy  = 32
	lastDrawn = hotVisits * coolerBy
)

// follow delays a statement if the schedule draws it, and logs the delay if it let another goroutine go first.
func follow(id int, nth int64) {
	if slot := &memory.Slots[id]; nth > lastDrawn && slot.FirstAim == slot.EndAim && !memory.Trace && !memory.Waits {
		On[id] = false // so that a hot loop runs at its own speed
	}
	s, marks, goroutine := &memory.Schedule, memory.Marks[id], goroutineID()
	w := &memory.Walkers[goroutine%maxGoroutines]
	isNew := w.id != goroutine
	if isNew {
		memory.Slots[id].starts++
		*w = Walker{id: goroutine, first: int32(id), nth: memory.Slots[id].starts}
	}
	// A window opens just after goroutines meet, or closes just before they do.
	atEdge := isNew || w.met || marks&Meets != 0
	w.met = marks&Meets != 0
	if marks&Drawn == 0 || s.EdgesOnly && !atEdge || nth > hotVisits && (nth%coolerBy != 0 || nth > lastDrawn) {
		return
	}
	length := s.draw(uint64(id), uint64(nth), w)
	if length >= ShortestSleep {
		length = memory.Clock.Grant(memory.Clock.Now(), length, s.Allowance)
	}
	if length == 0 {
		return
	}
	memory.Marks[id] |= Delayed
	at := memory.Clock.Now()
	// It is logged first, since the trial may end while it waits.
	i := memory.Logged.Add(1) - 1
	if i >= maxLog {
		Runtime.Hold(int64(length), length < ShortestSleep)
		return
	}
	hit := &memory.Log[i]
	hit.Statement, hit.At, hit.Held = int32(id), at, length
	hit.Nth.Store(nth)
	if !Runtime.Hold(int64(length), length < ShortestSleep) {
		hit.Nth.Store(0)
		memory.Logged.CompareAndSwap(i+1, i)
	}
}

// draw gives the length of a visit's delay, which is zero for most.
func (s *Schedule) draw(statement, nth uint64, w *Walker) time.Duration {
	visit := statement<<24 + nth
	sleeps := s.Sleep > 0 && s.hash(1, visit)%uint64(s.SleepOdds) == 0
	key := visit
	switch s.By {
	case ByNothing:
		if sleeps {
			return s.Sleep
		}
		return 0
	case ByKind:
		key = uint64(w.first)
	case ByGoroutine:
		key = uint64(w.first)<<24 + uint64(w.nth)
	case ByStatement:
		key = statement
	case ByKindAndVisit:
		// Half the kinds are slow, and some visits are slower than all of them.
		if s.hash(0, visit)%uint64(s.Odds) == 0 {
			return lazyLength(s.hash(2, visit))/2 + ShortestSleep/2
		}
		if s.hash(0, uint64(w.first))%2 == 0 {
			return lazyLength(s.hash(2, uint64(w.first))) / 2
		}
		return 0
	}
	if s.hash(0, key)%uint64(s.Odds) != 0 {
		return 0
	}
	if sleeps {
		return s.Sleep
	}
	return lazyLength(s.hash(2, key))
}

func lazyLength(random uint64) time.Duration {
	const step = 2 * time.Microsecond
	return step + step*time.Duration(random%uint64(ShortestSleep/step-1))
}

// hash is SplitMix64's mixing, so that any change of the seed or the key gives an unrelated draw.
func (s *Schedule) hash(salt, key uint64) uint64 {
	x := (s.Seed<<2+salt)*0x9e3779b97f4a7c15 + key*0xd1b54a32d192ed03
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}

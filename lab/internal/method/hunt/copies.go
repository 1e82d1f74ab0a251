package hunt

import (
	"slices"
	"sync"
	"sync/atomic"

	"github.com/racelab/racelab/lab/internal/agent/failure"
	"github.com/racelab/racelab/lab/internal/search"
)

// copies is what a hunt knows of quick trials that are forked from a program whose packages are initialised.
type copies struct {
	// mislead says that such trials fail for that alone, as where a package remembers its first TMPDIR.
	mislead atomic.Bool
	mu      sync.Mutex
	vetted  []string // the keys of failures
}

// mayCopy leaves out a trace, which has to show the initialisation too, and all that acts before main.
func (l *lab) mayCopy(r search.Request, s search.Setting) bool {
	return !r.Trace && len(s.Axes)+len(s.Pins)+len(l.Base.Pins()) == 0 && !l.copies.mislead.Load()
}

// copiesMislead sets each new failure of a copy against plain copies, and those against fresh starts.
func (l *lab) copiesMislead(trials []search.Trial) bool {
	const controls = 4
	plain := search.Request{Candidate: search.Candidate{Quick: true}, Count: controls}
	count := func(key string, copied bool) (failures int) {
		block := l.block(plain, plain.Setting())
		block.Skipping.MayCopy = copied
		for _, t := range l.run(plain, block, l.limitOf(plain, 0)) {
			if slices.ContainsFunc(t.Failures(), func(f failure.Failure) bool { return f.Key() == key }) {
				failures++
			}
		}
		return failures
	}
	for _, t := range trials {
		if t.Skipping == nil || !t.Skipping.Copied || len(t.Failures()) == 0 {
			continue
		}
		c, key := &l.copies, t.Failures()[0].Key()
		c.mu.Lock()
		if !c.mislead.Load() && !slices.Contains(c.vetted, key) && len(c.vetted) < mostVetted {
			c.vetted = append(c.vetted, key)
			// The first of them may be the one that the copier was started for.
			c.mislead.Store(count(key, true) >= controls-1 && count(key, false) == 0)
		}
		c.mu.Unlock()
		return c.mislead.Load()
	}
	return false
}

// mostVetted bounds the cost where each failure has a text of its own.
const mostVetted = 8

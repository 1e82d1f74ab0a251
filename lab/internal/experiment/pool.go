package experiment

import (
	"fmt"
	"slices"
	"sync"

	"github.com/racelab/racelab/lab/internal/describe/condition"
	"github.com/racelab/racelab/lab/internal/describe/plan"
)

const maxIdle = 64

// kin is what cells must have in common to share a container. Arms, load and holds change by the block.
type kin struct{ subject, condition, image string }

type key struct {
	kin      kin
	cpuset   string
	filtered bool
}

func kinOf(cell *plan.Cell) kin {
	return kin{cell.Subject.Stored.ID, cell.Condition.Without(condition.Load, condition.Hold).String(), cell.Subject.Images[cell.Condition.String()]}
}

func keyOf(block plan.Block, cpuset []int) key {
	return key{kinOf(block.Cell), fmt.Sprint(cpuset), block.Watch || len(block.Cell.Condition.Holds()) > 0}
}

// pool keeps containers between their blocks, longest idle first.
type pool struct {
	mu       sync.Mutex
	sessions []*session
}

// take gives nil if no container fits. One that ended while idle would cost a trial that never ran.
func (p *pool) take(wanted key) *session {
	closeAll(p.remove((*session).endedIdle))
	p.mu.Lock()
	defer p.mu.Unlock()
	i := slices.IndexFunc(p.sessions, func(s *session) bool { return s.key == wanted })
	if i < 0 {
		return nil
	}
	found := p.sessions[i]
	p.sessions = slices.Delete(p.sessions, i, i+1)
	return found
}

// put returns the sessions that no longer fit.
func (p *pool) put(s *session) []*session {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.sessions = append(p.sessions, s)
	surplus := slices.Clone(p.sessions[:max(0, len(p.sessions)-maxIdle)])
	p.sessions = p.sessions[len(surplus):]
	return surplus
}

func (p *pool) remove(unwanted func(*session) bool) []*session {
	p.mu.Lock()
	defer p.mu.Unlock()
	var removed []*session
	p.sessions = slices.DeleteFunc(p.sessions, func(s *session) bool {
		if !unwanted(s) {
			return false
		}
		removed = append(removed, s)
		return true
	})
	return removed
}

// closeAll waits, so that the engine's work does not fall on the next block's trials.
func closeAll(sessions []*session) {
	var group sync.WaitGroup
	for _, s := range sessions {
		group.Go(s.close)
	}
	group.Wait()
}

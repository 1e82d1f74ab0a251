package experiment

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/samber/lo"

	"github.com/racelab/racelab/lab/internal/describe/condition"
	"github.com/racelab/racelab/lab/internal/describe/plan"
)

const maxIdle = 64

// A connection that was cut often comes back.
const (
	startAttempts = 4
	startBackoff  = time.Second
)

// container is one of the run's.
type container struct {
	Container
	key    key
	number int
}

// kin is what cells must have in common to share a container. Arms, load, holds, pins and tests change by the block.
type kin struct{ subject, condition, image, setUpBy string }

type key struct {
	kin      kin
	cpuset   string
	filtered bool
}

func kinOf(cell *plan.Cell) kin {
	return kin{cell.Subject.Stored.ID, cell.Condition.Without(condition.Load, condition.Hold, condition.Pin, condition.Test).String(), cell.Subject.Images[cell.Condition.String()], cell.SetUpBy()}
}

func keyOf(block plan.Block, cpuset []int) key {
	return key{kinOf(block.Cell), fmt.Sprint(cpuset), block.Filtered()}
}

// containerFor takes an idle container, or starts one. It tries again only once the engine has been
// seen to work, and never after a refusal.
func (e *Experiment) containerFor(ctx context.Context, block plan.Block, cpuset []int) (*container, error) {
	if idle := e.idle.take(keyOf(block, cpuset)); idle != nil {
		return idle, nil
	}
	if err := e.backend.Prepare(ctx, block.Cell); err != nil {
		return nil, err
	}
	for attempt := 1; ; attempt++ {
		started, err := e.start(ctx, block, cpuset)
		e.mu.Lock()
		hasWorked := e.lastContainer > 0
		e.mu.Unlock()
		refused := errors.As(err, new(*Fault)) || errors.As(err, new(*LimitError)) || errors.Is(err, errNotApplied)
		if err == nil || refused || !hasWorked || attempt == startAttempts {
			return started, err
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(startBackoff):
		}
	}
}

func (e *Experiment) start(ctx context.Context, block plan.Block, cpuset []int) (*container, error) {
	started, made, err := e.backend.Start(ctx, block, cpuset)
	if err != nil {
		return nil, err
	}
	if err = applied(block.Cell.Condition, made.Observed); err == nil {
		e.mu.Lock()
		e.lastContainer++
		made.Number = e.lastContainer
		e.mu.Unlock()
		err = e.records.Container(made)
	}
	if err != nil {
		started.Close()
		return nil, err
	}
	return &container{started, keyOf(block, cpuset), made.Number}, nil
}

// Retire removes the cells' idle containers, so that their next block gets a fresh one.
func (e *Experiment) Retire(cells ...*plan.Cell) {
	closeAll(e.idle.remove(func(c *container) bool {
		return slices.ContainsFunc(cells, func(cell *plan.Cell) bool { return c.key.kin == kinOf(cell) })
	}))
}

// RetireAll removes every idle container.
func (e *Experiment) RetireAll() { closeAll(e.idle.remove(func(*container) bool { return true })) }

// pool keeps containers between their blocks, longest idle first.
type pool struct {
	mu         sync.Mutex
	containers []*container
}

// take gives nil if no container fits. One that ended while idle would cost a trial that never ran.
func (p *pool) take(wanted key) *container {
	closeAll(p.remove((*container).Ended))
	p.mu.Lock()
	defer p.mu.Unlock()
	i := slices.IndexFunc(p.containers, func(c *container) bool { return c.key == wanted })
	if i < 0 {
		return nil
	}
	found := p.containers[i]
	p.containers = slices.Delete(p.containers, i, i+1)
	return found
}

func (p *pool) count() map[key]int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return lo.CountValuesBy(p.containers, func(c *container) key { return c.key })
}

// put returns the containers that no longer fit.
func (p *pool) put(c *container) []*container {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.containers = append(p.containers, c)
	surplus := slices.Clone(p.containers[:max(0, len(p.containers)-maxIdle)])
	p.containers = p.containers[len(surplus):]
	return surplus
}

func (p *pool) remove(unwanted func(*container) bool) []*container {
	p.mu.Lock()
	defer p.mu.Unlock()
	removed, kept := lo.FilterReject(p.containers, func(c *container, _ int) bool { return unwanted(c) })
	p.containers = kept
	return removed
}

// closeAll waits, so that the engine's work does not fall on the next block's trials.
func closeAll(containers []*container) {
	var group sync.WaitGroup
	for _, c := range containers {
		group.Go(c.Close)
	}
	group.Wait()
}

package hunt

import (
	"context"
	"time"

	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/experiment"
	"github.com/racelab/racelab/lab/internal/search"
	"github.com/racelab/racelab/lab/internal/store"
)

// A Glance is the few tries of each cause other than a delay that the tests of a suite can have. It is of one Go
// test or, with Options.Neighbours, of several tests together.
type Glance struct {
	// Typical is how long a plain trial takes.
	Typical time.Duration
	// Quiet says that there is no idle time to skip.
	Quiet bool
	// Saw gets each candidate that a cause has vetted, with a trial of it, and says whether to go on.
	Saw func(search.Candidate, search.Trial) bool
}

// Run follows no failure. It may run beside others.
func (g Glance) Run(ctx context.Context, e *experiment.Experiment, options Options) (*Hunt, error) {
	h := newHunter(ctx, e, options)
	h.alone = !options.Neighbours
	h.buildForSearch()
	if !g.Quiet {
		if traced := h.probe(1); len(traced) > 0 && failed(traced[0]) {
			h.quick = false
		}
	}
	h.setLimits([]search.Trial{{Result: experiment.Result{Trial: store.Trial{MS: wire.Milliseconds(g.Typical)}}}})
	h.glance(g)
	h.countCoverage()
	return &h.answer, h.failure()
}

// glance is false once Saw has had enough.
func (h *hunter) glance(g Glance) (more bool) {
	h.varyCauses(true)
	more = true
	for i, queue := range h.queues {
		// Python's process costs so much that its tests get all their tries together.
		if (causes[i].together || h.bench.Python) != h.Neighbours {
			continue
		}
		h.loop.Drain(queue, func(r search.Request, t search.Trial) bool {
			more = more && (r.Tentative || g.Saw(r.Candidate, t))
			return more
		})
		if !more {
			break
		}
	}
	return more
}

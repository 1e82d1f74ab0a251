package hold

import (
	"time"

	"github.com/racelab/racelab/lab/internal/agent/hook"
	"github.com/racelab/racelab/lab/internal/agent/wire"
)

// mostSteps keeps the answer short. The last ones are kept, since they are nearest to the failure.
const mostSteps = 20000

func (s *Statements) beginSkipping(m hook.Memory) {
	m.Skipping.Limit = s.skipping.Limit
	schedule := s.skipping.Schedule
	if schedule == nil {
		return
	}
	m.Schedule = schedule.Schedule
	for id := range m.Marks {
		if len(schedule.Only) == 0 {
			m.Marks[id] = hook.Drawn
		}
		if s.table.Statements[id].Kind.Has(wire.KindMeets) {
			m.Marks[id] |= hook.Meets
		}
	}
	for _, id := range schedule.Only {
		m.Marks[id] |= hook.Drawn
	}
	for _, id := range schedule.Except {
		m.Marks[id] &^= hook.Drawn
	}
}

func (s *Shared) skipped(failed bool) *wire.Skipped {
	state := s.Skipping
	skipped := &wire.Skipped{Time: time.Duration(state.Skipped) - state.Probed, Works: state.Works, Forked: state.Forked != 0, OutOfTime: state.OutOfTime}
	skipped.Copied = state.Copied
	for id, marks := range s.Marks {
		if marks&hook.Delayed != 0 {
			skipped.Delayed = append(skipped.Delayed, id)
		}
	}
	if logged := min(int(s.Logged.Load()), len(s.Log)); failed && s.Scheduled {
		skipped.Steps = appendHits(nil, s.Log[max(0, logged-mostSteps):logged])
	}
	return skipped
}

package summary

import (
	"time"

	"github.com/samber/lo"

	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/store"
)

// Observed is what was read inside the cell's containers. A nil limit is no limit.
type Observed struct {
	Tmux           *string  `json:"tmux"`
	CPUs           *float64 `json:"cpus"`
	Cores          *int     `json:"cores"`
	GOMAXPROCS     *int     `json:"gomaxprocs,omitempty"` // in force, whether the condition set it or not
	MemoryBytes    *int64   `json:"memory_bytes"`
	Processes      *int64   `json:"processes"`
	ThrottledShare *float64 `json:"throttled_share"`  // of the time, at most 1
	OtherWorkShare *float64 `json:"other_work_share"` // of its cores' time, spent on work outside the container
}

// observe takes the limits from a cell's first container; all of them are given the same.
func observe(containers []store.Container, u usage) Observed {
	first := lo.FirstOrEmpty(containers).Observed
	return Observed{
		Tmux: lo.EmptyableToPtr(first.Tmux), CPUs: first.CPUs, Cores: lo.EmptyableToPtr(len(first.CPUSet)),
		GOMAXPROCS: lo.EmptyableToPtr(first.GOMAXPROCS), MemoryBytes: first.MemoryBytes, Processes: first.Processes,
		ThrottledShare: share(u.throttled, u.throttledOf), OtherWorkShare: share(u.otherWork, u.capacity),
	}
}

// jiffy is the step in which the kernel reports each CPU's busy time.
const jiffy = 10 * time.Millisecond

// quotaPeriod is the period that Docker gives a quota.
const quotaPeriod = 100 * time.Millisecond

// usage adds up how the CPUs were used during a cell's blocks. Each share counts only the blocks
// in which it could be read.
type usage struct {
	throttled, throttledOf time.Duration
	otherWork, capacity    time.Duration
	rounding               time.Duration // how much of otherWork can come from counting in jiffies
	otherWorkUnread        bool          // in some block, such as one that shared its cores
}

func (u *usage) add(block wire.Usage, observed wire.Observed) {
	cores := time.Duration(len(observed.CPUSet))
	if block.Throttled != nil && cores > 0 {
		u.throttled += min(block.Wall, time.Duration(float64(*block.Throttled)/throttledCPUs(block, observed)))
		u.throttledOf += block.Wall
	}
	if block.OtherWork != nil && cores > 0 {
		u.otherWork += *block.OtherWork
		u.capacity += block.Wall * cores
		u.rounding += jiffy * cores
	}
	u.otherWorkUnread = u.otherWorkUnread || block.OtherWork == nil
}

// fillFrom takes the whole run's other work where a cell's own reading has gaps.
func (u *usage) fillFrom(whole usage) {
	if u.otherWorkUnread {
		u.otherWork, u.capacity, u.rounding = whole.otherWork, whole.capacity, whole.rounding
	}
}

// throttledCPUs estimates over how many CPUs the kernel summed a block's throttled time. In a period in
// which m busy CPUs use up a quota of q, together they are throttled for m-q periods.
func throttledCPUs(block wire.Usage, observed wire.Observed) float64 {
	cores := float64(len(observed.CPUSet))
	if observed.CPUs == nil || block.ThrottledPeriods == nil || *block.ThrottledPeriods == 0 {
		return cores
	}
	lostPeriods := float64(*block.Throttled) / float64(quotaPeriod) / float64(*block.ThrottledPeriods)
	return min(cores, max(1, *observed.CPUs+lostPeriods))
}

func share(part, whole time.Duration) *float64 {
	if whole <= 0 {
		return nil
	}
	return new(min(1, max(0, float64(part)/float64(whole))))
}

package experiment

import (
	"cmp"
	"slices"
	"sync"

	"github.com/samber/lo"
)

// cores hands out the engine's CPUs, so that one cell's load never shares a core with another's trials.
type cores struct {
	changed  *sync.Cond
	users    []int // blocks on each CPU
	sharers  int
	meetings int // how often a block has joined another on a CPU
}

func newCores(count int) *cores {
	return &cores{changed: sync.NewCond(new(sync.Mutex)), users: make([]int, count)}
}

func (c *cores) share(more int) {
	c.changed.L.Lock()
	defer c.changed.L.Unlock()
	c.sharers += more
	c.changed.Broadcast()
}

// take waits for count free CPUs. A count of 0 takes them all, and gives no cpuset.
func (c *cores) take(count int) (cpuset []int, release func()) {
	c.changed.L.Lock()
	defer c.changed.L.Unlock()
	needed := min(cmp.Or(count, len(c.users)), len(c.users))
	taken := c.leastUsed(needed)
	for c.sharers == 0 && slices.ContainsFunc(taken, func(cpu int) bool { return c.users[cpu] > 0 }) {
		c.changed.Wait()
		taken = c.leastUsed(needed)
	}
	for _, cpu := range taken {
		if c.users[cpu]++; c.users[cpu] > 1 {
			c.meetings++
		}
	}
	if count > 0 {
		cpuset = taken
	}
	return cpuset, func() {
		c.changed.L.Lock()
		defer c.changed.L.Unlock()
		for _, cpu := range taken {
			c.users[cpu]--
		}
		c.changed.Broadcast()
	}
}

// watch gives a function that says whether blocks have shared a CPU since this call.
func (c *cores) watch() (shared func() bool) {
	c.changed.L.Lock()
	defer c.changed.L.Unlock()
	already, before := lo.Max(c.users) > 1, c.meetings
	return func() bool {
		c.changed.L.Lock()
		defer c.changed.L.Unlock()
		return already || c.meetings > before
	}
}

// leastUsed prefers high numbers, because the first CPU tends to get the host's interrupts.
func (c *cores) leastUsed(count int) []int {
	cpus := lo.Range(len(c.users))
	slices.SortFunc(cpus, func(a, b int) int { return cmp.Or(c.users[a]-c.users[b], b-a) })
	return slices.Sorted(slices.Values(cpus[:count]))
}

package limits

import (
	"strconv"
	"strings"
	"time"

	"github.com/racelab/racelab/lab/internal/agent/wire"
)

// statTick is the unit of /proc/stat.
const statTick = 10 * time.Millisecond

// Sample is the CPU counters at one moment. A nil counter could not be read.
type Sample struct {
	at                        time.Time
	periods, throttledPeriods *int64
	throttled, own, busy      *time.Duration
}

// Sample reads the counters.
func (g *Group) Sample() Sample {
	stat := g.text(g.file("cpu", "cpu.stat", "cpu.stat"))
	s := Sample{
		at:               time.Now(),
		periods:          number(field(stat, "nr_periods")),
		throttledPeriods: number(field(stat, "nr_throttled")),
		throttled:        duration(field(stat, "throttled_usec"), time.Microsecond),
		own:              duration(field(stat, "usage_usec"), time.Microsecond),
		busy:             g.busy(),
	}
	if g.isV1("cpu") {
		s.throttled = duration(field(stat, "throttled_time"), time.Nanosecond)
		s.own = duration(g.text(g.file("cpuacct", "cpuacct.usage", "")), time.Nanosecond)
	}
	return s
}

// ThrottledPeriods counts the periods in which the quota ran out.
func (g *Group) ThrottledPeriods() int64 {
	count, _ := strconv.ParseInt(field(g.text(g.file("cpu", "cpu.stat", "cpu.stat")), "nr_throttled"), 10, 64)
	return count
}

// busy sums the time for which the group's CPUs did anyone's work, or were stolen by the hypervisor.
func (g *Group) busy() *time.Duration {
	const user, nice, system, irq, softirq, steal = 0, 1, 2, 5, 6, 7
	stat, cpus := g.text("proc/stat"), g.CPUSet()
	if len(cpus) == 0 {
		return nil
	}
	var total time.Duration
	for _, cpu := range cpus {
		columns := strings.Fields(field(stat, "cpu"+strconv.Itoa(cpu)))
		if len(columns) <= steal {
			return nil
		}
		for _, column := range []int{user, nice, system, irq, softirq, steal} {
			spent := duration(columns[column], statTick)
			if spent == nil {
				return nil
			}
			total += *spent
		}
	}
	return &total
}

// Since is the usage between an earlier sample and this one.
func (s Sample) Since(earlier Sample) wire.Usage {
	return wire.Usage{
		Wall:             s.at.Sub(earlier.at),
		Periods:          excess(s.periods, earlier.periods),
		ThrottledPeriods: excess(s.throttledPeriods, earlier.throttledPeriods),
		Throttled:        excess(s.throttled, earlier.throttled),
		OwnWork:          excess(s.own, earlier.own),
		OtherWork:        excess(excess(s.busy, earlier.busy), excess(s.own, earlier.own)),
	}
}

func duration(text string, unit time.Duration) *time.Duration {
	if n := number(text); n != nil {
		return new(time.Duration(*n) * unit)
	}
	return nil
}

// excess is a-b. It stops at zero, since /proc/stat is coarser than a cgroup's own count.
func excess[T ~int64](a, b *T) *T {
	if a == nil || b == nil {
		return nil
	}
	return new(max(*a-*b, 0))
}

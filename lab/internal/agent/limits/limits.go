// Package limits reads a container's limits and counters from inside it, on cgroup v1 and v2.
package limits

import (
	"io"
	"io/fs"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/racelab/racelab/lab/internal/agent/wire"
)

// cgroup v1 spells "no memory limit" as the largest multiple of the page size.
const unlimitedMemory = 1 << 62

// unified is the key of the v2 hierarchy, which has no controller's name.
const unified = ""

// Group is the cgroup of this process.
type Group struct {
	root               fs.FS
	dirs               map[string]string // by controller
	oomKills, refusals counter
}

// Open finds the group under root, the top of the file system. What cannot be found reads as unknown.
func Open(root fs.FS) *Group {
	g := &Group{root: root, dirs: map[string]string{}}
	memberOf := map[string]string{}
	for line := range strings.Lines(g.text("proc/self/cgroup")) {
		if fields := strings.SplitN(strings.TrimSpace(line), ":", 3); len(fields) == 3 {
			for controller := range strings.SplitSeq(fields[1], ",") {
				memberOf[controller] = fields[2]
			}
		}
	}
	for line := range strings.Lines(g.text("proc/self/mountinfo")) {
		before, after, _ := strings.Cut(line, " - ")
		mount, source := strings.Fields(before), strings.Fields(after)
		if len(mount) < 5 || len(source) < 3 || !strings.HasPrefix(source[0], "cgroup") {
			continue
		}
		controllers := strings.Split(source[2], ",")
		if source[0] == "cgroup2" {
			controllers = []string{unified}
		}
		for _, controller := range controllers {
			member, listed := memberOf[controller]
			if below, inside := strings.CutPrefix(member, mount[3]); listed && inside {
				g.dirs[controller] = path.Join(mount[4], below)[1:]
			}
		}
	}
	g.oomKills = g.openCounter(g.file("memory", "memory.oom_control", "memory.events"), "oom_kill")
	g.refusals = g.openCounter(g.file("pids", "pids.events", "pids.events"), "max")
	return g
}

func (g *Group) isV1(controller string) bool { return g.dirs[controller] != "" }

func (g *Group) file(controller, v1, v2 string) string {
	if g.isV1(controller) {
		return path.Join(g.dirs[controller], v1)
	}
	return path.Join(g.dirs[unified], v2)
}

func (g *Group) text(name string) string {
	text, _ := fs.ReadFile(g.root, name)
	return strings.TrimSpace(string(text))
}

// number is nil for "max", -1 and a missing file alike.
func number(text string) *int64 {
	n, err := strconv.ParseInt(text, 10, 64)
	if err != nil || n < 0 {
		return nil
	}
	return &n
}

// field finds the value on the line that begins with key and then a colon or white space.
func field(text, key string) string {
	for line := range strings.Lines(text) {
		if rest, ok := strings.CutPrefix(line, key); ok && strings.IndexAny(rest, ": \t") == 0 {
			return strings.Trim(rest, ": \t\n")
		}
	}
	return ""
}

// Quota is how long the group may run in each period. Both are zero when there is no quota.
func (g *Group) Quota() (quota, period time.Duration) {
	allowed, every, _ := strings.Cut(g.text(g.file("cpu", "cpu.cfs_quota_us", "cpu.max")), " ")
	if g.isV1("cpu") {
		every = g.text(g.file("cpu", "cpu.cfs_period_us", ""))
	}
	q, p := number(allowed), number(every)
	if q == nil || p == nil {
		return 0, 0
	}
	return time.Duration(*q) * time.Microsecond, time.Duration(*p) * time.Microsecond
}

// CPUSet lists the CPUs on which this process may run.
func (g *Group) CPUSet() []int {
	online := cpuList(g.text("sys/devices/system/cpu/online"))
	// The mask can name CPUs that could be plugged in and are not.
	return slices.DeleteFunc(cpuList(field(g.text("proc/self/status"), "Cpus_allowed_list")), func(cpu int) bool {
		return len(online) > 0 && !slices.Contains(online, cpu)
	})
}

func cpuList(text string) []int {
	var cpus []int
	for span := range strings.SplitSeq(text, ",") {
		first, last, isRange := strings.Cut(span, "-")
		if !isRange {
			last = first
		}
		if low, high := number(first), number(last); low != nil && high != nil {
			for cpu := *low; cpu <= *high; cpu++ {
				cpus = append(cpus, int(cpu))
			}
		}
	}
	return cpus
}

// Observed reads the limits back.
func (g *Group) Observed() wire.Observed {
	seen := wire.Observed{
		CPUSet:    g.CPUSet(),
		Processes: number(g.text(g.file("pids", "pids.max", "pids.max"))),
		CPUModel:  field(g.text("proc/cpuinfo"), "model name"),
	}
	if quota, period := g.Quota(); period > 0 {
		seen.CPUs = new(float64(quota) / float64(period))
	}
	if memory := number(g.text(g.file("memory", "memory.limit_in_bytes", "memory.max"))); memory != nil && *memory < unlimitedMemory {
		seen.MemoryBytes = memory
	}
	return seen
}

// Hits counts how often the limits have bitten since the container started.
type Hits struct {
	OOMKills     int64
	RefusedForks int64
}

// Hits is cheap enough to call for every trial: it is two reads of open files.
func (g *Group) Hits() Hits { return Hits{g.oomKills.read(), g.refusals.read()} }

type counter struct {
	file   io.ReaderAt
	key    string
	buffer []byte
}

func (g *Group) openCounter(name, key string) counter {
	file, err := g.root.Open(name)
	if err != nil {
		return counter{}
	}
	reader, _ := file.(io.ReaderAt)
	return counter{reader, key, make([]byte, 512)}
}

func (c counter) read() int64 {
	if c.file == nil {
		return 0
	}
	n, _ := c.file.ReadAt(c.buffer, 0)
	count, _ := strconv.ParseInt(field(string(c.buffer[:n]), c.key), 10, 64)
	return count
}

package limits_test

import (
	"maps"
	"testing"
	"testing/fstest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/racelab/racelab/lab/internal/agent/limits"
	"github.com/racelab/racelab/lab/internal/agent/wire"
)

type texts = map[string]string

func write(root fstest.MapFS, dir string, files texts) fstest.MapFS {
	for name, text := range files {
		root[dir+name] = &fstest.MapFile{Data: []byte(text + "\n")}
	}
	return root
}

func machine(membership, mounts string) fstest.MapFS {
	return write(fstest.MapFS{}, "", texts{
		"proc/self/cgroup":              membership,
		"proc/self/mountinfo":           "20 1 0:40 / / rw - overlay overlay rw\n" + mounts,
		"proc/self/status":              "Cpus_allowed:\tfd\nCpus_allowed_list:\t0,2-7",
		"sys/devices/system/cpu/online": "0-3",
		"proc/cpuinfo":                  "model\t\t: 1\nmodel name\t: Some CPU @ 2GHz",
		"proc/stat":                     "cpu  9 9 9 9 9 9 9 9 9 9\ncpu0 0 0 0 0 0 0 0 0 0 0\ncpu1 0 0 0 0 0 0 0 0 0 0\ncpu2 0 0 0 0 0 0 0 0 0 0\ncpu3 0 0 0 0 0 0 0 0 0 0",
	})
}

// Of the group's CPUs, 28+50+22 ticks are busy or stolen.
const laterStat = "cpu0 1 2 3 900 900 4 5 13 1 1\ncpu1 700 0 0 0 0 0 0 0 0 0\ncpu2 50 0 0 0 0 0 0 0 0 0\ncpu3 0 0 22 0 0 0 0 0 0 0"

// version is one layout, after the kernel's Documentation/admin-guide.
type version struct {
	membership, mounts, dir   string
	limited, unlimited, later texts
}

var v1 = version{
	membership: "5:pids:/docker/c\n4:memory:/docker/c\n3:cpu,cpuacct:/docker/c\n0::/docker/c",
	mounts: "30 20 0:1 /docker/c /sys/fs/cgroup/cpu,cpuacct ro master:1 - cgroup cgroup rw,cpu,cpuacct\n" +
		"31 20 0:2 /docker/c /sys/fs/cgroup/memory ro - cgroup cgroup rw,memory\n" +
		"32 20 0:3 /docker/c /sys/fs/cgroup/pids ro - cgroup cgroup rw,pids\n" +
		"33 20 0:4 /docker/c /sys/fs/cgroup/unified ro - cgroup2 cgroup2 rw",
	dir: "sys/fs/cgroup/",
	limited: texts{
		"cpu,cpuacct/cpu.cfs_quota_us": "50000", "cpu,cpuacct/cpu.cfs_period_us": "100000",
		"cpu,cpuacct/cpu.stat": "nr_periods 1\nnr_throttled 1\nthrottled_time 1000", "cpu,cpuacct/cpuacct.usage": "5000",
		"memory/memory.limit_in_bytes": "1048576", "memory/memory.oom_control": "oom_kill_disable 0\nunder_oom 0\noom_kill 2",
		"pids/pids.max": "64", "pids/pids.events": "max 3",
	},
	unlimited: texts{"cpu,cpuacct/cpu.cfs_quota_us": "-1", "memory/memory.limit_in_bytes": "9223372036854771712", "pids/pids.max": "max"},
	later:     texts{"cpu,cpuacct/cpu.stat": "nr_periods 11\nnr_throttled 8\nthrottled_time 300001000", "cpu,cpuacct/cpuacct.usage": "400005000"},
}

func v2(membership, dir string) version {
	return version{
		membership: membership, dir: dir,
		mounts: "30 20 0:1 / /sys/fs/cgroup ro,nosuid - cgroup2 cgroup rw,nsdelegate",
		limited: texts{
			"cpu.max": "25000 50000", "cpu.stat": "usage_usec 5\nuser_usec 4\nsystem_usec 1\nnr_periods 1\nnr_throttled 1\nthrottled_usec 1",
			"memory.max": "1048576", "memory.events": "low 0\nhigh 0\nmax 40\noom 5\noom_kill 2\noom_group_kill 0",
			"pids.max": "64", "pids.events": "max 3",
		},
		unlimited: texts{"cpu.max": "max 100000", "memory.max": "max", "pids.max": "max"},
		later:     texts{"cpu.stat": "usage_usec 400005\nuser_usec 9\nsystem_usec 9\nnr_periods 11\nnr_throttled 8\nthrottled_usec 300001"},
	}
}

func TestEveryLayoutReadsAlike(t *testing.T) {
	for name, v := range map[string]version{
		"v1":                         v1,
		"v2":                         v2("0::/", "sys/fs/cgroup/"),
		"v2 in the host's namespace": v2("0::/system.slice/docker-c.scope", "sys/fs/cgroup/system.slice/docker-c.scope/"),
	} {
		t.Run(name, func(t *testing.T) {
			root := write(machine(v.membership, v.mounts), v.dir, v.limited)
			group := limits.Open(root)
			want := wire.Observed{CPUSet: []int{0, 2, 3}, CPUModel: "Some CPU @ 2GHz"}
			assert.Equal(t, want, limits.Open(write(maps.Clone(root), v.dir, v.unlimited)).Observed())
			want.CPUs, want.Processes, want.MemoryBytes = new(0.5), new(int64(64)), new(int64(1<<20))
			assert.Equal(t, want, group.Observed())
			assert.Equal(t, limits.Hits{OOMKills: 2, RefusedForks: 3}, group.Hits())

			before := group.Sample()
			write(write(root, v.dir, v.later), "", texts{"proc/stat": laterStat})
			usage := group.Sample().Since(before)
			assert.Equal(t, wire.Usage{
				Wall: usage.Wall, Periods: new(int64(10)), ThrottledPeriods: new(int64(7)),
				Throttled: new(300 * time.Millisecond), OwnWork: new(400 * time.Millisecond), OtherWork: new(600 * time.Millisecond),
			}, usage)
		})
	}
}

func TestWhatCannotBeReadIsUnknownAndNotZero(t *testing.T) {
	group := limits.Open(machine("", ""))
	usage := group.Sample().Since(group.Sample())
	assert.Equal(t, wire.Usage{Wall: usage.Wall}, usage)
	assert.Nil(t, group.Observed().CPUs)
}

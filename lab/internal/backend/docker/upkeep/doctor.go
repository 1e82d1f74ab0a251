package upkeep

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os/exec"
	"slices"
	"strings"

	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/backend/docker/engine"
	"github.com/racelab/racelab/lab/internal/store"
)

// Examined is what Doctor asks of backend/docker.
type Examined interface {
	Host() store.Host
	Describe(ctx context.Context) string
	BaseRoute(ctx context.Context) (string, error)
	Probe(ctx context.Context, spec engine.Spec, setup wire.Setup) (wire.Observed, error)
}

// Doctor writes a line for each thing that trials need, and says whether the built-in races can run.
// The engine is not examined if it was not reached.
func Doctor(ctx context.Context, out io.Writer, lab Examined, unreached error) (fit bool) {
	d := &doctor{out: out}
	d.tool(ctx, "go", "version", "`go test` commands and Go programs need it, and so does the agent outside a release archive; install Go")
	d.tool(ctx, "git", "--version", "compare, bisect and .gitignore need it; install git")
	if unreached != nil {
		d.need("engine", "", unreached)
	} else {
		d.examine(ctx, lab)
	}
	return !d.failed
}

type doctor struct {
	out    io.Writer
	failed bool
}

// want reports on something that only some runs need.
func (d *doctor) want(subject, finding string, err error) { d.say("warn", subject, finding, err) }

// need reports on something without which the built-in races cannot run.
func (d *doctor) need(subject, finding string, err error) {
	d.failed = d.failed || err != nil
	d.say("FAIL", subject, finding, err)
}

func (d *doctor) say(bad, subject, finding string, err error) {
	status := "ok"
	if err != nil {
		status, finding = bad, err.Error()
	}
	prefix := fmt.Sprintf("%-4s  %-10s  ", status, subject)
	fmt.Fprintln(d.out, prefix+strings.ReplaceAll(finding, "\n", "\n"+strings.Repeat(" ", len(prefix))))
}

func (d *doctor) tool(ctx context.Context, name, versionArg, remedy string) {
	version, err := exec.CommandContext(ctx, name, versionArg).Output()
	if err != nil {
		err = fmt.Errorf("%w\n%s", err, remedy)
	}
	d.want(name, strings.TrimSpace(string(version)), err)
}

func (d *doctor) examine(ctx context.Context, lab Examined) {
	host := lab.Host()
	d.need("engine", fmt.Sprintf("%s; %s, %d CPUs, Linux %s", lab.Describe(ctx), host.Arch, host.CPUs, host.Kernel), nil)
	if host.Cgroup == "" {
		d.want("cgroup", "", errors.New("the engine does not say which version it uses; use Docker 20.10 or later"))
	} else {
		d.want("cgroup", "version "+host.Cgroup, nil)
	}
	route, err := lab.BaseRoute(ctx)
	d.need("base image", route, err)

	plain, err := lab.Probe(ctx, engine.Spec{Memory: 256 << 20}, wire.Setup{})
	d.need("agent", "runs as process 1 of an unprivileged container", err)
	if err != nil {
		return
	}
	d.need("processes", "a limit is applied", applied(plain.Processes != nil, "a limit on processes", nil))
	d.want("memory", "a limit is applied", applied(plain.MemoryBytes != nil, "a limit on memory", nil))

	const quota = 0.5
	seen, err := lab.Probe(ctx, engine.Spec{CPUs: quota}, wire.Setup{})
	d.need("quota", "--cpus 0.5 is applied", applied(seen.CPUs != nil && math.Abs(*seen.CPUs-quota) < 0.005, "a quota", err))

	core := plain.CPUSet[:min(1, len(plain.CPUSet))]
	seen, err = lab.Probe(ctx, engine.Spec{CPUSet: core}, wire.Setup{})
	how := "--cores 1 is applied"
	if seen.Pinned {
		how += " by affinity, since the engine gives no cpuset"
	}
	d.need("cpuset", how, applied(len(core) == 1 && slices.Equal(seen.CPUSet, core), "a cpuset", err))

	if _, err = lab.Probe(ctx, engine.Spec{}, wire.Setup{Filtered: true}); err != nil {
		err = fmt.Errorf("%w\n--hold needs Linux 5.5 or later and a runtime such as runc; hunt goes on without holds", err)
	}
	d.want("holds", "system calls can be held", err)
}

func applied(readBack bool, limit string, err error) error {
	if err != nil || readBack {
		return err
	}
	return fmt.Errorf("the engine accepted %s and did not apply it\n%s", limit, engine.LimitRemedy)
}

package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/racelab/racelab/lab/internal/agent"
	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/backend/docker/engine"
	"github.com/racelab/racelab/lab/internal/backend/docker/image"
	"github.com/racelab/racelab/lab/internal/method/verdict"
)

func (a *app) doctorCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "doctor",
		Short: "Check that this machine can run trials, and say how to fix what it lacks",
		Long: "Check that this machine can run trials, and say how to fix what it lacks. Limits are read back inside a real container.\n" +
			"A FAIL is exit 4. A warn means that only some commands or conditions are affected.",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx, d := cmd.Context(), &doctor{out: a.out}
			d.tool(ctx, "go", "version", "`go test` commands and Go programs need it, and so does the agent outside a release archive; install Go")
			d.tool(ctx, "git", "--version", "compare, bisect and .gitignore need it; install git")
			if err := a.withEngine(ctx, func(e *engine.Engine, b *image.Builder) error {
				d.examine(ctx, e, b, a.cacheDir)
				return nil
			}); err != nil {
				d.need("engine", "", err)
			}
			if d.failed && ctx.Err() == nil {
				return exitCode(verdict.ExitLabFault)
			}
			return ctx.Err()
		},
	}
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

func (d *doctor) examine(ctx context.Context, e *engine.Engine, b *image.Builder, cacheDir string) {
	host := e.Host()
	d.need("engine", fmt.Sprintf("Docker %s at %s; %s, %d CPUs, Linux %s", host.Engine, e.Address(), host.Arch, host.CPUs, host.Kernel), nil)
	if host.Cgroup == "" {
		d.want("cgroup", "", errors.New("the engine does not say which version it uses; use Docker 20.10 or later"))
	} else {
		d.want("cgroup", "version "+host.Cgroup, nil)
	}
	route, err := b.BaseRoute(ctx)
	d.need("base image", route, err)

	p := agentProbe{engine: e}
	plain, err := p.prepare(ctx, b, cacheDir)
	d.need("agent", "runs as process 1 of an unprivileged container", err)
	if err != nil {
		return
	}
	d.want("processes", "a limit is applied", applied(plain.Processes != nil, "a limit on processes", nil))
	d.want("memory", "a limit is applied", applied(plain.MemoryBytes != nil, "a limit on memory", nil))

	const quota = 0.5
	seen, err := p.ask(ctx, engine.Spec{CPUs: quota}, wire.Setup{})
	d.need("quota", "--cpus 0.5 is applied", applied(seen.CPUs != nil && math.Abs(*seen.CPUs-quota) < 0.005, "a quota", err))

	core := plain.CPUSet[:min(1, len(plain.CPUSet))]
	seen, err = p.ask(ctx, engine.Spec{CPUSet: core}, wire.Setup{})
	d.need("cpuset", "--cores 1 is applied", applied(len(core) == 1 && slices.Equal(seen.CPUSet, core), "a cpuset", err))

	if _, err = p.ask(ctx, engine.Spec{}, wire.Setup{Filtered: true}); err != nil {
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

// agentProbe starts the agent in an empty image, so that checking the engine builds no base.
type agentProbe struct {
	engine       *engine.Engine
	image, agent string
}

// prepare returns what the agent sees with no limit on its CPUs.
func (p *agentProbe) prepare(ctx context.Context, b *image.Builder, cacheDir string) (wire.Observed, error) {
	empty, err := b.Empty(ctx)
	if err != nil {
		return wire.Observed{}, err
	}
	p.image = empty.Name
	if p.agent, err = agent.Binary(ctx, p.engine.Host().Arch, cacheDir); err != nil {
		return wire.Observed{}, err
	}
	return p.ask(ctx, engine.Spec{Memory: 256 << 20}, wire.Setup{})
}

func (p *agentProbe) ask(ctx context.Context, spec engine.Spec, setup wire.Setup) (wire.Observed, error) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	spec.Image, spec.Agent, setup.Timeout = p.image, p.agent, time.Minute
	container, err := p.engine.Start(ctx, spec)
	if err != nil {
		return wire.Observed{}, err
	}
	defer container.Close()
	defer context.AfterFunc(ctx, func() { container.Close() })()

	var event wire.Event
	if err = json.NewEncoder(container).Encode(wire.Request{Setup: &setup}); err == nil {
		err = json.NewDecoder(container).Decode(&event)
	}
	switch {
	case ctx.Err() != nil:
		return wire.Observed{}, fmt.Errorf("the agent did not answer: %w", ctx.Err())
	case event.Fault != nil:
		return wire.Observed{}, errors.New(event.Fault.Message)
	case err != nil || event.Ready == nil:
		return wire.Observed{}, errors.New(container.Why(ctx))
	}
	return *event.Ready, nil
}

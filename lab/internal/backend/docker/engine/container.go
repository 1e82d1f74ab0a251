package engine

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/docker/docker/api/types"
	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/events"
	"github.com/docker/docker/api/types/filters"
	"github.com/docker/docker/pkg/stdcopy"
	"github.com/docker/go-units"

	"github.com/racelab/racelab/lab/internal/agent/wire"
)

// Spec describes a container for trials. A zero limit is no limit, except that processes always have one.
type Spec struct {
	Image     string
	Agent     string            // the agent's program on this host
	Layers    map[string]string // a name under wire.LayerDir, to a tar archive on this host
	CPUs      float64
	CPUSet    []int
	Processes int64
	Memory    int64 // bytes
	TempSize  int64 // bytes of wire.TrialRoot
	Network   bool
	// LikeCI starts the agent as root, with what it needs for a wire.Machine.
	LikeCI bool
}

// ErrEnded is what reads return once the agent's stream is over. Why tells the cause.
var ErrEnded = errors.New("the container's stream ended")

// Container is the agent's stdin and stdout.
type Container struct {
	box         *box
	memory      int64
	stream      types.HijackedResponse
	stdout      *io.PipeReader
	stderr      *tail
	exit        func(limit time.Duration) (exit, bool)
	stopWaiting context.CancelFunc
}

// Start runs the agent as process 1 of a new container, which lasts until Close and not just as long as ctx.
func (e *Engine) Start(ctx context.Context, s Spec) (*Container, error) {
	c, err := e.start(ctx, s)
	// The setting is missing from a kernel without IPv6.
	if err != nil && strings.Contains(err.Error(), "disable_ipv6") {
		e.noIPv6.Store(true)
		return e.start(ctx, s)
	}
	return c, err
}

func (e *Engine) start(ctx context.Context, s Spec) (*Container, error) {
	temp := "rw,exec,nosuid,nodev,mode=1777"
	if s.TempSize > 0 {
		temp += fmt.Sprintf(",size=%d", s.TempSize)
	}
	box := boxSpec{
		image: s.Image, args: []string{wire.AgentPath}, dir: "/", stdin: true, autoRemove: true, network: s.Network,
		resources: s.resources(), tmpfs: map[string]string{wire.TrialRoot: temp},
	}
	if s.LikeCI {
		box.user, box.shmSize = "0:0", s.TempSize
	}
	if s.LikeCI && !s.Network {
		box.moreCapabilities = NetworkCapabilities
	}
	if s.LikeCI && !e.noIPv6.Load() {
		box.sysctls = map[string]string{LoopbackIPv6: "0"}
	}
	b, err := e.create(ctx, box)
	if err != nil {
		return nil, e.explain(s, err)
	}
	c, err := b.startAgent(ctx, s)
	if err != nil {
		return nil, errors.Join(e.explain(s, err), b.remove())
	}
	return c, nil
}

func (s Spec) resources() container.Resources {
	cores := make([]string, len(s.CPUSet))
	for i, core := range s.CPUSet {
		cores[i] = strconv.Itoa(core)
	}
	r := container.Resources{
		NanoCPUs: int64(math.Round(s.CPUs * 1e9)), CpusetCpus: strings.Join(cores, ","),
		Memory: s.Memory, MemorySwap: s.Memory,
		// A crashing trial would fill the disk with core files.
		Ulimits: []*container.Ulimit{{Name: "core"}},
	}
	if s.Processes > 0 {
		r.PidsLimit = &s.Processes
	}
	return r
}

// LimitRemedy says how to get an engine that applies quotas and cpusets.
const LimitRemedy = "a rootless engine needs cgroup v2 with the cpu and cpuset controllers delegated " +
	"(Delegate=cpu cpuset memory pids in a drop-in for user@.service)"

// The engine's refusals of a limit.
var (
	ErrNoCPUSet = errors.New("the engine refused the cpuset")
	ErrNoQuota  = errors.New("the engine refused a quota")
)

// explain adds the remedy to the engine's refusal of a limit.
func (e *Engine) explain(s Spec, err error) error {
	mentions := func(words ...string) bool {
		return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(strings.ToLower(err.Error()), word) })
	}
	switch {
	case len(s.CPUSet) > 0 && mentions("cpuset", "requested cpus"):
		return fmt.Errorf("%w %v; it has %d CPUs, so lower --cores or leave it out; %s: %w",
			ErrNoCPUSet, s.CPUSet, e.host.CPUs, LimitRemedy, err)
	case s.CPUs > 0 && mentions("nanocpus", "range of cpus", "cfs", "cpu.max", "controller `cpu`"):
		return fmt.Errorf("%w of %g CPUs; give --cpus from 0.01 to %d, or none; %s: %w",
			ErrNoQuota, s.CPUs, e.host.CPUs, LimitRemedy, err)
	}
	return fmt.Errorf("start a container from %s: %w", s.Image, err)
}

func (b *box) startAgent(ctx context.Context, s Spec) (*Container, error) {
	if err := b.copyIn(ctx, func(w io.Writer) error { return s.writeFiles(w, b.image) }); err != nil {
		return nil, err
	}
	stream, err := b.attach(ctx, true)
	if err != nil {
		return nil, err
	}
	waiting, stopWaiting := context.WithCancel(context.WithoutCancel(ctx))
	defer context.AfterFunc(ctx, stopWaiting)()
	c := &Container{box: b, memory: s.Memory, stream: stream, stderr: &tail{}, exit: b.awaitExit(waiting), stopWaiting: stopWaiting}
	// testcontainers' own Start would inspect a container that may already have ended and removed itself.
	if err := b.engine.docker.ContainerStart(ctx, b.id, container.StartOptions{}); err != nil {
		stream.Close()
		stopWaiting()
		return nil, err
	}
	var stdout *io.PipeWriter
	c.stdout, stdout = io.Pipe()
	go func() {
		_, err := stdcopy.StdCopy(stdout, c.stderr, stream.Reader)
		if err != nil {
			stdout.CloseWithError(fmt.Errorf("%w: %w", ErrEnded, err))
		}
		stdout.CloseWithError(ErrEnded)
	}()
	return c, nil
}

func (s Spec) writeFiles(w io.Writer, image Image) error {
	archive := tar.NewWriter(w)
	dirs := []string{"/tmp", wire.LabDir, wire.LayerDir, wire.BinDir}
	if image.Labels[bakedLabel] != wire.WorkDir {
		dirs = append(dirs, wire.WorkDir)
	}
	for _, dir := range dirs {
		if err := addOpenDir(archive, dir, user{}); err != nil {
			return err
		}
	}
	if err := addFile(archive, wire.AgentPath, s.Agent, 0o755); err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(s.Layers)) {
		if err := addFile(archive, path.Join(wire.LayerDir, name), s.Layers[name], 0o644); err != nil {
			return err
		}
	}
	return archive.Close()
}

// ID is the engine's name for the container.
func (c *Container) ID() string { return c.box.id }

func (c *Container) Read(p []byte) (int, error) { return c.stdout.Read(p) }

func (c *Container) Write(p []byte) (int, error) { return c.stream.Conn.Write(p) }

// Close ends reads and writes in progress, and returns once the container is gone. It may be called again.
func (c *Container) Close() error {
	c.stream.Close()
	c.stdout.Close()
	defer c.stopWaiting()
	return c.box.remove()
}

// OutOfMemory begins what Why says when the kernel killed the agent for want of memory.
const OutOfMemory = "the container ran out of memory"

// Why says why the stream ended. Call it before Close.
func (c *Container) Why(ctx context.Context) string {
	const (
		exitDelay = 5 * time.Second
		killed    = 128 + 9
	)
	var why string
	switch ended, known := c.exit(exitDelay); {
	case !known || ended.err != nil:
		why = errCut.Error()
	case ended.code == killed && c.ranOutOfMemory(ctx):
		why = OutOfMemory
		if c.memory > 0 {
			why += " (limit " + units.BytesSize(float64(c.memory)) + ")"
		}
	case ended.code == killed:
		why = "the container was killed"
	default:
		why = fmt.Sprintf("the agent exited with code %d", ended.code)
	}
	// A Go panic says what happened first, and then where.
	if said, _, _ := strings.Cut(c.stderr.String(), "\n\n"); said != "" {
		why += ": " + said
	}
	return why
}

// ranOutOfMemory reads the engine's past events, since the container has removed itself.
func (c *Container) ranOutOfMemory(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	messages, errs := c.box.engine.docker.Events(ctx, events.ListOptions{Since: "1", Filters: filters.NewArgs(
		filters.Arg("container", c.box.id), filters.Arg("event", string(events.ActionOOM)),
		filters.Arg("event", string(events.ActionKill)), filters.Arg("event", string(events.ActionDestroy)),
		filters.Arg("event", string(events.ActionRemove)), // Podman's word for it
	)})
	// An earlier trial may have run out of memory in a container that someone then killed.
	var last events.Action
	for {
		select {
		case message := <-messages:
			if message.Action == events.ActionDestroy || message.Action == events.ActionRemove {
				return last == events.ActionOOM
			}
			last = message.Action
		case <-errs: //nolint:errcheck // the events so far are all there is to go on
			return last == events.ActionOOM
		}
	}
}

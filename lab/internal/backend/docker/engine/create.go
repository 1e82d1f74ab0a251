package engine

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/docker/docker/api/types"
	"github.com/docker/docker/api/types/container"
	"github.com/testcontainers/testcontainers-go"
)

// Capabilities let a root user own files, change user, signal and listen, as installers and test suites expect.
var Capabilities = []string{"CHOWN", "DAC_OVERRIDE", "FOWNER", "SETUID", "SETGID", "KILL", "NET_BIND_SERVICE"}

// NetworkCapabilities let the agent give an isolated container an interface, and then give both up for good.
var NetworkCapabilities = []string{"NET_ADMIN", "SETPCAP"}

// LoopbackIPv6 is the setting that gives a container ::1, which Docker before 26 takes away.
const LoopbackIPv6 = "net.ipv6.conf.lo.disable_ipv6"

// defaultProcesses is the limit of a container for which none was asked.
const defaultProcesses = 4096

// box is a container of any kind: the agent's, a job's or a setup's.
type box struct {
	engine  *Engine
	id      string
	handle  testcontainers.Container
	image   Image
	removed sync.Once
}

type boxSpec struct {
	image            string
	args, env        []string
	dir, user        string
	stdin            bool // closes for good when racelab detaches or dies
	autoRemove       bool
	network          bool
	resources        container.Resources
	tmpfs            map[string]string
	shmSize          int64
	sysctls          map[string]string
	moreCapabilities []string
}

func (e *Engine) create(ctx context.Context, s boxSpec) (*box, error) {
	// Asking first keeps testcontainers from pulling, with retries, an image that was meant to be local.
	image, found, err := e.Inspect(ctx, s.image)
	if err != nil {
		return nil, err
	}
	if !found {
		return nil, fmt.Errorf("the engine has no image %s", s.image)
	}
	if s.resources.PidsLimit == nil {
		s.resources.PidsLimit = new(int64(defaultProcesses))
	}
	var hostConfig *container.HostConfig
	request := testcontainers.ContainerRequest{
		Image:      s.image,
		Entrypoint: s.args,
		Labels:     map[string]string{ownerLabel: e.owner, processLabel: thisProcess().String()},
		ConfigModifier: func(c *container.Config) {
			c.Env, c.WorkingDir, c.User = s.env, s.dir, s.user
			c.Healthcheck = &container.HealthConfig{Test: []string{"NONE"}}
			c.OpenStdin, c.StdinOnce, c.AttachStdin = s.stdin, s.stdin, s.stdin
			c.AttachStdout, c.AttachStderr = true, true
		},
		HostConfigModifier: func(h *container.HostConfig) {
			hostConfig = h
			h.AutoRemove, h.Resources, h.Tmpfs = s.autoRemove, s.resources, s.tmpfs
			h.Init = new(false)
			h.LogConfig.Type = "none"
			if e.lax == "" {
				h.SecurityOpt = []string{"no-new-privileges"}
			}
			h.CapDrop, h.CapAdd = []string{"ALL"}, slices.Concat(Capabilities, s.moreCapabilities)
			h.ShmSize, h.Sysctls = s.shmSize, s.sysctls
			if !s.network {
				h.NetworkMode = "none"
			}
		},
		LifecycleHooks: []testcontainers.ContainerLifecycleHooks{{
			// By now testcontainers has arranged to publish every port that the image exposes.
			PreCreates: []testcontainers.ContainerRequestHook{func(context.Context, testcontainers.ContainerRequest) error {
				hostConfig.PortBindings = nil
				return nil
			}},
		}},
	}

	// An abandoned request would still create the container, after Close had looked for it.
	creating, cancel := context.WithTimeout(context.WithoutCancel(ctx), 4*patience)
	defer cancel()
	e.count(+1)
	handle, err := e.provider.CreateContainer(creating, request)
	if err != nil {
		return nil, err
	}
	return &box{engine: e, id: handle.GetContainerID(), handle: handle, image: image}, nil
}

func (b *box) attach(ctx context.Context, stdin bool) (types.HijackedResponse, error) {
	stream, err := b.engine.docker.ContainerAttach(ctx, b.id, container.AttachOptions{Stream: true, Stdin: stdin, Stdout: true, Stderr: true})
	if err != nil {
		// Podman sets a container up on attach, where the client drops the reason for a refusal. A start gives it.
		return stream, cmp.Or(b.engine.docker.ContainerStart(ctx, b.id, container.StartOptions{}), fmt.Errorf("attach to the container: %w", err))
	}
	return stream, nil
}

// copyIn unpacks at the container's root the tar archive that write makes.
func (b *box) copyIn(ctx context.Context, write func(io.Writer) error) error {
	archive := produce(write)
	err := b.engine.docker.CopyToContainer(ctx, b.id, "/", archive, container.CopyToContainerOptions{AllowOverwriteDirWithFile: true})
	if err = archive.finish(err); err != nil {
		return fmt.Errorf("copy files into the container: %w", err)
	}
	return nil
}

func (b *box) remove() error {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	if err := removeContainer(ctx, b.engine.docker, b.id); err != nil {
		return err
	}
	b.removed.Do(func() { b.engine.count(-1) })
	return nil
}

// exit is how a container's first process ended, or why that is not known.
type exit struct {
	code int64
	err  error
}

// awaitExit must be called before the start: a container that removes itself cannot be asked afterwards.
func (b *box) awaitExit(ctx context.Context) func(limit time.Duration) (exit, bool) {
	results, errs := b.engine.docker.ContainerWait(ctx, b.id, container.WaitConditionNextExit)
	var ended exit
	done := make(chan struct{})
	go func() {
		defer close(done)
		select {
		case result := <-results:
			ended.code = result.StatusCode
		case ended.err = <-errs:
		}
	}()
	return func(limit time.Duration) (exit, bool) {
		select {
		case <-done:
			return ended, true
		case <-time.After(limit):
			return exit{}, false
		}
	}
}

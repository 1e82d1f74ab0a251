package engine

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"sync"
	"syscall"
	"time"

	"github.com/containerd/errdefs"
	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/filters"
	"github.com/docker/docker/client"
)

// Labels on every container.
const (
	ownerLabel   = "racelab.owner"   // one Engine
	processLabel = "racelab.process" // the process that has that Engine
)

// process identifies a racelab. Its pid means something only within its space: one boot of one machine, one pid namespace.
type process struct {
	space string
	pid   int
}

func (p process) String() string { return fmt.Sprintf("%s %d", p.space, p.pid) }

var thisProcess = sync.OnceValue(func() process {
	host, _ := os.Hostname()
	boot, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	namespace, _ := os.Readlink("/proc/self/ns/pid")
	sum := sha256.Sum256(fmt.Append(nil, host, boot, namespace))
	return process{space: fmt.Sprintf("%x", sum[:8]), pid: os.Getpid()}
})

// Found is a container that some racelab made.
type Found struct {
	ID        string
	Abandoned bool // its racelab is gone
}

// Containers lists the containers of every racelab that uses this engine.
func (e *Engine) Containers(ctx context.Context) ([]Found, error) {
	// A container's age is counted on the engine's own clock.
	info, err := e.docker.Info(ctx)
	if err != nil {
		return nil, err
	}
	now, err := time.Parse(time.RFC3339Nano, info.SystemTime)
	if err != nil {
		return nil, fmt.Errorf("read the engine's clock: %w", err)
	}
	listed, err := labelled(ctx, e.docker, ownerLabel)
	if err != nil {
		return nil, err
	}
	var found []Found
	for _, c := range listed {
		if c.Labels[ownerLabel] != "" {
			found = append(found, Found{ID: c.ID, Abandoned: abandoned(c, now)})
		}
	}
	return found, nil
}

// abandoned is sure, or says no. Another machine's racelab cannot be asked, but its running containers end
// with its connection, and it never leaves one stopped for long.
func abandoned(c container.Summary, now time.Time) bool {
	const longStopped = 6 * time.Hour
	var owner process
	if _, err := fmt.Sscan(c.Labels[processLabel], &owner.space, &owner.pid); err != nil {
		return false
	}
	if owner.space == thisProcess().space {
		return errors.Is(syscall.Kill(owner.pid, 0), syscall.ESRCH)
	}
	stopped := c.State == container.StateCreated || c.State == container.StateExited || c.State == container.StateDead
	return stopped && now.Sub(time.Unix(c.Created, 0)) > longStopped
}

// Remove removes a container that Containers found.
func (e *Engine) Remove(ctx context.Context, c Found) error {
	return removeContainer(ctx, e.docker, c.ID)
}

func labelled(ctx context.Context, docker *client.Client, label string) ([]container.Summary, error) {
	listed, err := docker.ContainerList(ctx, container.ListOptions{All: true, Filters: filters.NewArgs(filters.Arg("label", label))})
	if err != nil {
		return nil, fmt.Errorf("list containers: %w", err)
	}
	return listed, nil
}

func removeOwned(ctx context.Context, docker *client.Client, owner string) error {
	listed, err := labelled(ctx, docker, ownerLabel+"="+owner)
	if err != nil {
		return err
	}
	errs := make([]error, len(listed))
	var removals sync.WaitGroup
	for i, c := range listed {
		removals.Go(func() { errs[i] = removeContainer(ctx, docker, c.ID) })
	}
	removals.Wait()
	return errors.Join(errs...)
}

// removeContainer returns once the container and its anonymous volumes are gone.
func removeContainer(ctx context.Context, docker *client.Client, id string) error {
	for {
		err := docker.ContainerRemove(ctx, id, container.RemoveOptions{Force: true, RemoveVolumes: true})
		switch {
		case err == nil || errdefs.IsNotFound(err):
			return nil
		case !errdefs.IsConflict(err): // a conflict is the engine's own removal, under way
			return fmt.Errorf("remove the container %.12s: %w", id, err)
		}
		pause(ctx)
	}
}

func pause(ctx context.Context) {
	select {
	case <-ctx.Done():
	case <-time.After(10 * time.Millisecond):
	}
}

package docker

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/racelab/racelab/lab/internal/agent"
	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/backend/docker/engine"
	"github.com/racelab/racelab/lab/internal/experiment"
)

// agentArchs are those that the agent can be built for.
var agentArchs = []string{"amd64", "arm64"}

// foreignArch is the image's architecture if the engine has to emulate it, and otherwise "".
// Other images, such as those for 386, take the engine's own agent.
func foreignArch(ofImage, ofEngine string) string {
	if ofImage == ofEngine || !slices.Contains(agentArchs, ofImage) {
		return ""
	}
	return ofImage
}

func (b *Backend) agentFor(ctx context.Context, arch string) (path string, err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.agents[arch] == "" {
		b.agents[arch], err = agent.Binary(ctx, arch, b.CacheDir)
	}
	return b.agents[arch], err
}

// startAgent starts a container and has its agent set it up. Where the engine refuses the cpuset or
// drops it, as rootless ones do, the agent keeps to those CPUs by affinity.
func (b *Backend) startAgent(ctx context.Context, arch string, spec engine.Spec, setup wire.Setup) (_ *session, _ wire.Observed, err error) {
	if spec.Agent, err = b.agentFor(ctx, arch); err != nil {
		return nil, wire.Observed{}, err
	}
	if setup.CPUSet = spec.CPUSet; b.noCPUSets.Load() {
		spec.CPUSet = nil
	}
	container, err := b.Engine.Start(ctx, spec)
	if errors.Is(err, engine.ErrNoCPUSet) {
		b.noCPUSets.Store(true)
		spec.CPUSet = nil
		container, err = b.Engine.Start(ctx, spec)
	}
	if errors.Is(err, engine.ErrNoQuota) {
		err = &experiment.LimitError{Err: err}
	}
	if err != nil {
		return nil, wire.Observed{}, err
	}
	s := newSession(container)
	observed, err := s.setUp(ctx, setup)
	if err != nil {
		s.Close()
		if _, lost := errors.AsType[*experiment.LostError](err); lost && arch != b.Host().Arch {
			err = fmt.Errorf("the image is for %s, and this %s engine may not be able to emulate that; use an image for %[2]s: %w", arch, b.Host().Arch, err)
		}
	} else if setup.CPUSet == nil {
		b.cpuIDs.CompareAndSwap(nil, &observed.CPUSet)
	}
	return s, observed, err
}

// cpusAt gives the ids of the CPUs at some positions among those that containers may use. An engine
// that is itself confined, or has CPUs offline, does not count them from 0.
func (b *Backend) cpusAt(ctx context.Context, positions []int) ([]int, error) {
	if len(positions) > 0 && b.cpuIDs.Load() == nil {
		if _, err := b.Probe(ctx, engine.Spec{}, wire.Setup{}); err != nil {
			return nil, err
		}
	}
	var ids []int
	for _, position := range positions {
		all := *b.cpuIDs.Load()
		if len(positions) > len(all) {
			return nil, &experiment.LimitError{Err: fmt.Errorf("--cores %d needs more CPUs than the %d that containers may use", len(positions), len(all))}
		}
		// The engine can count more CPUs than its containers get.
		ids = append(ids, all[position%len(all)])
	}
	slices.Sort(ids)
	return ids, nil
}

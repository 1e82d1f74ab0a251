package docker

import (
	"context"
	"time"

	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/backend/docker/engine"
)

// Describe says what kind of engine this is, and where.
func (b *Backend) Describe(ctx context.Context) string { return b.Engine.Describe(ctx) }

// BaseRoute says where the lab's base image would come from.
func (b *Backend) BaseRoute(ctx context.Context) (string, error) { return b.Images.BaseRoute(ctx) }

// Probe gives what the agent sees under some limits. It runs in an empty image, so that checking an engine builds no base.
func (b *Backend) Probe(ctx context.Context, spec engine.Spec, setup wire.Setup) (wire.Observed, error) {
	empty, err := b.Images.Empty(ctx)
	if err != nil {
		return wire.Observed{}, err
	}
	spec.Image, setup.Timeout = empty.Name, 10*time.Second
	s, observed, err := b.startAgent(ctx, b.Host().Arch, spec, setup)
	if err == nil {
		s.Close()
	}
	return observed, err
}

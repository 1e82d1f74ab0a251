package docker

import (
	"context"

	"github.com/racelab/racelab/lab/internal/describe/condition"
	"github.com/racelab/racelab/lab/internal/describe/plan"
	"github.com/racelab/racelab/lab/internal/describe/scenario"
	"github.com/racelab/racelab/lab/internal/experiment/prepare"
	"github.com/racelab/racelab/lab/internal/source"
)

// Make adds to a subject's identity what the user's own images contain, since a name can move to another image.
func (b *Backend) Make(ctx context.Context, written *scenario.Scenario, from plan.Source) (*plan.Subject, error) {
	made, err := b.Maker.Make(ctx, written, from)
	if err != nil {
		return nil, err
	}
	var images source.Digest
	seen := map[string]bool{"": true}
	conditions, _ := condition.Expand(written.Matrix) // planning the cells reports a bad matrix
	for _, under := range conditions {
		name := under.Image()
		if seen[name] {
			continue
		}
		seen[name] = true
		// One that cannot be had fails only its own cells, when those are prepared.
		if own, err := b.Images.UserBase(ctx, name); err == nil {
			images.Add(name, own.Content)
		}
	}
	made.Stored.Identity.Images = images.String()
	made.Stored.ID, err = prepare.Identify(made.Stored)
	return made, err
}

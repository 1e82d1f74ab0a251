package sweep

import (
	"context"

	"github.com/racelab/racelab/lab/internal/describe/scenario"
	"github.com/racelab/racelab/lab/internal/store"
)

// witness stores the build of a scenario that only other shards run, so that a merge can tell whether
// they all had this shard's code. One that does not build is the fault of a shard that runs it, or has nothing else to show.
func (n *night) witness(ctx context.Context, written *scenario.Scenario) error {
	if _, found := subjectOf(n.run, written.Name); found {
		return nil
	}
	made, err := n.Make(ctx, written, n.sourceFor(written.Name))
	switch {
	case err == nil:
		sealed, err := n.Vault.Seal(made.Stored)
		if err != nil {
			return err
		}
		return n.Update(func(m *store.Manifest) { m.Subjects = append(m.Subjects, sealed) })
	case len(n.stored.Cells) == 0:
		return n.fault(ctx, written.Name, err)
	}
	return ctx.Err()
}

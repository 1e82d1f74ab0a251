package image

import (
	"context"
	"errors"
	"fmt"

	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/backend/docker/engine"
	"github.com/racelab/racelab/lab/internal/fault"
)

// SelfName is the image of racelab itself. It has no hash, since docker-compose.yml names it.
const SelfName = repository + ":self"

// Self builds that image from an archive with the program, and from a Go that may be nil. An image in which the
// program does not start never takes the place of an earlier one.
func (b *Builder) Self(ctx context.Context, program Archive, toolchain *Archive) (err error) {
	if err := b.markInUse(ctx); err != nil {
		return err
	}
	base := withPackages(labBase(), "tools", runnerPackages)
	if toolchain != nil {
		base = withArchive(base, "go", "adding Go to the image", wire.GoRoot, toolchain)
	}
	self := (&step{
		dockerfile: "self.Dockerfile", archive: &program,
		from: map[string]*step{"BASE": base}, files: map[string][]byte{"start.sh": embedded("start.sh")},
	}).named("self", program.ID)
	if _, err := b.ensureStep(ctx, self); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, b.engine.Untag(ctx, self.name)) }()
	err = b.engine.Once(ctx, engine.Job{Image: self.name, Args: []string{"racelab", "--version"}})
	if failed, ok := errors.AsType[*engine.ExitError](err); ok {
		return fault.Inputf("the program does not start in Debian 12; build it with CGO_ENABLED=0: %w", failed)
	} else if err != nil {
		return fmt.Errorf("start racelab in its image: %w", err)
	}
	return b.engine.Tag(ctx, self.name, SelfName)
}

package docker

import (
	"context"
	"errors"
	"slices"

	"github.com/racelab/racelab/lab/internal/backend/docker/engine"
	"github.com/racelab/racelab/lab/internal/backend/docker/image"
	"github.com/racelab/racelab/lab/internal/fault"
	"github.com/racelab/racelab/lab/internal/testkind/gotest"
)

// compileC runs a build that needs cgo in the lab's Debian with gcc and the scenario's packages, which is
// where the headers of C libraries come from.
func (b *Backend) compileC(ctx context.Context, packages []string, job gotest.BuildJob) error {
	compiler, err := b.Images.Ensure(ctx, image.Spec{Packages: slices.Concat([]string{"gcc", "libc6-dev", "pkg-config"}, packages)})
	if err != nil {
		return err
	}
	err = b.Engine.Once(ctx, engine.Job{Image: compiler.Name, Args: job.Args, Env: job.Env, Dir: job.Dir, In: job.In, Out: job.Out, To: job.To})
	if failed, ok := errors.AsType[*engine.ExitError](err); ok {
		return fault.Buildf("go test does not build (in a container, for cgo; --package adds C libraries):\n%s", failed.Output)
	}
	return err
}

package docker

import (
	"context"
	"errors"
	"fmt"

	"github.com/racelab/racelab/lab/internal/backend/docker/image"
	"github.com/racelab/racelab/lab/internal/describe/plan"
	"github.com/racelab/racelab/lab/internal/testkind/gotest"
)

// ensureWithGo does without a Go that cannot be packed, as a distribution's may not be, since few tests run it.
func (b *Backend) ensureWithGo(ctx context.Context, cell *plan.Cell, spec image.Spec) (built image.Image, err error) {
	if spec.Go, err = b.goFor(ctx, cell); err != nil {
		return built, err
	}
	if built, err = b.Images.Ensure(ctx, spec); !errors.Is(err, image.ErrNoArchive) {
		return built, err
	}
	b.note(fmt.Sprintf("trials have no go command: %v", err))
	spec.Go = nil
	return b.Images.Ensure(ctx, spec)
}

// goFor gives the Go that go test promises to the cell's tests, or nil. A stored run can be repeated on a machine
// that has another Go, or none.
func (b *Backend) goFor(ctx context.Context, cell *plan.Cell) (*image.Go, error) {
	version, stored := cell.GoVersion(), cell.Subject.Stored
	if version == "" {
		return nil, nil
	}
	toolchain, err := gotest.FindToolchain(ctx, version, b.Arch, b.CacheDir)
	if err != nil {
		b.note(fmt.Sprintf("trials have no go command, since this machine's does not work: %v", err))
		return nil, ctx.Err()
	}
	if toolchain.Version() != version {
		b.note(fmt.Sprintf("the go command in trials is %s, since this machine cannot get %s", toolchain.Version(), version))
	}
	tools := &image.Go{Toolchain: image.Archive{ID: toolchain.Version() + " " + b.Arch, Make: toolchain.Pack}}
	if !stored.RunsGo {
		return tools, nil
	}
	archives := []string{b.archives.Path(stored.Files)}
	if above := stored.FilesAbove(); above != "" {
		archives = append(archives, b.archives.Path(above))
	}
	modules, err := toolchain.Modules(archives...)
	tools.Modules = &image.Archive{ID: modules.ID(), Make: modules.Pack}
	return tools, err
}

func (b *Backend) note(text string) {
	if b.Note != nil {
		b.Note(text)
	}
}

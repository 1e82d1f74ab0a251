package image

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/racelab/racelab/lab/internal/backend/docker/engine"
)

// List returns the images that racelab named, in any of its versions.
func (b *Builder) List(ctx context.Context) ([]engine.Image, error) {
	all, err := b.engine.Images(ctx)
	return slices.DeleteFunc(all, func(image engine.Image) bool {
		return kindOf(image.Name) == "" && path.Base(image.Name) != SelfName
	}), err
}

// IsBuildStage tells whether an image only serves to compile tmux, so that trials can do without it.
func IsBuildStage(name string) bool {
	kind := kindOf(name)
	return kind == compilerKind || strings.HasPrefix(kind, buildTmuxKind)
}

// Adopt makes images that were loaded from another kind of engine known by the names that Ensure looks for.
func (b *Builder) Adopt(ctx context.Context, names []string) error {
	for _, name := range names {
		if match := ourName.FindStringSubmatch(name); match != nil {
			_, found, err := b.engine.Inspect(ctx, match[1])
			if err == nil && !found {
				err = b.engine.Tag(ctx, name, match[1])
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// ErrInUse means that a live racelab may need the images.
var ErrInUse = errors.New("another racelab is running and may need the images; try again when it has ended")

// RemoveAll removes what List returns, and says which went.
func (b *Builder) RemoveAll(ctx context.Context) (removed []string, err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if err := os.MkdirAll(b.lockDir, 0o755); err != nil {
		return nil, err
	}
	if alone, err := b.inUse.TryLock(); err != nil {
		return nil, err
	} else if !alone {
		return nil, ErrInUse
	}
	defer b.inUse.Close()

	images, err := b.List(ctx)
	for _, image := range images {
		if failed := b.engine.Untag(ctx, image.Name); failed != nil {
			err = errors.Join(err, fmt.Errorf("remove %s: %w", image.Name, failed))
			continue
		}
		removed = append(removed, image.Name)
	}
	return removed, err
}

// Empty returns an image with no program in it, which any engine can build at once. The agent can run in it.
func (b *Builder) Empty(ctx context.Context) (Image, error) {
	if err := b.markInUse(ctx); err != nil {
		return Image{}, err
	}
	built, err := b.ensureStep(ctx, (&step{dockerfile: "empty.Dockerfile"}).named("empty"))
	return Image{Name: built.Name, ID: built.ID}, err
}

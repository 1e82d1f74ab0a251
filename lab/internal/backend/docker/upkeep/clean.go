// Package upkeep looks after the lab itself, and runs no trials: it checks a machine, lists and moves images, and cleans up.
package upkeep

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/racelab/racelab/lab/internal/backend/docker/engine"
	"github.com/racelab/racelab/lab/internal/backend/docker/image"
)

type containerRemover interface {
	Containers(context.Context) ([]engine.Found, error)
	Remove(context.Context, engine.Found) error
}

type imageRemover interface {
	List(context.Context) ([]engine.Image, error)
	RemoveAll(context.Context) ([]string, error)
}

// Cleaner removes what dead racelabs left, and says what went.
type Cleaner struct {
	Out            io.Writer
	Images, DryRun bool
}

// Clean never touches a live run.
func (c Cleaner) Clean(ctx context.Context, containers containerRemover, images imageRemover) error {
	found, err := containers.Containers(ctx)
	if err != nil {
		return err
	}
	live := 0
	for _, container := range found {
		switch {
		case !container.Abandoned:
			live++
		case c.DryRun:
			fmt.Fprintf(c.Out, "would remove container %.12s\n", container.ID)
		default:
			if failed := containers.Remove(ctx, container); failed != nil {
				err = errors.Join(err, failed)
				continue
			}
			fmt.Fprintf(c.Out, "removed container %.12s\n", container.ID)
		}
	}
	if live == len(found) {
		fmt.Fprintln(c.Out, "no abandoned containers")
	}
	if live > 0 {
		fmt.Fprintf(c.Out, "containers of live runs, left alone: %d\n", live)
	}
	switch {
	case !c.Images:
		return err
	case live > 0:
		return errors.Join(err, image.ErrInUse)
	}
	return errors.Join(err, c.cleanImages(ctx, images))
}

func (c Cleaner) cleanImages(ctx context.Context, images imageRemover) error {
	if c.DryRun {
		listed, err := images.List(ctx)
		for _, one := range listed {
			fmt.Fprintln(c.Out, "would remove image", one.Name)
		}
		return err
	}
	removed, err := images.RemoveAll(ctx)
	for _, name := range removed {
		fmt.Fprintln(c.Out, "removed image", name)
	}
	return err
}

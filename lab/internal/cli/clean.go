package cli

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/racelab/racelab/lab/internal/backend/docker/engine"
	"github.com/racelab/racelab/lab/internal/backend/docker/image"
)

func (a *app) cleanCommand() *cobra.Command {
	c := cleaner{out: a.out}
	cmd := &cobra.Command{
		Use:   "clean",
		Short: "Remove containers that a dead racelab left, and with --images the lab's images",
		Long: "Remove containers that a dead racelab left, and with --images the lab's images.\n" +
			"It never touches a live run, stored results, or anything that racelab did not make.",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return a.withEngine(cmd.Context(), func(e *engine.Engine, b *image.Builder) error { return c.clean(cmd.Context(), e, b) })
		},
	}
	cmd.Flags().BoolVar(&c.images, "images", false, "remove the lab's images too; the next run builds what it needs again")
	cmd.Flags().BoolVar(&c.dryRun, "dry-run", false, "list what would be removed, and remove nothing")
	return cmd
}

type containerRemover interface {
	Containers(context.Context) ([]engine.Found, error)
	Remove(context.Context, engine.Found) error
}

type imageRemover interface {
	List(context.Context) ([]engine.Image, error)
	RemoveAll(context.Context) ([]string, error)
}

type cleaner struct {
	out            io.Writer
	images, dryRun bool
}

func (c cleaner) clean(ctx context.Context, containers containerRemover, images imageRemover) error {
	found, err := containers.Containers(ctx)
	if err != nil {
		return err
	}
	live := 0
	for _, container := range found {
		switch {
		case !container.Abandoned:
			live++
		case c.dryRun:
			fmt.Fprintf(c.out, "would remove container %.12s\n", container.ID)
		default:
			if failed := containers.Remove(ctx, container); failed != nil {
				err = errors.Join(err, failed)
				continue
			}
			fmt.Fprintf(c.out, "removed container %.12s\n", container.ID)
		}
	}
	if live == len(found) {
		fmt.Fprintln(c.out, "no abandoned containers")
	}
	if live > 0 {
		fmt.Fprintf(c.out, "containers of live runs, left alone: %d\n", live)
	}
	switch {
	case !c.images:
		return err
	case live > 0:
		return errors.Join(err, image.ErrInUse)
	}
	return errors.Join(err, c.cleanImages(ctx, images))
}

func (c cleaner) cleanImages(ctx context.Context, images imageRemover) error {
	if c.dryRun {
		listed, err := images.List(ctx)
		for _, one := range listed {
			fmt.Fprintln(c.out, "would remove image", one.Name)
		}
		return err
	}
	removed, err := images.RemoveAll(ctx)
	for _, name := range removed {
		fmt.Fprintln(c.out, "removed image", name)
	}
	return err
}

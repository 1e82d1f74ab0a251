package cli

import (
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/docker/go-units"
	"github.com/google/renameio/v2"
	"github.com/spf13/cobra"

	"github.com/racelab/racelab/lab/internal/backend/docker/engine"
	"github.com/racelab/racelab/lab/internal/backend/docker/image"
	"github.com/racelab/racelab/lab/internal/describe/condition"
	"github.com/racelab/racelab/lab/internal/fault"
	"github.com/racelab/racelab/lab/internal/source"
	"github.com/racelab/racelab/lab/internal/store"
)

func (a *app) imagesCommand() *cobra.Command {
	list := func(cmd *cobra.Command, _ []string) error {
		return a.withEngine(cmd.Context(), func(_ *engine.Engine, b *image.Builder) error { return a.listImages(cmd.Context(), b) })
	}
	cmd := &cobra.Command{Use: "images", Short: "List, build, save and load the lab's images", Args: cobra.NoArgs, RunE: list}
	cmd.AddCommand(
		&cobra.Command{Use: "list", Short: "List the lab's images that the engine has", Args: cobra.NoArgs, RunE: list},
		a.imagesBuildCommand(), a.imagesSaveCommand(), a.imagesLoadCommand(),
	)
	return cmd
}

func (a *app) listImages(ctx context.Context, b *image.Builder) error {
	images, err := b.List(ctx)
	if err != nil {
		return err
	}
	if len(images) == 0 {
		fmt.Fprintln(a.out, "No images yet. A run builds what it needs.")
	} else {
		table := tabwriter.NewWriter(a.out, 0, 0, 2, ' ', 0)
		fmt.Fprintln(table, "image\tsize\tmade")
		for _, one := range images {
			fmt.Fprintf(table, "%s\t%s\t%s\n", one.Name, units.HumanSizeWithPrecision(float64(one.Size), 3), one.Created.Format(time.DateOnly))
		}
		if err := table.Flush(); err != nil {
			return err
		}
	}
	_, err = fmt.Fprintf(a.out, "\nPinned tmux versions: %s\n", strings.Join(condition.TmuxVersions(), ", "))
	return err
}

func (a *app) imagesBuildCommand() *cobra.Command {
	var spec image.Spec
	var versions []string
	cmd := &cobra.Command{
		Use:     "build",
		Short:   "Build images ahead of a run, and print their names",
		Example: "  racelab images build --tmux 3.3a,3.7c\n  racelab images build --package python3-pytest",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			scratch, err := os.MkdirTemp("", "racelab-tmux-")
			if err != nil {
				return err
			}
			defer os.RemoveAll(scratch)
			specs, err := specsWithTmux(spec, versions, store.OpenArchives(scratch))
			if err != nil {
				return err
			}
			return a.withEngine(cmd.Context(), func(_ *engine.Engine, b *image.Builder) error {
				for _, spec := range specs {
					built, err := b.Ensure(cmd.Context(), spec)
					if err != nil {
						return err
					}
					fmt.Fprintln(a.out, built.Name)
				}
				return nil
			})
		},
	}
	cmd.Flags().StringSliceVar(&versions, "tmux", nil, "tmux `versions` to build: pinned ones, all of those (all), system, or a source tarball or checkout")
	cmd.Flags().StringSliceVar(&spec.Packages, "package", nil, "Debian `packages` to install")
	cmd.Flags().StringVar(&spec.Base, "image", "", "build on this `image` and not on the lab's Debian base")
	return cmd
}

func specsWithTmux(spec image.Spec, versions []string, scratch store.Archives) ([]image.Spec, error) {
	if at := slices.Index(versions, "all"); at >= 0 {
		versions = slices.Replace(versions, at, at+1, condition.TmuxVersions()...)
	}
	if len(versions) == 0 {
		return []image.Spec{spec}, spec.Check()
	}
	var specs []image.Spec
	for _, version := range versions {
		tmux, err := condition.Parse(condition.Tmux, version)
		if err != nil {
			return nil, err
		}
		next := spec
		if !condition.IsPath(condition.Tmux, tmux) {
			next.Tmux = tmux
		} else if next.TmuxSource, err = tmuxArchive(tmux, scratch); err != nil {
			return nil, err
		}
		if err := next.Check(); err != nil {
			return nil, err
		}
		specs = append(specs, next)
	}
	return specs, nil
}

// tmuxArchive packs a checkout as a run does, so that the run finds the image.
func tmuxArchive(path string, scratch store.Archives) (string, error) {
	info, err := os.Stat(path)
	if err != nil {
		return "", fault.Inputf("tmux source: %w", err)
	}
	if !info.IsDir() {
		return path, nil
	}
	hash, err := scratch.Put(func(w io.Writer) error { return source.Pack(w, path, source.PackOptions{}) })
	return scratch.Path(hash), err
}

func (a *app) imagesSaveCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "save FILE [IMAGE...]",
		Short: "Write images to a file, for a CI cache or a machine with no network",
		Long: "Write images to a file that `racelab images load` and `docker load` read. A name that ends in .gz or .tgz is compressed.\n" +
			"Without IMAGE it holds all of the lab's images but those that only compile tmux. Images made by --setup hold your files.",
		Args: cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx, path := cmd.Context(), args[0]
			if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
				return fault.Inputf("cannot write %s: it is not a regular file", path)
			}
			file, err := renameio.NewPendingFile(path, renameio.WithTempDir(filepath.Dir(path)), renameio.WithPermissions(0o644))
			if err != nil {
				return fault.Inputf("cannot write %s: %w", path, err)
			}
			defer file.Cleanup() //nolint:errcheck // only a temporary file is at stake
			return a.withEngine(ctx, func(e *engine.Engine, b *image.Builder) error {
				names, err := imagesToSave(ctx, e, b, args[1:])
				if err != nil {
					return err
				}
				if err := saveImages(ctx, e, names, file, filepath.Ext(path)); err != nil {
					return fmt.Errorf("save to %s: %w", path, err)
				}
				if err := file.CloseAtomicallyReplace(); err != nil {
					return err
				}
				_, err = fmt.Fprintln(a.out, strings.Join(names, "\n"))
				return err
			})
		},
	}
}

func imagesToSave(ctx context.Context, e *engine.Engine, b *image.Builder, named []string) ([]string, error) {
	for _, name := range named {
		if _, found, err := e.Inspect(ctx, name); err != nil {
			return nil, err
		} else if !found {
			return nil, fault.Inputf("the engine has no image %s; see `racelab images`", name)
		}
	}
	if len(named) > 0 {
		return named, nil
	}
	images, err := b.List(ctx)
	if err != nil {
		return nil, err
	}
	for _, one := range images {
		if !image.IsBuildStage(one.Name) {
			named = append(named, one.Name)
		}
	}
	if len(named) == 0 {
		return nil, errors.New("there are no images to save; build some with `racelab images build`")
	}
	return named, nil
}

func saveImages(ctx context.Context, e *engine.Engine, names []string, to io.Writer, extension string) error {
	if extension != ".gz" && extension != ".tgz" {
		return e.Save(ctx, names, to)
	}
	compressed, err := gzip.NewWriterLevel(to, gzip.BestSpeed)
	if err != nil {
		return err
	}
	return errors.Join(e.Save(ctx, names, compressed), compressed.Close())
}

func (a *app) imagesLoadCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "load FILE",
		Short: "Read what `racelab images save` wrote",
		Args:  cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			file, err := os.Open(args[0])
			if err != nil {
				return fault.Inputf("%w", err)
			}
			defer file.Close()
			if info, err := file.Stat(); err == nil && info.IsDir() {
				return fault.Inputf("%s is a directory; give the file that `racelab images save` wrote", args[0])
			}
			return a.withEngine(cmd.Context(), func(e *engine.Engine, _ *image.Builder) error {
				names, err := e.Load(cmd.Context(), file)
				if err != nil {
					return fmt.Errorf("load %s: %w", args[0], err)
				}
				_, err = fmt.Fprintln(a.out, strings.Join(names, "\n"))
				return err
			})
		},
	}
}

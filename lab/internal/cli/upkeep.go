package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/racelab/racelab/lab/internal/backend/docker"
	"github.com/racelab/racelab/lab/internal/backend/docker/engine"
	"github.com/racelab/racelab/lab/internal/backend/docker/image"
	"github.com/racelab/racelab/lab/internal/backend/docker/upkeep"
	"github.com/racelab/racelab/lab/internal/method/verdict"
)

func (a *app) upkeepCommands() []*cobra.Command {
	return []*cobra.Command{a.imagesCommand(), a.doctorCommand(), a.cleanCommand(), watchdogCommand()}
}

// withEngine makes a command that runs no trials. What it gives is printed, one to a line.
func (a *app) withEngine(use func(ctx context.Context, connect upkeep.Connect, args []string) ([]string, error)) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		var lab *docker.Backend
		lines, err := use(cmd.Context(), func() (_ *docker.Backend, err error) {
			lab, err = docker.Open(cmd.Context(), "", a.cacheDir, a.note)
			return lab, err
		}, args)
		if err == nil && len(lines) > 0 {
			_, err = fmt.Fprintln(a.out, strings.Join(lines, "\n"))
		}
		if lab == nil {
			return err
		}
		return errors.Join(err, lab.Close())
	}
}

func watchdogCommand() *cobra.Command {
	return &cobra.Command{
		Use:    engine.WatchdogCommand + " OWNER",
		Short:  "Remove a racelab's containers once it has died",
		Hidden: true,
		Args:   cobra.ExactArgs(1),
		RunE:   func(cmd *cobra.Command, args []string) error { return engine.Watch(args[0], cmd.InOrStdin()) },
	}
}

func (a *app) doctorCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "doctor",
		Short: "Check that this machine can run trials, and say how to fix what it lacks",
		Long: "Check that this machine can run trials, and say how to fix what it lacks. Limits are read back inside a real container.\n" +
			"A FAIL is exit 4. A warn means that only some commands or conditions are affected.",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			lab, err := docker.Open(cmd.Context(), "", a.cacheDir, a.note)
			if err == nil {
				defer lab.Close()
			}
			if fit := upkeep.Doctor(cmd.Context(), a.out, lab, err); !fit && cmd.Context().Err() == nil {
				return exitCode(verdict.ExitLabFault)
			}
			return cmd.Context().Err()
		},
	}
}

func (a *app) cleanCommand() *cobra.Command {
	c := upkeep.Cleaner{Out: a.out}
	cmd := &cobra.Command{
		Use:   "clean",
		Short: "Remove containers that a dead racelab left, and with --images racelab's images",
		Long: "Remove containers that a dead racelab left, and with --images racelab's images.\n" +
			"It never touches a live run, stored results, or anything that racelab did not make.",
		Args: cobra.NoArgs,
		RunE: a.withEngine(func(ctx context.Context, connect upkeep.Connect, _ []string) ([]string, error) {
			lab, err := connect()
			if err != nil {
				return nil, err
			}
			return nil, c.Clean(ctx, lab.Engine, lab.Images)
		}),
	}
	cmd.Flags().BoolVar(&c.Images, "images", false, "remove racelab's images too; the next run builds what it needs again")
	cmd.Flags().BoolVar(&c.DryRun, "dry-run", false, "list what would be removed, and remove nothing")
	return cmd
}

func (a *app) imagesCommand() *cobra.Command {
	list := a.withEngine(func(ctx context.Context, connect upkeep.Connect, _ []string) ([]string, error) {
		lab, err := connect()
		if err != nil {
			return nil, err
		}
		images, err := lab.Images.List(ctx)
		if err != nil {
			return nil, err
		}
		return nil, upkeep.ListImages(a.out, images)
	})
	cmd := &cobra.Command{Use: "images", Short: "List, build, save and load racelab's images", Args: cobra.NoArgs, RunE: list}
	cmd.AddCommand(a.imagesBuildCommand(), &cobra.Command{
		Use:   "self [PROGRAM]",
		Short: "Build " + image.SelfName + ", the image of racelab that docker-compose.yml runs",
		Long: "Build " + image.SelfName + ", with this program, this machine's Go and git. It needs no registry.\n" +
			"On macOS, or for an engine of another architecture, PROGRAM names a racelab that was built for the engine.",
		Args: cobra.MaximumNArgs(1),
		RunE: a.withEngine(func(ctx context.Context, connect upkeep.Connect, args []string) ([]string, error) {
			return []string{image.SelfName}, upkeep.BuildSelf(ctx, connect, strings.Join(args, ""))
		}),
	}, &cobra.Command{
		Use:   "list",
		Short: "List racelab's images that the engine has",
		Args:  cobra.NoArgs,
		RunE:  list,
	}, &cobra.Command{
		Use:   "save FILE [IMAGE...]",
		Short: "Write images to a file, for a CI cache or a machine with no network",
		Long: "Write images to a file that `racelab images load` and `docker load` read. A name that ends in .gz or .tgz is compressed.\n" +
			"Without IMAGE it contains all of racelab's images but those that only compile tmux. Images made by --setup contain your files.",
		Args: cobra.MinimumNArgs(1),
		RunE: a.withEngine(func(ctx context.Context, connect upkeep.Connect, args []string) ([]string, error) {
			return upkeep.SaveImages(ctx, connect, args[0], args[1:])
		}),
	}, &cobra.Command{
		Use:   "load FILE",
		Short: "Read what `racelab images save` wrote",
		Args:  cobra.ExactArgs(1),
		RunE: a.withEngine(func(ctx context.Context, connect upkeep.Connect, args []string) ([]string, error) {
			return upkeep.LoadImages(ctx, connect, args[0])
		}),
	})
	return cmd
}

func (a *app) imagesBuildCommand() *cobra.Command {
	spec := image.Spec{Runner: true}
	var versions []string
	cmd := &cobra.Command{
		Use:     "build",
		Short:   "Build images ahead of a run, and print their names",
		Example: "  racelab images build --tmux 3.3a,3.7c\n  racelab images build --package python3-pytest",
		Args:    cobra.NoArgs,
		RunE: a.withEngine(func(ctx context.Context, connect upkeep.Connect, _ []string) ([]string, error) {
			return nil, upkeep.BuildImages(ctx, a.out, connect, spec, versions)
		}),
	}
	cmd.Flags().StringSliceVar(&versions, "tmux", nil, "tmux `versions` to build: pinned ones, all of those (all), system, or a source tarball or checkout")
	cmd.Flags().StringSliceVar(&spec.Packages, "package", nil, "Debian `packages` to install")
	cmd.Flags().StringVar(&spec.Base, "image", "", "build on this `image` and not on racelab's Debian base")
	return cmd
}

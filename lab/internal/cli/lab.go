package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/racelab/racelab/lab/internal/backend/docker/engine"
	"github.com/racelab/racelab/lab/internal/backend/docker/image"
)

func (a *app) labCommands() []*cobra.Command {
	return []*cobra.Command{a.imagesCommand(), a.doctorCommand(), a.cleanCommand(), watchdogCommand()}
}

// withEngine serves the commands that look after the lab itself and run no trials.
func (a *app) withEngine(ctx context.Context, use func(*engine.Engine, *image.Builder) error) (err error) {
	e, err := engine.Connect(ctx)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, e.Close()) }()
	if err := e.Watchdog(); err != nil {
		return err
	}
	return use(e, image.NewBuilder(e, a.cacheDir, func(step string) { fmt.Fprintln(a.errOut, step) }))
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

package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/racelab/racelab/lab/internal/fault"
	"github.com/racelab/racelab/lab/internal/method/sweep"
)

// errEmptyBaseline catches a script's unset variable, which must not mean the default file.
var errEmptyBaseline = fault.Inputf("--baseline is empty; name a file")

func (a *app) acceptCommand() *cobra.Command {
	var path, out string
	var force bool
	cmd := &cobra.Command{
		Use:   "accept RUN",
		Short: "Make a run the baseline of later sweeps",
		Long: `Make a run the baseline: one file, fit to commit, with its figures and how to rebuild what it measured.
RUN is a run's directory, or latest. Nothing else moves a baseline. This needs no Docker.`,
		Example: `  racelab accept latest --baseline baseline.json`,
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if cmd.Flags().Changed("baseline") && path == "" {
				return errEmptyBaseline
			}
			result, err := judged(out, args)
			if err != nil {
				return err
			}
			if path == "" {
				if path, err = sweep.OwnBaseline(result.Stored); err != nil {
					return err
				}
			}
			if args[0] == "latest" {
				if err := sweep.CheckLatest(result.Stored, path); err != nil {
					return err
				}
			}
			baseline, warnings, err := sweep.Accept(result, path, force)
			if err != nil {
				return err
			}
			for _, warning := range warnings {
				fmt.Fprintln(a.errOut, "warning:", warning)
			}
			fmt.Fprintf(a.out, "%s is now the baseline in %s (cells: %d). Commit that file.\n", result.Stored.Dir, path, len(baseline.Cells))
			return nil
		},
	}
	cmd.Flags().StringVar(&path, "baseline", "", "the `file` to write (default: the one that the sweep was compared with)")
	cmd.Flags().BoolVar(&force, "force", false, "take a run that is not complete, or replace a file that is not a baseline")
	outFlag(cmd, &out)
	return cmd
}

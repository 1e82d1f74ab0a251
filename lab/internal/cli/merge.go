package cli

import (
	"github.com/spf13/cobra"

	"github.com/racelab/racelab/lab/internal/method"
	"github.com/racelab/racelab/lab/internal/report"
)

func (a *app) mergeCommand() *cobra.Command {
	var out, reports string
	format := formatFlag{known: report.HuntFormats()}
	cmd := &cobra.Command{
		Use:   "merge SHARD...",
		Short: "Join the shards of a plan into one run, and judge it",
		Long: `Join runs made with --shard into one new run, print its report, and exit with its verdict.
SHARD is a run, or a directory that is searched for shards. Shards that overlap or come from different
plans or builds are refused. A missing shard makes the verdict inconclusive. This needs no Docker.`,
		Example: `  racelab merge results/*-of-4
  racelab merge downloads --reports reports`,
		Args: cobra.MinimumNArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			if err := checkReportsDir(reports); err != nil {
				return err
			}
			result, err := method.Merge(out, args)
			if err != nil {
				return err
			}
			a.writeReports(result, reports)
			return a.conclude(result, format.name)
		},
	}
	cmd.Flags().StringVar(&out, "out", defaultResults, "the `directory` that gets the merged run")
	cmd.Flags().StringVar(&reports, "reports", "", reportsHelp)
	format.register(cmd)
	return cmd
}

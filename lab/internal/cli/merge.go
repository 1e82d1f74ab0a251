package cli

import (
	"io/fs"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/racelab/racelab/lab/internal/fault"
	"github.com/racelab/racelab/lab/internal/method"
	"github.com/racelab/racelab/lab/internal/store"
)

func (a *app) mergeCommand() *cobra.Command {
	var out, reports string
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "merge SHARD...",
		Short: "Join the shards of a plan into one run, and judge it",
		Long: `Join runs made with --shard into one new run, print its report, and exit with its verdict.
SHARD is a run, or a directory that is searched for shards. Shards that overlap or come from different
plans are refused. A missing shard makes the verdict inconclusive. This needs no Docker.`,
		Example: `  racelab merge results/*-of-4
  racelab merge downloads --reports reports`,
		Args: cobra.MinimumNArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			var shards []*store.Run
			for _, ref := range args {
				found, err := findShards(out, ref)
				if err != nil {
					return err
				}
				shards = append(shards, found...)
			}
			if err := checkReportsDir(reports); err != nil {
				return err
			}
			dir, err := store.Merge(out, shards)
			if err != nil {
				return err
			}
			result, err := method.Judge(dir)
			if err != nil {
				return err
			}
			a.writeReports(result, reports)
			return a.conclude(result, asJSON)
		},
	}
	cmd.Flags().StringVar(&out, "out", defaultResults, "the `directory` that gets the merged run")
	cmd.Flags().StringVar(&reports, "reports", "", reportsHelp)
	cmd.Flags().BoolVar(&asJSON, "json", false, "print one JSON document")
	return cmd
}

// findShards takes a run as it is, and from any other directory the shards below it.
func findShards(resultsDir, ref string) ([]*store.Run, error) {
	if dir, err := store.Find(resultsDir, ref); err == nil {
		run, err := store.Open(dir)
		return []*store.Run{run}, err
	}
	var shards []*store.Run
	err := filepath.WalkDir(ref+string(filepath.Separator), func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.IsDir() || !store.IsRun(path) {
			return err
		}
		run, err := store.Open(path)
		if err != nil {
			return err
		}
		if run.Manifest.Shards != nil && !run.IsMerged() {
			shards = append(shards, run)
		}
		return fs.SkipDir
	})
	if err != nil {
		return nil, fault.Inputf("look for shards: %w", err)
	}
	if len(shards) == 0 {
		return nil, fault.Inputf("%s holds no run that was made with --shard", ref)
	}
	return shards, nil
}

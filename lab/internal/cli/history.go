package cli

import (
	"github.com/spf13/cobra"

	"github.com/racelab/racelab/lab/internal/fault"
	"github.com/racelab/racelab/lab/internal/method"
	"github.com/racelab/racelab/lab/internal/report"
	"github.com/racelab/racelab/lab/internal/store/history"
	"github.com/racelab/racelab/lab/internal/store/privacy"
)

func (a *app) historyCommand() *cobra.Command {
	var query history.Query
	var out string
	format := formatFlag{known: []string{"text", "json", "markdown", "html"}}
	cmd := &cobra.Command{
		Use:   "history [CELL...]",
		Short: "Show each cell's rate and medians over the stored runs",
		Long: `Show each cell's failure rate and medians over the stored sweeps and plain runs, oldest first.
CELL is any part of a cell's id. Where several tests of a cell have failed, each gets its own figures.
The html format shows all cells by all nights, and links to each run from the current directory.
This needs no Docker.`,
		Example: `  racelab history respawn-race/naive --last 10
  racelab history --test TestLogin
  racelab history --format html > history.html`,
		RunE: func(_ *cobra.Command, args []string) error {
			if query.Last < 0 {
				return fault.Inputf("--last cannot be negative")
			}
			query.Cells, query.Vault = args, privacy.Vault{CacheDir: a.cacheDir}
			past, err := history.Load(out, query, method.Judge)
			if err != nil {
				return err
			}
			if format.name == "json" {
				return a.printJSON(past)
			}
			return report.Render(a.out, format.name, report.HistoryPage(past))
		},
	}
	cmd.Flags().IntVar(&query.Last, "last", 0, "show only each cell's newest `N` runs")
	cmd.Flags().StringArrayVar(&query.Tests, "test", nil, "show the tests with this `text` in their name, in place of those that failed (repeatable)")
	format.register(cmd)
	outFlag(cmd, &out)
	return cmd
}

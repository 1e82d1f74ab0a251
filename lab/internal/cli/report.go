package cli

import (
	"io"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/racelab/racelab/lab/internal/fault"
	"github.com/racelab/racelab/lab/internal/method"
	"github.com/racelab/racelab/lab/internal/method/verdict"
	"github.com/racelab/racelab/lab/internal/report"
	"github.com/racelab/racelab/lab/internal/store"
)

func (a *app) reportCommand() *cobra.Command {
	var format, out string
	var asJSON bool
	formats := strings.Join(report.Formats(), ", ")
	cmd := &cobra.Command{
		Use:   "report [RUN]",
		Short: "Print a stored run",
		Long: `Print a stored run. RUN is its directory, or latest, which is the default.
This needs no Docker, and exits 0 whatever the run found.`,
		Example: `  racelab report latest --format markdown
  racelab report results/reference --format html > report.html`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			if asJSON {
				format = "json"
			}
			if !slices.Contains(report.Formats(), format) {
				return fault.Inputf("unknown format `%s`; use one of %s", format, formats)
			}
			dir, err := store.Find(out, append(args, "latest")[0])
			if err != nil {
				return err
			}
			result, err := method.Judge(dir)
			if err != nil {
				return err
			}
			return report.Write(a.out, format, result)
		},
	}
	cmd.Flags().StringVar(&format, "format", "text", "one of "+formats)
	cmd.Flags().BoolVar(&asJSON, "json", false, "the same as --format json")
	cmd.Flags().StringVar(&out, "out", defaultResults, "the `directory` that holds the runs")
	return cmd
}

func openRun(resultsDir, ref string) (*store.Run, error) {
	dir, err := store.Find(resultsDir, ref)
	if err != nil {
		return nil, err
	}
	return store.Open(dir)
}

// conclude prints the result of a command that judges, and gives its exit code.
func (a *app) conclude(result *verdict.Result, asJSON bool) error {
	format := "text"
	if asJSON {
		format = "json"
	}
	if err := report.Write(a.out, format, result); err != nil {
		return err
	}
	// A saved report keeps its warnings. Someone who sees both streams as one gets them once.
	if asJSON || !sameFile(a.out, a.errOut) {
		_ = report.WriteWarnings(a.errOut, result) // the report has them too
	}
	if result.Exit != verdict.ExitHeld {
		return exitCode(result.Exit)
	}
	return nil
}

func sameFile(a, b io.Writer) bool {
	var infos [2]os.FileInfo
	for i, w := range []io.Writer{a, b} {
		if file, isFile := w.(*os.File); isFile {
			infos[i], _ = file.Stat() // nil is the same as no file
		}
	}
	return os.SameFile(infos[0], infos[1])
}

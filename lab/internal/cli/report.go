package cli

import (
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/racelab/racelab/lab/internal/method"
	"github.com/racelab/racelab/lab/internal/method/verdict"
	"github.com/racelab/racelab/lab/internal/report"
	"github.com/racelab/racelab/lab/internal/store"
	"github.com/racelab/racelab/lab/internal/store/privacy"
)

func (a *app) reportCommand() *cobra.Command {
	var out string
	format := formatFlag{known: report.HuntFormats()}
	cmd := &cobra.Command{
		Use:   "report [RUN]",
		Short: "Print a stored run",
		Long: `Print a stored run. RUN is its directory, or latest, which is the default.
This needs no Docker, and exits 0 whatever the run found.`,
		Example: `  racelab report latest --format markdown
  racelab report results/reference --format html > report.html`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			result, err := judged(out, args)
			if err != nil {
				return err
			}
			return report.Write(a.out, format.name, result)
		},
	}
	format.register(cmd)
	outFlag(cmd, &out)
	return cmd
}

// judged opens the run that the first argument names, or else the latest.
func judged(resultsDir string, args []string) (*verdict.Result, error) {
	dir, err := store.Find(resultsDir, append(args, "latest")[0])
	if err != nil {
		return nil, err
	}
	result, err := method.Judge(dir)
	if err != nil {
		return nil, err
	}
	// Without a cache there is no key, and the values stay withheld.
	if cache, err := cacheDir(); err == nil {
		privacy.Vault{CacheDir: cache}.Reveal(&result.Stored.Manifest)
	}
	return result, nil
}

// conclude prints the result of a command that judges, and gives its exit code.
func (a *app) conclude(result *verdict.Result, format string) error {
	if err := a.printReport(result, format); err != nil || result.Exit == verdict.ExitOK {
		return err
	}
	return exitCode(result.Exit)
}

func (a *app) printReport(result *verdict.Result, format string) error {
	if err := report.Write(a.out, format, result); err != nil {
		return err
	}
	// A saved report keeps its warnings. Someone who sees both streams as one gets them once.
	if format != "text" || !sameFile(a.out, a.errOut) {
		_ = report.WriteWarnings(a.errOut, result) // the report has them too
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

package cli

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/samber/lo"
	"github.com/spf13/cobra"

	"github.com/racelab/racelab/lab/internal/agent"
	"github.com/racelab/racelab/lab/internal/evidence"
	"github.com/racelab/racelab/lab/internal/fault"
	"github.com/racelab/racelab/lab/internal/source"
	"github.com/racelab/racelab/lab/internal/store"
)

func (a *app) evidenceCommands() []*cobra.Command {
	var to, out string
	options := evidence.Options{Agent: func(ctx context.Context, arch string) (string, error) { return agent.Binary(ctx, arch, a.cacheDir) }}
	cmd := &cobra.Command{
		Use:   "evidence [RUN...] --to DIR",
		Short: "Write a bug report from one or more runs, with a folder to attach",
		Long: `Write one bug report from runs of any kind: rates, a hunt, a comparison, breaks, a bisection or a sweep.
It goes in a folder to attach, with plots, records, checksums, and repro.sh, which shows the failure with
Docker and a shell alone, and tries a fix in a reader's checkout. The first run that fails gives the title.
The folder contains the files that were copied into the containers; this command lists them.`,
		Example: `  racelab evidence latest --to bug-report
  racelab evidence results/*-command results/*-hunt results/*-compare --to bug-report`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if to == "" {
				return fault.Inputf("name the folder to write with --to DIR")
			}
			runs, err := namedRuns(out, args)
			if err != nil {
				return err
			}
			contents, err := evidence.Write(cmd.Context(), runs, to, options)
			if err == nil {
				a.describeBundle(to, contents)
			}
			return err
		},
	}
	cmd.Flags().StringVar(&to, "to", "", "the `directory` to write; new or empty")
	cmd.Flags().BoolVar(&options.WithEnv, "with-env", false, "keep the values given with --env KEY=VALUE")
	outFlag(cmd, &out)
	cmd.Flags().BoolVar(&options.Small, "small", false, "leave out compiled programs; repro.sh then builds them from source, and needs Go")
	return []*cobra.Command{cmd}
}

// mostRuns is more than one report can tell of.
const mostRuns = 10

// namedRuns opens each run once, or the latest where none is named.
func namedRuns(resultsDir string, names []string) (runs []*store.Run, err error) {
	if len(names) > mostRuns {
		return nil, fault.Inputf("a report takes at most %d runs, and %d are named", mostRuns, len(names))
	}
	if len(names) == 0 {
		names = []string{"latest"}
	}
	for _, name := range names {
		result, err := judged(resultsDir, []string{name})
		if err != nil {
			return nil, err
		}
		runs = append(runs, result.Stored)
	}
	return lo.UniqBy(runs, func(run *store.Run) string { return source.RealPath(run.Dir) }), nil
}

func (a *app) describeBundle(dir string, contents *evidence.Contents) {
	fmt.Fprintf(a.out, "Wrote %s. Paste report.md; readers run repro.sh.\n", dir)
	if len(contents.UserFiles) == 0 {
		fmt.Fprintln(a.out, "It contains none of your files.")
	} else {
		fmt.Fprintln(a.out, "It contains these files, in store/. Check them before you post it:")
	}
	for _, name := range contents.UserFiles {
		if quoted := strconv.QuoteToGraphic(name); quoted != `"`+name+`"` {
			name = quoted
		}
		fmt.Fprintln(a.out, " ", name)
	}
	if len(contents.AskedFor) > 0 {
		fmt.Fprintf(a.out, "It leaves out the values of %s, which repro.sh asks for.\n", strings.Join(contents.AskedFor, ", "))
	}
	for _, warning := range contents.Warnings {
		fmt.Fprintln(a.errOut, "Warning:", warning)
	}
}

package cli

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/racelab/racelab/lab/internal/agent"
	"github.com/racelab/racelab/lab/internal/evidence"
	"github.com/racelab/racelab/lab/internal/fault"
)

func (a *app) evidenceCommands() []*cobra.Command {
	var to, out string
	options := evidence.Options{Agent: func(ctx context.Context, arch string) (string, error) { return agent.Binary(ctx, arch, a.cacheDir) }}
	cmd := &cobra.Command{
		Use:   "evidence RUN --to DIR",
		Short: "Pack a run into a folder to attach to a bug report",
		Long: `Pack a run, a comparison or a hunt into a folder to attach to a bug report: reports, plots, records,
checksums, and repro.sh, which shows the failure with Docker and a shell alone, and tries a fix in a reader's checkout.
The folder contains the files that were copied into the containers; this command lists them.`,
		Example: `  racelab evidence latest --to bug-report`,
		Args:    cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if to == "" {
				return fault.Inputf("name the folder to write with --to DIR")
			}
			result, err := judged(out, args)
			if err != nil {
				return err
			}
			contents, err := evidence.Write(cmd.Context(), result.Stored, to, options)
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

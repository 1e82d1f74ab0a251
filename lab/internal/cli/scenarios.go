package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/racelab/racelab/lab/internal/cmdline"
	"github.com/racelab/racelab/lab/internal/describe/plan"
	"github.com/racelab/racelab/lab/internal/describe/scenario"
	"github.com/racelab/racelab/lab/internal/fault"
	"github.com/racelab/racelab/lab/internal/report/catalog"
	"github.com/racelab/racelab/scenarios"
)

func (a *app) listCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "list [SCENARIO...]",
		Short: "List the built-in races, shims and tmux versions, or check and describe scenario files",
		RunE: func(_ *cobra.Command, names []string) error {
			listed, err := catalog.Of(names, a.cacheDir)
			if err != nil {
				return err
			}
			for _, name := range names {
				if err := a.checkCells(name); err != nil {
					return err
				}
			}
			return a.print(listed, asJSON)
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print one JSON document")
	return cmd
}

// checkCells finds the mistakes that show only once a scenario's variables are filled in.
func (a *app) checkCells(name string) error {
	written, err := scenario.Load(name, a.cacheDir)
	if err == nil {
		_, err = plan.Cells(&plan.Subject{Scenario: written})
	}
	return err
}

func (a *app) initCommand() *cobra.Command {
	var f trialFlags
	var schema bool
	cmd := &cobra.Command{
		Use:   "init [FILE] [-- COMMAND [ARG...]]",
		Short: "Write a commented scenario file from the flags of run",
		Long: `Write a commented scenario file that does what run does with the same flags and command.

FILE is scenario.yaml by default, and is never overwritten.`,
		Example: `  racelab init --gomaxprocs 1,2,4 -n 30 -- go test -run TestParked ./internal/run
  racelab init --schema > scenario.schema.json`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if schema {
				_, err := fmt.Fprint(a.out, scenarios.Schema)
				return err
			}
			return a.initScenario(cmd, &f, args)
		},
	}
	f.registerScenario(cmd)
	cmd.Flags().Lookup("arm").Hidden = true
	cmd.Flags().BoolVar(&schema, "schema", false, "print the JSON Schema of scenario files, for an editor, and write no file")
	return cmd
}

func (a *app) initScenario(cmd *cobra.Command, f *trialFlags, args []string) error {
	own, words := splitAtDash(cmd, args)
	if len(own) > 1 {
		return fault.Inputf("init takes one file, and the command after `--`, as in: %s", cmdline.Line(append([]string{"init", "--"}, own...)...))
	}
	path := "scenario.yaml"
	if len(own) == 1 {
		path = own[0]
	}
	next := "Run it with"
	if len(words) == 0 {
		words, next = []string{"./test.sh"}, "Put your own command in it, and run it with"
	}
	applied, err := f.applyAll([]*scenario.Scenario{scenario.ForCommand(words)})
	if err != nil {
		return err
	}
	if err := applied[0].WriteStarter(path, a.cacheDir); err != nil {
		return err
	}
	_, err = fmt.Fprintf(a.out, "Wrote %s. %s: %s\n", path, next, cmdline.Line("run", path))
	return err
}

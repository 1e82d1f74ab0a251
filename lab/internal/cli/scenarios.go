package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/racelab/racelab/lab/internal/describe/condition"
	"github.com/racelab/racelab/lab/internal/describe/scenario"
	"github.com/racelab/racelab/lab/internal/fault"
	"github.com/racelab/racelab/lab/internal/store"
	"github.com/racelab/racelab/scenarios"
)

func (a *app) scenariosCommands() []*cobra.Command {
	return []*cobra.Command{a.listCommand(), a.initCommand()}
}

// catalog is what `list` shows.
type catalog struct {
	Format    int            `json:"format"`
	Scenarios []catalogEntry `json:"scenarios"`
	Shims     []catalogEntry `json:"shims"`
	Tmux      []string       `json:"tmux"`
}

type catalogEntry struct {
	Name       string                `json:"name"`
	About      string                `json:"about"`
	Arms       []catalogEntry        `json:"arms,omitempty"`
	Conditions []condition.Condition `json:"conditions,omitempty"`

	matrices []condition.Matrix
}

func (a *app) listCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "list [SCENARIO...]",
		Short: "List the built-in races, shims and tmux versions, or check and describe scenario files",
		RunE: func(_ *cobra.Command, names []string) error {
			everything := len(names) == 0
			if everything {
				names = scenario.Builtins()
			}
			c, err := a.catalogOf(names)
			if err != nil {
				return err
			}
			if !asJSON {
				return a.printCatalog(c, everything)
			}
			encoder := json.NewEncoder(a.out)
			encoder.SetIndent("", "  ")
			return encoder.Encode(c)
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print one JSON document")
	return cmd
}

func (a *app) catalogOf(names []string) (catalog, error) {
	c := catalog{Format: store.Format, Tmux: append(condition.TmuxVersions(), condition.SystemTmux)}
	for _, name := range names {
		s, err := scenario.Load(name, a.cacheDir)
		if err != nil {
			return c, err
		}
		entry := catalogEntry{Name: s.Name, About: s.About, matrices: s.Matrix}
		for _, arm := range s.Arms {
			entry.Arms = append(entry.Arms, catalogEntry{Name: arm.Name, About: arm.About})
		}
		if entry.Conditions, err = condition.Expand(s.Matrix); err != nil {
			return c, err
		}
		c.Scenarios = append(c.Scenarios, entry)
	}
	for _, name := range scenario.Shims() {
		shim, err := scenario.ReadShim(name)
		if err != nil {
			return c, err
		}
		c.Shims = append(c.Shims, catalogEntry{Name: name, About: shim.About})
	}
	return c, nil
}

func (a *app) printCatalog(c catalog, everything bool) error {
	w := tabwriter.NewWriter(a.out, 0, 0, 2, ' ', 0)
	row := func(name, text string) { fmt.Fprintf(w, "  %s\t%s\n", name, strings.Join(strings.Fields(text), " ")) }
	for i, s := range c.Scenarios {
		if i > 0 {
			fmt.Fprintln(w)
		}
		fmt.Fprintln(w, strings.TrimSuffix(s.Name+": "+strings.Join(strings.Fields(s.About), " "), ": "))
		for _, arm := range s.Arms {
			row("arm "+arm.Name, arm.About)
		}
		for _, m := range s.matrices {
			var axes []string
			for _, axis := range m.Axes() {
				axes = append(axes, string(axis)+"="+strings.Join(m[axis], ","))
			}
			row("matrix", strings.Join(axes, " x "))
		}
	}
	if everything {
		fmt.Fprintln(w, "\nShims, for --shim:")
		for _, shim := range c.Shims {
			row(shim.Name, shim.About)
		}
		fmt.Fprintf(w, "\nVersions, for --tmux: %s\n", strings.Join(c.Tmux, ", "))
	}
	return w.Flush()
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
	own, command := splitAtDash(cmd, args)
	if len(own) > 1 {
		return fault.Inputf("init takes one file, and the command after `--`, as in: racelab init -- %s", strings.Join(own, " "))
	}
	path := "scenario.yaml"
	if len(own) == 1 {
		path = own[0]
	}
	next := "Run it with"
	if len(command) == 0 {
		command, next = []string{"./test.sh"}, "Put your own command in it, and run it with"
	}
	applied, err := f.applyAll([]*scenario.Scenario{scenario.ForCommand(command)})
	if err != nil {
		return err
	}
	s, err := applied[0].MovedTo(filepath.Dir(path), a.cacheDir)
	if err != nil {
		return err
	}
	s.Name = scenario.NameFor(path)
	if err := writeNew(path, s.Starter()); err != nil {
		return err
	}
	// Loading finds what run would refuse, such as a shim that is not there.
	if _, err := scenario.Load(path, a.cacheDir); err != nil {
		return errors.Join(fmt.Errorf("wrote nothing, since it would be refused: %w", err), os.Remove(path))
	}
	_, err = fmt.Fprintf(a.out, "Wrote %s. %s: racelab run %[1]s\n", path, next)
	return err
}

func writeNew(path, text string) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if errors.Is(err, fs.ErrExist) {
		return fault.Inputf("%s exists, and init never overwrites; name another file", path)
	} else if err != nil {
		return fault.Inputf("%w", err)
	}
	_, err = file.WriteString(text)
	if err = errors.Join(err, file.Close()); err != nil {
		return errors.Join(err, os.Remove(path))
	}
	return nil
}

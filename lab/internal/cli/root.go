// Package cli is racelab's command line: it parses flags, handles signals and sets the exit code.
package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"runtime/debug"
	"slices"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/racelab/racelab/lab/internal/fault"
	"github.com/racelab/racelab/lab/internal/method/verdict"
)

// release is set by the linker in a release archive.
var release string

func version() string {
	if release != "" {
		return release
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "devel"
}

// Main runs racelab with the given arguments and returns its exit code.
func Main(args []string) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	// A second signal ends racelab at once.
	context.AfterFunc(ctx, stop)

	a := &app{out: os.Stdout, errOut: os.Stderr, args: args}
	root := a.rootCommand()
	root.SetArgs(args)
	started := false
	root.PersistentPreRunE = func(*cobra.Command, []string) (err error) {
		started = true
		a.cacheDir, err = cacheDir()
		return err
	}
	cmd, err := root.ExecuteContextC(ctx)

	var code exitCode
	switch {
	case err == nil:
		return verdict.ExitOK
	case errors.As(err, &code):
		return int(code)
	case ctx.Err() != nil:
		fmt.Fprintln(a.errOut, "racelab: interrupted")
		return verdict.ExitInterrupted
	case !started:
		fmt.Fprintf(a.errOut, "racelab: %v\nSee `%s --help`.\n", err, cmd.CommandPath())
		return verdict.ExitBadInput
	}
	fmt.Fprintln(a.errOut, "racelab:", err)
	if fault.IsInput(err) {
		return verdict.ExitBadInput
	}
	return verdict.ExitLabFault
}

func cacheDir() (string, error) {
	if dir := os.Getenv("RACELAB_CACHE"); dir != "" {
		return filepath.Abs(dir)
	}
	dir, err := os.UserCacheDir()
	if err != nil {
		return "", fmt.Errorf("no cache directory: %w; set RACELAB_CACHE", err)
	}
	return filepath.Join(dir, "racelab"), nil
}

func (a *app) rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "racelab",
		Short: "Make a flake fail on demand, measure it, and prove the fix",
		Long: `Make a flake fail on demand, measure it, and prove the fix.

A script or a coding agent needs one loop. With --json, each command prints one object on stdout.

1. Hunt.
     racelab hunt --json -- COMMAND
   Exit 1: it fails. Go on if hunt.findings has an entry; if not, it fails with no help.
   Exit 0: nothing was found, which is not proof.
   Exit 3: it cannot tell yet, and the field finding says what to try.

2. Edit, and do not commit yet. In hunt.findings[0], failure is the assertion, late and first are
   the two ends of the race, and wait is the sleep or timeout that hides it.

3. Compare.
     racelab compare HEAD . --under latest --require fixed --json -- COMMAND
   Exit 0: fixed. Hunt again, since the test may have another race.
   Exit 1: not shown to be fixed. The fields verdict and finding say why; go back to 2.
   Exit 3: no trial of the edited code could be counted.

At any step, exit 2 is a mistake in the input, and 4 a build that failed or a fault of racelab.`,
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetOut(a.out)
	root.SetErr(a.errOut)
	root.AddCommand(a.runCommand(), a.reportCommand(), a.listCommand(), a.initCommand())
	root.AddCommand(slices.Concat(
		a.huntCommands(), a.compareCommands(), a.bisectCommands(), a.evidenceCommands(),
		a.sweepCommands(), a.upkeepCommands(),
	)...)
	return root
}

// app is what every command shares.
type app struct {
	out      io.Writer // results
	errOut   io.Writer // progress and warnings
	args     []string
	cacheDir string
}

// print writes a document as text or as JSON.
func (a *app) print(document fmt.Stringer, asJSON bool) error {
	if !asJSON {
		_, err := fmt.Fprint(a.out, document)
		return err
	}
	return a.printJSON(document)
}

func (a *app) printJSON(document any) error {
	encoder := json.NewEncoder(a.out)
	encoder.SetIndent("", "  ")
	return encoder.Encode(document)
}

// exitCode ends a command that has already said why.
type exitCode int

func (c exitCode) Error() string { return fmt.Sprintf("exit code %d", int(c)) }

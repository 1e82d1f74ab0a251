package cli

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/experiment"
	"github.com/racelab/racelab/lab/internal/fault"
	"github.com/racelab/racelab/lab/internal/method/hunt"
	"github.com/racelab/racelab/lab/internal/method/suite"
	"github.com/racelab/racelab/lab/internal/report"
)

type huntFlags struct {
	trialFlags
	suiteFlags
	maxHold time.Duration
}

func (a *app) huntCommands() []*cobra.Command {
	var f huntFlags
	cmd := &cobra.Command{
		Use:   "hunt {SCENARIO | -- COMMAND [ARG...]}",
		Short: "Find the condition that makes a flaky command fail every time, and name the race",
		Long: `Find the condition that makes a flaky command fail every time, and name the race.

hunt watches where goroutines and processes meet, and delays one statement or system call after
another there. It also takes CPU away, and varies what else a test leaves to chance, such as the order
of a map or of the tests. What it finds is confirmed on fresh trials, and written as a recipe for run and
compare. A suite is hunted test by test, if the command is go test, pytest, node --test, mvn or JUnit's
console launcher.

The exit code is 1 if a race was found, and 0 if the tests ran and none was. It is 3 if a test failed
and has no recipe, a test in question did not run, or the budget was too short to tell.`,
		Example: `  racelab hunt -- ./test.sh
  racelab hunt -- go test -run TestQueue ./queue
  racelab hunt respawn-race --arm paused`,
		RunE: func(cmd *cobra.Command, args []string) error { return a.hunt(cmd, &f, args) },
	}
	f.format.known = report.HuntFormats()
	f.register(cmd)
	f.registerSuite(cmd)
	cmd.Flags().Lookup("trials").Usage = fmt.Sprintf("fresh trials that confirm a finding (default %d)", hunt.DefaultTrials)
	cmd.Flags().Lookup("jobs").Hidden = true // the search decides what can run at once
	cmd.Flags().DurationVar(&f.budget, "budget", 0, "stop after this much time in trials (default: 2m for one test, more if it is slow; 10m for a suite)")
	cmd.Flags().DurationVar(&f.maxHold, "max-hold", hunt.DefaultMaxHold, "the longest hold; a trial is held for at most four times this in all")
	return []*cobra.Command{cmd}
}

func (f *huntFlags) checkSearch() error {
	const shortest, longest = time.Millisecond, wire.MaxHoldLength / 4
	switch {
	case f.maxHold < shortest || f.maxHold > longest:
		return fault.Inputf("--max-hold must be between %s and %s", shortest, longest)
	case f.given("trials") && f.Trials < hunt.FewestTrials:
		return fault.Inputf("--trials must be at least %d, since fewer cannot confirm a finding", hunt.FewestTrials)
	case len(f.Arms) > 1:
		return fault.Inputf("hunt takes one --arm")
	}
	named, err := f.matrix()
	for axis, values := range named {
		if len(values) > 1 {
			return fault.Inputf("hunt starts from one condition, and %s has %d values; give one, or leave the axis to the search", axis, len(values))
		}
	}
	return err
}

func (a *app) hunt(cmd *cobra.Command, f *huntFlags, args []string) error {
	if err := f.checkSearch(); err != nil {
		return err
	}
	if f.given("jobs") {
		return fault.Inputf("hunt takes no --jobs, since its search decides what can run at once")
	}
	written, err := f.oneScenario(cmd, args)
	if err != nil {
		return err
	}
	options, err := f.suiteOptions(cmd.Context(), cmd, written)
	if err != nil {
		return err
	}
	options.Search = hunt.Options{Budget: f.budget, MaxHold: f.maxHold, Trials: f.Trials}
	return a.measure(cmd.Context(), &f.trialFlags, func(e *experiment.Experiment) error {
		return suite.Run(cmd.Context(), e, written, options)
	})
}

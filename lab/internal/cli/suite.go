package cli

import (
	"context"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/racelab/racelab/lab/internal/agent/cause"
	"github.com/racelab/racelab/lab/internal/agent/secret"
	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/describe/scenario"
	"github.com/racelab/racelab/lab/internal/fault"
	"github.com/racelab/racelab/lab/internal/method/hunt"
	"github.com/racelab/racelab/lab/internal/method/suite"
	"github.com/racelab/racelab/lab/internal/method/suite/cilog"
	"github.com/racelab/racelab/lab/internal/source"
)

// suiteFlags are those of hunt that work test by test.
type suiteFlags struct {
	suite                   suite.Options
	like, changed, accepted string
	ignoreOver              time.Duration
}

func (f *suiteFlags) registerSuite(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.like, "like", "", "look only for the failures in this `file`: a CI log, go test -json output or JUnit XML")
	flags.StringVar(&f.changed, "changed", "", "hunt only the tests that can reach what has changed since this `revision`, and count only races that it lacks")
	flags.StringVar(&f.accepted, "accepted", "", "do not look for the known races that this `file` lists")
	flags.DurationVar(&f.ignoreOver, "ignore-over", 0, "list a race that needs a longer stall than this, but do not count it")
	flags.Var(&f.suite.Shard, "shard", "hunt only part I of N of the tests, for merge to join")
	flags.BoolVar(&f.suite.Anew, "anew", false, "also try what earlier hunts of the suite tried on the same code")
}

// suiteOptions reads the files and the revision that the flags name.
func (f *suiteFlags) suiteOptions(ctx context.Context, cmd *cobra.Command, written *scenario.Scenario) (options suite.Options, err error) {
	options = f.suite
	if options.IgnoreOverMS = wire.Milliseconds(f.ignoreOver); cmd.Flags().Changed("ignore-over") && f.ignoreOver <= 0 {
		return options, fault.Inputf("--ignore-over must be more than 0")
	}
	if cmd.Flags().Changed("like") {
		project := cause.NewSource(os.DirFS("."), secret.New(hunt.PrivateSettings(written)))
		if options.Like, options.Logged, err = cilog.Read(f.like, project); err != nil {
			return options, err
		}
	}
	if cmd.Flags().Changed("accepted") {
		if options.Accepted, err = suite.ReadAccepted(f.accepted); err != nil {
			return options, err
		}
	}
	if cmd.Flags().Changed("changed") {
		options.Base, err = source.MergeBase(ctx, ".", f.changed)
	}
	return options, err
}

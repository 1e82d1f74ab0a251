// Package bisect finds the commit at which a failure rate or a median changed, though single trials mislead.
package bisect

import (
	"context"
	"time"

	"github.com/samber/lo"

	"github.com/racelab/racelab/lab/internal/agent/failure"
	"github.com/racelab/racelab/lab/internal/describe/condition"
	"github.com/racelab/racelab/lab/internal/describe/scenario"
	"github.com/racelab/racelab/lab/internal/fault"
	"github.com/racelab/racelab/lab/internal/method/paired"
	"github.com/racelab/racelab/lab/internal/method/recheck"
	"github.com/racelab/racelab/lab/internal/source"
	"github.com/racelab/racelab/lab/internal/store"
)

// File contains the History, in the run's directory.
const File = "bisect.json"

// History is what bisect searched. The answer comes from the trials.
type History struct {
	Format  int      `json:"format"`
	Commits []Commit `json:"commits"` // from the good end to the bad
	// Measure names the latency whose median is followed. Without it a failure is.
	Measure string `json:"measure,omitempty"`
	Tail    bool   `json:"tail,omitempty"` // its p95 is followed instead
	// FollowsOne is false in a search of the first release, which followed every failure at once.
	FollowsOne bool `json:"follows_one,omitempty"`
	// Follows is nil until the ends are shown to differ in it.
	Follows *Followed `json:"follows,omitempty"`
	// Recheck is the hunt of the commit that passes next to the change, if the recipe's hold was lost there.
	Recheck *recheck.Result `json:"recheck,omitempty"`
	// OutOfBudget says that the search was cut short.
	OutOfBudget bool `json:"out_of_budget,omitempty"`
}

// Commit is one commit of a bisected history.
type Commit struct {
	SHA     string `json:"sha"`
	Subject string `json:"subject"`           // the first line of its message
	Cell    string `json:"cell,omitempty"`    // empty until it is built
	Skipped string `json:"skipped,omitempty"` // why it cannot be measured
}

// Short is enough of the hash to name the commit.
func (c Commit) Short() string { return paired.Short(c.SHA) }

// Job is one search.
type Job struct {
	Scenario *scenario.Scenario
	Commits  []Commit      // from the good end to the bad; Run notes in them what it built and skipped
	Trials   int           // in each visit to a commit; 0 sizes visits to the rates
	Budget   time.Duration // 0 for the default
	Measure  string        // the latency to follow; "" follows a failure
	Tail     bool          // follow its p95, and not its median
	// Rose, if set, says which failures may be followed, and then only where the bad end has more of them.
	Rose func(failure.Failure) bool

	// Arm and Under choose one cell of the scenario. Without an Arm, it must have only one.
	Arm   string
	Under condition.Condition
	// Stage keeps the cells apart from others in the same run.
	Stage string
	// Save, if set, is given the history whenever that changes.
	Save func(History) error
}

// narrowed gives the job with one arm in its scenario, and with its condition.
func (j Job) narrowed() (Job, error) {
	if j.Arm != "" {
		arm, err := j.Scenario.Arm(j.Arm)
		if err != nil {
			return j, err
		}
		j.Scenario = j.Scenario.Clone()
		j.Scenario.Arms = []scenario.Arm{*arm}
	} else {
		conditions, err := paired.Conditions(store.KindBisect, j.Scenario)
		if err != nil {
			return j, err
		}
		if len(conditions) != 1 {
			return j, fault.Inputf("bisect follows one cell, and there are %d conditions; give each axis one value, or use --plain or --under", len(conditions))
		}
		j.Under = conditions[0]
	}
	if j.Measure == "" {
		return j, nil
	}
	return j, paired.CheckMeasure(j.Scenario, j.Measure)
}

// Between lists the commits from good to bad, in the repository of the scenario's files.
func Between(ctx context.Context, written *scenario.Scenario, good, bad, cacheDir string) ([]Commit, error) {
	if good == "." || bad == "." {
		return nil, fault.Inputf("bisect searches commits, and . is the working tree; use HEAD, or `racelab compare HEAD .`")
	}
	dir, err := written.FilesDir(cacheDir)
	if err != nil {
		return nil, err
	}
	if dir == "" {
		return nil, fault.Inputf("%s copies no files, so every commit would run the same; give it `files:`", written.Name)
	}
	listed, err := source.Commits(ctx, dir, good, bad)
	return lo.Map(listed, func(c source.Commit, _ int) Commit { return Commit{SHA: c.SHA, Subject: c.Subject} }), err
}

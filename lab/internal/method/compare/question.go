// Package compare says whether a change fixed a flaky test, broke it or moved a latency, and whether the tests catch a
// patch that undoes the fix.
package compare

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/racelab/racelab/lab/internal/cmdline"
	"github.com/racelab/racelab/lab/internal/describe/condition"
	"github.com/racelab/racelab/lab/internal/describe/plan"
	"github.com/racelab/racelab/lab/internal/describe/scenario"
	"github.com/racelab/racelab/lab/internal/experiment"
	"github.com/racelab/racelab/lab/internal/fault"
	"github.com/racelab/racelab/lab/internal/method/hunt"
	"github.com/racelab/racelab/lab/internal/method/paired"
	"github.com/racelab/racelab/lab/internal/store"
	"github.com/racelab/racelab/lab/internal/testkind/gotest"
)

// File contains the Question, in the run's directory.
const File = "compare.json"

// DefaultBelow is the bound for a fix, where the user gives none.
const DefaultBelow = 0.05

// The arms of a comparison.
const (
	BaseArm = "base"
	HeadArm = "head"
	// UnbrokenArm is the head as the control of its breaks. Its trials are apart from those of HeadArm.
	UnbrokenArm = "unbroken"
	// BreakPrefix and the name of its patch make a break's arm.
	BreakPrefix = "break:"
)

// Question is what compare was asked. It is stored before the first trial; the answer comes from the trials.
type Question struct {
	Format int `json:"format"`
	// Base and Head are the revisions as typed. Base is empty where only breaks were tried.
	Base         string  `json:"base,omitempty"`
	Head         string  `json:"head"`
	Trials       int     `json:"trials,omitempty"` // of each cell; 0 runs until it can tell
	Below        float64 `json:"below"`
	Margin       float64 `json:"margin"`
	RequireFixed bool    `json:"require_fixed,omitempty"`
	// Measure names the latency whose median is judged. Without it the failure rate is.
	Measure string `json:"measure,omitempty"`
	// Recipe says that fixed needs a hunt of the head.
	Recipe bool `json:"recipe,omitempty"`
	// SameBuild says that base and head were built from the same things, so that only chance can set them apart.
	SameBuild bool    `json:"same_build,omitempty"`
	Breaks    []Break `json:"breaks,omitempty"`
}

// Break is a patch that was applied alone to the head.
type Break struct {
	Patch string `json:"patch"` // the file's name
	Arm   string `json:"arm"`
}

// Job is a question, and what it takes to answer it.
type Job struct {
	Question
	Scenario *scenario.Scenario
	Patches  []string      // the files of the breaks, from which Run fills in Breaks
	Budget   time.Duration // 0 for the default
	Hunted   *hunt.Finding // whose recipe the scenario runs under, where that is known
}

type arm struct {
	name    string
	subject *plan.Subject
}

// cells gives each arm under each condition.
func (j *Job) cells(ctx context.Context, e *experiment.Experiment) (cells []*plan.Cell, err error) {
	conditions, err := paired.Conditions(store.KindCompare, j.Scenario)
	if err != nil {
		return nil, err
	}
	j.Recipe = j.Recipe || slices.ContainsFunc(conditions, func(c condition.Condition) bool { return len(c.Holds())+len(c.Pins()) > 0 })
	if j.Measure != "" {
		if len(j.Patches) > 0 {
			return nil, fault.Inputf("--break asks whether a test fails, so it cannot go with --measure; commit the patch, and compare the two revisions")
		}
		if err := paired.CheckMeasure(j.Scenario, j.Measure); err != nil {
			return nil, err
		}
		j.Recipe = false // there is no failure to hunt the head for
	}
	arms, err := j.buildArms(ctx, e)
	for _, under := range conditions {
		for _, arm := range arms {
			cell := paired.Cell(arm.subject, arm.name, under)
			if cell.Planned = j.Trials; arm.name == HeadArm || arm.name == UnbrokenArm {
				cell.Expect.Kind = condition.Passes
			}
			cells = append(cells, cell)
		}
	}
	return cells, err
}

// buildArms builds each revision and each break once. It drops a base that would only repeat the breaks' control.
func (j *Job) buildArms(ctx context.Context, e *experiment.Experiment) ([]arm, error) {
	head, err := e.Make(ctx, j.Scenario, plan.Source{Revision: j.Head, Edited: true})
	if err != nil {
		return nil, fmt.Errorf("head %s: %w", j.Head, err)
	}
	var arms []arm
	if j.Base != "" {
		base, err := e.Make(ctx, j.Scenario, plan.Source{Revision: j.Base, Edited: true})
		if errors.Is(err, gotest.ErrNoTest) {
			return nil, fmt.Errorf("base %s: %w\nif the fix brought its test, undo the rest of the fix in a patch, and run `%s`", j.Base, err, cmdline.Line("compare", j.Head, "--break", "PATCH", "--", "..."))
		} else if err != nil {
			return nil, fmt.Errorf("base %s: %w", j.Base, err)
		}
		if j.SameBuild = base.Stored.SameBuild(head.Stored); j.SameBuild {
			e.Note("base and head have the same files")
		}
		if j.SameBuild && len(j.Patches) > 0 && !j.RequireFixed {
			j.Base = ""
		} else {
			arms = append(arms, arm{BaseArm, base}, arm{HeadArm, head})
		}
	}
	if len(j.Patches) > 0 {
		arms = append(arms, arm{UnbrokenArm, head})
	}
	for i, patch := range j.Patches {
		broken, err := e.Make(ctx, j.Scenario, plan.Source{Revision: j.Head, Patch: patch, Edited: true})
		if err != nil {
			return nil, fmt.Errorf("--break %s: %w", patch, err)
		}
		if broken.Stored.SameBuild(head.Stored) {
			return nil, fault.Inputf("--break %s changes none of the files that are copied", patch)
		}
		name := filepath.Base(patch)
		if slices.ContainsFunc(j.Breaks, func(b Break) bool { return b.Patch == name }) {
			name = fmt.Sprintf("%s~%d", name, i+1)
		}
		j.Breaks = append(j.Breaks, Break{Patch: name, Arm: BreakPrefix + name})
		arms = append(arms, arm{j.Breaks[i].Arm, broken})
	}
	return arms, nil
}

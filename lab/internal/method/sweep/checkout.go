package sweep

import (
	"context"
	"fmt"

	"github.com/racelab/racelab/lab/internal/describe/plan"
	"github.com/racelab/racelab/lab/internal/experiment"
	"github.com/racelab/racelab/lab/internal/fault"
	"github.com/racelab/racelab/lab/internal/store"
)

// checkCheckout says how the checkout differs from what the run to resume began on, or gives "".
// A finished run has nothing left to do, so it gives way to a new one, unless it was asked for by name.
func (p *Plan) checkCheckout(ctx context.Context, e *experiment.Experiment) (string, error) {
	run := p.resumed
	if run == nil {
		return "", nil
	}
	change := ""
	for _, written := range p.File.Scenarios {
		if began, found := subjectOf(run, written.Name); found && change == "" {
			if now, err := e.Make(ctx, written, plan.Source{Edited: true}.Beside(began)); err != nil {
				change = fmt.Sprintf("it ran %s of %s, which does not build from this checkout", began.Name, stateOf(began))
			} else {
				change = changeOf(began, now.Stored)
			}
		}
	}
	switch {
	case change == "" || !isComplete(run) || ctx.Err() != nil:
		return change, ctx.Err()
	case p.named:
		const next = "sweep without --resume, or see it with `racelab report`"
		return "", fault.Inputf("%s has finished, and its verdict is not this checkout's: %s; %s", run.Dir, change, next)
	}
	e.Note(fmt.Sprintf("%s has finished, and %s", run.Dir, change))
	p.resumed = nil
	return "", nil
}

func isComplete(run *store.Run) bool {
	return run.Manifest.Ending == store.Finished && len(run.Manifest.Faults) == 0
}

// subjectOf finds tonight's build of a scenario, if the run has got as far as that.
func subjectOf(run *store.Run, name string) (store.Subject, bool) {
	// The baseline's build has the same name, and is stored later.
	for _, subject := range run.Manifest.Subjects {
		if subject.Name == name {
			return subject, true
		}
	}
	return store.Subject{}, false
}

func changeOf(began, now store.Subject) string {
	if began.SameBuild(now) || !began.Identity.Known() && sameArchives(began, now) {
		return ""
	}
	return fmt.Sprintf("it ran %s of %s, and the checkout is %s: they differ in %s", began.Name, stateOf(began), stateOf(now), began.Differences(now))
}

// sameArchives is the only proof that a build of an older racelab, which has no identity, is the same.
func sameArchives(a, b store.Subject) bool { return a.Files == b.Files && a.Programs == b.Programs }

func stateOf(s store.Subject) string {
	switch {
	case s.Revision == nil:
		return "files outside git"
	case s.Revision.Dirty:
		return fmt.Sprintf("commit %.12s with uncommitted changes", s.Revision.Commit)
	}
	return fmt.Sprintf("commit %.12s", s.Revision.Commit)
}

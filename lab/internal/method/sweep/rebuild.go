package sweep

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/samber/lo"

	"github.com/racelab/racelab/lab/internal/describe/plan"
	"github.com/racelab/racelab/lab/internal/describe/scenario"
	"github.com/racelab/racelab/lab/internal/store"
)

// rebuilt is one of the baseline's subjects, ready to run again, or why it is not.
type rebuilt struct {
	subject *plan.Subject
	from    Origin
	differs string // see Rebuilt
	err     error
}

// rebuild has one try at each of the baseline's subjects.
func (n *night) rebuild(ctx context.Context, id string, tonight *plan.Subject) rebuilt {
	if own, tried := n.rebuilt[id]; tried {
		return own
	}
	accepted, _ := n.baseline.Subject(id)
	var own rebuilt
	if own.subject, own.from, own.err = n.remake(ctx, accepted, tonight); own.err == nil {
		own.differs = standsIn(own, accepted, tonight.Stored)
		// An id of its own keeps it out of tonight's containers even when the two builds are the same.
		own.subject.Stored.ID = id + "-" + StageBaseline
		own.subject.Stored.Shims = accepted.Shims
		own.subject.Images = map[string]string{}
		for _, cell := range n.baseline.Cells {
			if cell.Subject == id {
				own.subject.Images[cell.Condition.String()] = cell.ImageID
			}
		}
	}
	n.rebuilt[id] = own
	return own
}

func (n *night) remake(ctx context.Context, accepted store.Subject, tonight *plan.Subject) (*plan.Subject, Origin, error) {
	archives := n.run.Archives()
	if lo.EveryBy(store.Objects(accepted), archives.Has) {
		asRun, err := withValues(accepted.Name, accepted.AsRun, tonight.Scenario)
		return &plan.Subject{Scenario: asRun, Stored: accepted}, FromStore, err
	}
	for path, hash := range accepted.ToolSources {
		if !archives.Has(hash) {
			return nil, "", fmt.Errorf("the source %s has changed, and the store no longer has the old one", path)
		}
	}

	origin, source := FromFiles, plan.Source{Edited: true}
	switch revision := accepted.Revision; {
	case hasSameCode(accepted, tonight.Stored):
	case accepted.IsBuiltin():
		return nil, "", fmt.Errorf("its files were those built into racelab %s, and the store no longer has them", n.baseline.Version)
	case revision == nil:
		return nil, "", errors.New("its files were not in git, and the store no longer has them")
	case revision.Dirty && !accepted.Identity.Known():
		return nil, "", errUncommitted
	default:
		origin, source = FromGit, plan.Source{Revision: revision.Commit, Edited: true}
		n.Note(fmt.Sprintf("building the baseline's %s from commit %.12s", accepted.Name, revision.Commit))
	}
	written, err := withValues(accepted.Name, accepted.Written, tonight.Scenario)
	if err != nil {
		return nil, "", err
	}
	made, err := n.Make(ctx, written, source.Beside(accepted))
	if err != nil {
		if origin == FromGit {
			err = fmt.Errorf("commit %.12s could not be built (a shallow clone needs its history fetched): %w", source.Revision, err)
		}
		return nil, "", err
	}
	if accepted.Identity.Known() && !made.Stored.SameCode(accepted) {
		if lo.FromPtr(accepted.Revision).Dirty {
			return nil, "", errUncommitted
		}
		return nil, "", fmt.Errorf("what was built again is not what was accepted: they differ in %s", made.Stored.Differences(accepted))
	}
	made.Stored.ToolSources = accepted.ToolSources
	return made, origin, nil
}

var errUncommitted = errors.New("its files had uncommitted changes, and the store no longer has them")

func hasSameCode(accepted, tonight store.Subject) bool {
	if accepted.Identity.Known() {
		return accepted.SameCode(tonight)
	}
	// A program can link sources from outside the copy, unless racelab brought its files.
	return sameArchives(accepted, tonight) || accepted.IsBuiltin() && accepted.Files == tonight.Files
}

// standsIn says in what a rebuilt subject is not known to be the accepted one. It runs with tonight's private values.
func standsIn(own rebuilt, accepted, tonight store.Subject) string {
	hasValues := len(own.subject.Scenario.PrivateEnv) > 0
	switch {
	case !accepted.Identity.Known() && sameArchives(accepted, own.subject.Stored) && !hasValues:
		return ""
	case !accepted.Identity.Known() || own.from != FromStore:
		return accepted.Differences(own.subject.Stored).String()
	case !hasValues:
		return ""
	}
	ran := accepted.Identity
	ran.Given, ran.Passed = tonight.Identity.Given, tonight.Identity.Passed
	return accepted.Identity.Differences(ran).String()
}

// withValues reads a stored scenario, which has only the keys of its private variables, and gives them tonight's values.
func withValues(name, text string, tonight *scenario.Scenario) (*scenario.Scenario, error) {
	s, err := scenario.Parse(name+".yaml", []byte(text))
	if err != nil {
		return nil, err
	}
	for i, key := range s.PrivateEnv {
		for _, setting := range tonight.PrivateEnv {
			if strings.HasPrefix(setting, key+"=") {
				s.PrivateEnv[i] = setting
			}
		}
	}
	return s, nil
}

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
	case accepted.Files == tonight.Stored.Files:
	case isBuiltin(accepted):
		return nil, "", fmt.Errorf("its files were those built into racelab %s, and the store no longer has them", n.baseline.Version)
	case revision == nil:
		return nil, "", errors.New("its files were not in git, and the store no longer has them")
	case revision.Dirty:
		return nil, "", errors.New("its files had uncommitted changes, and the store no longer has them")
	default:
		origin, source = FromGit, plan.Source{Revision: revision.Commit, Edited: true}
		n.Note(fmt.Sprintf("building the baseline's %s from commit %.12s", accepted.Name, revision.Commit))
	}
	written, err := withValues(accepted.Name, accepted.Written, tonight.Scenario)
	if err != nil {
		return nil, "", err
	}
	made, err := n.Make(ctx, written, source)
	if err != nil {
		if origin == FromGit {
			err = fmt.Errorf("commit %.12s could not be built (a shallow clone needs its history fetched): %w", source.Revision, err)
		}
		return nil, "", err
	}
	made.Stored.ToolSources, made.Stored.Lang, made.Stored.LikeCI = accepted.ToolSources, accepted.Lang, accepted.LikeCI
	return made, origin, nil
}

func isBuiltin(s store.Subject) bool { return strings.Contains(s.Written, "$BUILTIN") }

// withValues reads a baseline's scenario, which has only the keys of its private variables, and gives them tonight's values.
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

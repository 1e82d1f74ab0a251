package subject

import (
	"io"
	"os"

	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/condition"
	"github.com/racelab/racelab/lab/internal/fault"
	"github.com/racelab/racelab/lab/internal/plan"
	"github.com/racelab/racelab/lab/internal/project"
	"github.com/racelab/racelab/lab/internal/record"
	"github.com/racelab/racelab/lab/internal/scenario"
)

// storeAxisFiles keeps the shims and tmux sources that the matrix names, so that the run can be repeated without them.
func (m *Maker) storeAxisFiles(subject *plan.Subject) error {
	conditions, err := condition.Expand(subject.Scenario.Matrix)
	if err != nil {
		return err
	}
	shims, sources := map[string]wire.Shim{}, map[string]string{}
	for _, under := range conditions {
		if name := under.Shim(); name != "" && shims[name] == (wire.Shim{}) {
			if shims[name], err = scenario.LoadShim(name); err != nil {
				return err
			}
		}
		if tmux := under.Tmux(); tmux != "" && condition.IsPath(condition.Tmux, tmux) && sources[tmux] == "" {
			if sources[tmux], err = m.storeTmuxSource(tmux); err != nil {
				return err
			}
		}
	}
	subject.Stored.Shims, subject.Stored.TmuxSources = shims, sources
	return nil
}

func (m *Maker) storeTmuxSource(path string) (string, error) {
	info, err := os.Stat(path)
	if err != nil {
		return "", fault.Inputf("tmux source: %w", err)
	}
	store := record.OpenStore(m.ResultsDir)
	if !info.IsDir() {
		return store.PutFile(path)
	}
	return store.Put(func(w io.Writer) error {
		return project.Pack(w, path, project.PackOptions{Exclude: []string{m.ResultsDir}})
	})
}

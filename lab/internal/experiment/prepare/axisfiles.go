package prepare

import (
	"io"
	"os"

	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/describe/condition"
	"github.com/racelab/racelab/lab/internal/describe/plan"
	"github.com/racelab/racelab/lab/internal/describe/scenario"
	"github.com/racelab/racelab/lab/internal/fault"
	"github.com/racelab/racelab/lab/internal/source"
	"github.com/racelab/racelab/lab/internal/store"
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
	archives := store.OpenArchives(m.ResultsDir)
	if !info.IsDir() {
		return archives.PutFile(path)
	}
	return archives.Put(func(w io.Writer) error {
		return source.Pack(w, path, source.PackOptions{Exclude: []string{m.ResultsDir}})
	})
}

package prepare

import (
	"io"
	"os"

	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/bounded"
	"github.com/racelab/racelab/lab/internal/describe/condition"
	"github.com/racelab/racelab/lab/internal/describe/plan"
	"github.com/racelab/racelab/lab/internal/describe/scenario"
	"github.com/racelab/racelab/lab/internal/fault"
	"github.com/racelab/racelab/lab/internal/source"
	"github.com/racelab/racelab/lab/internal/store"
)

// storeAxisFiles keeps the shims and tool sources that the matrix names, so that the run can be repeated without them.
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
		if _, err := subject.Scenario.ShimUnder(shims[under.Shim()], under); err != nil {
			return err
		}
		if path := under.ToolSource(); path != "" && sources[path] == "" {
			if sources[path], err = StoreTool(m.ResultsDir, path); err != nil {
				return err
			}
		}
	}
	subject.Stored.Shims, subject.Stored.ToolSources = shims, sources
	return nil
}

// StoreTool puts a tool's tarball or checkout in the store, and gives its hash.
func StoreTool(resultsDir, path string) (string, error) {
	info, err := os.Stat(path)
	if err != nil {
		return "", fault.Inputf("read the source: %w", err)
	}
	archives := store.OpenArchives(resultsDir)
	if !info.IsDir() {
		if !info.Mode().IsRegular() {
			return "", fault.Inputf("%s is neither a tarball nor a directory", path)
		}
		if err := bounded.Packed.Check(path, info.Size()); err != nil {
			return "", err
		}
		return archives.PutFile(path)
	}
	return archives.Put(func(w io.Writer) error {
		return source.Pack(w, path, source.PackOptions{Results: resultsDir})
	})
}

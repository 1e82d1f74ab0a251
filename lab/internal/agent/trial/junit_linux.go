package trial

import (
	"bytes"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/racelab/racelab/lab/internal/agent/files"
	"github.com/racelab/racelab/lab/internal/agent/lazy"
	"github.com/racelab/racelab/lab/internal/agent/wire"
)

func (b *block) junitFiles(a *actor) (map[string]fs.FileInfo, error) {
	if b.JUnit == "" {
		return nil, nil
	}
	pattern, err := a.expand(b.JUnit)
	if err != nil {
		return nil, err
	}
	found, err := files.Glob(inWorkDir(pattern))
	if err != nil {
		return nil, faultf(wire.BadSetup, "the JUnit path %q: %v", pattern, err)
	}
	return found, nil
}

// clearJUnit removes earlier reports. With **, the path also fits the project's own XML, such as pom.xml
// and test data, so it spares and returns what no trial wrote.
func (b *block) clearJUnit(a *actor) (spared map[string]fs.FileInfo, err error) {
	spared, err = b.junitFiles(a)
	for name := range spared {
		if b.lab.reports[name] || !strings.Contains(string(b.JUnit), "**") {
			if err := os.Remove(name); err != nil {
				return nil, err
			}
			delete(spared, name)
		}
	}
	clear(b.lab.reports)
	return spared, err
}

// ownDir is the start of a path that says nothing, or differs from trial to trial.
var ownDir = lazy.Regexp(`^(` + wire.WorkDir + `|` + wire.TrialRoot + `/[^/]+)/`)

// readJUnit reads the files that the trial wrote.
func (b *block) readJUnit(a *actor, spared map[string]fs.FileInfo) (texts [][]byte, paths []string, err error) {
	found, err := b.junitFiles(a)
	room := int64(wire.JUnitLimit)
	for _, name := range slices.Sorted(maps.Keys(found)) {
		if before := spared[name]; before != nil && files.Untouched(before, found[name]) {
			continue
		}
		if room -= found[name].Size(); room < 0 {
			return nil, nil, faultf(wire.BadSetup, "%s takes the trial's JUnit files past the limit of %d MiB", name, wire.JUnitLimit>>20)
		}
		text, err := os.ReadFile(name)
		if err != nil {
			return nil, nil, err
		}
		texts, b.lab.reports[name] = append(texts, text), bytes.Contains(text, []byte("<testsuite"))
		paths = append(paths, ownDir().ReplaceAllString(name, ""))
	}
	return texts, paths, err
}

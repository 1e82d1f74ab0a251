// Package sweep runs many scenarios within a time budget, confirms what moved away from a baseline,
// and makes baselines. Package gate holds the rule that it follows.
package sweep

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/racelab/racelab/lab/internal/describe/condition"
	"github.com/racelab/racelab/lab/internal/describe/scenario"
	"github.com/racelab/racelab/lab/internal/fault"
	"github.com/racelab/racelab/lab/internal/stats/gate"
	"github.com/racelab/racelab/scenarios"
)

// DefaultTrials is the size at which the gate's error rates are measured.
const DefaultTrials = 100

var defaultBand = gate.Band{Rate: 0.2, Median: 2}

// File is a sweep file, with its scenarios loaded and its overrides applied.
type File struct {
	Path      string
	Name      string
	Baseline  string // a path from the current directory
	Budget    time.Duration
	Band      gate.Band
	Retention Retention
	Scenarios []*scenario.Scenario
}

// written is a sweep file as it is spelled.
type written struct {
	Name      scenario.Name
	About     string
	Baseline  string
	Budget    time.Duration
	Band      band
	Retention Retention
	Trials    count
	Timeout   time.Duration
	Matrix    condition.Matrix
	Scenarios []entry
}

func (w *written) Check() error {
	if len(w.Scenarios) == 0 {
		return errors.New("a sweep needs `scenarios`: a list of built-in names, files and commands")
	}
	return nil
}

// Load reads a sweep file, or takes a scenario as a sweep of one. A shipped file goes by its name.
func Load(nameOrPath, cacheDir string) (*File, error) {
	stem := strings.TrimSuffix(nameOrPath, filepath.Ext(nameOrPath))
	file := &File{Path: nameOrPath, Baseline: stem + ".baseline.json", Band: defaultBand}
	alone, notScenario := scenario.Load(nameOrPath, cacheDir)
	if notScenario == nil {
		alone.Trials = cmp.Or(alone.Trials, DefaultTrials)
		file.Name, file.Scenarios = alone.Name, []*scenario.Scenario{alone}
		return file, nil
	}
	dir := filepath.Dir(nameOrPath)
	text, err := os.ReadFile(nameOrPath)
	if shipped, found := shippedSweep(nameOrPath); err != nil && found {
		dir, text, err = shippedDir, shipped, nil
	}
	if err != nil {
		return nil, notScenario
	}
	var w written
	if err := scenario.Decode(nameOrPath, text, &w); err != nil {
		if describesTrials.Match(text) && !listsScenarios.Match(text) {
			return nil, notScenario
		}
		return nil, err
	}
	return file, file.fill(&w, dir, cacheDir)
}

// These tell a sweep from a scenario, even in a file with a mistake.
var (
	describesTrials = regexp.MustCompile(`(?m)^(arms|steps|command)\s*:`)
	listsScenarios  = regexp.MustCompile(`(?m)^scenarios\s*:`)
)

// shippedDir stands for the directory of a shipped sweep, which has no files beside it.
const shippedDir = ""

func shippedSweep(name string) ([]byte, bool) {
	text, err := scenarios.Files.ReadFile(name + ".yaml")
	return text, err == nil
}

func (f *File) fill(w *written, dir, cacheDir string) error {
	f.Name, f.Budget, f.Retention = cmp.Or(string(w.Name), scenario.NameFor(f.Path)), w.Budget, w.Retention
	if w.Baseline != "" {
		f.Baseline = beside(dir, w.Baseline)
	}
	if w.Band.Rate != nil {
		f.Band.Rate = float64(*w.Band.Rate)
	}
	if w.Band.Median != nil {
		f.Band.Median = *w.Band.Median
	}
	for i, e := range w.Scenarios {
		loaded, err := e.load(w, dir, cacheDir)
		if err != nil {
			return fmt.Errorf("%s: entry %d of `scenarios`: %w", f.Path, i+1, err)
		}
		if slices.ContainsFunc(f.Scenarios, func(s *scenario.Scenario) bool { return s.Name == loaded.Name }) {
			return fault.Inputf("%s: two entries are named %s, so their cells could not be told apart; give entry %d a `name`", f.Path, loaded.Name, i+1)
		}
		f.Scenarios = append(f.Scenarios, loaded)
	}
	return nil
}

func beside(dir, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(dir, path)
}

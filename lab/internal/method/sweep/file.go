// Package sweep runs many scenarios within a time budget, confirms what moved away from a baseline,
// and makes baselines. Package gate has the rule that it follows.
package sweep

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"

	"github.com/racelab/racelab/lab/internal/describe/condition"
	"github.com/racelab/racelab/lab/internal/describe/scenario"
	"github.com/racelab/racelab/lab/internal/fault"
	"github.com/racelab/racelab/lab/internal/stats/gate"
	"github.com/racelab/racelab/scenarios"
)

// DefaultTrials is for a cell that is given no number.
const DefaultTrials = gate.EnoughTrials

// partialBand has the value for a key that a declared band leaves out.
var partialBand = gate.Band{Rate: 0.2, Median: 2}

var errTooManyCells = fault.Inputf("the sweep is over the limit of %d cells; split it into several files", condition.MaxCells)

// File is a sweep file, with its scenarios loaded and its overrides applied.
type File struct {
	Path      string
	Name      string
	Baseline  string // a path from the current directory
	Budget    time.Duration
	Band      gate.Band // zero where none is declared
	Retention Retention
	Scenarios []*scenario.Scenario

	loaded  []loaded
	cells   int                   // of all entries so far
	recipes map[string]recipeFile // the scenarios that came from a folder of recipes, by name
}

// loaded is the scenario of an entry.
type loaded struct {
	scenario *scenario.Scenario
	path     string   // its file or built-in name, or "" for a command
	named    []string // the entry's own private_env
}

// written is a sweep file as it is spelled.
type written struct {
	Name      scenario.Name
	About     string
	Baseline  string
	Budget    time.Duration
	Band      *band
	Retention Retention
	Trials    count
	Timeout   time.Duration
	Matrix    condition.Matrix
	Scenarios []entry
}

func (w *written) Check() error {
	if len(w.Scenarios) == 0 {
		return errors.New("a sweep needs `scenarios`: a list of built-in names, files, commands and folders of recipes")
	}
	return nil
}

// Load reads a sweep file, or takes a scenario as a sweep of one. A shipped file goes by its name.
func Load(nameOrPath, cacheDir string) (*File, error) {
	stem := strings.TrimSuffix(nameOrPath, filepath.Ext(nameOrPath))
	file := &File{Path: nameOrPath, Baseline: stem + ".baseline.json", recipes: map[string]recipeFile{}}
	alone, text, notScenario := scenario.LoadWithText(nameOrPath, cacheDir)
	if notScenario == nil {
		alone.Trials = cmp.Or(alone.Trials, DefaultTrials)
		file.Name, file.Scenarios = alone.Name, []*scenario.Scenario{alone}
		return file, nil
	}
	dir := filepath.Dir(nameOrPath)
	if text == nil {
		shipped, found := shippedSweep(nameOrPath)
		if !found {
			return nil, notScenario
		}
		dir, text = shippedDir, shipped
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
	if b := w.Band; b != nil {
		f.Band = gate.Band{Rate: float64(lo.FromPtrOr(b.Rate, share(partialBand.Rate))), Median: lo.FromPtrOr(b.Median, partialBand.Median)}
	}
	for i, e := range w.Scenarios {
		e.Dir = dir
		e.turnOff()
		if err := f.addEntry(w, e, cacheDir); err != nil {
			return fmt.Errorf("%s: entry %d of `scenarios`: %w", f.Path, i+1, err)
		}
	}
	return nil
}

func (f *File) addEntry(w *written, e entry, cacheDir string) error {
	if e.Recipes != "" {
		return f.addRecipes(e, cacheDir)
	}
	s, path, err := e.open(cacheDir)
	if err != nil {
		return err
	}
	s.Name = cmp.Or(string(e.Name), s.Name)
	e.Trials, e.Timeout = cmp.Or(e.Trials, int(w.Trials), s.Trials, DefaultTrials), cmp.Or(e.Timeout, w.Timeout)
	e.Axes = lo.Assign(w.Matrix, e.Axes)
	return f.add(s, path, e.Override, cacheDir)
}

func (f *File) add(s *scenario.Scenario, path string, override scenario.Override, cacheDir string) error {
	if slices.ContainsFunc(f.Scenarios, func(other *scenario.Scenario) bool { return other.Name == s.Name }) {
		return fault.Inputf("two scenarios are named %s, so their cells could not be told apart; give this entry a `name`", s.Name)
	}
	if _, err := override.Apply(cacheDir, s); err != nil {
		return err
	}
	f.Scenarios, f.loaded = append(f.Scenarios, s), append(f.loaded, loaded{s, path, override.PrivateEnv})
	conditions, err := condition.Expand(s.Matrix)
	if err != nil {
		return err
	}
	if f.cells += len(conditions) * len(s.Arms); f.cells > condition.MaxCells {
		return errTooManyCells
	}
	// Reading it back checks the overrides by a scenario's own rules before anything runs.
	_, err = scenario.Parse(s.Name, []byte(s.Encode()))
	return err
}

func beside(dir, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(dir, path)
}

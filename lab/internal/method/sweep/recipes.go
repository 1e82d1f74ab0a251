package sweep

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/racelab/racelab/lab/internal/bounded"
	"github.com/racelab/racelab/lab/internal/describe/condition"
	"github.com/racelab/racelab/lab/internal/describe/scenario"
	"github.com/racelab/racelab/lab/internal/experiment/summary"
	"github.com/racelab/racelab/lab/internal/fault"
	"github.com/racelab/racelab/lab/internal/method/verdict"
	"github.com/racelab/racelab/lab/internal/report/page"
	"github.com/racelab/racelab/lab/internal/store"
)

// recipeFile is where a recipe came from, and the test that it guards if it says so.
type recipeFile struct{ path, test string }

// addRecipes adds every recipe below the entry's folder, each expected to pass. The sweep's own trials,
// timeout and matrix do not apply, since a recipe's are what makes its race repeat.
func (f *File) addRecipes(e entry, cacheDir string) error {
	folder := beside(e.Dir, e.Recipes)
	names, err := recipesIn(folder)
	if err != nil {
		return fault.Inputf("read the recipes in %s: %w", folder, err)
	}
	if len(names) == 0 {
		return fault.Inputf("%s contains no recipe; copy the recipe.yaml of a hunt there, under any name that ends in .yaml", folder)
	}
	e.Expect = append(e.Expect, scenario.Expectation{Then: condition.Expect{Kind: condition.Passes}})
	for _, name := range names {
		path := filepath.Join(folder, name)
		s, err := scenario.Load(path, cacheDir)
		if err != nil {
			return err
		}
		// A hunt names a recipe after its scenario, so only the files tell two apart.
		s.Name = scenario.NameFor(strings.Join(append(lo.Compact([]string{string(e.Name)}), strings.Split(name, "/")...), "-"))
		f.recipes[s.Name] = recipeFile{path, s.LeadingTest()}
		// Its own text says that it fails, which would read as tonight's result.
		s.About = "The recipe " + path + "."
		if err := f.add(s, path, e.Override, cacheDir); err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
	}
	return nil
}

// recipesIn lists the YAML files below a folder, but for hidden ones and sweeps.
func recipesIn(folder string) (names []string, err error) {
	files := os.DirFS(folder)
	err = fs.WalkDir(files, ".", func(name string, file fs.DirEntry, err error) error {
		switch hidden := name != "." && strings.HasPrefix(filepath.Base(name), "."); {
		case err != nil:
			return err
		case hidden && file.IsDir():
			return fs.SkipDir
		case hidden || file.IsDir() || !slices.Contains([]string{".yaml", ".yml"}, strings.ToLower(filepath.Ext(name))):
			return nil
		}
		text, err := bounded.ReadFile(filepath.Join(folder, name), bounded.Settings)
		if !listsScenarios.Match(text) {
			names = append(names, name)
		}
		return err
	})
	return names, err
}

// Recipe is what became of one cell that guards a fixed race.
type Recipe struct {
	File   string       `json:"file"`
	Cell   string       `json:"cell"`
	Status RecipeStatus `json:"status"`
	store.Score
	// Fired counts only the trials in which every hold, and the shim, fired.
	Fired store.Score `json:"fired"`
}

// RecipeStatus is a recipe's verdict.
type RecipeStatus string

// The statuses.
const (
	StillFixed RecipeStatus = "still-fixed"
	CameBack   RecipeStatus = "came-back"
	// DidNotFire is a recipe that ran as if without its hold in most trials.
	DidNotFire RecipeStatus = "did-not-fire"
	// Unproven failed within its expectation, only without its hold or otherwise than --match says, or lacks evidence.
	Unproven RecipeStatus = "unproven"
)

func (r Recipe) String() string {
	return fmt.Sprintf("a fixed race came back: %s failed %s", r.File, r.Fraction())
}

func (l logbook) recipes(result *verdict.Result) ([]Recipe, error) {
	cells := lo.Filter(result.Cells, func(cell summary.Cell, _ int) bool { return l.isRecipe(cell.ID) })
	if len(cells) == 0 {
		return nil, nil
	}
	fired, err := firedTrials(l.run, cells)
	return lo.Map(cells, func(cell summary.Cell, _ int) Recipe {
		r := Recipe{File: l.planned(cell.ID).Recipe, Cell: cell.ID, Status: Unproven, Score: l.tally.Score(cell.ID), Fired: fired[cell.ID]}
		switch {
		case cell.Expectation == verdict.ExpectationBroken && r.Fired.Failures > 0:
			r.Status = CameBack
		case 2*r.Fired.Trials < r.Trials:
			r.Status = DidNotFire
		case r.NotPassed() == 0 && cell.Expectation == verdict.ExpectationMet:
			r.Status = StillFixed
		}
		return r
	}), err
}

func (l logbook) isRecipe(id string) bool { return lo.FromPtr(l.planned(id)).Recipe != "" }

// firedTrials counts, by cell, the trials that got every delay that their condition asks for.
func firedTrials(run *store.Run, cells []summary.Cell) (map[string]store.Score, error) {
	conditions := lo.Associate(cells, func(cell summary.Cell) (string, condition.Condition) { return cell.ID, cell.Condition })
	scores := map[string]store.Score{}
	return scores, run.Trials(func(trial store.Trial) error {
		under, wanted := conditions[trial.Cell]
		if wanted && len(lo.Compact(trial.Held)) >= len(under.Holds())+len(under.Pins()) && (under.Shim() == "" || trial.ShimFired > 0) {
			score := scores[trial.Cell]
			score.Count(trial.Status)
			scores[trial.Cell] = score
		}
		return nil
	})
}

func recipesThat(status RecipeStatus, recipes []Recipe) []Recipe {
	return lo.Filter(recipes, func(r Recipe, _ int) bool { return r.Status == status })
}

func recipeNotices(recipes []Recipe) []Notice {
	return lo.Map(recipesThat(DidNotFire, recipes), func(r Recipe, _ int) Notice {
		return Notice{
			Kind: IdleRecipe, Inconclusive: true, Cells: []string{r.Cell},
			Text: fmt.Sprintf("The recipe %s shows nothing: its hold or shim fired in %d of %d trials.", r.File, r.Fired.Trials, r.Trials),
			Next: "If the code that it delayed has changed, hunt again for a new recipe; if that code is gone, delete the file.",
		}
	})
}

func recipeParts(recipes []Recipe) []page.Part {
	table := page.Table{Header: []string{"recipe", "failures", "fired in", "verdict"}}
	for _, r := range recipes {
		table.Rows = append(table.Rows, []string{r.File, r.Fraction(), fmt.Sprintf("%d/%d", r.Fired.Trials, r.Trials), strings.ReplaceAll(string(r.Status), "-", " ")})
	}
	return []page.Part{table}
}

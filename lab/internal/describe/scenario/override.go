package scenario

import (
	"cmp"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"

	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/describe/condition"
)

// Override is what flags or a sweep's entry change in a scenario. A zero field changes nothing.
// Decode reads one that is embedded in a struct, by the keys of a scenario file.
type Override struct {
	// Dir is where its paths start, or "" for the current directory. It has no key.
	Dir string

	Axes   condition.Matrix   // these replace the scenario's values
	Matrix []condition.Matrix // so does each of these in turn, together with Axes
	Plain  bool               // the scenario's other axes go to their plain values
	Under  string             // a recipe, whose condition comes before the scenario's and after Axes
	Arms   []string           // only these run
	Expect []Expectation      // before each arm's own

	Trials    int
	Timeout   time.Duration
	MaxCopy   int64
	Memory    int64
	Processes int64
	TempSize  int64
	Varied    Varied // those of them that a file writes with a variable

	// These add to the scenario's.
	Packages   []string
	HoldIn     []string
	Env        map[string]string
	PrivateEnv []string

	// These can also be turned off, by "" or false.
	Setup           *string
	Beside          *string
	Match           *string
	ReadJUnit       *string
	Network         *bool
	Root            *bool
	FreshCopy       *bool
	FailOnLeftovers *bool
	TrustExitCode   *bool
}

func (o *Override) keys() keys {
	return reader{}.sharedKeys(o).and(keys{"plain": to(&o.Plain), "under": with(&o.Under, readFilled), "arm": to(&o.Arms), "arms": to(&o.Arms)})
}

// sharedKeys are those that a scenario file and an override both have.
func (r reader) sharedKeys(o *Override) keys {
	o.Axes = condition.Matrix{}
	return r.axisKeys(o.Axes).and(keys{
		"matrix":            with(&o.Matrix, each(r.matrix)),
		"expect":            with(&o.Expect, r.expectations),
		"trials":            with(&o.Trials, readCount),
		"timeout":           to(&o.Timeout),
		"max_copy":          with(&o.MaxCopy, readSize),
		"memory":            with(&o.Memory, readSize),
		"processes":         with(&o.Processes, readProcesses),
		"temp_size":         with(&o.TempSize, readSize),
		"hold_in":           with(&o.HoldIn, each(readFilled)),
		"package":           with(&o.Packages, each(readFilled)),
		"env":               with(&o.Env, readEnv),
		"private_env":       with(&o.PrivateEnv, each(readPrivateVariable)),
		"setup":             to(&o.Setup),
		"beside":            to(&o.Beside),
		"match":             func(n *node) { o.Match = new(readPattern(n)) },
		"read_junit":        to(&o.ReadJUnit),
		"network":           to(&o.Network),
		"root":              to(&o.Root),
		"fresh_copy":        to(&o.FreshCopy),
		"fail_on_leftovers": to(&o.FailOnLeftovers),
		"trust_exit_code":   to(&o.TrustExitCode),
	}).varying(&o.Varied, "timeout", "memory", "processes", "temp_size")
}

// Apply changes the scenarios, and gives those that still have an arm. Each wanted arm must be in one of them.
func (o Override) Apply(cacheDir string, scenarios ...*Scenario) ([]*Scenario, error) {
	for _, name := range o.Arms {
		if len(scenarios) > 0 && !slices.ContainsFunc(scenarios, func(s *Scenario) bool { _, err := s.Arm(name); return err == nil }) {
			_, err := scenarios[0].Arm(name)
			return nil, err
		}
	}
	var kept []*Scenario
	for _, s := range scenarios {
		if err := o.applyConditions(s, cacheDir); err != nil {
			return nil, err
		}
		o.applySettings(s)
		s.Arms = slices.DeleteFunc(s.Arms, func(arm Arm) bool { return len(o.Arms) > 0 && !slices.Contains(o.Arms, arm.Name) })
		for i := range s.Arms {
			all := slices.Concat(o.Expect, s.Arms[i].Expect)
			// Nothing after an expectation without `when` could apply, and a file may not have such a one.
			if always := slices.IndexFunc(all, func(e Expectation) bool { return e.When == nil }); always >= 0 {
				all = all[:always+1]
			}
			s.Arms[i].Expect = all
		}
		if len(s.Arms) > 0 {
			kept = append(kept, s)
		}
	}
	return kept, nil
}

func (o Override) applySettings(s *Scenario) {
	s.Trials = cmp.Or(o.Trials, s.Trials)
	s.Timeout = cmp.Or(o.Timeout, s.Timeout)
	s.MaxCopy = cmp.Or(o.MaxCopy, s.MaxCopy)
	s.Memory = cmp.Or(o.Memory, s.Memory)
	s.Processes = cmp.Or(o.Processes, s.Processes)
	s.TempSize = cmp.Or(o.TempSize, s.TempSize)
	s.Setup = *cmp.Or(o.Setup, &s.Setup)
	s.Beside = *cmp.Or(o.Beside, &s.Beside)
	s.Match = *cmp.Or(o.Match, &s.Match)
	s.ReadJUnit = *cmp.Or(o.ReadJUnit, &s.ReadJUnit)
	s.Network = *cmp.Or(o.Network, &s.Network)
	s.Root = *cmp.Or(o.Root, &s.Root)
	s.FreshCopy = *cmp.Or(o.FreshCopy, &s.FreshCopy)
	s.FailOnLeftovers = *cmp.Or(o.FailOnLeftovers, &s.FailOnLeftovers)
	s.TrustExitCode = *cmp.Or(o.TrustExitCode, &s.TrustExitCode)
	s.Packages = append(s.Packages, o.Packages...)
	s.HoldIn = append(s.HoldIn, o.HoldIn...)
	fixed := map[string]bool{"timeout": o.Timeout > 0, "memory": o.Memory > 0, "processes": o.Processes > 0, "temp_size": o.TempSize > 0}
	maps.DeleteFunc(s.Varied, func(key, _ string) bool { return fixed[key] })
	s.Varied, s.Env = joined(s.Varied, o.Varied), joined(s.Env, o.Env)
	s.SetPrivateEnv(o.PrivateEnv)
}

// joined gives the pairs of both maps, or nil for none. Those of the second win.
func joined[M ~map[K]V, K comparable, V any](first, second M) M {
	if len(first)+len(second) == 0 {
		return nil
	}
	return lo.Assign(first, second)
}

// SetPrivateEnv adds each KEY=VALUE or KEY in place of what s had for that key.
func (s *Scenario) SetPrivateEnv(variables []string) {
	for _, variable := range variables {
		key, _, _ := strings.Cut(variable, "=")
		s.PrivateEnv = append(slices.DeleteFunc(s.PrivateEnv, func(old string) bool {
			return old == key || strings.HasPrefix(old, key+"=")
		}), variable)
	}
}

func (o Override) applyConditions(s *Scenario, cacheDir string) (err error) {
	own, plain := s.Matrix, o.Plain
	if o.Under != "" {
		if own, err = o.underRecipe(s, cacheDir); err != nil {
			return err
		}
		plain = false
	}
	changes := o.Matrix
	if len(changes) == 0 {
		changes = []condition.Matrix{nil}
	}
	s.Matrix = nil
	for _, change := range changes {
		axes := joined(o.Axes, change).Clone()
		if err := o.locate(axes); err != nil {
			return err
		}
		s.Matrix = append(s.Matrix, condition.Override(own, axes, plain)...)
	}
	return nil
}

// underRecipe keeps the scenario's own axes, at their plain values: it may need a tmux that the recipe
// does not name. Its image stays as it is, since its steps may not run in any other.
func (o Override) underRecipe(s *Scenario, cacheDir string) ([]condition.Matrix, error) {
	own, name := s.Matrix, o.Under
	if !slices.Contains(builtins(), name) {
		name = join(o.Dir, name)
	}
	recipe, err := Load(name, cacheDir)
	if err != nil {
		return nil, err
	}
	s.RecipeTest = recipe.LeadingTest()
	// A hold in a dependency needs that rewritten, and a recipe for a hang knows how soon a trial is stuck.
	s.HoldIn = append(s.HoldIn, recipe.HoldIn...)
	if conditions, _ := condition.Expand(recipe.Matrix); len(conditions) > 0 && slices.ContainsFunc(conditions[0].Holds(), wire.Hold.OnStatement) {
		s.Timeout = cmp.Or(s.Timeout, recipe.Timeout)
	}
	plain := condition.Override(own, nil, true)
	for i, m := range own {
		if images, named := m[condition.Image]; named {
			plain[i][condition.Image] = images
		}
	}
	if len(recipe.Matrix) == 0 {
		return plain, nil
	}
	under := &Scenario{Matrix: plain}
	err = Override{Matrix: recipe.Matrix}.applyConditions(under, cacheDir)
	return under.Matrix, err
}

// locate restates the paths on a matrix's axes from the current directory.
func (o Override) locate(m condition.Matrix) error {
	return restateAxes(m, func(path string) (string, error) {
		if filepath.IsAbs(path) || strings.HasPrefix(path, "$") {
			return path, nil
		}
		return filepath.Join(o.Dir, path), nil
	})
}

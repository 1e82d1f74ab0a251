package cli

import (
	"cmp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/racelab/racelab/lab/internal/describe/condition"
	"github.com/racelab/racelab/lab/internal/describe/scenario"
	"github.com/racelab/racelab/lab/internal/fault"
)

// splitAtDash parts a command's own arguments from the user's command after `--`.
// The args may be the tail of what cobra gave, after a command has taken its leading ones.
func splitAtDash(cmd *cobra.Command, args []string) (own, command []string) {
	dash := cmd.ArgsLenAtDash()
	if dash < 0 {
		return args, nil
	}
	dash = max(0, dash-(cmd.Flags().NArg()-len(args)))
	return args[:dash], args[dash:]
}

// scenarios loads what the arguments name, or makes a scenario of the command after `--`, and applies the flags.
// It gives none where the arguments name none.
func (f *trialFlags) scenarios(cmd *cobra.Command, args []string) ([]*scenario.Scenario, error) {
	names, command := splitAtDash(cmd, args)
	if cmd.ArgsLenAtDash() < 0 {
		return f.load(names)
	}
	if len(command) == 0 {
		return nil, fault.Inputf("no command follows `--`")
	}
	if len(names) > 0 {
		return nil, fault.Inputf("give either a scenario (%s) or a command after `--`; to run a command under a recipe's condition, use --under", names[0])
	}
	if i := slices.IndexFunc(command, func(arg string) bool { return !utf8.ValidString(arg) }); i >= 0 {
		return nil, fault.Inputf("the argument %q is not UTF-8, and cannot be stored exactly; put the command in a script", command[i])
	}
	return f.applyAll([]*scenario.Scenario{scenario.ForCommand(command)})
}

func (f *trialFlags) load(names []string) ([]*scenario.Scenario, error) {
	cache, err := cacheDir()
	if err != nil {
		return nil, err
	}
	var loaded []*scenario.Scenario
	for _, name := range names {
		one, err := scenario.Load(name, cache)
		if err != nil {
			return nil, err
		}
		if slices.ContainsFunc(loaded, func(s *scenario.Scenario) bool { return s.Name == one.Name }) {
			return nil, fault.Inputf("two scenarios are named %s, so their cells could not be told apart; change `name` in %s", one.Name, name)
		}
		loaded = append(loaded, one)
	}
	return f.applyAll(loaded)
}

func (f *trialFlags) applyAll(scenarios []*scenario.Scenario) ([]*scenario.Scenario, error) {
	if err := f.check(); err != nil {
		return nil, err
	}
	for _, written := range scenarios {
		if err := f.apply(written); err != nil {
			return nil, err
		}
	}
	return f.selectArms(scenarios)
}

// selectArms drops a scenario that has none of the wanted arms, but each must be in some scenario.
func (f *trialFlags) selectArms(scenarios []*scenario.Scenario) ([]*scenario.Scenario, error) {
	if len(f.arms) == 0 || len(scenarios) == 0 {
		return scenarios, nil
	}
	for _, name := range f.arms {
		if !slices.ContainsFunc(scenarios, func(s *scenario.Scenario) bool { _, err := s.Arm(name); return err == nil }) {
			_, err := scenarios[0].Arm(name)
			return nil, fault.Inputf("--arm: %w", err)
		}
	}
	for _, written := range scenarios {
		written.Arms = slices.DeleteFunc(written.Arms, func(arm scenario.Arm) bool { return !slices.Contains(f.arms, arm.Name) })
	}
	return slices.DeleteFunc(scenarios, func(s *scenario.Scenario) bool { return len(s.Arms) == 0 }), nil
}

// apply puts the flags that were given over the scenario's own values.
func (f *trialFlags) apply(s *scenario.Scenario) error {
	if err := f.applyConditions(s); err != nil {
		return err
	}
	s.Trials = cmp.Or(f.trials, s.Trials)
	s.Timeout = cmp.Or(f.timeout, s.Timeout)
	s.MaxCopy = cmp.Or(int64(f.maxCopy), s.MaxCopy)
	s.Memory = cmp.Or(int64(f.memory), s.Memory)
	s.TempSize = cmp.Or(int64(f.tempSize), s.TempSize)
	s.Processes = cmp.Or(f.processes, s.Processes)
	for _, list := range f.packages {
		s.Packages = append(s.Packages, strings.Fields(list)...)
	}
	f.applyEnv(s)
	override(f, "setup", &s.Setup, f.setup)
	override(f, "beside", &s.Beside, f.beside)
	override(f, "match", &s.Match, f.match)
	override(f, "read-junit", &s.ReadJUnit, f.readJUnit)
	override(f, "network", &s.Network, f.network)
	override(f, "fresh-copy", &s.FreshCopy, f.freshCopy)
	override(f, "fail-on-leftovers", &s.FailOnLeftovers, f.failOnLeftovers)
	return nil
}

func (f *trialFlags) applyEnv(s *scenario.Scenario) {
	for _, entry := range f.env {
		key, _, _ := strings.Cut(entry, "=")
		s.PrivateEnv = append(slices.DeleteFunc(s.PrivateEnv, func(old string) bool {
			return old == key || strings.HasPrefix(old, key+"=")
		}), entry)
	}
}

func override[T any](f *trialFlags, flag string, field *T, value T) {
	if f.given(flag) {
		*field = value
	}
}

func (f *trialFlags) applyConditions(s *scenario.Scenario) error {
	named, err := f.matrix()
	if err != nil {
		return err
	}
	if f.under == "" {
		s.Matrix = condition.Override(s.Matrix, named, f.plain)
		return nil
	}
	cache, err := cacheDir()
	if err != nil {
		return err
	}
	recipe, err := scenario.Load(f.under, cache)
	if err != nil {
		return err
	}
	// The scenario's own axes stay, at their plain values: it may need a tmux that the recipe does not name.
	// Its image stays as it is, since its steps may not run in any other.
	plain := condition.Override(s.Matrix, nil, true)
	for i, own := range s.Matrix {
		if images, named := own[condition.Image]; named {
			plain[i][condition.Image] = images
		}
	}
	var matrices []condition.Matrix
	for _, under := range recipe.Matrix {
		matrices = append(matrices, condition.Override(plain, under, false)...)
	}
	if len(matrices) == 0 {
		matrices = plain
	}
	s.Matrix = condition.Override(matrices, named, false)
	return nil
}

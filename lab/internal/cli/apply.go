package cli

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/racelab/racelab/lab/internal/describe/scenario"
	"github.com/racelab/racelab/lab/internal/fault"
	"github.com/racelab/racelab/lab/internal/method/hunt"
	"github.com/racelab/racelab/lab/internal/report/page"
	"github.com/racelab/racelab/lab/internal/store"
	"github.com/racelab/racelab/lab/internal/store/origin"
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
		cache, err := cacheDir()
		if err != nil {
			return nil, err
		}
		loaded, err := scenario.LoadAll(names, cache)
		if err != nil {
			return nil, err
		}
		kept, err := f.applyAll(loaded)
		if err != nil {
			return nil, err
		}
		sources := map[string][]*scenario.Scenario{}
		for i, name := range names {
			if slices.Contains(kept, loaded[i]) {
				sources[name] = loaded[i : i+1]
			}
			if run, err := store.Open(filepath.Dir(name)); err == nil {
				origin.Complete(cache, run, loaded[i], f.PrivateEnv)
			}
		}
		return kept, f.discloseFiles(cmd, cache, sources)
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

// discloseFiles is disclose for scenarios, given by their files. A file in a bundle is as much someone else's as the bundle's run.
func (f *trialFlags) discloseFiles(cmd *cobra.Command, cache string, sources map[string][]*scenario.Scenario) error {
	byRun := map[string][]*scenario.Scenario{}
	for _, path := range slices.Sorted(maps.Keys(sources)) {
		for _, dir := range runsAround(path) {
			byRun[dir] = append(byRun[dir], sources[path]...)
		}
	}
	for _, dir := range slices.Sorted(maps.Keys(byRun)) {
		// Other tools write a manifest.json too.
		if run, err := store.Open(dir); err == nil {
			if err := f.disclose(cmd, origin.Of(cache, run, byRun[dir], f.PrivateEnv)); err != nil {
				return err
			}
		}
	}
	return nil
}

// runsAround lists the runs that a file lies in, at any depth, or else those that it is a link into. A built-in name has none.
func runsAround(path string) (dirs []string) {
	target, err := filepath.EvalSymlinks(path)
	if err != nil {
		return nil
	}
	for _, file := range []string{path, target} {
		file, _ = filepath.Abs(file) // it exists, and so does the working directory
		for dir := filepath.Dir(file); dir != file; file, dir = dir, filepath.Dir(dir) {
			if store.IsRun(dir) {
				dirs = append(dirs, dir)
			}
		}
		if dirs != nil {
			break
		}
	}
	return dirs
}

// disclose says what a stored run takes, and refuses what needs the user's word. A dry run only says so.
func (f *trialFlags) disclose(cmd *cobra.Command, takes origin.Takes) error {
	lines, refusal, to := takes.Lines(), takes.Refusal(), cmd.ErrOrStderr()
	if dryRun, _ := f.set.GetBool("dry-run"); dryRun {
		if refusal != nil {
			lines, refusal = append(lines, refusal.Error()), nil
		}
		if f.format.name != "json" {
			to = cmd.OutOrStdout()
		}
	}
	if refusal != nil {
		return refusal
	}
	for _, line := range lines {
		fmt.Fprintln(to, page.OneLine(line))
	}
	return nil
}

// env is what --env-from gives, and then --env.
func (f *trialFlags) env() ([]string, error) {
	if f.envFrom == "" {
		return f.PrivateEnv, nil
	}
	earlier, err := judged(f.out, []string{f.envFrom})
	if err != nil {
		return nil, err
	}
	given, err := origin.GivenEnv(earlier.Stored)
	return append(given, f.PrivateEnv...), err
}

func (f *trialFlags) applyAll(scenarios []*scenario.Scenario) ([]*scenario.Scenario, error) {
	cache, err := cacheDir()
	if err != nil {
		return nil, err
	}
	override, err := f.override()
	if err != nil {
		return nil, err
	}
	return override.Apply(cache, scenarios...)
}

// override is what the flags that were given change in a scenario.
func (f *trialFlags) override() (o scenario.Override, err error) {
	if err := f.check(); err != nil {
		return o, err
	}
	if f.Under == "latest" {
		if f.Under, err = hunt.LatestRecipe(cmp.Or(f.out, defaultResults)); err != nil {
			return o, err
		}
	}
	o = f.Override
	if o.PrivateEnv, err = f.env(); err != nil {
		return o, err
	}
	o.Packages = strings.Fields(strings.Join(o.Packages, " "))
	for flag, text := range map[string]**string{"setup": &o.Setup, "beside": &o.Beside, "match": &o.Match, "read-junit": &o.ReadJUnit} {
		if !f.given(flag) {
			*text = nil
		}
	}
	for flag, on := range map[string]**bool{
		"network": &o.Network, "root": &o.Root, "fresh-copy": &o.FreshCopy,
		"fail-on-leftovers": &o.FailOnLeftovers, "trust-exit-code": &o.TrustExitCode,
	} {
		if !f.given(flag) {
			*on = nil
		}
	}
	o.Axes, err = f.matrix()
	return o, err
}

// leadingRevisions takes what stands before `--`, or else before the last argument, which names a scenario.
func leadingRevisions(cmd *cobra.Command, args []string) (revisions, rest []string) {
	count := cmd.ArgsLenAtDash()
	if count < 0 {
		count = max(len(args)-1, 0)
	}
	count = min(count, 2)
	return args[:count:count], args[count:]
}

// oneScenario loads the command or the scenario that follows the revisions.
func (f *trialFlags) oneScenario(cmd *cobra.Command, args []string) (*scenario.Scenario, error) {
	scenarios, err := f.scenarios(cmd, args)
	if err != nil {
		return nil, err
	}
	if len(scenarios) != 1 {
		return nil, fault.Inputf("%s needs one scenario, or a command after `--`", cmd.Name())
	}
	return scenarios[0], nil
}

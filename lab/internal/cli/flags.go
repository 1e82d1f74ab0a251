package cli

import (
	"os"
	"regexp"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/describe/condition"
	"github.com/racelab/racelab/lab/internal/describe/scenario"
	"github.com/racelab/racelab/lab/internal/fault"
	"github.com/racelab/racelab/lab/internal/report"
)

const defaultResults = "results"

// trialFlags are shared by every command that runs trials.
type trialFlags struct {
	set *pflag.FlagSet

	out     string
	format  formatFlag
	seed    uint64
	jobs    int
	envFrom string
	// Each command registers this itself, since its default differs.
	budget time.Duration

	// Flags write into the override, except for those below, which it takes in another form.
	scenario.Override
	axes  map[condition.Axis]*[]string
	vary  []string
	holds []string
	pins  []string
}

var axisHelp = map[condition.Axis]string{
	condition.Tmux:       "tmux `versions`: pinned ones, system, or paths of a source tarball or checkout",
	condition.CPUs:       "CPU `quotas`, as Docker's flag of that name, or none",
	condition.Cores:      "`numbers` of CPUs that the container may run on, or all",
	condition.GOMAXPROCS: "Go's processor `counts`, or default",
	condition.Load:       "`numbers` of busy processes beside the trial; 2x is two for each core",
	condition.Test:       "`names` of tests, or pytest's node ids, a cell for each; those with a space between run together",
	condition.Shim:       "`shims` that make a subcommand slow or late: shipped names, files, or none",
	condition.Image:      "your own `images`, in place of racelab's Debian",
}

func (f *trialFlags) register(cmd *cobra.Command) {
	f.registerScenario(cmd)
	outFlag(cmd, &f.out)
	if f.format.known == nil {
		f.format.known = report.Formats()
	}
	f.format.register(cmd)
	f.set.Lookup("json").Usage = "print one JSON document"
	f.set.StringVar(&f.envFrom, "env-from", "", "take the values that a stored `run` was given with --env")
	f.set.Uint64Var(&f.seed, "seed", 0, "the seed of the trials' order (default: a new one)")
	f.set.IntVar(&f.jobs, "jobs", 1, "blocks to run at once; only cells with --cores can, each on cores of its own")
}

// registerScenario adds the flags that a scenario file has as keys.
func (f *trialFlags) registerScenario(cmd *cobra.Command) {
	f.set = cmd.Flags()
	f.axes = map[condition.Axis]*[]string{}
	for axis, help := range axisHelp {
		f.axes[axis] = f.set.StringArray(string(axis), nil, help)
	}
	f.set.StringArrayVar(&f.vary, "vary", nil, "values of an environment variable, as `KEY=a,b`; repeatable")
	f.set.StringArrayVar(&f.holds, "hold", nil, "delay a system call, or a line of Go, Java or JavaScript, by a `hold` such as call=write,program=dash,for=200ms or at=queue.go:41,for=50ms; repeated holds apply together")
	f.set.StringArrayVar(&f.pins, "pin", nil, "fix what a test leaves to chance, by a `pin` such as map-order=3 or zone=Asia/Kolkata; repeated pins apply together")
	f.set.StringSliceVar(&f.HoldIn, "hold-in", nil, "Go dependencies whose statements can be held too, as import `paths`")
	f.set.BoolVar(&f.Plain, "plain", false, "put every axis that no flag names at its plain value")
	f.set.StringVar(&f.Under, "under", "", "run under the condition of this `recipe`; latest means the first recipe of the latest hunt. One that holds a statement also gives its hold_in and timeout")
	f.set.StringSliceVar(&f.Arms, "arm", nil, "run only these `arms`")

	f.set.IntVarP(&f.Trials, "trials", "n", 0, "trials of each cell")
	f.set.DurationVar(&f.Timeout, "timeout", 0, "time limit of one trial (default: the scenario's, or 1m)")
	f.set.StringArrayVar(&f.PrivateEnv, "env", nil, "set `KEY=VALUE`, or pass KEY on from your environment; repeatable")
	f.set.StringSliceVar(&f.Packages, "package", nil, "Debian `packages` to add to the image")
	f.Setup = f.set.String("setup", "", "a shell `command` to run once on the copy, with network; cached until its inputs change")
	f.Beside = f.set.String("beside", "", "a shell `command` to keep running as load")
	f.Network = f.set.Bool("network", false, "give trials the engine's network, and with it a way out")
	f.Root = f.set.Bool("root", false, "run trials as root, and not as an ordinary user")
	f.FreshCopy = f.set.Bool("fresh-copy", false, "give each trial a fresh copy of the files")
	f.Match = f.set.String("match", "", "count only failures whose output matches this `regexp`, and show others apart")
	f.ReadJUnit = f.set.String("read-junit", "", "read per-test results from the JUnit XML that the command writes at this `path`")
	f.FailOnLeftovers = f.set.Bool("fail-on-leftovers", false, "fail a trial that leaves a process running")
	f.TrustExitCode = f.set.Bool("trust-exit-code", false, "pass a trial that exits 0 although a test in it failed, or a runner had none")
	f.set.Var((*byteSize)(&f.MaxCopy), "max-copy", "raise the limit on the size of the copied files, as in 2g")
	f.set.Var((*byteSize)(&f.Memory), "memory", "a container's memory limit (default 4g)")
	f.set.Var((*byteSize)(&f.TempSize), "temp-size", "the size of a trial's temporary directory, and the most that trials may write outside it (default 1g)")
	f.set.Int64Var(&f.Processes, "processes", 0, "a container's limit on processes and threads (default 2048)")
}

func (f *trialFlags) given(name string) bool { return f.set != nil && f.set.Changed(name) }

func (f *trialFlags) check() error {
	for name, positive := range map[string]bool{
		"trials": f.Trials > 0, "timeout": f.Timeout > 0, "jobs": f.jobs > 0, "budget": f.budget > 0,
	} {
		if f.given(name) && !positive {
			return fault.Inputf("--%s must be more than 0", name)
		}
	}
	if f.given("processes") && f.Processes < wire.LeastProcesses {
		return fault.Inputf("--processes must be at least %d, since the agent's own threads count", wire.LeastProcesses)
	}
	if f.given("under") && f.Under == "" {
		return fault.Inputf("--under is empty; name a recipe")
	}
	if f.given("env-from") && f.envFrom == "" {
		return fault.Inputf("--env-from is empty; name a run")
	}
	if f.given("match") {
		if _, err := regexp.Compile(*f.Match); err != nil {
			return fault.Inputf("--match: %w", err)
		}
	}
	for _, entry := range f.PrivateEnv {
		if key, _, _ := strings.Cut(entry, "="); !condition.IsVariableName(key) {
			return fault.Inputf("--env takes KEY=VALUE or KEY, and `%s` is not a variable's name", key)
		}
	}
	return f.checkOut()
}

func (f *trialFlags) checkOut() error {
	if f.given("out") && f.out == "" {
		return fault.Inputf("--out is empty; name a directory")
	}
	if out, err := os.Stat(f.out); err == nil {
		if !out.IsDir() {
			return fault.Inputf("--out %s is a file; name a directory", f.out)
		}
		if here, err := os.Stat("."); err == nil && os.SameFile(here, out) {
			return fault.Inputf("--out is the current directory, so runs would be copied into later runs; name a directory below it")
		}
	}
	return nil
}

// matrix gives the axes that flags name, in their canonical spelling.
func (f *trialFlags) matrix() (condition.Matrix, error) {
	lists := map[condition.Axis][]string{}
	for axis, values := range f.axes {
		for _, list := range *values {
			lists[axis] = append(lists[axis], strings.Split(list, ",")...)
		}
	}
	for _, entry := range f.vary {
		axis, values, err := condition.ParseVary(entry)
		if err != nil {
			return nil, fault.Inputf("--vary takes KEY=a,b and not `%s`", entry)
		}
		lists[axis] = append(lists[axis], values...)
	}
	if len(f.holds) > 0 {
		lists[condition.Hold] = []string{strings.Join(f.holds, "; ")}
	}
	if len(f.pins) > 0 {
		lists[condition.Pin] = []string{strings.Join(f.pins, "; ")}
	}
	matrix := condition.Matrix{}
	for axis, values := range lists {
		for _, text := range values {
			value, err := condition.Parse(axis, text)
			if err == nil {
				err = scenario.CheckExists(axis, value)
			}
			if err != nil {
				return nil, fault.Inputf("--%s: %w", axis, err)
			}
			matrix[axis] = append(matrix[axis], value)
		}
	}
	return matrix, nil
}

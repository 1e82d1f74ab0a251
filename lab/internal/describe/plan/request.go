package plan

import (
	"fmt"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/describe/scenario"
	"github.com/racelab/racelab/lab/internal/fault"
	"github.com/racelab/racelab/lab/internal/testkind/gotest"
	"github.com/racelab/racelab/lab/internal/testkind/jvm"
)

// minSetupTimeout keeps a short limit for trials from cutting off the hook that runs once.
const minSetupTimeout = time.Minute

// Env is the scenario's environment as KEY=VALUE. Later entries win.
func (s *Subject) Env() ([]string, error) {
	var env []string
	for _, key := range slices.Sorted(maps.Keys(s.Scenario.Env)) {
		env = append(env, key+"="+s.Scenario.Env[key])
	}
	for _, entry := range s.Scenario.PrivateEnv {
		if !strings.Contains(entry, "=") {
			value, set := os.LookupEnv(entry)
			if !set {
				return nil, fault.Inputf("%s takes %s from your environment, where it is not set; export it, or give --env %s=VALUE", s.Scenario.Name, entry, entry)
			}
			entry += "=" + value
		}
		env = append(env, entry)
	}
	return env, nil
}

// Locale is the environment that the lab's own image starts from. The user's image keeps its own.
func (c *Cell) Locale() []string {
	if c.Subject.Stored.Lang == "" || c.Condition.Image() != "" {
		return nil
	}
	return []string{"LANG=" + c.Subject.Stored.Lang}
}

// machine names no user for the user's own image, which has one.
func (c *Cell) machine(written *scenario.Scenario) *wire.Machine {
	if !c.Subject.Stored.LikeCI {
		return nil
	}
	machine := &wire.Machine{Isolated: !written.Network}
	if c.Condition.Image() == "" && !written.Root {
		machine.User = wire.Runner
	}
	if above := c.Subject.Stored.Above; above != nil {
		machine.CopyAt = path.Join(wire.ProjectDir, above.Place)
	}
	return machine
}

// GoVersion is that of the toolchain which the cell's trials get, or "" for none.
func (c *Cell) GoVersion() string { return c.Subject.Stored.Go[gotest.Variant(c.Condition.Env())] }

// compilerFlags change what a compiler other than Go's builds.
var compilerFlags = strings.Fields("CFLAGS CPPFLAGS CXXFLAGS LDFLAGS RUSTFLAGS RUSTUP_TOOLCHAIN")

// SetupEnv is the environment of the scenario's setup command, which runs once for each. Of the varied
// variables it has only those that it names, or that change a build.
func (c *Cell) SetupEnv() ([]string, error) {
	env, err := c.Subject.Env()
	named := strings.FieldsFunc(c.Subject.Scenario.Setup, func(r rune) bool { return r != '_' && !unicode.IsLetter(r) && !unicode.IsDigit(r) })
	for _, entry := range c.Condition.Env() {
		key, _, _ := strings.Cut(entry, "=")
		if slices.Contains(named, key) || slices.Contains(compilerFlags, key) || gotest.Variant([]string{entry}) != "" {
			env = append(env, entry)
		}
	}
	return env, err
}

// Setup is what the agent does once in the cell's container, but for unpacking files.
func (c *Cell) Setup() (wire.Setup, error) {
	env, err := c.Subject.Env()
	if err != nil {
		return wire.Setup{}, err
	}
	env = slices.Concat(c.Locale(), env, c.Condition.Env())
	written, err := c.Does()
	if err != nil {
		return wire.Setup{}, err
	}
	setup := wire.Setup{
		Env:       env,
		Private:   written.Public().PrivateEnv,
		Machine:   c.machine(written),
		Program:   c.program(),
		FreshCopy: written.FreshCopy,
		Packages:  written.Packages,
		AskTmux:   c.Condition.Tmux() != "",
		BeforeAll: scenario.Compile(written.BeforeAll),
		Timeout:   max(c.Timeout(), minSetupTimeout),
	}
	if len(written.Programs) > 0 {
		setup.Programs = gotest.ProgramsDir(gotest.Variant(c.Condition.Env()))
	}
	if name := c.Condition.Shim(); name != "" {
		shim, stored := c.Subject.Stored.Shims[name]
		if !stored {
			return setup, fmt.Errorf("the shim %s was not stored with %s", name, written.Name)
		}
		shim, err = written.ShimUnder(shim, c.Condition)
		setup.Shim = &shim
	}
	return setup, err
}

// Request is the block as the agent takes it, numbered from 1.
func (b Block) Request() (wire.Block, error) {
	cell := b.Cell
	written, err := cell.Does()
	if err != nil {
		return wire.Block{}, err
	}
	steps, err := cell.steps()
	if err == nil && b.List {
		steps, err = listing(steps)
	}
	if err != nil {
		return wire.Block{}, err
	}
	pinning, err := cell.pinning(steps)
	if err != nil {
		return wire.Block{}, err
	}
	reports := written.JUnitPath()
	if reports == "" {
		steps, reports = jvm.Reports(steps, append(slices.Clone(written.Packages), cell.Condition.Image()))
	}
	return wire.Block{
		Pinning:         pinning,
		First:           1,
		Count:           b.Count,
		Timeout:         cell.Timeout(),
		BeforeEach:      scenario.Compile(written.BeforeEach),
		Steps:           steps,
		AfterEach:       scenario.Compile(written.AfterEach),
		Load:            cell.Condition.Load(),
		LoadPerCore:     cell.Condition.LoadPerCore(),
		Beside:          written.Beside,
		Holds:           b.AllHolds(),
		Skipping:        b.Skipping,
		Watch:           b.Watch,
		Trace:           b.Trace,
		JUnit:           reports,
		MayLackJUnit:    reports != written.JUnitPath(),
		Match:           written.Match,
		FailOnLeftovers: written.FailOnLeftovers,
		TrustExitCode:   written.TrustExitCode,
	}, nil
}

package prepare

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/describe/plan"
	"github.com/racelab/racelab/lab/internal/describe/scenario"
	"github.com/racelab/racelab/lab/internal/fault"
	"github.com/racelab/racelab/lab/internal/source"
	"github.com/racelab/racelab/lab/internal/source/gobuild"
	"github.com/racelab/racelab/lab/internal/source/tool"
	"github.com/racelab/racelab/lab/internal/store"
	"github.com/racelab/racelab/lab/internal/testkind/gotest"
)

// quietCompile is how long a compiler may run before the user is told what they are waiting for.
const quietCompile = 3 * time.Second

func isGoTest(step scenario.Step) bool { return gotest.IsCommand(step.CommandArgs()) }

func usesGoTest(s *scenario.Scenario) bool {
	return slices.ContainsFunc(s.Arms, func(arm scenario.Arm) bool { return slices.ContainsFunc(arm.Steps, isGoTest) })
}

// onlyGoTest is true of a scenario in which nothing but one go test command could build or read Go source.
func onlyGoTest(s *scenario.Scenario) bool {
	arm := s.Arms[0]
	hooks := slices.Concat(s.BeforeAll, s.BeforeEach, s.AfterEach, arm.BeforeAll, arm.BeforeEach, arm.AfterEach)
	return len(s.Arms) == 1 && len(arm.Steps) == 1 && len(hooks)+len(s.Programs) == 0 && !strings.Contains(s.Setup, "go ")
}

// compileGoTests replaces each go test step of the subject's arms with runs of test binaries, for each variant.
func (m *Maker) compileGoTests(
	ctx context.Context, subject *plan.Subject, hooks *gotest.Hooks, inputs *gotest.Inputs, variants [][]string, tree *source.Tree, binDir string,
) error {
	env, err := subject.Env()
	if err != nil {
		return err
	}
	target := gotest.Target{
		Arch: m.Arch, CacheDir: m.CacheDir, Hooks: hooks, Inputs: inputs,
		InContainer: func(ctx context.Context, job gotest.BuildJob) error {
			return m.CompileC(ctx, subject.Scenario.Packages, job)
		},
	}
	if subject.Stored.LikeCI {
		target.Place = tree.Place()
	}
	if m.Note != nil {
		defer time.AfterFunc(quietCompile, func() { m.Note(compiling(hooks)) }).Stop()
	}
	commands := 0
	for i := range subject.Scenario.Arms {
		arm := &subject.Scenario.Arms[i]
		var steps []scenario.Step
		for _, step := range arm.Steps {
			if !isGoTest(step) {
				steps = append(steps, step)
				continue
			}
			// Each command has a directory of its own, since two can build one package with different flags.
			commands++
			for _, varied := range variants {
				target.Env, target.Varied = slices.Concat(env, varied), varied
				runs, err := compileGoTest(ctx, &subject.Stored, step, target, tree.Dir, binDir, fmt.Sprintf("go-test-%d%s", commands, gotest.Variant(varied)))
				if err != nil {
					return under(varied, err)
				}
				steps = append(steps, runs...)
			}
		}
		arm.Steps = steps
	}
	if hooks == nil {
		return nil
	}
	return m.keepTable(subject, hooks, binDir)
}

func goTestArgs(step scenario.Step) []string {
	if step.Dir == "" {
		return step.CommandArgs()
	}
	return slices.Insert(slices.Clone(step.CommandArgs()), 2, "-C", step.Dir)
}

// linkedIn lists the files that the subject would compile in dir.
func (m *Maker) linkedIn(ctx context.Context, subject *plan.Subject, dir string) []string {
	var inputs gotest.Inputs
	m.addLinked(ctx, subject, &inputs, dir, "")
	return inputs.Files
}

// addLinked compiles nothing. Another revision is to be built, so it does not matter if this one is broken.
func (m *Maker) addLinked(ctx context.Context, subject *plan.Subject, inputs *gotest.Inputs, dir, place string) {
	env, _ := subject.Env()
	variants, _ := (&Maker{}).variants(subject.Scenario)
	for _, varied := range variants {
		target := gotest.Target{Arch: m.Arch, Env: slices.Concat(env, varied), Place: place}
		for _, program := range subject.Scenario.Programs {
			_ = m.addProgram(ctx, inputs, filepath.Join(dir, program), target.Env)
		}
		for _, arm := range subject.Scenario.Arms {
			for _, step := range arm.Steps {
				if isGoTest(step) {
					_ = inputs.AddTests(ctx, dir, goTestArgs(step), target)
				}
			}
		}
	}
}

func compiling(hooks *gotest.Hooks) string {
	if hooks != nil && hooks.Search {
		return "compiling the tests for the search, which takes longest the first time"
	}
	return "compiling the tests"
}

func compileGoTest(
	ctx context.Context, stored *store.Subject, step scenario.Step, target gotest.Target, dir, binDir, subdir string,
) ([]scenario.Step, error) {
	args := goTestArgs(step)
	runs, err := gotest.Compile(ctx, dir, args, target, filepath.Join(binDir, subdir))
	if err != nil {
		return nil, err
	}
	if stored.Go == nil {
		stored.Go = map[string]string{}
	}
	last := runs[len(runs)-1]
	stored.Go[gotest.Variant(target.Varied)], stored.RunsGo = last.GoVersion, stored.RunsGo || last.RunsGo
	checked := step.Want != nil || step.Matches != "" || step.Keep != "" || step.Exit != 0 || step.Measure != "" || step.Mark != ""
	if checked && len(runs) > 1 {
		return nil, fault.Inputf("`%s` covers several packages, so its step cannot check, keep, mark or measure; name one package", strings.Join(args, " "))
	}
	var steps []scenario.Step
	for i, run := range runs {
		next := step
		next.Run, next.Args, next.Dir = "", run.Args, run.Dir
		next.Args[0] = path.Join(wire.BinDir, subdir, path.Base(run.Args[0]))
		next.KeepGoing = step.KeepGoing || i < len(runs)-1
		steps = append(steps, next)
	}
	return steps, nil
}

func (m *Maker) buildPrograms(ctx context.Context, s *scenario.Scenario, inputs *gotest.Inputs, varied []string, dir, binDir string) error {
	env, err := (&plan.Subject{Scenario: s}).Env()
	if err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(s.Programs)) {
		source := filepath.Join(dir, s.Programs[name])
		if info, err := os.Stat(source); err != nil || !info.IsDir() {
			return fault.Inputf("%s: the program %s is to be built from %s, which is not a directory", s.Name, name, source)
		}
		to := filepath.Join(binDir, gotest.ProgramsDir(gotest.Variant(varied)), name)
		err := m.buildProgram(ctx, dir, s.Programs[name], gotest.CompilerEnv(env), varied, to)
		if err == nil {
			err = m.addProgram(ctx, inputs, source, slices.Concat(env, varied))
		}
		if err != nil {
			return under(varied, fmt.Errorf("build the program %s: %w", name, err))
		}
	}
	return nil
}

// addProgram adds what a program is built from.
func (m *Maker) addProgram(ctx context.Context, inputs *gotest.Inputs, dir string, env []string) error {
	if m.inModule(dir) {
		return inputs.AddProgram(ctx, dir, m.Arch, env)
	}
	name, err := gobuild.Name(os.DirFS(dir), ".", "")
	inputs.Sources.Add(name, "")
	return err
}

// buildProgram leaves a program in a module to go build, which knows its dependencies. One outside any
// module is cached by its content, and a release archive may carry it ready-built.
func (m *Maker) buildProgram(ctx context.Context, root, dir string, env, varied []string, to string) error {
	arch, source := m.Arch, filepath.Join(root, dir)
	if m.inModule(source) {
		return buildInModule(ctx, root, dir, slices.Concat([]string{"CGO_ENABLED=0", "GOOS=linux", "GOARCH=" + arch}, env), varied, to)
	}
	if len(varied) > 0 {
		return fault.Inputf("it is in no module, so it is always built in one way; give it a go.mod")
	}
	if len(env) > 0 && m.Note != nil {
		key, _, _ := strings.Cut(env[0], "=")
		m.Note(fmt.Sprintf("the program %s is in no module, so %s does not change its build; for that, give it a go.mod", filepath.Base(to), key))
	}
	built, err := gobuild.Binary(ctx, os.DirFS(source), ".", arch, m.CacheDir)
	if err != nil {
		return err
	}
	program, err := os.ReadFile(built)
	if err != nil {
		return err
	}
	return os.WriteFile(to, program, 0o755)
}

// recordedSettings are those that a bundle's script does not take from its reader's Go.
var recordedSettings = []string{"CGO_ENABLED", "GOFLAGS", "GOEXPERIMENT"}

func buildInModule(ctx context.Context, root, dir string, env, varied []string, to string) error {
	runGo := func(args ...string) (string, error) {
		cmd := exec.CommandContext(ctx, "go", args...)
		cmd.Dir = filepath.Join(root, dir)
		cmd.Env = slices.Concat(cmd.Environ(), env, varied)
		out, err := tool.Output(ctx, cmd)
		if err != nil {
			return "", tool.AsBuildFault(err, "go "+args[0])
		}
		return out, nil
	}
	if _, err := runGo("build", "-trimpath", "-buildvcs=false", "-o", to, "."); err != nil {
		return err
	}
	out, err := runGo(append([]string{"env", "-json"}, recordedSettings...)...)
	if err != nil {
		return err
	}
	var inForce map[string]string
	if err := json.Unmarshal([]byte(out), &inForce); err != nil {
		return fmt.Errorf("read go env: %w", err)
	}
	record := store.Build{Dir: dir, Env: slices.Clone(varied), Args: []string{"build", "-trimpath", "-buildvcs=false", "."}}
	for _, key := range recordedSettings {
		if inForce[key] != "" {
			record.Env = append(record.Env, key+"="+inForce[key])
		}
	}
	return record.WriteBeside(to)
}

func (m *Maker) inModule(dir string) bool {
	dir, err := filepath.Abs(dir)
	// The built-in races are unpacked in the cache, which may itself lie in someone's module.
	for ; err == nil && dir != m.CacheDir && dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return true
		}
	}
	return false
}

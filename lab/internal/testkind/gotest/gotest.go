// Package gotest is the test runner go test. It compiles the tests on the host, so that no image needs Go.
package gotest

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"go/version"
	"io"
	"maps"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/racelab/racelab/lab/internal/agent/testresult"
	"github.com/racelab/racelab/lab/internal/agent/wire"
	"github.com/racelab/racelab/lab/internal/describe/condition"
	"github.com/racelab/racelab/lab/internal/fault"
	"github.com/racelab/racelab/lab/internal/source"
	"github.com/racelab/racelab/lab/internal/source/tool"
)

// Target says where test binaries will run.
type Target struct {
	Arch     string
	CacheDir string
	Place    string   // of the copied directory, from the project's root
	Env      []string // KEY=VALUE for the compiler, over the host's environment
	Varied   []string // the end of Env that comes from a condition, and so is not private
	// InContainer runs a job in a Linux container of Arch that has gcc, for cgo that the host cannot
	// build. A job that ran and failed is fault.Buildf.
	InContainer func(context.Context, BuildJob) error
	Hooks       *Hooks  // nil for a plain build
	Inputs      *Inputs // gets what the build reads, unless it is nil
}

// BuildJob is a command that needs a C compiler.
type BuildJob struct {
	In        map[string]string // a directory in the container, to a tar on the host
	Args, Env []string
	Dir       string
	Out       string    // a directory in the container
	To        io.Writer // gets a tar of Out's contents
}

// TestRun is one program to run. A trial runs them all in order, also after one has failed.
type TestRun struct {
	Args      []string
	Dir       string // from the copied directory
	GoVersion string // of the compiler
	RunsGo    bool   // the tests seem to run go themselves
}

// Compile turns a go test command, given in dir, into runs of programs that it writes to
// outDir and that must land in wire.BinDir.
func Compile(ctx context.Context, dir string, args []string, t Target, outDir string) ([]TestRun, error) {
	c, named, err := newCompiler(ctx, dir, args, t)
	if err != nil {
		return nil, err
	}
	c.out = source.RealPath(outDir)
	chosen, err := c.choose(named)
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(c.out, 0o777); err != nil {
		return nil, err
	}
	if err := c.recordBuilds(chosen); err != nil {
		return nil, err
	}
	compile := c.compile
	if t.Hooks != nil {
		compile = c.compileHooked
	}
	if err := compile(ctx, chosen); err != nil {
		return nil, err
	}
	// By what was typed and not by what was found, so that a test has one name in every revision.
	several := len(named) > 1 || strings.Contains(strings.Join(c.packages, " "), "...")
	var runs []TestRun
	runsGo := slices.ContainsFunc(c.deps, runsGo)
	for _, p := range chosen {
		if several {
			runs = append(runs, TestRun{Args: []string{path.Join(wire.BinDir, wire.Announcer), testresult.PackageLine(p.ImportPath)}})
		}
		runs = append(runs, TestRun{
			Args: append([]string{path.Join(wire.BinDir, p.binary)}, c.binaryArgs()...), Dir: p.runDir,
			GoVersion: c.env.GOVERSION, RunsGo: runsGo,
		})
	}
	return runs, nil
}

// newCompiler reads a command, and lists the packages that it names.
func newCompiler(ctx context.Context, dir string, args []string, t Target) (*compiler, []goPackage, error) {
	if !IsCommand(args) {
		return nil, nil, fault.Inputf("%q is not a go test command", strings.Join(args, " "))
	}
	if _, err := exec.LookPath(args[0]); err != nil {
		return nil, nil, fmt.Errorf("go test is compiled on this machine, which needs Go: %w", err)
	}
	command, err := parseGoTest(args, "")
	if err != nil {
		return nil, nil, err
	}
	t.Arch = cmp.Or(lastValue(t.Env, "GOARCH"), t.Arch)
	c := &compiler{goTest: command, target: t, root: source.RealPath(dir)}
	if c.dir = source.RealPath(filepath.Join(c.root, c.chdir)); filepath.IsAbs(c.chdir) {
		c.dir = source.RealPath(c.chdir)
	}
	if _, err := os.Stat(c.dir); err != nil {
		return nil, nil, fault.Inputf("go test -C: %w", err)
	}
	if err := c.readEnv(ctx); err != nil {
		return nil, nil, err
	}
	if c.goTest, err = parseGoTest(args, c.env.GOFLAGS); err != nil {
		return nil, nil, err
	}
	if lastValue(t.Env, condition.RaceVariable) != "" {
		c.build["race"] = "true"
	}
	if err := c.checkModule(); err != nil {
		return nil, nil, err
	}
	named, err := c.list(ctx)
	if c.levels = c.levelsUp(); err == nil && t.Inputs != nil {
		t.Inputs.LevelsUp = max(t.Inputs.LevelsUp, c.levels)
		err = t.Inputs.add(c)
	}
	if err == nil && t.Inputs != nil && t.Inputs.Describe {
		t.Inputs.Linked, err = c.linkedPackages(ctx)
	}
	return c, named, err
}

type compiler struct {
	*goTest
	target Target
	root   string // the directory that is copied
	dir    string // where go runs
	out    string
	env    goEnv
	cgo    bool
	deps   []goPackage
	// locatesSource says that the project's code asks where its own source files are.
	locatesSource bool
	levels        int // how far above root the tests read
	// A rewritten build has these.
	overlayDir string
	extraEnv   []string
}

type goEnv struct {
	GOROOT, GOVERSION, GOMODCACHE, GOMOD, GOWORK, GOFLAGS, GOEXPERIMENT, GOHOSTOS, GOHOSTARCH, CC string
	GOAMD64, GOARM64, GOFIPS140                                                                   string

	CFlags   string `json:"CGO_CFLAGS"`
	CPPFlags string `json:"CGO_CPPFLAGS"`
	CXXFlags string `json:"CGO_CXXFLAGS"`
	LDFlags  string `json:"CGO_LDFLAGS"`
}

type goPackage struct {
	ImportPath, Name, Dir, DefaultGODEBUG string
	ImportMap                             map[string]string
	Standard                              bool
	CgoFiles, TestGoFiles, XTestGoFiles   []string
	GoFiles, CFiles, CXXFiles, HFiles     []string
	FFiles, SFiles, SysoFiles, EmbedFiles []string
	InvalidGoFiles, Deps                  []string
	Module                                *goModule
	Error                                 *struct{ Err string }

	binary, runDir string
}

const packageFields = "ImportPath,Name,Dir,DefaultGODEBUG,ImportMap,Standard,CgoFiles,TestGoFiles,XTestGoFiles," +
	"GoFiles,CFiles,CXXFiles,HFiles,FFiles,SFiles,SysoFiles,EmbedFiles,InvalidGoFiles,Deps,Module,Error"

type goModule struct {
	Path, Version, Dir, GoMod, GoVersion string
	Main                                 bool
}

func (p goPackage) testFiles() []string { return slices.Concat(p.TestGoFiles, p.XTestGoFiles) }

func (c *compiler) goCommand(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, c.program, args...)
	cmd.Dir = c.dir
	cmd.Env = slices.Concat(cmd.Environ(), CompilerEnv(c.target.Env), c.extraEnv, []string{"GOOS=linux", "GOARCH=" + c.target.Arch, c.cgoSetting()})
	return cmd
}

func (c *compiler) cgoSetting() string {
	if c.cgo {
		return "CGO_ENABLED=1"
	}
	return "CGO_ENABLED=0"
}

func (c *compiler) readEnv(ctx context.Context) error {
	out, err := tool.Output(ctx, c.goCommand(ctx, "env", "-json"))
	if err != nil {
		return asBuildFault(err)
	}
	return json.Unmarshal([]byte(out), &c.env)
}

// list finds the named packages, and decides whether they need cgo.
func (c *compiler) list(ctx context.Context) ([]goPackage, error) {
	instrumented := c.builtWith("race") || c.builtWith("msan") || c.builtWith("asan")
	allowed := lastValue(slices.Concat(os.Environ(), c.target.Env), "CGO_ENABLED") != "0"
	// Asked for by name, cgo is on without any C too, since build constraints can test it.
	wanted := instrumented || lastValue(c.target.Env, "CGO_ENABLED") == "1"
	c.cgo = allowed || instrumented
	var err error
	if c.deps, err = c.goList(ctx, "-deps", "-test"); err != nil {
		return nil, err
	}
	c.locatesSource = slices.ContainsFunc(c.deps, c.locatesOwnSource)
	c.cgo = wanted || allowed && slices.ContainsFunc(c.deps, func(p goPackage) bool { return !p.Standard && len(p.CgoFiles) > 0 })
	return c.goList(ctx)
}

func (c *compiler) goList(ctx context.Context, flags ...string) ([]goPackage, error) {
	return goJSON[goPackage](ctx, c.listCommand(ctx, flags...))
}

func (c *compiler) listCommand(ctx context.Context, flags ...string) *exec.Cmd {
	args := append([]string{"list", "-e", "-json=" + packageFields}, flags...)
	for _, name := range []string{"tags", "race", "msan", "asan", "mod", "modfile", "overlay"} {
		if value, ok := c.build[name]; ok {
			args = append(args, "-"+name+"="+value)
		}
	}
	return c.goCommand(ctx, append(args, c.packages...)...)
}

func goJSON[T any](ctx context.Context, cmd *exec.Cmd) ([]T, error) {
	out, err := tool.Output(ctx, cmd)
	if err != nil {
		return nil, asBuildFault(err)
	}
	var values []T
	for decoder := json.NewDecoder(strings.NewReader(out)); decoder.More(); {
		var value T
		if err := decoder.Decode(&value); err != nil {
			return nil, fmt.Errorf("read go list's output: %w", err)
		}
		values = append(values, value)
	}
	return values, nil
}

func asBuildFault(err error) error { return tool.AsBuildFault(err, "go test does not build") }

// choose keeps the packages in which the command would run something, and names their binaries.
func (c *compiler) choose(named []goPackage) ([]goPackage, error) {
	var chosen []goPackage
	var known []string
	taken := map[string]int{}
	for _, p := range named {
		if p.Error != nil && len(p.InvalidGoFiles) == 0 && len(p.testFiles()) == 0 {
			return nil, fault.Inputf("go test: %s", p.Error.Err)
		}
		names, syntaxErr := testNames(p)
		known = append(known, names...)
		// The compiler is the one to explain a broken package.
		if syntaxErr == nil && p.Error == nil && !slices.ContainsFunc(names, c.selects) {
			continue
		}
		var inside bool
		if p.runDir, inside = source.NameUnder(c.root, source.RealPath(p.Dir)); !inside {
			return nil, fault.Inputf("package %s is outside the directory that is copied; run racelab from a directory that contains it", p.ImportPath)
		}
		p.binary = path.Base(p.ImportPath)
		if taken[p.binary]++; taken[p.binary] > 1 {
			p.binary += fmt.Sprintf("~%d", taken[p.binary])
		}
		p.binary += ".test"
		chosen = append(chosen, p)
	}
	if len(chosen) == 0 {
		return nil, c.nothingToRun(known)
	}
	return chosen, nil
}

// ErrNoTest is in the error of a command that would run no test.
var ErrNoTest = errors.New("no test")

func (c *compiler) nothingToRun(known []string) error {
	where := cmp.Or(strings.Join(c.packages, " "), ".")
	pattern := c.test["run"]
	switch {
	case len(known) == 0:
		return fault.Inputf("go test: %w in %s for linux/%s with these build tags", ErrNoTest, where, c.target.Arch)
	case c.test["skip"] != "":
		return fault.Inputf("go test: -run %q with -skip %q matches %w in %s", pattern, c.test["skip"], ErrNoTest, where)
	}
	nearest := slices.MinFunc(known, func(a, b string) int {
		return cmp.Compare(levenshtein.ComputeDistance(a, pattern), levenshtein.ComputeDistance(b, pattern))
	})
	return fault.Inputf("go test: -run %q matches %w in %s; the nearest name is %s", pattern, ErrNoTest, where, nearest)
}

// binaryArgs are what go test itself would pass, and always -v, which is where per-test results come from.
func (c *compiler) binaryArgs() []string {
	flags := map[string]string{"paniconexit0": "true", "timeout": "10m"}
	maps.Copy(flags, c.test)
	// Plain -v reports a subtest only when its parent ends, so a hang or a crash would blame those that had passed.
	if flags["v"] = "test2json"; version.IsValid(c.env.GOVERSION) && version.Compare(c.env.GOVERSION, "go1.20") < 0 {
		flags["v"] = "true"
	}
	return append(flagWords("-test.", flags), c.rest...)
}

func flagWords(prefix string, flags map[string]string) []string {
	var words []string
	for _, name := range slices.Sorted(maps.Keys(flags)) {
		words = append(words, prefix+name+"="+flags[name])
	}
	return words
}

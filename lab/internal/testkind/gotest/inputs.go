package gotest

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/racelab/racelab/lab/internal/source"
)

// Inputs is what went into some builds. Nothing in its digests depends on where the files lie.
type Inputs struct {
	Sources, Compiler source.Digest
	// Files are the paths of all that was read outside Go's own library and the module cache.
	Files []string
	// LevelsUp is how far above the copied directory the tests seem to read when they run.
	LevelsUp int
	// Describe asks for Linked, the packages of the last go test command. It stays nil if those may run go themselves.
	Describe bool
	Linked   []Package
}

// AddTests adds what Compile would read, and compiles nothing.
func (in *Inputs) AddTests(ctx context.Context, dir string, args []string, t Target) error {
	t.Inputs = in
	_, _, err := newCompiler(ctx, dir, args, t)
	return err
}

// AddProgram adds what go build reads in dir, with env over the host's environment.
func (in *Inputs) AddProgram(ctx context.Context, dir, arch string, env []string) error {
	command, err := parseGoTest([]string{"go", "test", "."}, "")
	if err != nil {
		return err
	}
	dir = source.RealPath(dir)
	c := &compiler{goTest: command, root: dir, dir: dir, cgo: lastValue(env, "CGO_ENABLED") == "1"}
	c.target = Target{Arch: cmp.Or(lastValue(env, "GOARCH"), arch), Env: env}
	if err := c.readEnv(ctx); err != nil {
		return err
	}
	if c.deps, err = c.goList(ctx, "-deps"); err != nil {
		return err
	}
	return in.add(c)
}

func (in *Inputs) add(c *compiler) error {
	e := c.env
	in.Compiler.Add(e.GOVERSION, strings.Join([]string{c.target.Arch, c.cgoSetting(), e.GOEXPERIMENT, e.GOAMD64, e.GOARM64, e.GOFIPS140}, " "))
	// A private variable has a slow digest of its own, and a quick one here would give it away.
	settings := map[string]string{"GOFLAGS": e.GOFLAGS}
	if c.cgo {
		settings["CGO_CFLAGS"], settings["CGO_CPPFLAGS"] = e.CFlags, e.CPPFlags
		settings["CGO_CXXFLAGS"], settings["CGO_LDFLAGS"] = e.CXXFlags, e.LDFlags
	}
	for key, value := range settings {
		if lastValue(c.target.Env, key) == "" {
			in.Compiler.Add(key, value)
		}
	}

	files := c.sourceFiles(&in.Sources)
	overlay, err := c.usersOverlay()
	if err != nil {
		return err
	}
	for name, file := range files {
		file = cmp.Or(overlay[file], file)
		// The compiler reports a file that it needs and cannot find.
		if err := in.Sources.AddFile(name, file); err == nil {
			in.Files = append(in.Files, file)
		} else if !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

// sourceFiles gives paths by names that are the same in any checkout. A downloaded module goes by its version alone.
func (c *compiler) sourceFiles(versions *source.Digest) map[string]string {
	files, withC := map[string]string{}, map[string]string{}
	if filepath.IsAbs(c.env.GOWORK) {
		files["go.work"] = c.env.GOWORK
	}
	for _, p := range c.deps {
		if p.Standard || p.Dir == "" {
			continue
		}
		if name, cached := source.NameUnder(c.env.GOMODCACHE, p.Dir); cached {
			versions.Add(name, "")
			continue
		}
		importPath, _, _ := strings.Cut(p.ImportPath, " ")
		if strings.HasPrefix(importPath, "_/") { // named by its place on this machine
			importPath, _ = source.NameUnder(c.root, p.Dir)
		}
		for _, name := range p.sourceNames() {
			files[path.Join(importPath, name)] = filepath.Join(p.Dir, name)
		}
		module := cmp.Or(p.Module, &goModule{})
		if module.Dir != "" {
			files[module.Path+" go.mod"] = cmp.Or(module.GoMod, filepath.Join(module.Dir, "go.mod"))
		} else if vendor, vendored := strings.CutSuffix(p.Dir, "/"+importPath); vendored && module.Path != "" {
			files["modules.txt"] = filepath.Join(vendor, "modules.txt")
		}
		if len(p.CgoFiles)+len(p.SFiles) > 0 && module.Dir != "" {
			withC[module.Path] = module.Dir
		}
	}
	// Go does not list what C includes or links from another directory.
	for module, dir := range withC {
		_ = filepath.WalkDir(dir, func(file string, entry fs.DirEntry, err error) error {
			if err == nil && !entry.IsDir() && slices.Contains(includedByC, filepath.Ext(file)) {
				files[module+strings.TrimPrefix(file, dir)] = file
			}
			return nil
		})
	}
	return files
}

var includedByC = strings.Fields(".a .c .cc .cpp .h .hh .hpp .inc")

// sourceNames leaves out the main function of a test binary, which has an absolute name in the build cache.
func (p goPackage) sourceNames() []string {
	names := slices.Concat(p.GoFiles, p.CgoFiles, p.CFiles, p.CXXFiles, p.FFiles, p.HFiles, p.SFiles, p.SysoFiles, p.EmbedFiles)
	return slices.DeleteFunc(names, filepath.IsAbs)
}

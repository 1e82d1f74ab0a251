// Package gobuild compiles Go source into a static Linux program, once: the program is named by the
// content of its source and kept in a cache. It builds the agent and the programs of scenarios.
package gobuild

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"time"

	"github.com/gofrs/flock"

	"github.com/racelab/racelab/lab/internal/source/tool"
)

// PrebuiltDir is the directory beside the running executable in which a release carries its programs.
const PrebuiltDir = "prebuilt"

const defaultModule = "module program\n\ngo 1.26.0\n"

var (
	buildFlags = []string{"-trimpath", "-ldflags=-s -w"}
	// No value is empty, since for an empty one go falls back on what `go env -w` stored.
	buildEnv = []string{
		"GOOS=linux", "CGO_ENABLED=0", "GOFLAGS=-buildvcs=false", "GOWORK=off", "GO111MODULE=on",
		"GOAMD64=v1", "GOARM64=v8.0", "GOEXPERIMENT=,", "GOFIPS140=off",
	}
)

// Name is the file name that Binary looks for. It leaves out Go's version, so that it can be
// worked out where there is no Go.
func Name(src fs.FS, mainPkg, arch string) (string, error) {
	sum := sha256.New()
	fmt.Fprintf(sum, "%q %q %q %q\n", path.Clean(mainPkg), buildFlags, buildEnv, defaultModule)
	err := eachFile(src, func(name string, text []byte) error {
		fmt.Fprintf(sum, "%q %d\n", name, len(text))
		_, err := sum.Write(text)
		return err
	})
	if err != nil {
		return "", fmt.Errorf("read the source of %s: %w", mainPkg, err)
	}
	return fmt.Sprintf("%x-linux-%s", sum.Sum(nil)[:12], arch), nil
}

// Binary returns the path of the program built from the package in src's directory mainPkg. It looks
// in PrebuiltDir, then in the cache, and only then needs Go. Source that does not compile is a
// fault.Buildf.
func Binary(ctx context.Context, src fs.FS, mainPkg, arch, cacheDir string) (string, error) {
	name, err := Name(src, mainPkg, arch)
	if err != nil {
		return "", err
	}
	if released, ok := prebuilt(name); ok {
		return released, nil
	}
	cached, err := filepath.Abs(filepath.Join(cacheDir, "programs", name))
	if err != nil {
		return "", err
	}
	if isProgram(cached) {
		return cached, nil
	}
	return cached, buildOnce(ctx, src, mainPkg, arch, cached)
}

func prebuilt(name string) (string, bool) {
	self, err := os.Executable()
	if err == nil {
		self, err = filepath.EvalSymlinks(self)
	}
	file := filepath.Join(filepath.Dir(self), PrebuiltDir, name)
	return file, err == nil && isProgram(file)
}

func isProgram(file string) bool {
	info, err := os.Stat(file)
	return err == nil && info.Mode().IsRegular() && info.Size() > 0
}

func buildOnce(ctx context.Context, src fs.FS, mainPkg, arch, target string) error {
	goTool, err := exec.LookPath("go")
	if err != nil {
		return fmt.Errorf("a program for linux/%s must be compiled, and there is no go on PATH: "+
			"install Go, or use a release archive with its %s directory beside racelab", arch, PrebuiltDir)
	}
	if err := os.MkdirAll(filepath.Dir(target), 0o755); err != nil {
		return fmt.Errorf("create the cache: %w", err)
	}
	lock := flock.New(target + ".lock")
	if _, err := lock.TryLockContext(ctx, 20*time.Millisecond); err != nil {
		return fmt.Errorf("wait for another build of %s: %w", target, err)
	}
	defer lock.Close()
	if isProgram(target) {
		return nil
	}

	// The lock makes this name ours, and a fixed name leaves no litter after a killed build.
	scratch := target + ".build"
	if err := os.RemoveAll(scratch); err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	module, built := filepath.Join(scratch, "source"), filepath.Join(scratch, "program")
	if err := writeModule(src, module); err != nil {
		return fmt.Errorf("copy the source of %s: %w", mainPkg, err)
	}
	// -buildmode=exe refuses a package that is not main, where the default would write an archive.
	args := slices.Concat([]string{"build", "-buildmode=exe"}, buildFlags, []string{"-o", built, "./" + path.Clean(mainPkg)})
	build := exec.CommandContext(ctx, goTool, args...)
	build.Dir = module
	build.Env = slices.Concat(build.Environ(), buildEnv, []string{"GOARCH=" + arch})
	build.WaitDelay = time.Second
	if _, err := tool.Output(ctx, build); err != nil {
		return tool.AsBuildFault(err, "go build "+mainPkg+" for linux/"+arch)
	}
	return os.Rename(built, target)
}

func writeModule(src fs.FS, dir string) error {
	write := func(name string, text []byte) error {
		file := filepath.Join(dir, filepath.FromSlash(name))
		if err := os.MkdirAll(filepath.Dir(file), 0o755); err != nil {
			return err
		}
		return os.WriteFile(file, text, 0o644)
	}
	if _, err := fs.Stat(src, "go.mod"); errors.Is(err, fs.ErrNotExist) {
		if err := write("go.mod", []byte(defaultModule)); err != nil {
			return err
		}
	}
	return eachFile(src, write)
}

// eachFile visits regular files, and links to them, in the order of their names.
func eachFile(src fs.FS, visit func(name string, text []byte) error) error {
	return fs.WalkDir(src, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if entry.IsDir() && entry.Name() == ".git" {
			return fs.SkipDir
		}
		if info, err := fs.Stat(src, name); err == nil && info.Mode().IsRegular() {
			text, err := fs.ReadFile(src, name)
			if err != nil {
				return err
			}
			return visit(name, text)
		}
		return nil
	})
}

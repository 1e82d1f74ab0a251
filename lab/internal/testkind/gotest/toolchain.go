package gotest

import (
	"context"
	"crypto/sha256"
	"debug/elf"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/racelab/racelab/lab/internal/source"
	"github.com/racelab/racelab/lab/internal/source/tool"
)

// Toolchain is one of this machine's Go installations, for use in a Linux container.
type Toolchain struct{ c *compiler }

// FindToolchain gives the Go of a version, as go env names it. Where that cannot be had, it gives the default one.
func FindToolchain(ctx context.Context, version, arch, cacheDir string) (Toolchain, error) {
	usual := &compiler{goTest: &goTest{program: "go"}, target: Target{Arch: arch, CacheDir: cacheDir}, dir: os.TempDir()}
	if err := usual.readEnv(ctx); err != nil || usual.env.GOVERSION == version {
		return Toolchain{usual}, err
	}
	exact := *usual
	exact.extraEnv = []string{"GOTOOLCHAIN=" + version}
	if exact.readEnv(ctx) == nil {
		return Toolchain{&exact}, nil
	}
	return Toolchain{usual}, ctx.Err()
}

// Version is as go env names it.
func (t Toolchain) Version() string { return t.c.env.GOVERSION }

// Pack gives a tar of GOROOT, which stays in the cache.
func (t Toolchain) Pack(ctx context.Context, temp string) (string, error) {
	return t.c.packToolchain(ctx, temp)
}

func (c *compiler) cachePath(kind, variant string) string {
	sum := sha256.Sum256([]byte(c.env.GOVERSION + c.env.GOEXPERIMENT + variant))
	return filepath.Join(c.target.CacheDir, "cgo", fmt.Sprintf("%s-%s-%x.tar", kind, c.target.Arch, sum[:6]))
}

// packToolchain gives a tar of a GOROOT for the target. Go's sources are the same on every
// platform, the race runtimes included, so only its programs may have to be cross-built.
func (c *compiler) packToolchain(ctx context.Context, temp string) (string, error) {
	file := c.cachePath("goroot", "")
	if _, err := os.Stat(file); err == nil {
		return file, nil
	}
	programs := []string{"bin/go", "bin/gofmt"}
	for _, tool := range []string{"asm", "cgo", "compile", "cover", "link", "vet"} {
		programs = append(programs, "pkg/tool/linux_"+c.target.Arch+"/"+tool)
	}
	return file, source.WriteArchive(file, func(a *source.Archive) error {
		for _, name := range programs {
			program := filepath.Join(c.env.GOROOT, name)
			if !c.hostIsTarget() || !isStatic(program) {
				program = filepath.Join(temp, path.Base(name))
				if _, err := tool.Output(ctx, c.plainBuild(ctx, temp, program, "cmd/"+path.Base(name))); err != nil {
					return err
				}
			}
			if err := a.AddTree(name, program, nil); err != nil {
				return err
			}
		}
		for _, name := range []string{"VERSION", "go.env", "lib", "pkg/include", "src"} {
			err := a.AddTree(name, filepath.Join(c.env.GOROOT, name), func(name string) bool {
				return name == "testdata" || strings.HasSuffix(name, "_test.go")
			})
			if err != nil && !errors.Is(err, fs.ErrNotExist) {
				return err
			}
		}
		return nil
	})
}

// isStatic is false for the Go of some distributions, which needs their C library.
func isStatic(program string) bool {
	file, err := elf.Open(program)
	if err != nil {
		return false
	}
	defer file.Close()
	return !slices.ContainsFunc(file.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP })
}

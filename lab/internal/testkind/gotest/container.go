package gotest

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/renameio/v2"

	"github.com/racelab/racelab/lab/internal/source"
)

// Places in the container that compiles. The sources lie where they do on the host, so that
// replace directives and go.work still apply.
const (
	buildGoRoot = "/racelab-build/go"
	buildOut    = "/racelab-build/out"
	buildWarm   = "/racelab-build/warm" // an earlier build's buildOut, for its cache
)

// compileInContainer builds with the host's version of Go and the host's modules, so it needs no network.
func (c *compiler) compileInContainer(ctx context.Context, packages []goPackage) error {
	if c.target.InContainer == nil {
		return errors.New("this go test needs cgo, and this machine has no C compiler that links static programs for the engine")
	}
	temp, err := os.MkdirTemp("", "racelab-cgo-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(temp)
	toolchain, err := c.packToolchain(ctx, temp)
	if err != nil {
		return fmt.Errorf("prepare Go for a container: %w", err)
	}
	sources := filepath.Join(temp, "sources.tar")
	if err := source.WriteArchive(sources, func(a *source.Archive) error { return c.addSources(ctx, a) }); err != nil {
		return err
	}
	job := BuildJob{
		In:   map[string]string{"/": sources, buildGoRoot: toolchain},
		Args: []string{"/bin/sh", "-ec", c.buildScript(packages)},
		Dir:  c.dir,
		Out:  buildOut,
	}
	// The first build's cache is kept, since it contains the standard library, which takes the longest.
	warm := c.cachePath("cache", fmt.Sprint(c.builtWith("race"), c.builtWith("msan"), c.builtWith("asan")))
	_, cold := os.Stat(warm)
	cacheHome := buildOut
	if cold == nil {
		job.In[buildWarm], cacheHome = warm, buildWarm
	}
	job.Env = slices.Concat(CompilerEnv(c.target.Env), []string{
		"GOROOT=" + buildGoRoot, "GOCACHE=" + cacheHome + "/cache", "GOMODCACHE=" + c.env.GOMODCACHE, "GOWORK=" + c.env.GOWORK,
		"GOFLAGS=" + c.env.GOFLAGS, "GOEXPERIMENT=" + c.env.GOEXPERIMENT, "GOTOOLCHAIN=local", "GOPROXY=off", "GOSUMDB=off", "CGO_ENABLED=1",
	})
	result, err := renameio.NewPendingFile(warm, renameio.WithTempDir(filepath.Dir(warm)))
	if err != nil {
		return err
	}
	defer func() { _ = result.Cleanup() }()
	job.To = result
	if err := c.target.InContainer(ctx, job); err != nil {
		return err
	}
	if err := c.takeBinaries(result.File, packages); err != nil || cold == nil {
		return err
	}
	return result.CloseAtomicallyReplace()
}

// buildScript falls back to a dynamic binary, for libraries that Debian ships only so.
func (c *compiler) buildScript(packages []goPackage) string {
	command := func(p goPackage, static bool) string {
		words := []string{buildGoRoot + "/bin/go"}
		for _, arg := range c.compileArgs(p, buildOut, static) {
			words = append(words, "'"+strings.ReplaceAll(arg, "'", `'\''`)+"'")
		}
		return strings.Join(words, " ")
	}
	var lines []string
	for _, p := range packages {
		lines = append(lines, command(p, true)+" >/dev/null 2>&1 || "+command(p, false))
	}
	return strings.Join(lines, "\n")
}

func (c *compiler) takeBinaries(result io.ReadSeeker, packages []goPackage) error {
	if _, err := result.Seek(0, io.SeekStart); err != nil {
		return err
	}
	archive := tar.NewReader(result)
	for missing := len(packages); missing > 0; {
		header, err := archive.Next()
		if err != nil {
			return fmt.Errorf("read the test binaries that the container built: %w", err)
		}
		if slices.ContainsFunc(packages, func(p goPackage) bool { return p.binary == header.Name }) {
			if err := source.WriteFile(filepath.Join(c.out, header.Name), archive, 0o755); err != nil {
				return err
			}
			missing--
		}
	}
	return nil
}

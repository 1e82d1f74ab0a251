package gotest

import (
	"context"
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/racelab/racelab/lab/internal/fault"
	"github.com/racelab/racelab/lab/internal/source"
)

// addSources adds every module that the build reads.
func (c *compiler) addSources(ctx context.Context, a *source.Archive) error {
	modules, err := goJSON[goModule](ctx, c.goCommand(ctx, "list", "-m", "-json=Dir"))
	if err != nil {
		return fault.Buildf("go test with cgo can be built in a container only from a Go module: %w", err)
	}
	var dirs []string
	for _, m := range modules {
		dirs = append(dirs, m.Dir)
	}
	for _, p := range c.deps {
		if p.Module != nil {
			dirs = append(dirs, p.Module.Dir)
		}
	}
	// Whole modules, for the headers that C code includes; then each package, as git may ignore generated code.
	slices.Sort(dirs)
	for _, dir := range slices.Compact(dirs) {
		if err := addModule(ctx, a, dir, c.env.GOMODCACHE); err != nil {
			return err
		}
	}
	for _, p := range c.deps {
		if !p.Standard && p.Dir != "" {
			if err := addPackage(a, p); err != nil {
				return err
			}
		}
	}
	var extras []string
	if c.overlayDir != "" {
		extras = append(extras, c.overlayDir)
	}
	if filepath.IsAbs(c.env.GOWORK) {
		extras = append(extras, c.env.GOWORK, c.env.GOWORK+".sum", filepath.Join(filepath.Dir(c.env.GOWORK), "vendor", "modules.txt"))
	}
	for _, m := range modules {
		extras = append(extras, filepath.Join(m.Dir, "go.sum"), filepath.Join(m.Dir, "vendor", "modules.txt"))
	}
	// With the modules unpacked, go wants only their go.mod files and checksums from the downloads.
	for _, extra := range append(extras, filepath.Join(c.env.GOMODCACHE, "cache", "download")) {
		err := a.AddTree(extra, extra, func(name string) bool {
			return name == "sumdb" || strings.HasSuffix(name, ".zip") || strings.HasSuffix(name, ".lock")
		})
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

func addModule(ctx context.Context, a *source.Archive, dir, moduleCache string) error {
	if dir == "" {
		return nil // vendored
	}
	if _, cached := source.NameUnder(moduleCache, dir); cached {
		return a.AddTree(dir, dir, func(name string) bool { return name == "testdata" })
	}
	return a.AddProject(ctx, dir)
}

func addPackage(a *source.Archive, p goPackage) error {
	for _, name := range p.sourceNames() {
		file := filepath.Join(p.Dir, name)
		if err := a.AddTree(file, file, nil); err != nil {
			return err
		}
	}
	return nil
}

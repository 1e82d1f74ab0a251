package source

import (
	"archive/tar"
	"bufio"
	"context"
	"errors"
	"io/fs"
	"math"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/google/renameio/v2"

	"github.com/racelab/racelab/lab/internal/fault"
)

// addSources adds every module that the build reads.
func (c *compiler) addSources(ctx context.Context, a *hostArchive) error {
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
		if err := a.addModule(ctx, dir, c.env.GOMODCACHE); err != nil {
			return err
		}
	}
	for _, p := range c.deps {
		if !p.Standard && p.Dir != "" {
			if err := a.addPackage(p); err != nil {
				return err
			}
		}
	}
	var extras []string
	if filepath.IsAbs(c.env.GOWORK) {
		extras = append(extras, c.env.GOWORK, c.env.GOWORK+".sum", filepath.Join(filepath.Dir(c.env.GOWORK), "vendor", "modules.txt"))
	}
	for _, m := range modules {
		extras = append(extras, filepath.Join(m.Dir, "go.sum"), filepath.Join(m.Dir, "vendor", "modules.txt"))
	}
	// With the modules unpacked, go wants only their go.mod files and checksums from the downloads.
	for _, extra := range append(extras, filepath.Join(c.env.GOMODCACHE, "cache", "download")) {
		err := a.addTree(extra, extra, func(name string) bool {
			return name == "sumdb" || strings.HasSuffix(name, ".zip") || strings.HasSuffix(name, ".lock")
		})
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

// hostArchive is a tar of files from anywhere on this machine, each at most once.
type hostArchive struct {
	tar   *tar.Writer
	added map[string]bool
}

func writeArchive(file string, fill func(*hostArchive) error) error {
	if err := os.MkdirAll(filepath.Dir(file), 0o755); err != nil {
		return err
	}
	pending, err := renameio.NewPendingFile(file, renameio.WithTempDir(filepath.Dir(file)))
	if err != nil {
		return err
	}
	defer func() { _ = pending.Cleanup() }()
	buffer := bufio.NewWriter(pending)
	a := &hostArchive{tar: tar.NewWriter(buffer), added: map[string]bool{}}
	if err := fill(a); err != nil {
		return err
	}
	if err := errors.Join(a.tar.Close(), buffer.Flush()); err != nil {
		return err
	}
	return pending.CloseAtomicallyReplace()
}

// add follows a link to a file, as its target may not be in the archive.
func (a *hostArchive) add(name, source string, info fs.FileInfo) error {
	if info.Mode()&fs.ModeSymlink != 0 {
		if target, err := os.Stat(source); err == nil && target.Mode().IsRegular() {
			info = target
		}
	}
	if a.added[name] || info.Mode().Type()&^fs.ModeSymlink != 0 {
		return nil
	}
	a.added[name] = true
	return addToTar(a.tar, strings.TrimPrefix(name, "/"), source, info, time.Unix(0, 0))
}

// addTree adds a file or a directory under a name, without the entries whose last name skip refuses.
func (a *hostArchive) addTree(name, source string, skip func(string) bool) error {
	source = realPath(source)
	return filepath.Walk(source, func(file string, info fs.FileInfo, err error) error {
		switch {
		case err != nil && file != source && errors.Is(err, fs.ErrNotExist):
			return nil // another go command is at work in the module cache
		case err != nil:
			return err
		case skip == nil || !skip(info.Name()):
			return a.add(name+strings.TrimPrefix(file, source), file, info)
		case info.IsDir():
			return filepath.SkipDir
		}
		return nil
	})
}

func (a *hostArchive) addModule(ctx context.Context, dir, moduleCache string) error {
	if dir == "" {
		return nil // vendored
	}
	if _, cached := nameUnder(moduleCache, dir); cached {
		return a.addTree(dir, dir, func(name string) bool { return name == "testdata" })
	}
	p, err := findPlace(ctx, dir)
	if err != nil {
		return err
	}
	files := listPlace(p, PackOptions{MaxBytes: math.MaxInt64})
	if err := files.collect(ctx); err != nil {
		return err
	}
	for _, e := range files.entries {
		if err := a.add(path.Join(dir, e.name), filepath.Join(dir, e.name), e.info); err != nil {
			return err
		}
	}
	return nil
}

func (a *hostArchive) addPackage(p goPackage) error {
	names := slices.Concat(p.GoFiles, p.CgoFiles, p.CFiles, p.CXXFiles, p.HFiles, p.SFiles, p.SysoFiles, p.EmbedFiles)
	for _, name := range names {
		// The main function of a test binary has an absolute name, in the build cache.
		if file := filepath.Join(p.Dir, name); !filepath.IsAbs(name) {
			if err := a.addTree(file, file, nil); err != nil {
				return err
			}
		}
	}
	return nil
}

package gotest

import (
	"archive/tar"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/mod/module"

	"github.com/racelab/racelab/lab/internal/bounded"
	"github.com/racelab/racelab/lab/internal/source"
)

// Modules is the part of this machine's module cache that a project depends on. With it, go needs no network.
type Modules struct {
	cache string
	names []string // files and directories in it
}

// Modules finds those that the go.sum files in a project's archives name, and that this machine has.
func (t Toolchain) Modules(archives ...string) (Modules, error) {
	m := Modules{cache: t.c.env.GOMODCACHE}
	for _, archive := range archives {
		if err := m.addNamedIn(archive); err != nil {
			return m, fmt.Errorf("look for go.sum in %s: %w", archive, err)
		}
	}
	slices.Sort(m.names)
	m.names = slices.Compact(m.names)
	return m, nil
}

func (m *Modules) addNamedIn(archive string) error {
	file, err := os.Open(archive)
	if err != nil {
		return err
	}
	defer file.Close()
	for reader := tar.NewReader(file); ; {
		header, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if name := path.Base(header.Name); name != "go.sum" && name != "go.work.sum" {
			continue
		}
		if err := bounded.Patch.Check(header.Name, header.Size); err != nil {
			return err
		}
		sums, err := io.ReadAll(reader)
		if err != nil {
			return err
		}
		for line := range strings.Lines(string(sums)) {
			m.add(strings.Fields(line))
		}
	}
}

// add takes the words of a line of go.sum: PATH VERSION[/go.mod] HASH.
func (m *Modules) add(words []string) {
	if len(words) != 3 {
		return
	}
	version, onlyGoMod := strings.CutSuffix(words[1], "/go.mod")
	dir, pathErr := module.EscapePath(words[0])
	version, versionErr := module.EscapeVersion(version)
	if pathErr != nil || versionErr != nil {
		return
	}
	download := path.Join("cache/download", dir, "@v", version)
	names := []string{download + ".mod", download + ".info"}
	if !onlyGoMod {
		names = append(names, download+".ziphash", dir+"@"+version)
	}
	for _, name := range names {
		if _, err := os.Stat(filepath.Join(m.cache, name)); err == nil {
			m.names = append(m.names, name)
		}
	}
}

// ID stands for the content, since a version of a module never changes.
func (m Modules) ID() string { return fmt.Sprintf("%.8x", sha256.Sum256(fmt.Append(nil, m.names))) }

// Pack gives a tar of them, in dir.
func (m Modules) Pack(ctx context.Context, dir string) (string, error) {
	file := filepath.Join(dir, "modules.tar")
	return file, source.WriteArchive(file, func(a *source.Archive) error {
		for _, name := range m.names {
			if err := cmp.Or(ctx.Err(), a.AddTree(name, filepath.Join(m.cache, name), nil)); err != nil {
				return err
			}
		}
		return nil
	})
}
